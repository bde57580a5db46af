"""The checks that the notebook runs after each task. You do not need to read or change them."""

# A hint reads best on one line.
# ruff: noqa: E501

import numpy as np
import pandas as pd
from checks import NOT_FINITE, any_of, check, check_choice, drawn, includes, labelled, plotted, task
from scipy.special import expit
from scipy.stats import binom


@task("Task 1: the Bernoulli distribution")
def check_bernoulli(bernoulli):
    p = np.array([0.2, 0.2, 0.9])
    check(
        bernoulli(np.array([1, 0, 0]), p),
        [0.2, 0.8, 0.1],
        "gives the probability of each outcome",
        mistakes={
            "Have you swapped the two outcomes? p is the probability of a 1.": [0.8, 0.2, 0.9],
            "Return one probability for each person, not their product.": 0.016,
            "The two factors are multiplied, not added.": [1.2, 1.8, 1.1],
            "In Python a power is written `**`, not `^`.": TypeError,
        },
        hint="The result should be p where y is 1, and 1 − p where y is 0.",
    )
    check(
        p, [0.2, 0.2, 0.9], "leaves p unchanged", hint="Put the results in a new array, not in p."
    )


@task("Task 2: one risk for everyone")
def check_constant_risk(constant_log_likelihood):
    check(
        constant_log_likelihood(np.array([0.1, 0.3, 0.5]), 3, 10),
        [-7.6453, -6.1086, -6.9315],
        "scores three trial values for 3 people in 10",
        rtol=1e-4,
        mistakes={
            "How many people have y = 0? It is not n.": [-7.9614, -7.1787, -9.0109],
            "The people with y = 0 count too.": [-6.9078, -3.6119, -2.0794],
            "Use natural logarithms.": [-3.3203, -2.6529, -3.0103],
        },
        hint="The log of a product is a sum of logs, and the log of a power brings the power down.",
    )
    check(
        np.errstate(all="ignore")(constant_log_likelihood)(0.15, 557, 3658),
        -1560.7,
        "copes with 3,658 people",
        rtol=1e-4,
        mistakes={"The product underflowed before you took its log. Add logs instead.": NOT_FINITE},
        hint="It should work for a single value of p as well.",
    )


@task("Task 3: the log-likelihood")
def check_log_likelihood(log_likelihood):
    X, y = np.array([[1.0, -1.0], [1.0, 0.0], [1.0, 1.0], [1.0, 3.0]]), np.array([0, 1, 0, 1])
    check(
        log_likelihood(np.array([-0.5, 1.0]), X, y),
        -2.2285,
        "sums over four people",
        rtol=1e-4,
        mistakes={
            "Yours is four times too small. Did you take a mean?": -0.55711,
            "Check the sign: the log of a probability is never positive.": 2.2285,
            "That is the mean loss used by some libraries. We want a sum, not negated.": 0.55711,
            "Is a term missing? Both y = 1 and y = 0 count.": any_of(-1.053, -1.1755),
            "Have you swapped y and 1 − y, or z and −z?": -5.2285,
            "Did a column times a row make an outer product? Keep arrays flat.": -14.914,
            "Add up the terms, to give one number.": [-0.20141, -0.97408, -0.97408, -0.07889],
            "That is the term of one person only. Is `return` inside your loop, or `=` in place of `+=`?": any_of(
                -0.20141, -0.07889
            ),
            "Use natural logarithms.": -0.96781,
            "`log_expit` takes the log odds z. Did you apply the sigmoid twice?": any_of(
                -2.6969, -1.7441
            ),
            "ln(1 − p) is the log of σ(−z): the minus sign goes on z.": any_of(-1.6059, 3.1225),
            "Did you take the log of z itself, with no sigmoid?": NOT_FINITE,
        },
        hint="Your total differs. Print the term of each person: there should be four, all negative.",
    )


