"""The checks that the notebook runs after each task. You do not need to read or change them."""

# A hint reads best on one line.
# ruff: noqa: E501

import numpy as np
import pandas as pd
from checks import NOT_FINITE, any_of, check, check_choice, drawn, includes, labelled, plotted, task
from sklearn.model_selection import KFold


@task("Task 1: how much is missing")
def check_missing_fraction(missing_fraction):
    def shares(a, b):
        return pd.Series({"a": a, "b": b})

    advice = "Find the gaps, then average down each column. Keep every column, in its place."
    check(
        missing_fraction(pd.DataFrame({"a": [1, np.nan, 0, 0], "b": [np.nan, np.nan, np.nan, 5]})),
        shares(0.25, 0.75),
        "a table of four rows",
        mistakes={
            "Did you count the gaps? Give each count as a fraction of the rows.": shares(1, 3),
            "Are these percentages? Give fractions, from 0 to 1.": shares(25, 75),
            "Is this the fraction that is present?": shares(0.75, 0.25),
            "Did you take zeros for gaps? A zero is a measurement.": any_of(
                shares(0.75, 0.75), shares(0.5, 0)
            ),
            "Did you divide by the number present? Divide by the number of rows.": shares(1 / 3, 3),
            "Did you compare with NaN using ==? That is never true.": shares(0, 0),
        },
        hint=advice,
    )


@task("Task 2: missing for whom")
def check_missing_by_group(missing_by_group):
    advice = "The result should be a Series with the index 40, 50, in that order. Are your groups sorted? If so, check each group's count of gaps."
    table = pd.DataFrame(
        {"age": [50, 40, 40, 40, 40, 50], "glucose": [np.nan, np.nan, np.nan, 80, np.nan, 90]}
    )

    def by_age(at_40, at_50):
        return pd.Series({40: at_40, 50: at_50})

    check(
        missing_by_group(table, "glucose", "age"),
        by_age(0.75, 0.5),
        "four people aged 40 and two aged 50",
        mistakes={
            "Did you count the gaps? Divide by the size of each group.": by_age(3, 1),
            "Did you divide by all the rows, or all the gaps? Use the size of each group.": any_of(
                by_age(3 / 6, 1 / 6), by_age(0.75, 0.25)
            ),
            "Is this the fraction that is present?": by_age(0.25, 0.5),
            "Did you average the values themselves? We want the share of gaps.": by_age(80, 90),
        },
        hint=advice,
    )


@task("Quick check")
def check_gaps_choice(choice):
    check_choice(choice, "ABCD")


@task("Task 3: the training table")
def check_filled_training_table(impute_mean):
    def filled(fill):
        return pd.DataFrame({"cigs": [0, 0, 30, fill]}, index=[7, 2, 5, 3])

    advice = "The first result differs. It should be a DataFrame with the index and columns of `train`, in which only the gap has changed."
    chained = (
        "Gaps remain. Did you keep what fillna returns? table[c].fillna(inplace=True) does nothing."
    )
    check(
        impute_mean(filled(np.nan), pd.DataFrame({"cigs": [50, np.nan]}))[0],
        filled(10),
        "fills the training table",
        mistakes={
            chained: NOT_FINITE,
            "Did you take the mean of both tables together? Use the training rows only.": filled(
                20
            ),
            "Did you take zeros for gaps? A zero is a measurement.": any_of(
                pd.DataFrame({"cigs": [30] * 4}, index=[7, 2, 5, 3]), filled(30)
            ),
            "Did you count the gaps in the mean? Divide by the number of observed values.": filled(
                7.5
            ),
            "Did you fill with zero, or the median? Use the mean.": filled(0),
            "Is this a bare array? Make it a DataFrame, with the original index and column names.": np.array(
                [[0], [0], [30], [10]]
            ),
        },
        hint=advice,
    )


