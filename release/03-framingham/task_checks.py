"""The checks that the notebook runs after each task. You do not need to read or change them."""

# A hint reads best on one line.
# ruff: noqa: E501

import numpy as np
import pandas as pd
from checks import any_of, check, check_choice, drawn, error_bars, includes, labelled, plotted, task
from sklearn.metrics import roc_auc_score


@task("Task 1: complete cases")
def check_complete_cases(complete_cases):
    table = pd.DataFrame(
        {
            "age": [39, 46, 48, 61],
            "BMI": [27.0, np.nan, 25.3, 28.6],
            "glucose": [77, 76, np.nan, 103],
        }
    )

    def rows(*labels):  # you may keep the row labels, or number the rows again
        return any_of(table.loc[list(labels)], table.loc[list(labels)].reset_index(drop=True))

    given = table.copy()
    check(
        complete_cases(given, ["age", "BMI"]),
        rows(0, 2, 3),
        "drops the one person who has no BMI",
        mistakes={
            "Did you drop rows for a gap in a column that was not named?": rows(0, 3),
            "No row has gone. `dropna` returns a new table: did you keep it? If so, check that one gap is enough to drop a row.": table,
            "Did you drop columns rather than rows?": any_of(
                table[["age"]], table[["age", "glucose"]]
            ),
            "Keep all the columns, not only the named ones.": table.loc[[0, 2, 3], ["age", "BMI"]],
            "With `inplace=True`, pandas changes the table and returns None. Leave it out.": None,
        },
        hint="Keep a row if, and only if, it has a value in each named column.",
    )
    check(given, table, "leaves its input unchanged", hint="Return a new table: avoid `inplace`.")


@task("Task 2: the share in each bin")
def check_share_by_bin(share_by_bin):
    x = np.array([33.0, 38.0, 40.0, 44.0, 47.0, 49.0, 55.0])
    y = np.array([0, 0, 1, 0, 0, 0, 1])
    check(
        share_by_bin(x, y, np.array([30, 40, 50, 60])),
        ([2, 4, 1], [0.0, 0.25, 1.0]),
        "bins seven people by decade",
        mistakes={
            "Check the bin edges: which bin does someone aged exactly 40 belong to?": (
                [3, 3, 1],
                [1 / 3, 0.0, 1.0],
            ),
            "Someone aged exactly 40 is counted in two bins. Leave out the right edge: use `<` there.": (
                [3, 4, 1],
                [1 / 3, 0.25, 1.0],
            ),
            "Return the counts first and the shares second.": ([0.0, 0.25, 1.0], [2, 4, 1]),
            "Give each share as a fraction, not a percentage.": ([2, 4, 1], [0, 25, 100]),
            "Divide by the number in the bin, not by everyone.": ([2, 4, 1], [0, 1 / 7, 1 / 7]),
            "Count everyone in the bin, not only those with y = 1.": ([0, 1, 1], [0.0, 0.25, 1.0]),
        },
        hint="The counts or the shares differ. Print who is in each bin: it includes its left edge, but not its right edge.",
    )


@task("Task 3: error bars")
def check_share_error(share_error):
    check(
        share_error(np.array([0.5, 0.1]), np.array([100, 9])),
        [0.05, 0.1],
        "gives the binomial standard error",
        mistakes={
            "That is the variance. Did you forget the square root?": [0.0025, 0.01],
            "Is the count inside the square root?": [0.005, 0.033333],
            "That is the Poisson error. Where is the factor 1 − p?": [0.070711, 0.10541],
            "Divide by n here, not by n − 1.": [0.050252, 0.10607],
        },
        hint="Find the standard deviation of the number of cases, and then divide it by n.",
    )