@task("Task 3: extreme weights")
def check_extreme_weights(log_likelihood):
    quietly = np.errstate(all="ignore")  # warnings do not matter here, only the result
    X = np.array([[1.0, -800.0], [1.0, 800.0]])
    not_finite = "Is there a log 0, or 0 × log 0? Go from z straight to the log of the sigmoid."
    check(
        quietly(log_likelihood)(np.array([0.0, 1.0]), X.copy(), np.array([1, 0])),
        -1600.0,
        "is exact for two confident, wrong predictions",
        mistakes={
            not_finite: NOT_FINITE,
            "Did you clip p, or add an offset in the log? That changes the value.": any_of(
                *(2 * np.log(0.1) * np.arange(2, 21)), -72.087
            ),
            "Did you take a mean?": -800.0,
        },
        hint="Get ordinary weights right first. Then use `log_expit`, with no offset or clipping.",
    )
    check(
        quietly(log_likelihood)(np.array([0.0, 1.0]), X.copy(), np.array([0, 1])),
        0.0,
        "is zero for two confident, right predictions",
        mistakes={not_finite: NOT_FINITE},
        atol=1e-10,
        hint="An outcome that the model was sure of adds nothing to the sum.",
    )


@task("Quick check")
def check_confidence_choice(choice):
    check_choice(choice, "ABCD")


@task("Task 4: the likelihood surface")
def check_surface(likelihood_surface):
    X, y = np.array([[1.0, -1.0], [1.0, 0.0], [1.0, 1.0], [1.0, 3.0]]), np.array([0, 1, 0, 1])
    check(
        likelihood_surface(np.array([-1, 0, 1]), np.array([0, 2]), X, y),
        np.array([[-3.253, -2.7726, -3.253], [-2.6818, -2.9495, -3.676]]),
        "maps a grid of two rows and three columns",
        rtol=1e-4,
        mistakes={
            "Your grid is transposed. Each row should have one value of β₁.": (
                [[-3.253, -2.6818], [-2.7726, -2.9495], [-3.253, -3.676]]
            ),
            "Have you swapped the weights? The constant term comes first in beta.": (
                [[-5.3683, -2.7726, -2.3683], [-5.802, -4.5077, -4.4955]]
            ),
            "The right values are in the wrong places. Is the outer loop over β₁?": (
                [[-3.253, -2.6818, -2.7726], [-2.9495, -3.253, -3.676]]
            ),
            "An array of integers drops the fractions stored in it. Make one of floats.": (
                [[-3, -2, -3], [-2, -2, -3]]
            ),
            "Check the shape: one row for each β₁, and one column for each β₀.": IndexError,
        },
        hint="Make one row for each β₁. Along it, call `log_likelihood` for each β₀.",
    )


@task("Task 5: the gradient")
def check_gradient(gradient):
    X, y = np.array([[1.0, -1.0], [1.0, 0.0], [1.0, 1.0], [1.0, 3.0]]), np.array([0, 1, 0, 1])
    check(
        gradient(np.array([-0.5, 1.0]), X, y),
        [-0.10657, -0.21246],
        "gives both slopes for four people",
        rtol=1e-4,
        mistakes={
            "Check the sign: yours points downhill. Is it y − p?": [0.10657, 0.21246],
            "Yours is four times too small. Did you take a mean?": any_of(
                [-0.026642, -0.053115], [0.026642, 0.053115]
            ),
            "Did you use z in place of p, with no sigmoid?": [1.0, -6.5],
            "Did you use `log_expit` for p? That gives ln p. The risk itself is `expit(z)`.": [
                5.2285,
                2.0093,
            ],
            "That is the term of one person only. Is `return` inside your loop, or `=` in place of `+=`?": any_of(
                [-0.18243, 0.18243], [0.075858, 0.22757]
            ),
            "Sum over people only, leaving one slope for each weight.": -0.31903,
            "The shapes do not fit. Does X need transposing?": ValueError,
        },
        hint="Your slopes differ. Print p, which must lie between 0 and 1, and check that each slope sums over all the people.",
    )
    X = np.array([[1.0, 0.0], [1.0, 800.0]])
    check(
        np.errstate(all="ignore")(gradient)(np.array([0.0, 1.0]), X, np.array([1, 0])),
        [-0.5, -800.0],
        "copes with a confident, wrong prediction",
        rtol=1e-4,
        mistakes={"An exponential has overflowed. Can you find p with `expit`?": NOT_FINITE},
        hint="The same formula holds when p is very close to 1.",
    )