@task("Task 3: the test table")
def check_filled_test_table(impute_mean):
    def filled(fill):
        return pd.DataFrame({"cigs": [50, fill]}, index=[9, 4])

    check(
        impute_mean(pd.DataFrame({"cigs": [0, 0, 30, np.nan]}), filled(np.nan))[1],
        filled(10),
        "fills the test table with the training mean",
        mistakes={
            "Did you fill the test rows with their own mean? Use the training mean.": filled(50),
            "Did you take the mean of both tables together? Use the training rows only.": filled(
                20
            ),
            "The test table still has gaps. Fill it too, and keep the result.": NOT_FINITE,
        },
        hint="The second result differs. Does it keep the index of `test`, and is its gap filled with the training mean, 10?",
    )


@task("Task 3: the originals")
def check_originals_unchanged(impute_mean):
    def gaps_after_filling(train, test):
        train, test = train.copy(), test.copy()
        filled = impute_mean(train, test)
        tables = {"train": train, "test": test, "train_filled": filled[0], "test_filled": filled[1]}
        return {
            name: int(np.isnan(np.asarray(table, float)).sum()) for name, table in tables.items()
        }

    advice = "Did you change a table that was passed in? Fill copies, and return those."
    check(
        gaps_after_filling(
            pd.DataFrame({"a": [1, np.nan, 3]}), pd.DataFrame({"a": [np.nan, np.nan, 4]})
        ),
        {"train": 1, "test": 2, "train_filled": 0, "test_filled": 0},
        "the number of gaps: only the originals keep theirs",
        mistakes={
            "The copies still have gaps. Fill them, and keep the result.": any_of(
                {"train": 1, "test": 2, "train_filled": 1, "test_filled": 2},
                {"train": 1, "test": 2, "train_filled": 0, "test_filled": 2},
            )
        },
        hint=advice,
    )


@task("Task 4: fill with the mode")
def check_impute_mode(impute_mode):
    def filled(train_fill, test_fill):
        train = pd.DataFrame({"education": [1, 1, 2, 3, 4, train_fill]})
        return train, pd.DataFrame({"education": [4, 4, test_fill]})

    advice = "The result should be two DataFrames, each with its own index, and with the gap filled with 1. Which part differs?"
    check(
        impute_mode(*filled(np.nan, np.nan)),
        filled(1, 1),
        "fills both tables with the training mode",
        mistakes={
            "Did you use the mean? It need not be a category at all.": filled(2.2, 2.2),
            "You filled with 2, but the most common value is 1. Did you take the median, a rounded mean, or the number of times that the mode occurs?": filled(
                2, 2
            ),
            "Did you fill the test rows with their own mode? Use the training mode.": filled(1, 4),
            "Did you take the mode of both tables together? Use the training rows only.": filled(
                4, 4
            ),
            "Gaps remain. Did you take the first row of .mode(), and keep the result?": NOT_FINITE,
        },
        hint=advice,
    )


@task("Task 5: the five codes")
def check_health_codes(dichotomise):
    advice = "The result should be a Series of 1, 1, 1, 0, 0, with the same index as `srh`. Which part differs?"
    check(
        dichotomise(pd.Series([1.0, 2.0, 3.0, 4.0, 5.0])),
        pd.Series([1, 1, 1, 0, 0]),
        "the five codes",
        mistakes={
            "Where did fair (3) go? Here it counts as good health.": pd.Series([1, 1, 0, 0, 0]),
            "All your results are 1. Does a later step change the zeros that an earlier step made?": pd.Series(
                [1, 1, 1, 1, 1]
            ),
            "Where did bad (4) go? It belongs with very bad.": pd.Series([1, 1, 1, 1, 0]),
            "Are the classes swapped? Good health is 1, and the low codes are the good ones.": any_of(
                pd.Series([0, 0, 0, 1, 1]), pd.Series([0, 0, 1, 1, 1])
            ),
            "Is this a bare array or list? Make it a Series, with the original index.": [
                1,
                1,
                1,
                0,
                0,
            ],
        },
        hint=advice,
    )


