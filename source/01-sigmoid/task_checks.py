"""The checks that the notebook runs after each task. You do not need to read or change them."""

# A hint reads best on one line.
# ruff: noqa: E501

import numpy as np
from checks import (
    NOT_FINITE,
    any_of,
    check,
    check_choice,
    check_quantity,
    drawn,
    includes,
    labelled,
    plotted,
    task,
)


@task("Task 1: odds")
def check_odds(odds):
    check(
        odds(0.75),
        3.0,
        "a probability of 0.75 is odds of 3",
        mistakes={
            "Your function returned nothing. Give the result back with `return`, not `print`.": None,
            "Those are the odds against. Is your fraction upside down?": 0.33333,
            "Is a bracket missing? Python divides before it subtracts.": 0.0,
            "That is the log of the odds. No logarithm is needed yet.": 1.0986,
        },
        hint="For p = 0.75, the top of your fraction should be 0.75 and the bottom 0.25. Print each.",
    )


@task("Task 2: the logit")
def check_logit(logit):
    check(
        logit(np.array([0.1, 0.5, 0.75])),
        [-2.1972, 0.0, 1.0986],
        "works on an array",
        rtol=1e-4,
        mistakes={
            "Did you use base 10? In NumPy the natural logarithm is `np.log`.": [
                -0.95424,
                0,
                0.47712,
            ],
            "Did you use base 2? In NumPy the natural logarithm is `np.log`.": [-3.1699, 0, 1.5850],
            "The signs are flipped. Is your fraction upside down?": [2.1972, 0, -1.0986],
            "Those are the odds. Did you forget the logarithm?": [0.11111, 1, 3],
            "Take the log of the whole ratio, not of p alone.": any_of(
                [-2.3026, -0.69315, -0.28768], [-2.5584, -1.3863, -1.1507]
            ),
            "Functions from `math` take only single numbers. Are you using NumPy's?": TypeError,
        },
        hint="These are not the log odds. Is the whole ratio inside one logarithm? Check the brackets.",
    )


@task("Task 3: the sigmoid of a number")
def check_sigmoid_of_numbers(sigmoid):
    check(
        sigmoid(2.0),
        0.88080,
        "works on a single number",
        rtol=1e-4,
        mistakes={
            "Is the sign of z flipped? A large z should give nearly 1.": 0.1192,
            "Is a bracket missing? Python divides before it adds.": 1.1353,
            "Check the sign between the two terms of the denominator.": 1.1565,
        },
        hint="Check your algebra for p. When z is a single number, return a single number.",
    )
    check(sigmoid(0), 0.5, "gives one half at 0", hint="Does your code work when z is an integer?")


@task("Task 3: the sigmoid of an array")
def check_sigmoid_of_arrays(sigmoid):
    check(
        sigmoid(np.array([-2.0, 0.0, 3.0])),
        [0.1192, 0.5, 0.95257],
        "works on an array",
        rtol=1e-4,
        mistakes={
            "Is the sign of z flipped? A large z should give nearly 1.": [0.8808, 0.5, 0.047426],
            "Is a bracket missing? Python divides before it adds.": [8.3891, 2.0, 1.0498],
            "Functions from `math` take only single numbers. Are you using NumPy's?": TypeError,
            "An `if` cannot test a whole array at once. Can you do without it?": ValueError,
        },
        hint="Use NumPy's functions, which act on each element.",
    )
    check(
        sigmoid(np.array([-1, 4])),
        [0.26894, 0.98201],
        "works on an array of integers",
        rtol=1e-4,
        mistakes={"An array of integers drops the fractions stored in it. Work in floats.": [0, 0]},
        hint="Integers should give the same results as floats.",
    )


@task("Task 3: the limits of the sigmoid")
def check_sigmoid_limits(sigmoid):
    quietly = np.errstate(all="ignore")  # warnings do not matter here, only the result
    check(
        quietly(sigmoid)(np.array([-800.0, 800.0])),
        [0.0, 1.0],
        "has the right limits at ±800",
        mistakes={
            "Is the sign of z flipped? A large z should give nearly 1.": [1, 0],
            "Infinity divided by infinity is NaN. Which form of the sigmoid avoids that?": NOT_FINITE,
            "Functions from `math` take only single numbers. Are you using NumPy's?": TypeError,
        },
        hint="At an extreme z, your result is more than 1e-10 from the true value. Did you clip z or p?",
        atol=1e-10,
    )


@task("Task 4a: the slope in terms of z")
def check_slope_in_z(slope_in_z):
    check(
        float(slope_in_z.subs({s: 2 for s in slope_in_z.free_symbols if s.name == "z"})),
        0.10499,
        "gives the slope at z = 2",
        rtol=1e-4,
        mistakes={
            "Check the sign: the sigmoid rises everywhere.": -0.10499,
            "That is the sigmoid itself. Differentiate it.": 0.8808,
            "Write a SymPy expression, with no quotation marks around it.": AttributeError,
            "The only symbol in this expression should be z.": TypeError,
        },
        hint="Differentiate your formula for the sigmoid, and remember the chain rule.",
    )


