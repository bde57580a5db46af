"""Figures that the notebook shows you. You do not need to read or change this file."""

import matplotlib.pyplot as plt
import numpy as np


def folds():
    """Which of 15 points each of the five fits uses, and which it is judged on."""
    fits, points = np.indices((5, 15))
    held_out = np.tile(np.eye(5, dtype=bool), 3)

    _, ax = plt.subplots(figsize=(7, 3.2), gridspec_kw={"bottom": 0.16, "top": 0.85})
    ax.plot(
        points[~held_out],
        fits[~held_out],
        "o",
        color="lightsteelblue",
        markersize=13,
        label="Used in the fit",
    )
    ax.plot(
        points[held_out],
        fits[held_out],
        "s",
        color="firebrick",
        markersize=13,
        label="Held out to measure the error",
    )
    ax.set(
        xlabel="Training point", ylabel="Fold that is held out", ylim=(4.6, -0.6), xticks=range(15)
    )
    ax.legend(loc="lower center", bbox_to_anchor=(0.5, 1), ncols=2, frameon=False)
    plt.show()