def cubic(b):
    return b[0] ** 3 + 5 * b[0] * b[1]


@task("Task 6: the numerical gradient")
def check_numerical_gradient(numerical_gradient):
    beta = np.array([1.0, 2.0])
    check(
        numerical_gradient(cubic, beta, 0.1),
        [13.01, 5.0],
        "differentiates a cubic, with a step of 0.1",
        mistakes={
            "That is a one-sided difference. Step both ways.": any_of([13.31, 5.0], [12.71, 5.0]),
            "The two points are 2h apart. Did you divide by h?": [26.02, 10.0],
            "Is a bracket missing? `/ 2 * h` multiplies by h.": [0.1301, 0.05],
            "Change one weight at a time.": any_of(18.01, [18.01, 18.01]),
            "Did you put each weight back before changing the next?": any_of(
                [13.01, 4.5], [13.01, 5.5]
            ),
            "Are both points the same array? Change copies of beta.": [0.0, 0.0],
        },
        hint="Your slopes differ. Print the arrays that you pass to f: each must differ from beta in one weight only.",
    )
    check(beta, [1.0, 2.0], "leaves beta unchanged", hint="Change a copy of beta, not beta itself.")


@task("Task 7: gradient ascent")
def check_gradient_ascent(gradient_ascent):
    X, y = np.array([[1.0, -1.0], [1.0, 0.0], [1.0, 1.0], [1.0, 3.0]]), np.array([0, 1, 0, 1])
    start = np.zeros(2)
    check(
        gradient_ascent(start, X, y, 0.5, 2),
        np.array([[0.0, 0.0], [0.0, 0.75], [-0.20233, 0.71385]]),
        "takes two steps from the origin",
        rtol=1e-4,
        mistakes={
            "You are walking downhill. Add the gradient.": (
                [[0.0, 0.0], [0.0, -0.75], [-0.20233, -2.2862]]
            ),
            "Row 0 should be the starting point.": [[0.0, 0.75], [-0.20233, 0.71385]],
            "You are one step short: the path has steps + 1 rows.": [[0.0, 0.0], [0.0, 0.75]],
            "Return the whole path, not only its end.": [-0.20233, 0.71385],
            "Find the gradient again at each step.": [[0.0, 0.0], [0.0, 0.75], [0.0, 1.5]],
            "Multiply the gradient by the rate, and by nothing else.": any_of(
                [[0.0, 0.0], [0.0, 1.5], [-0.48901, 0.89781]],
                [[0.0, 0.0], [0.0, 0.1875], [-0.017129, 0.31193]],
            ),
            "Your rows repeat: `+=` changes one array in place. Make a new one each step.": any_of(
                [[-0.20233, 0.71385]] * 3, [[0, 0]] + [[-0.20233, 0.71385]] * 2
            ),
        },
        hint="Your path differs. It should have three rows here, begin at `start`, and raise ℓ at each step. Which of these fails?",
    )
    check(
        start, [0.0, 0.0], "leaves `start` unchanged", hint="`+=` changes an array: work on a copy."
    )


@task("Task 8: the learning curve")
def check_climb_plot(plot_climb):
    X, y = np.array([[1.0, -1.0], [1.0, 0.0], [1.0, 1.0], [1.0, 3.0]]), np.array([0, 1, 0, 1])
    ax = plotted(plot_climb, np.array([[0.0, 0.0], [-0.5, 1.0], [1.0, 1.0]]), X, y, "A test")
    check(
        drawn(ax),
        includes([[0, 1, 2], [-2.7726, -2.2285, -3.1515]]),
        "draws the log-likelihood at each step",
        rtol=1e-4,
        mistakes={
            "Number the steps from 0.": includes([[1, 2, 3], [-2.7726, -2.2285, -3.1515]]),
            "Those are the weights. Plot their log-likelihood.": includes([[0, 1, 2], [0, 1, 1]]),
            "Nothing is on these axes. Draw on the `ax` that you are given, not a new figure.": [],
        },
        hint="No curve has the right points. Check both coordinates: exactly 0, 1, 2 across, and the ℓ of each row up.",
    )