@task("Task 4a: the slope in terms of p")
def check_slope_in_p(slope_in_p):
    check(
        float(slope_in_p.subs({s: 0.8808 for s in slope_in_p.free_symbols if s.name == "p"})),
        0.10499,
        "gives the same slope at p = σ(2) = 0.8808",
        rtol=1e-4,
        mistakes={
            "Check the sign: the sigmoid rises everywhere.": -0.10499,
            "Write a SymPy expression, with no quotation marks around it.": AttributeError,
            "The only symbol in this expression should be p. Did you leave z in it?": TypeError,
        },
        hint="Replace the exponential of z by the odds, and simplify.",
    )


@task("Task 4b: the slope")
def check_derivative(sigmoid_derivative):
    check(
        sigmoid_derivative(np.array([-2.0, 0.0, 3.0])),
        [0.10499, 0.25, 0.045177],
        "gives the slope at three points",
        rtol=1e-4,
        mistakes={
            "Did you use z(1 − z)? Apply the sigmoid to z first.": [-6, 0, -6],
            "Check the sign: the sigmoid rises everywhere.": [-0.10499, -0.25, -0.045177],
            "The second factor is 1 − σ(z), not σ(1 − z).": [0.11355, 0.36553, 0.11355],
        },
        hint="Find σ(z) first, and put that into the formula.",
    )


@task("Task 4b: the limits of the slope")
def check_derivative_limits(sigmoid_derivative):
    quietly = np.errstate(all="ignore")  # warnings do not matter here, only the result
    check(
        quietly(sigmoid_derivative)(np.array([-800.0, 800.0])),
        [0.0, 0.0],
        "is flat at ±800",
        mistakes={"An exponential has overflowed. Can you build this from `sigmoid`?": NOT_FINITE},
        atol=1e-10,
        hint="Far from zero the sigmoid is flat.",
    )


@task("Task 5: the two curves")
def check_sigmoid_plot(plot_sigmoid):
    ax = plotted(plot_sigmoid, np.array([-2.0, 0.0, 3.0]))
    check(
        drawn(ax),
        includes([[-2, 0, 3], [0.1192, 0.5, 0.95257]]),
        "draws the sigmoid",
        rtol=1e-4,
        mistakes={
            "Give `ax.plot` the z values as well as the heights, z first.": any_of(
                includes([[0, 1, 2], [0.1192, 0.5, 0.95257]]),
                includes([[0.1192, 0.5, 0.95257], [-2, 0, 3]]),
            ),
            "Nothing is on these axes. Draw on the `ax` that you are given, not a new figure.": [],
        },
        hint="Plot the sigmoid at each of the given values of z.",
    )
    check(
        drawn(ax),
        includes([[-2, 0, 3], [0.10499, 0.25, 0.045177]]),
        "draws its derivative",
        rtol=1e-4,
        hint="Plot the derivative as a second curve on the same axes.",
    )


@task("Task 5: the labels")
def check_sigmoid_labels(plot_sigmoid):
    ax = plotted(plot_sigmoid, np.array([-2.0, 0.0, 3.0]))
    check(bool(drawn(ax)), True, "draws on the given axes", hint="Draw the data on `ax`.")
    check(labelled(ax), {"x label": True, "y label": True}, "has labels", hint="Label both axes.")


@task("Task 6: risk against age")
def check_risk(risk):
    check(
        risk(np.array([40.0, 60.0, 80.0]), -5.7, 0.077),
        [0.067862, 0.25351, 0.61301],
        "gives the risk at 40, 60 and 80",
        rtol=1e-4,
        mistakes={
            "Those are the log odds. Turn them into probabilities.": [-2.62, -1.08, 0.46],
            "Those are the odds. Turn them into probabilities.": [0.072803, 0.3396, 1.5841],
            "Your risk falls with age. Check the signs.": [0.93214, 0.74649, 0.38699],
            "Give a fraction, not a percentage.": [6.7862, 25.351, 61.301],
        },
        hint="The risks differ. If you wrote out the exponential, does its minus sign cover both terms?",
    )
    check(
        np.errstate(all="ignore")(risk)(np.array([80.0]), -700.0, 20.0),
        [1.0],
        "copes with a very steep model",
        mistakes={"An exponential has overflowed. Can you build this from `sigmoid`?": NOT_FINITE},
        hint="Use the weights given, not the Framingham values. Huge log odds mean a risk of 1.",
    )


@task("Task 7: the model and the data")
def check_risk_plot(plot_risk):
    observed_ages, shares = np.array([45.0, 55.0]), np.array([0.1, 0.2])
    ax = plotted(plot_risk, observed_ages, shares, np.array([40.0, 60.0, 80.0]), -5.7, 0.077)
    check(
        drawn(ax),
        includes([[45, 55], [0.1, 0.2]]),
        "draws the observed shares",
        mistakes={
            "Plot fractions, not percentages.": includes([[45, 55], [10, 20]]),
            "Nothing is on these axes. Draw on the `ax` that you are given, not a new figure.": [],
        },
        hint="Draw one point for each observed age.",
    )
    check(
        drawn(ax),
        includes([[40, 60, 80], [0.067862, 0.25351, 0.61301]]),
        "draws the model's curve",
        rtol=1e-4,
        mistakes={
            "Draw the curve through `ages`, not `observed_ages`.": includes(
                [[45, 55], [0.096651, 0.1877]]
            ),
        },
        hint="Plot the risk at each of the given `ages`.",
    )
    check(
        drawn(ax, "points"),
        includes([[45, 55], [0.1, 0.2]]),
        "marks the shares as points",
        rtol=1e-4,
        hint='Measurements are separate points: use `ax.scatter`, or `ax.plot` with the style "o".',
    )