@task("Task 4: a fit to six points")
def check_fit_of_six_points(fit_logistic):
    X = np.column_stack([np.ones(6), [1, 2, 3, 4, 5, 6]])
    check(
        fit_logistic(X, np.array([0, 0, 1, 0, 1, 1])),
        [-4.2491, 1.214],
        "fits six points",
        rtol=5e-3,
        mistakes={
            "Is there a penalty? By default scikit-learn adds one, and we want none.": any_of(
                [-0.58501, 0.28663], [-2.6847, 0.76705]
            ),
            "Where is the intercept? Return one weight for each column of X, ones included.": any_of(
                [0.16208], [1.214], 1.214
            ),
            "X has its column of ones already. Did you fit a second intercept?": any_of(
                [-2.1245, 1.214], [-2.1245, -2.1245, 1.214]
            ),
            "The weights have not moved from zero. If you pass `jac`, it needs the same minus sign as your function.": [
                0.0,
                0.0,
            ],
            "Both signs are flipped. Have you swapped y and 1 − y, or z and −z?": [4.2491, -1.214],
        },
        hint="These weights are not at the peak. Print the optimiser's `.message`. The function and its `jac` must both be for minus ℓ.",
    )


@task("Task 4: a fit to the real data")
def check_fit_of_real_data(fit_logistic):
    age, y = pd.read_csv("framingham.csv", usecols=["age", "TenYearCHD"]).to_numpy().T
    X = np.column_stack([np.ones(len(age)), age])
    check(
        fit_logistic(X.copy(), y.copy()),
        [-5.5611, 0.07465],
        "fits the outcome against age for all 4,240 people",
        rtol=5e-3,
        hint="Has the optimiser converged? With too few iterations it stops short of the maximum.",
    )


@task("Task 5: standard errors")
def check_standard_errors(standard_errors):
    X = np.column_stack([np.ones(4), [0, 1, 2, 5]])
    check(
        standard_errors(np.array([-1.0, 0.5]), X),
        [1.6033, 0.65591],
        "works for four people",
        rtol=1e-3,
        mistakes={
            "Those are variances. Did you forget the square root?": [2.5705, 0.43021],
            "Invert the whole matrix first, and take its diagonal afterwards.": [1.0971, 0.44885],
            "Did you forget to invert the matrix?": [0.91146, 2.2279],
            "Each person counts with a factor p(1 − p). Is all of it there?": any_of(
                [0.73193, 0.26726], [1.2357, 0.36254]
            ),
            "The information is a sum over people. Did you take a mean?": [3.2065, 1.3118],
        },
        hint="The errors differ. For these people, the top left entry of the information matrix is 0.8308. If yours agrees, check the inverse and the square root.",
    )


@task("Quick check")
def check_errors_choice(choice):
    check_choice(choice, "ABCD")


@task("Task 6: the fit in scikit-learn")
def check_sklearn_fit(fit_with_sklearn):
    features = np.array([[1.0], [2.0], [3.0], [4.0], [5.0], [6.0]])
    check(
        fit_with_sklearn(features, np.array([0, 0, 1, 0, 1, 1])),
        [-4.2491, 1.214],
        "agrees with maximum likelihood on the six points",
        rtol=1e-2,
        atol=1e-3,
        mistakes={
            "Is the default penalty still on? A very large C turns it off.": [-2.6847, 0.76705],
            "Where is the intercept? It is kept apart from `coef_`.": any_of(
                [1.214], [[1.214]], [0.0, 0.16208]
            ),
            "The weights are almost zero. A small C is a strong penalty, so C must be very large.": [
                0.0,
                0.0,
            ],
            "Put the intercept first.": [1.214, -4.2491],
        },
        hint="If the shape is wrong, join the intercept and the weights with `np.append`. If the values are wrong, is C very large? A small C is a strong penalty.",
    )


@task("Task 7: the bars")
def check_risk_bars(plot_risk):
    centres, shares, errors = np.array([[45.0, 55.0], [0.1, 0.2], [0.02, 0.03]])
    ages, beta = np.array([40.0, 50.0, 60.0]), np.array([-6.0, 0.1])
    ax = plotted(plot_risk, centres, 8, shares, errors, ages, beta)
    check(
        drawn(ax, "bars"),
        includes([[45, 55], [0.1, 0.2]]),
        "draws a bar for each share",
        mistakes={
            "Plot fractions, not percentages.": includes([[45, 55], [10, 20]]),
            "There are no bars. Use `ax.bar`, on the `ax` that you are given, not a new figure.": [],
        },
        hint="Each bar stands at its centre, and its height is the share.",
    )
    check(
        error_bars(ax),
        includes([[45, 55], [0.02, 0.03]]),
        "draws the error bars",
        hint="Each error bar reaches one standard error above and below its share: use `yerr`.",
    )