@task("Task 8: the labels")
def check_climb_labels(plot_climb):
    X, y = np.array([[1.0, -1.0], [1.0, 0.0], [1.0, 1.0], [1.0, 3.0]]), np.array([0, 1, 0, 1])
    ax = plotted(plot_climb, np.array([[0.0, 0.0], [-0.5, 1.0], [1.0, 1.0]]), X, y, "A test")
    check(bool(drawn(ax)), True, "draws on the given axes", hint="Draw the data on `ax`.")
    check(labelled(ax), {"x label": True, "y label": True}, "has labels", hint="Label both axes.")
    legends = [legend for legend in [ax.get_legend(), *ax.figure.legends] if legend is not None]
    in_legends = [text.get_text() for legend in legends for text in legend.texts]
    check(
        [*ax.get_legend_handles_labels()[1], *in_legends],
        includes("A test"),
        'names the curve, when `name` is "A test"',
        hint="Pass the argument `name`, with no quotation marks, as the `label=` of the curve.",
    )


@task("Task 9: back to years")
def check_original_weights(original_weights):
    gamma = np.array([-2.0, 0.8])
    check(
        original_weights(gamma, 50, 10),
        [-6.0, 0.08],
        "converts from decades after 50 to years",
        mistakes={
            "The constant term changes too: it is now the log odds at age 0.": [-2.0, 0.08],
            "Check the sign of the shift in the constant term.": [2.0, 0.08],
            "The shift in the constant term needs the scale too.": [-42.0, 0.08],
        },
        hint="Expand the bracket. What multiplies age is β₁, and what is left is β₀.",
    )
    check(gamma, [-2.0, 0.8], "leaves gamma unchanged", hint="Put the results in a new array.")


@task("Task 10: the Gaussian log-likelihood")
def check_gaussian(gaussian_log_likelihood):
    check(
        gaussian_log_likelihood(np.array([1.0, -2.0, 0.5]), 2.0),
        -5.4925,
        "scores three residuals",
        rtol=1e-4,
        mistakes={
            "Keep the log of the factor in front, with its σ and its 2π.": any_of(
                -0.65625, -2.7357
            ),
            "The factor in front appears once for each measurement.": -2.2683,
            "`sigma` is the standard deviation, not the variance.": -5.109,
            "Did you take a mean?": -1.8308,
        },
        hint="The log of each density has two terms: one from the factor, and one from the exponent.",
    )
    check(
        np.errstate(all="ignore")(gaussian_log_likelihood)(np.array([50.0]), 1.0),
        -1250.9,
        "copes with an outlier at 50σ",
        rtol=1e-4,
        mistakes={"The density underflowed to zero. Take the log on paper.": NOT_FINITE},
        hint="The log of an exponential is its exponent. Check each power of sigma in it.",
    )


@task("Task 11: the best model with three features")
def check_best_model(my_features, my_weights):
    people, names = pd.read_csv("framingham.csv").dropna(), list(my_features)
    y = people.pop("TenYearCHD").to_numpy()
    check(
        len(names) <= 3 and all(name in people for name in names),
        True,
        "uses at most three features",
        hint="Give a list of up to three column names, spelt as in `people`. Leave out the label.",
    )
    check(
        np.shape(my_weights),
        (len(names) + 1,),
        "has the right number of weights",
        hint="Give the constant term, and then one weight for each feature.",
    )
    weights = np.asarray(my_weights, float)
    z = weights[0] + people[names].to_numpy() @ weights[1:]
    check(
        np.minimum(binom.logpmf(y, 1, expit(z)).sum(), -1410.0),
        -1410.0,
        "reaches a log-likelihood of at least −1410",
        hint="Are the weights in the original units? Has your climb converged? Try other features too.",
    )
