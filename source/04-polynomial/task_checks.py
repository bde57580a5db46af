"""The checks that the notebook runs after each task. You do not need to read or change them."""

# A hint reads best on one line.
# ruff: noqa: E501

import numpy as np
from checks import any_of, check, check_choice, drawn, includes, labelled, plotted, task


@task("Task 1: the design matrix")
def check_design_matrix(design_matrix):
    order = "Are your columns in reverse order? The powers should rise from left to right."
    short = "Is the highest power missing? Order M needs M + 1 columns."
    ones = "Is the column of ones missing? The powers start at 0."
    turned = "Is your matrix transposed? Each point has a row, and each power a column."
    advice = "The rows should be 1, 2, 4 and 1, 3, 9. Which column differs? If it is the last, does your loop reach M?"
    check(
        design_matrix(np.array([2.0, 3.0]), 2),
        np.array([[1, 2, 4], [1, 3, 9]]),
        "two points, order 2",
        mistakes={
            order: [[4, 2, 1], [9, 3, 1]],
            short: [[1, 2], [1, 3]],
            ones: any_of([[2, 4], [3, 9]], [[2, 4, 8], [3, 9, 27]]),
            turned: [[1, 1], [2, 3], [4, 9]],
        },
        hint=advice,
    )
    check(
        design_matrix(np.array([0.0, 5.0]), 0),
        np.array([[1], [1]]),
        "order 0",
        hint="Order 0 gives a single column of ones, of shape (N, 1).",
    )


@task("Task 2: predictions")
def check_predict(predict):
    advice = (
        "At x = 2 the three terms are 1, 0 and 8. Print yours. Does your result add up all of them?"
    )
    check(
        predict(np.array([1.0, 0.0, 2.0]), np.array([0.0, 1.0, 2.0, 3.0])),
        np.array([1, 3, 9, 19]),
        "1 + 2x² at four points",
        mistakes={
            "Are the weights reversed? The first one is the constant term.": [2, 3, 6, 11],
            "Do the shapes fit? M + 1 weights make order M, and @ multiplies matrices.": ValueError,
        },
        hint=advice,
    )


@task("Task 3: the size of the error")
def check_rms_error(rms_error):
    advice = "The squared misses here are 1, 25 and 49. Print yours, and check that N is the number of points."
    check(
        rms_error(np.array([1.0, 2.0]), np.array([0.0, 1.0, 2.0]), np.array([2.0, -2.0, 12.0])),
        5.0,
        "a line that misses by 1, 5 and 7",
        mistakes={
            "Did you lose the 2 in 2E/N? It cancels the ½ in E.": 3.53553,
            "Did you lose the ½ in E? It cancels the 2 in 2E/N.": 7.07107,
            "Did you forget the square root?": any_of(25.0, 12.5, 37.5),
            "Check what you divide by. It is N, the number of points, and it belongs inside the root.": any_of(
                8.66025, 2.88675
            ),
            "Did you divide by N − 1? The formula has N.": 6.12372,
            "Did you square each miss before averaging?": any_of(4.33333, 1.0, 1.73205),
            "Did you use np.std? It subtracts the mean miss, which is part of the error.": 4.89898,
            "Are the weights reversed? The first one is the constant term.": 5.44671,
        },
        hint=advice,
    )


@task("Task 4: least squares")
def check_least_squares(fit_polynomial):
    advice = "With no penalty the weights solve the normal equations. Return only the weights."
    check(
        fit_polynomial(np.array([0.0, 1.0, 2.0]), np.array([1.0, 3.0, 2.0]), 1),
        np.array([1.5, 0.5]),
        "a line through three points",
        mistakes={
            "Are the weights reversed? np.polyfit puts the highest power first.": [0.5, 1.5],
            "Did you take the exponential of lam? It is λ itself, not ln λ.": [1.0, 0.66667],
        },
        hint=advice,
        atol=1e-4,
    )


@task("Task 4: order 9")
def check_order_nine(fit_polynomial):
    cut = "Did you use LinearRegression, or set a cut-off such as rcond? That drops detail needed here."
    advice = "Ten weights can match ten points. Solve directly, and add no penalty of your own."
    x = np.linspace(0, 1, 10)
    t = np.array([0.35, 0.83, 1.01, 0.97, 0.13, 0.17, -0.85, -0.45, -0.56, 0.26])
    check(
        np.polynomial.polynomial.polyval(x, fit_polynomial(x.copy(), t.copy(), 9)),
        t,
        "order 9 passes through ten points",
        mistakes={cut: [0.35, 0.8, 1.11, 0.75, 0.44, -0.11, -0.67, -0.52, -0.54, 0.26]},
        hint=advice,
        atol=0.03,
    )