@task("Task 7: the curve")
def check_risk_curve(plot_risk):
    centres, shares, errors = np.array([[45.0, 55.0], [0.1, 0.2], [0.02, 0.03]])
    ages, beta = np.array([40.0, 50.0, 60.0]), np.array([-6.0, 0.1])
    ax = plotted(plot_risk, centres, 8, shares, errors, ages, beta)
    check(
        drawn(ax),
        includes([[40, 50, 60], [0.11920, 0.26894, 0.5]]),
        "draws the fitted curve",
        rtol=1e-4,
        mistakes={
            "That line is the log odds. Apply the sigmoid.": includes([[40, 50, 60], [-2, -1, 0]]),
        },
        hint="Plot the fitted risk at each of the given `ages`.",
    )


@task("Task 7: the labels and the width")
def check_risk_labels(plot_risk):
    centres, shares, errors = np.array([[45.0, 55.0], [0.1, 0.2], [0.02, 0.03]])
    ages, beta = np.array([40.0, 50.0, 60.0]), np.array([-6.0, 0.1])
    ax = plotted(plot_risk, centres, 8, shares, errors, ages, beta)
    check(bool(drawn(ax)), True, "draws on the given axes", hint="Draw the data on `ax`.")
    check(labelled(ax), {"x label": True, "y label": True}, "has labels", hint="Label both axes.")
    check(
        [bar.get_width() for bar in ax.patches if hasattr(bar, "get_width")],
        includes(8.0),
        "gives the bars their width",
        hint="Pass `width` on to `ax.bar`.",
    )


@task("Task 8: the points and the line")
def check_log_odds_plot(plot_log_odds):
    centres, shares = np.array([45.0, 55.0, 65.0]), np.array([0.1, 0.5, 0.0])
    with np.errstate(all="ignore"):  # a warning about log 0 does not matter
        ax = plotted(plot_log_odds, centres, shares, np.array([40.0, 60.0]), np.array([-6.0, 0.1]))
    check(
        drawn(ax),
        includes([[45, 55], [-2.1972, 0]]),
        "draws the log odds of each share",
        rtol=1e-4,
        mistakes={
            "Those points are the shares. Convert them to log odds.": includes(
                any_of([[45, 55], [0.1, 0.5]], [[45, 55, 65], [0.1, 0.5, 0]])
            ),
            "Take the log of the odds, not of the share.": includes(
                [[45, 55], [-2.3026, -0.69315]]
            ),
            "`math.log` stops at a share of 0. Skip such bins, or use `logit`.": ValueError,
            "Use natural logarithms.": includes([[45, 55], [-0.95424, 0]]),
            "Nothing is on these axes. Draw on the `ax` that you are given, not a new figure.": [],
        },
        hint="Draw one point for each bin, at its centre, and none for a share of 0 or 1.",
    )
    check(
        drawn(ax),
        includes([[40, 60], [-2, 0]]),
        "draws the fitted line",
        mistakes={"The log odds need no sigmoid.": includes([[40, 60], [0.11920, 0.5]])},
        hint="Plot the fitted log odds at each of the given `ages`.",
    )
    check(
        drawn(ax, "points"),
        includes([[45, 55], [-2.1972, 0]]),
        "marks the log odds as points",
        rtol=1e-4,
        hint='Measurements are separate points: use `ax.scatter`, or `ax.plot` with the style "o".',
    )