@task("Task 5: missing answers")
def check_health_gaps(dichotomise):
    advice = "A missing answer stays missing, in its own row."
    check(
        dichotomise(pd.Series({7: 2, 3: np.nan, 8: 5})),
        pd.Series({7: 1, 3: np.nan, 8: 0}),
        "a missing answer stays missing, and each row keeps its index",
        mistakes={
            "Did a missing answer become bad health? A comparison with NaN is False.": pd.Series(
                {7: 1, 3: 0, 8: 0}
            ),
            "Did a missing answer become good health? A comparison with NaN is False.": pd.Series(
                {7: 1, 3: 1, 8: 0}
            ),
            "Did you drop the missing answer? Keep its row, as NaN.": pd.Series({7: 1, 8: 0}),
            "The rows have been numbered again. Keep the index of `srh`.": pd.Series(
                [1, np.nan, 0]
            ),
        },
        hint=advice,
    )


@task("Task 6: the mostly empty columns")
def check_dropped_columns(drop_sparse_columns):
    advice = "Keep all the rows, and each column whose missing fraction is at most `max_missing`."
    table = pd.DataFrame(
        {"full": [0, 0, 0, 4], "quarter": [1, np.nan, 3, 4], "half": [np.nan, np.nan, 3, 4]}
    )
    check(
        drop_sparse_columns(table.copy(), 0.25),
        table[["full", "quarter"]],
        "a limit of one quarter",
        mistakes={
            "Did you drop the column that is exactly at the limit? It should stay.": table[
                ["full"]
            ],
            "Did you keep the columns that should go?": any_of(
                table[["half"]], table[["quarter", "half"]]
            ),
            "Nothing was dropped. Is `max_missing` your limit on the fraction that is missing?": table,
            "Did you drop rows? Drop columns.": any_of(table.iloc[2:], table.iloc[[0, 2, 3]]),
        },
        hint=advice,
    )


@task("Task 7: the pipeline")
def check_pipeline(make_model):
    advice = "Chain the imputer, the scaler and the logistic regression, changing no setting but C."
    X = np.array(
        [[0, 90], [0, np.nan], [1, 70], [np.nan, 80], [0, 20], [6, np.nan], [np.nan, 30], [5, 76]]
    )
    y = np.array([1, 1, 1, 1, 1, 0, 0, 1])
    new = np.array([[np.nan, 40], [6, np.nan], [0, 100]])
    check(
        make_model(5.0).fit(X, y).predict_proba(new)[:, 1],
        np.array([0.64517, 0.24935, 0.99844]),
        "probabilities for three new people, with C = 5",
        mistakes={
            "Is the scaler missing?": [0.75569, 0.05155, 1.0],
            "Did you pass C on to LogisticRegression?": [0.66598, 0.45212, 0.96477],
            "Did you invert C? Pass it as it is.": [0.7154, 0.64458, 0.8549],
            "Did you scale before filling? The imputer comes first.": [0.64361, 0.28233, 0.99675],
            "Did you fill with the median or the mode? Use the mean.": any_of(
                [0.73979, 0.4077, 0.98883], [0.83129, 0.20729, 0.98823]
            ),
            "Did you choose liblinear? It penalises the intercept too: keep the default solver.": [
                0.57665,
                0.2334,
                0.99448,
            ],
            "Is the imputer missing? Logistic regression cannot take gaps.": ValueError,
        },
        hint=advice,
        atol=0.003,
    )