@task("Task 4: the penalty")
def check_penalty(fit_polynomial):
    advice = "The penalty adds λ to every diagonal entry of the matrix in the normal equations."
    check(
        fit_polynomial(np.array([0.0, 1.0, 2.0]), np.array([1.0, 3.0, 2.0]), 1, lam=5.0),
        np.array([0.5493, 0.53521]),
        "a line with λ = 5",
        mistakes={
            "Did you leave w₀ out of the penalty? Ridge does, unless fit_intercept=False.": [
                1.85714,
                0.14286,
            ],
            "Is lam used at all? This is the fit with no penalty.": [1.5, 0.5],
            "Is the penalty out by a factor of 2? Both halves cancel in the gradient.": any_of(
                [0.74419, 0.63566], [0.37097, 0.39247]
            ),
            "Did you stack λ where its square root belongs?": [0.19134, 0.2142],
            "Did you take the exponential or logarithm of lam? It is λ itself, not ln λ.": any_of(
                [0.03874, 0.04487], [0.86913, 0.6646]
            ),
            "Did you add λ to every entry of the matrix? It belongs on the diagonal only.": [
                0.25,
                0.5,
            ],
            "Are the weights reversed? The constant term comes first.": [0.53521, 0.5493],
        },
        hint=advice,
        atol=1e-4,
    )


@task("Task 5: the points and the curve")
def check_fit_plot(plot_fit):
    points = "Draw the points with x across and t up."
    curve = "Draw the polynomial at every value in `grid`."
    ax = plotted(
        plot_fit,
        np.array([1.0, 2.0]),
        np.array([0.0, 2.0]),
        np.array([2.0, 4.0]),
        np.array([0.0, 1.0, 2.0]),
    )
    check(
        drawn(ax),
        includes([[0, 2], [2, 4]]),
        "the points are drawn",
        mistakes={"Nothing is on the axes. Did you make a new figure in place of using `ax`?": []},
        hint=points,
    )
    check(
        drawn(ax),
        includes([[0, 1, 2], [1, 3, 5]]),
        "the curve is drawn",
        mistakes={
            "Did you draw the curve at x only? Use `grid`, to see between the points.": includes(
                [[0, 2], [1, 5]]
            ),
            "Are the weights reversed? The first one is the constant term.": includes(
                [[0, 1, 2], [2, 3, 4]]
            ),
        },
        hint=curve,
    )
    check(
        drawn(ax, "points"),
        includes([[0, 2], [2, 4]]),
        "the points have markers",
        hint='Measurements are separate points: use `ax.scatter`, or `ax.plot` with the style "o".',
    )


@task("Task 5: the labels")
def check_fit_labels(plot_fit):
    w, x, t = np.array([[1.0, 2.0], [0.0, 2.0], [2.0, 4.0]])
    ax = plotted(plot_fit, w, x, t, np.array([0.0, 1.0, 2.0]))
    check(bool(drawn(ax)), True, "draws on the given axes", hint="Draw the data on `ax`.")
    check(labelled(ax), {"x label": True, "y label": True}, "has labels", hint="Label both axes.")


@task("Task 6: error against order")
def check_errors_by_order(errors_by_order):
    advice = "There should be two results, with three errors in each. If so, check which points each fit and each error uses."
    train = np.array([0.0, 1.0, 2.0]), np.array([1.0, 3.0, 2.0])
    test = np.array([0.5, 1.5, 3.0]), np.array([2.0, 4.0, 1.0])
    check(
        errors_by_order(*train, *test, [0, 1, 2]),
        ([0.8165, 0.70711, 0.0], [1.29099, 1.5411, 1.86246]),
        "orders 0, 1 and 2",
        mistakes={
            "Did you fit again on the test points? Judge the training fit on them.": (
                [0.8165, 0.70711, 0.0],
                [1.24722, 1.1239, 0.0],
            ),
            "Your two results are identical. Are they one array under two names, or measured on the same points?": any_of(
                ([0.8165, 0.70711, 0.0],) * 2, ([1.29099, 1.5411, 1.86246],) * 2
            ),
            "Are the two results swapped? The training errors come first.": (
                [1.29099, 1.5411, 1.86246],
                [0.8165, 0.70711, 0.0],
            ),
            "Did you fit both sets together? The fit must never see the test points.": (
                [0.83333, 0.86106, 0.50862],
                [1.25831, 1.23693, 0.51258],
            ),
        },
        hint=advice,
        atol=1e-4,
    )


@task("Task 7: the two curves")
def check_error_curves(plot_errors):
    advice = "Draw both curves, with `settings` across and the errors up."
    ax = plotted(
        plot_errors, np.array([1, 3, 5]), np.array([0.6, 0.4, 0.1]), np.array([0.7, 0.5, 0.9]), "M"
    )
    check(
        drawn(ax),
        includes([[1, 3, 5], [0.6, 0.4, 0.1]], [[1, 3, 5], [0.7, 0.5, 0.9]]),
        "both curves are drawn",
        mistakes={
            "Nothing is on the axes. Did you make a new figure in place of using `ax`?": [],
            "Did you leave out `settings`? The curves are drawn against 0, 1, 2.": includes(
                [[0, 1, 2], [0.6, 0.4, 0.1]]
            ),
        },
        hint=advice,
    )


