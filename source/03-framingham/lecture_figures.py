"""Figures that the notebook shows you. You do not need to read or change this file."""

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from scipy.special import logit
from sklearn.metrics import auc, roc_curve

# Maximum-likelihood fits to the 3,658 complete cases: the constant term, and each feature's weight.
AGE = -5.71976, {"age": 0.077733}
AGE_AND_PRESSURE = -7.15136, {"age": 0.061089, "sysBP": 0.016762}
SEVEN_FEATURES = (
    -8.75905,
    {
        "age": 0.066125,
        "male": 0.574257,
        "cigsPerDay": 0.018643,
        "BMI": 0.012755,
        "totChol": 0.002308,
        "diaBP": -0.005076,
        "sysBP": 0.019826,
    },
)
THRESHOLDS = (0.15, 0.3, 0.5)


def _people():
    return pd.read_csv("framingham.csv").dropna()


def log_odds_with_errors():
    """The log odds in four-year bins, with their standard errors and the fitted line."""
    people = _people()
    bins = people.groupby(people["age"] // 4)
    cases = bins["TenYearCHD"].sum()
    others = bins.size() - cases
    ends, (constant, weights) = np.array([32, 72]), AGE

    _, ax = plt.subplots()
    errors = np.sqrt(1 / cases + 1 / others)
    ax.errorbar(bins["age"].mean(), np.log(cases / others), errors, fmt="o", label="Data")
    ax.plot(ends, constant + weights["age"] * ends, color="firebrick", label="Logistic fit")
    ax.set(xlabel="Mean age in the bin (years)", ylabel="Log odds of the outcome")
    ax.legend(loc="upper left")
    plt.show()


def decision_boundaries():
    """Where a model of age and systolic pressure changes its prediction, for three thresholds."""
    people = _people()[::6]
    has_outcome = people["TenYearCHD"] == 1
    ends, (constant, weights) = np.array([31, 71]), AGE_AND_PRESSURE

    _, ax = plt.subplots()
    ax.plot(
        people["age"][~has_outcome],
        people["sysBP"][~has_outcome],
        ".",
        color="lightsteelblue",
        label="Label 0",
    )
    ax.plot(
        people["age"][has_outcome],
        people["sysBP"][has_outcome],
        "x",
        color="firebrick",
        label="Label 1",
    )
    for threshold, style in zip(THRESHOLDS, ("-", "--", ":"), strict=True):
        pressure = (logit(threshold) - constant - weights["age"] * ends) / weights["sysBP"]
        ax.plot(ends, pressure, style, color="black", label=f"Threshold {threshold}")
    ax.set(xlabel="Age (years)", ylabel="Systolic pressure (mmHg)", xlim=ends, ylim=(80, 290))
    ax.legend(loc="upper right")
    plt.show()


def roc_curves():
    """The ROC curves of two models, with three thresholds marked on the better one."""
    people = _people()
    _, ax = plt.subplots(figsize=(5.5, 5))
    for name, (constant, weights) in [("Age alone", AGE), ("Seven features", SEVEN_FEATURES)]:
        scores = constant + sum(weight * people[column] for column, weight in weights.items())
        false_alarms, found, cuts = roc_curve(people["TenYearCHD"], scores)
        ax.plot(false_alarms, found, label=f"{name}: AUC {auc(false_alarms, found):.2f}")
    for threshold in THRESHOLDS:
        nearest = np.argmin(np.abs(cuts - logit(threshold)))
        point = false_alarms[nearest], found[nearest]
        ax.plot(*point, "o", color="black")
        ax.annotate(threshold, point, (-6, 3), textcoords="offset points", ha="right")
    ax.plot([0, 1], [0, 1], "--", color="grey", label="Guessing: AUC 0.50")
    ax.set(xlabel="False positive rate", ylabel="True positive rate", xlim=(-0.1, 1.03))
    ax.legend(loc="lower right")
    plt.show()