@task("Task 8: the model fitted both ways")
def check_both_ways(predict_both_ways):
    X = np.array(
        [[0, 90], [0, np.nan], [1, 70], [np.nan, 80], [0, 20], [6, np.nan], [4, 30], [5, 76]]
    )
    y = np.array([1, 0, 1, 1, 1, 0, 0, 1])
    new = np.array([[np.nan, 40], [6, 50], [0, 100]])
    complete, imputed = [np.nan, 0.5881, 0.9545], [0.5276, 0.3797, 0.8735]
    check(
        predict_both_ways(X, y, new),
        (complete, imputed),
        "both results for three new people, of whom the first has a gap",
        mistakes={
            "Are the two results swapped? The complete-case result comes first.": (
                imputed,
                complete,
            ),
            "The complete-case analysis makes no prediction for a person with a gap.": (
                [0.7688, 0.5881, 0.9545],
                imputed,
            ),
            "Did the complete-case model learn from people with gaps?": (
                [np.nan, *imputed[1:]],
                imputed,
            ),
            "Did the imputed model learn from the complete cases only?": (
                complete,
                [0.7688, 0.5881, 0.9545],
            ),
            "Those are probabilities of class 0. Take the other column.": (
                1 - np.array(complete),
                1 - np.array(imputed),
            ),
        },
        hint="Fit one new model to the rows that have no gap, and another to all the rows.",
        atol=0.003,
    )


@task("Task 9: the mean squared error")
def check_mean_squared_error(evaluate):
    y, p = np.array([0, 0, 0, 1, 1, 1, 1, 1]), np.array([0.1, 0.6, 0.9, 0.4, 0.55, 0.65, 0.7, 0.8])
    advice = "The first result is the mean of the squared differences between p and y."
    check(
        evaluate(y, p, 0.7)[0],
        0.24938,
        "the mean squared error",
        mistakes={
            "Did you apply the threshold first? The MSE uses the probabilities themselves.": any_of(
                0.5, 0.625, 0.375
            ),
            "Did you take a square root? This is the mean squared error, not its root.": 0.49937,
            "Did you add the squares? Take their mean.": 1.995,
            "Did you square the differences?": 0.4375,
        },
        hint=advice,
        atol=1e-4,
    )


@task("Task 9: the confusion matrix")
def check_confusion_matrix(evaluate):
    y = np.array([0, 0, 0, 1, 1, 1, 1, 1, 1, 1])
    p = np.array([0.1, 0.6, 0.9, 0.4, 0.55, 0.65, 0.7, 0.8, 0.85, 0.95])
    advice = "Rows are the true class and columns the predicted class, with class 0 first."
    check(
        evaluate(y, p, 0.7)[1],
        np.array([[2, 1], [3, 4]]),
        "the confusion matrix at a threshold of 0.7",
        mistakes={
            "Is your matrix transposed? Rows are the true class.": [[2, 3], [1, 4]],
            "Are the classes in reverse order? Class 0 comes first.": [[4, 3], [1, 2]],
            "Did you use 0.5 in place of `threshold`?": [[1, 2], [1, 6]],
            "What if p equals the threshold? That counts as class 1.": [[2, 1], [4, 3]],
            "Is the comparison the wrong way round? A high p means class 1.": [[1, 2], [4, 3]],
        },
        hint=advice,
    )
    check(
        evaluate(np.array([1, 1]), np.array([0.8, 0.9]), 0.5)[1],
        np.array([[0, 0], [0, 2]]),
        "everyone is in class 1, and predicted to be",
        mistakes={
            "The matrix must stay 2 × 2 when a class never occurs. Look up `labels=`.": [[2]]
        },
        hint=advice,
    )


@task("Task 10: grid search")
def check_grid_search(grid_search):
    advice = "The result differs. Each error should be the mean over exactly two folds. If you wrote the loops, do you start a new list for each C?"
    X = np.array([[0, 1, np.nan, 5, 4, 0, 2, np.nan, 1, 9, 12, np.nan]]).T
    y = np.array([1, 1, 1, 0, 0, 1, 1, 0, 1, 0, 0, 0])
    either = any_of(0.01, 10.0)
    check(
        grid_search(X, y, [0.01, 10.0], KFold(2)),
        (10.0, [0.32517, 0.20441]),
        "two candidates and two folds",
        mistakes={
            "Are your errors negative? The score is minus the MSE.": (either, [-0.32517, -0.20441]),
            "Did you pick the largest error? The best C has the smallest.": (
                0.01,
                [0.32517, 0.20441],
            ),
            "Did you return the whole of best_params_, or a position? Return the value of C.": (
                any_of({"logisticregression__C": 10.0}, 1),
                [0.32517, 0.20441],
            ),
            "Did you score the predicted classes? Score the probabilities, with neg_brier_score.": (
                either,
                any_of([0.33333, 0.75], [-0.33333, -0.75], [0.66667, 0.25]),
            ),
            "Did you pass `folds` as cv? These errors come from other folds.": (
                either,
                [0.251, 0.07419],
            ),
            "Did you fill the gaps before the search? That leaks the held-out rows.": (
                either,
                [0.32623, 0.0935],
            ),
        },
        hint=advice,
        atol=0.001,
    )