@task("Task 8: the labels")
def check_log_odds_labels(plot_log_odds):
    centres, shares = np.array([45.0, 55.0]), np.array([0.1, 0.5])
    ax = plotted(plot_log_odds, centres, shares, np.array([40.0, 60.0]), np.array([-6.0, 0.1]))
    check(bool(drawn(ax)), True, "draws on the given axes", hint="Draw the data on `ax`.")
    check(labelled(ax), {"x label": True, "y label": True}, "has labels", hint="Label both axes.")


@task("Task 9: variance inflation factors")
def check_variance_inflation(variance_inflation):
    features = np.array([[1, 2, 1], [2, 1, 0], [3, 4, 0], [4, 3, 1], [5, 6, 1], [6, 4, 0]], float)
    check(
        variance_inflation(features),
        [2.5136, 2.6028, 1.2176],
        "works for three features",
        rtol=1e-4,
        mistakes={
            "Use the correlation matrix, not the covariance matrix.": [0.71817, 0.84875, 4.0588],
            "Did you invert the matrix as a whole, before taking its diagonal?": [1, 1, 1],
            "Did you square R² again? The method `score` gives R² already.": [
                1.5689,
                1.6109,
                1.033,
            ],
            "Those are the values of R². One step remains.": [0.60216, 0.6158, 0.17873],
            "Does each least-squares fit include a constant?": any_of(
                [10.906, 13.601, 2.1227], [2.0973, 2.5433, 1.0614], [2.1603, 2.5521, 1.0848]
            ),
            "Are you correlating people (rows) rather than features?": np.linalg.LinAlgError,
        },
        hint="The factors differ. Fitting the first column to all the other columns and a constant should give R² = 0.602. Does yours?",
    )


@task("Task 10: the risks")
def check_predicted_risks(predict_risk):
    check(
        predict_risk(np.array([-6.0, 0.1]), np.array([[1.0, 40.0], [1.0, 60.0], [1.0, 70.0]])),
        [0.11920, 0.5, 0.73106],
        "predicts the risk at three ages",
        rtol=1e-4,
        mistakes={
            "Those are log odds. Turn them into probabilities.": [-2, 0, 1],
            "Return the risks themselves, with no threshold.": any_of([0, 1, 1], [0, 0, 1]),
        },
        hint="Each person's log odds are the dot product of their row of X with beta.",
    )


@task("Task 10: the accuracy")
def check_accuracy(accuracy):
    check(
        accuracy(np.array([0.05, 0.1, 0.2, 0.3, 0.7]), np.array([0, 1, 1, 1, 1]), 0.2),
        0.8,
        "gets four of five people right at a threshold of 0.2",
        mistakes={
            "Did you use 0.5 in place of the `threshold` that you are given?": 0.4,
            "A risk equal to the threshold counts as a yes, and a correct no counts as right.": 0.6,
            "Return a fraction, not a count or a percentage.": any_of(4, 80),
            "That is the fraction classified wrongly.": 0.2,
        },
        hint="Turn the risks into predictions of 0 or 1, and compare those with y.",
    )


@task("Task 11: your own risk score")
def check_own_model(my_risks):
    people = pd.read_csv("framingham.csv").dropna()
    train, new = people[::2].reset_index(drop=True), people[1::2].reset_index(drop=True)
    y = new.pop("TenYearCHD").to_numpy()
    risks = np.asarray(my_risks(train, new), float)
    check(
        risks.shape, y.shape, "has the right shape", hint="Return one risk for each row of `new`."
    )
    check(
        bool(np.all((risks >= 0) & (risks <= 1))),
        True,
        "gives probabilities",
        hint="Every risk must lie between 0 and 1. Did you return the log odds?",
    )
    check(
        risks.mean(),
        y.mean(),
        "has a mean risk within 0.04 of the share of cases",
        atol=0.04,
        hint="Your mean risk is far from the share of cases. The probability of a 1 is column 1 of `predict_proba`, not column 0. If you took that column, has your fit converged, with `class_weight` left unset?",
    )
    check(
        np.minimum(roc_auc_score(y, risks), 0.69),
        0.69,
        "reaches an AUC of at least 0.69",
        hint="Try more of the features that had large weights, and check that your fit has converged.",
    )