@task("Task 7: the legend")
def check_error_legend(plot_errors):
    def style(line):
        return str(line.get_color()), line.get_linestyle(), line.get_marker()

    settings, low, high = np.array([[1, 3, 5], [0.6, 0.4, 0.1], [0.7, 0.5, 0.9]])
    ax = plotted(plot_errors, settings, low, high, "M")
    legends = [legend for legend in [ax.get_legend(), *ax.figure.legends] if legend is not None]
    symbols = {
        text.get_text().lower(): symbol
        for legend in legends
        for text, symbol in zip(legend.texts, legend.legend_handles, strict=True)
    }
    check(
        {"training": "train" in " ".join(symbols), "test": "test" in " ".join(symbols)},
        {"training": True, "test": True},
        "a legend names both curves",
        hint='Give the curves the labels "training" and "test", then call ax.legend().',
    )
    styles = [
        style(s) for text, s in symbols.items() if "test" in text and hasattr(s, "get_marker")
    ]
    check(
        [line.get_xydata()[:, 1] for line in ax.lines if style(line) in styles],
        any_of(includes([0.7, 0.5, 0.9]), []),
        "the curves have the right labels",
        hint="Are the labels of the two curves swapped?",
    )


@task("Task 7: the labels")
def check_error_labels(plot_errors):
    settings, low, high = np.array([[1, 3, 5], [0.6, 0.4, 0.1], [0.7, 0.5, 0.9]])
    ax = plotted(plot_errors, settings, low, high, "my setting")
    check(bool(drawn(ax)), True, "draws on the given axes", hint="Draw the data on `ax`.")
    check(labelled(ax), {"x label": True, "y label": True}, "has labels", hint="Label both axes.")
    check(
        "my setting" in ax.get_xlabel().lower(),
        True,
        "the horizontal axis takes its label from `name`",
        hint="Label the horizontal axis with the text passed as `name`.",
    )


@task("Quick check")
def check_diagnosis_choice(choice):
    check_choice(choice, "ABCD")


@task("Task 8: error against the penalty")
def check_errors_by_penalty(errors_by_penalty):
    advice = "There should be two results, with two errors in each. If so, print each λ, and check which points each fit and each error uses."
    train = np.array([0.0, 1.0, 2.0]), np.array([1.0, 3.0, 2.0])
    test = np.array([0.5, 1.5, 3.0]), np.array([2.0, 4.0, 1.0])
    on_train, on_test = [0.79349, 1.3059], [1.67774, 1.88461]
    check(
        errors_by_penalty(*train, *test, 1, np.array([0.0, 2.0])),
        (on_train, on_test),
        "a line with ln λ = 0 and 2",
        mistakes={
            "Did you use ln λ as λ? Undo the logarithm first.": (
                [0.70711, 0.89762],
                [1.5411, 1.70977],
            ),
            "Did you take a power of 10? These are natural logarithms.": (
                [0.79349, 2.03843],
                [1.67774, 2.51692],
            ),
            "Is the penalty in your errors? It belongs in the fit only.": (
                any_of(on_train, [1.05409, 1.6459]),
                [1.81557, 2.13433],
            ),
            "Did you pass λ to the fit? These errors have no penalty.": (
                [0.70711, 0.70711],
                [1.5411, 1.5411],
            ),
            "Did you fit again on the test points? Judge the training fit on them.": (
                on_train,
                [1.43875, 1.89],
            ),
            "Are the two results swapped? The training errors come first.": (on_test, on_train),
        },
        hint=advice,
        atol=1e-4,
    )


@task("Task 9: cross-validation")
def check_cross_validation(cross_validate):
    advice = "The mean differs. Print the error of each fold: there should be exactly three, each from a fit to the other four points."
    check(
        cross_validate(
            np.arange(6.0),
            np.array([1.0, 3.0, 2.0, 6.0, 4.0, 9.0]),
            1,
            np.array([0, 1, 2, 0, 1, 2]),
        ),
        1.8957,
        "a line, with three folds",
        mistakes={
            "Did the fit see the fold that it is judged on? Leave that fold out.": 1.32428,
            "Did you fit inside the fold and judge outside it? It is the other way round.": 2.64629,
            "Did you measure the error on the points that you fitted?": 1.2035,
            "Did you add the errors? Take their mean.": 5.68711,
            "Did you pool the squared misses? Find each fold's RMS error, then average those.": 1.96387,
            "Does your loop cover every fold?": any_of(1.17047, 2.24611, 1.7205, 2.25832),
            "Did you make folds of your own? Use the ones in `folds`.": 1.92405,
        },
        hint=advice,
        atol=1e-4,
    )