@task("Task 11: the two histograms")
def check_filling_plot(plot_filling):
    def draw(values, edges):
        return plotted(plot_filling, pd.Series(values, name="glucose"), np.array(edges))

    def heights(ax):
        return [heights for _, heights in drawn(ax)]

    advice = "The heights differ. If the two histograms are the same, did you keep the result of `fillna`? If the bins differ, pass `edges` to both."
    ax = draw([1, 1, 1, 13, 24, 26, np.nan, np.nan], [0, 10, 20, 30])
    check(
        heights(ax),
        includes([3, 1, 2], [3, 3, 2]),
        "the heights of both sets of bars",
        mistakes={
            "There are no bars. Draw on `ax`, with the default histtype, not on a new figure.": [],
            "Did you fill with zero, or the median? Use the mean.": includes([5, 1, 2]),
            "Did you draw densities? We want counts.": includes([3 / 60, 1 / 60, 2 / 60]),
            "The observed values alone are missing. Did you fill them in before drawing?": includes(
                [3, 3, 2]
            ),
        },
        hint=advice,
    )


@task("Task 11: the labels, and no hidden bars")
def check_filling_labels(plot_filling):
    values = pd.Series([1, 1, 1, 13, 24, 26, np.nan, np.nan], name="glucose")
    ax = plotted(plot_filling, values, np.array([0, 10, 20, 30]))
    check(bool(drawn(ax)), True, "draws on the given axes", hint="Draw the data on `ax`.")
    check(labelled(ax), {"x label": True, "y label": True}, "has labels", hint="Label both axes.")
    bars = sorted((bar for bar in ax.patches if hasattr(bar, "get_x")), key=lambda bar: bar.zorder)
    shapes = [(b.get_x(), b.get_width(), b.get_height(), b.get_facecolor()[3]) for b in bars]
    hidden = sum(
        x == back_x and width >= back_width and height > back_height and opacity == 1
        for place, (x, width, height, opacity) in enumerate(shapes)
        for back_x, back_width, back_height, _ in shapes[:place]
    )
    check(hidden, 0, "no bar is hidden", hint="Draw the filled values first, at the back.")


@task("Task 12: a better guess")
def check_own_imputer(guess_cigarettes, framingham):
    people = framingham.drop(columns="TenYearCHD").astype(float)
    train, new = people[:2000].copy(), people[2000:3000].dropna(subset="cigsPerDay")
    truth = new.pop("cigsPerDay").to_numpy()
    new.iloc[100::400] = np.nan  # three people about whom nothing is known
    error_of_mean = np.sqrt(np.mean((train["cigsPerDay"].mean() - truth) ** 2))
    guesses = np.asarray(guess_cigarettes(train, new), float)
    check(
        guesses.shape,
        truth.shape,
        "has the right shape",
        hint="Give one guess for each row of `new`.",
    )
    check(
        int(np.sum(~(guesses >= 0))),
        0,
        "the number of guesses that are missing or negative",
        hint="Some guesses are NaN or negative. A few people have a gap in every column, and they need a guess too.",
    )
    check(
        np.maximum(np.sqrt(np.mean((guesses - truth) ** 2)) / error_of_mean, 0.75),
        0.75,
        "your error, divided by that of filling with the mean, is at most 0.75",
        hint="Which other columns tell you the most about how much a person smokes?",
    )