@task("Task 7: the labels")
def check_risk_labels(plot_risk):
    observed_ages, shares = np.array([45.0, 55.0]), np.array([0.1, 0.2])
    ax = plotted(plot_risk, observed_ages, shares, np.array([40.0, 60.0, 80.0]), -5.7, 0.077)
    check(bool(drawn(ax)), True, "draws on the given axes", hint="Draw the data on `ax`.")
    check(labelled(ax), {"x label": True, "y label": True}, "has labels", hint="Label both axes.")


@task("Quick check")
def check_weights_choice(choice):
    check_choice(choice, "ABCD")


@task("Task 8: the odds ratio")
def check_odds_ratio(odds_ratio):
    check(
        odds_ratio(0.077, 10),
        2.1598,
        "gives the odds ratio for ten years",
        rtol=1e-4,
        mistakes={
            "That is the change in the log odds. Undo the logarithm.": 0.77,
            "Yearly factors multiply: `years` belongs in the exponent.": any_of(10.8, 1.08),
        },
        hint="Write each of the two odds as the exponential of its log odds, and divide.",
    )


@task("Task 9: the age at a given risk")
def check_age_at_risk(age_at_risk):
    check(
        age_at_risk(np.array([0.1, 0.5]), -5.7, 0.077),
        [45.491, 74.026],
        "finds the ages of 10% and 50% risk",
        rtol=1e-4,
        mistakes={
            "Did you use p where its log odds belong?": [75.325, 80.519],
            "Check the sign of beta0 when you move it across.": [-102.56, -74.026],
            "Is a bracket missing? Divide the whole difference by beta1.": [71.829, 74.026],
        },
        hint="Set the straight line equal to the log odds of p, and solve for age.",
    )


@task("Task 10a: the Fermi–Dirac distribution")
def check_fermi_dirac(fermi_dirac):
    check(
        fermi_dirac(np.array([4.9, 5.0, 5.2]), 5.0, 0.1),
        [0.73106, 0.5, 0.1192],
        "gives the occupation below, at and above μ",
        rtol=1e-4,
        mistakes={
            "Your result is not finite at E = μ. Does your denominator have − 1 in place of + 1?": NOT_FINITE,
            "Check the sign: states below μ should be mostly full.": [0.26894, 0.5, 0.8808],
            "Divide the energy difference by kT.": any_of(
                [0.52498, 0.5, 0.45017], [0.5025, 0.5, 0.495]
            ),
            "`kT` is in eV already. Did you multiply by Boltzmann's constant?": [1, 0.5, 0],
            "Is a bracket missing? Divide the whole difference by kT.": any_of(
                [0, 0, 0], [1, 1, 1]
            ),
        },
        hint="At E = μ the result should be one half. Check the + 1 in the denominator, and the exponent.",
    )


@task("Task 10b: the width of the edge")
def check_edge_width(edge_width):
    check_quantity(
        edge_width(300),
        "0.11360 eV",
        "gives the width at 300 K",
        rtol=1e-3,
        mistakes={
            "That is only half of the edge. It reaches both sides of μ.": "0.056802 eV",
            "That is kT. By how much do the log odds change across the edge?": "0.025852 eV",
            "A width is positive. Subtract the lower energy from the higher one.": "-0.11360 eV",
        },
        hint="If your result is not an energy, give the temperature its unit. If only its size is wrong, check the log odds at both ends of the edge.",
    )


@task("Task 11: a curve for hypertension")
def check_hypertension(hypertension_risk, pressures, hypertension_shares):
    curve = np.asarray(hypertension_risk(np.linspace(50, 300, 51)), float)
    check(
        curve.shape, (51,), "has the right shape", hint="Return one probability for each pressure."
    )
    check(
        bool(np.all((curve >= 0) & (curve <= 1))),
        True,
        "stays between 0 and 1 from 50 to 300 mmHg",
        hint="Plot your model over this whole range. Where does it stop being a probability?",
    )
    check(
        bool(np.all(np.diff(curve) >= -1e-10)),
        True,
        "never falls as the pressure rises",
        hint="Plot your model from 50 to 300 mmHg. Where does it go down?",
    )
    misses = np.asarray(hypertension_risk(pressures.copy()), float) - hypertension_shares
    check(
        np.maximum(np.sqrt(np.mean(misses**2)), 0.08),
        0.08,
        "has a root-mean-square difference of at most 0.08",
        hint="Plot your model with the data. Does it rise in the right place, and steeply enough?",
    )