@task("Task 9: folds of different sizes")
def check_uneven_folds(cross_validate):
    t, folds = np.array([1.0, 3.0, 2.0, 6.0]), np.array([1, 0, 1, 1])
    check(
        cross_validate(np.arange(4.0), t, 0, folds),
        1.08012,
        "a constant, with folds of one point and three points",
        hint="There should be two errors here, which count equally. Is the number of folds fixed in your code? `for k in folds` counts a fold once for each of its points.",
        atol=1e-4,
    )


@task("Task 10: the mean")
def check_predictive_mean(predictive):
    advice = "Find S and m from the training points, then use the features of the new points."
    new, x, t = (
        np.array([4.0, 1.0, -1.0, 0.5]),
        np.array([0.0, 1.0, 2.0]),
        np.array([1.0, 3.0, 2.0]),
    )
    check(
        predictive(new, x, t, 1, 3.0, 4.0)[0],
        np.array([3.70149, 1.73134, 0.41791, 1.40299]),
        "the mean at four new points, for a line with α = 3 and β = 4",
        mistakes={
            "Is the factor β missing from m?": [0.92537, 0.43284, 0.10448, 0.35075],
            "Are α and β swapped?": [3.59639, 1.59036, 0.25301, 1.25602],
            "Is the prior missing? S needs its α term.": [3.5, 2.0, 1.0, 1.75],
            "Did you use α as the penalty? The mean is the fit with λ = α/β.": [
                3.15385,
                1.30769,
                0.07692,
                1.0,
            ],
            "Are the two results swapped? The mean comes first.": [
                1.03964,
                0.56538,
                0.7473,
                0.56867,
            ],
            "The shapes do not fit. Each new point has a row of features, not a column.": ValueError,
        },
        hint=advice,
        atol=1e-4,
    )


@task("Task 10: the band")
def check_predictive_band(predictive):
    advice = (
        "At each new point, add the noise variance to the curve's variance, then take the root."
    )
    new, x, t = (
        np.array([4.0, 1.0, -1.0, 0.5]),
        np.array([0.0, 1.0, 2.0]),
        np.array([1.0, 3.0, 2.0]),
    )
    s = predictive(new, x, t, 1, 3.0, 4.0)[1]
    check(
        np.shape(s),
        (4,),
        "one value of s for each new point",
        mistakes={
            "Did you return a whole matrix? Each point needs only its diagonal entry.": (4, 4)
        },
        hint="Each new point has a row of features, and gives one value of s.",
    )
    check(
        s,
        np.array([1.03964, 0.56538, 0.7473, 0.56867]),
        "s at four new points, for a line with α = 3 and β = 4",
        mistakes={
            "Did you return the variance? Take its square root.": [
                1.08085,
                0.31965,
                0.55846,
                0.32338,
            ],
            "Is the noise term 1/β missing?": [0.91151, 0.26392, 0.55539, 0.27089],
            "Did you use only the diagonal of S? The weights are correlated.": [
                1.24838,
                0.66261,
                0.66261,
                0.61894,
            ],
            "Did you add β? The noise variance is 1/β.": [2.19792, 2.01734, 2.07568, 2.01826],
            "Did you add the two standard deviations? Add the variances.": [
                1.41151,
                0.76392,
                1.05539,
                0.77089,
            ],
        },
        hint=advice,
        atol=1e-4,
    )


@task("Task 11: learning from 30 people")
def check_own_curve(my_curve, systolic, diastolic):
    errors = []
    for start in (0, 30, 120):
        x, t = systolic[start : start + 30], diastolic[start : start + 30]
        others = (np.arange(len(systolic)) >= 3000) & (systolic >= x.min()) & (systolic <= x.max())
        predicted = np.asarray(my_curve(x.copy(), t.copy(), systolic[others]), float)
        check(predicted.shape, (others.sum(),), "gives one prediction for each new person")
        errors.append(np.sqrt(np.mean((predicted - diastolic[others]) ** 2)))
    check(
        np.maximum(np.mean(errors), 8.5),
        8.5,
        "has a mean test error of at most 8.5 mmHg",
        hint="Does your model underfit or overfit? Compare its training error with its test error.",
    )
    x_new = systolic[others]
    highest = x_new >= np.quantile(x_new, 0.75)
    alone = np.asarray(my_curve(x.copy(), t.copy(), x_new[highest]), float)
    check(
        alone.mean(),
        predicted[highest].mean(),
        "predicts the same for a group of people when the others are left out of `x_new`",
        atol=2,
        hint="Your predictions depend on who else is in `x_new`. If you rescale `x_new`, use the numbers that you found from `x`. If you use random numbers, fix the seed.",
    )
