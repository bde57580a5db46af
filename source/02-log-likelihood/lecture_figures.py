"""Figures that the notebook shows you. You do not need to read or change this file."""

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from scipy.interpolate import RectBivariateSpline
from scipy.special import expit
from scipy.stats import binom

# The weights after so many steps of gradient ascent, for the 3,658 complete cases.
RATE_IN_YEARS, RATE_CENTRED = 5e-7, 5e-4
PATH_IN_YEARS = {
    0: (0.0, 0.0),
    10: (-0.001, -0.032),
    10_000: (-0.3721, -0.0245),
    30_000: (-1.0365, -0.0113),
    100_000: (-2.7224, 0.0216),
}
PATH_CENTRED = {
    0: (0.0, 0.0),
    1: (-0.636, 0.1601),
    2: (-0.9888, 0.259),
    3: (-1.2061, 0.3315),
    4: (-1.3511, 0.3902),
    6: (-1.528, 0.4828),
    10: (-1.6888, 0.6059),
    30: (-1.8244, 0.7657),
}


def contour_map(beta0s, beta1s, heights):
    """The contours of a likelihood surface, with one row of `heights` for each of `beta1s`."""
    # A smooth surface through the grid keeps a narrow contour from being drawn with corners.
    across, up = (np.linspace(grid[0], grid[-1], 150) for grid in (beta0s, beta1s))
    smooth = RectBivariateSpline(beta1s, beta0s, heights)(up, across)

    _, ax = plt.subplots()
    ax.contour(across, up, smooth.max() - smooth, [10, 30, 90, 270], colors="steelblue")
    ax.set(xlabel="β₀", ylabel="β₁ (per year)")
    ax.set_title("Contours 10, 30, 90 and 270 below the peak of ℓ")
    plt.show()


def two_climbs():
    """The path of gradient ascent on the likelihood surface, before and after centring."""
    people = pd.read_csv("framingham.csv").dropna()
    by_age = people.groupby("age")["TenYearCHD"].agg(["sum", "size"])
    ages = by_age.index.to_numpy()
    _, (left, right) = plt.subplots(1, 2, figsize=(9, 4.2), gridspec_kw={"wspace": 0.3})

    _contours(left, np.linspace(-7.5, 1, 45), np.linspace(-0.06, 0.11, 45), ages, by_age)
    _path(left, PATH_IN_YEARS, numbered=(0, 10, 100_000), peak=(-5.72, 0.0777))
    left.set(xlabel="β₀", ylabel="β₁ (per year)", title="Age in years")

    _contours(right, np.linspace(-3.2, 0.4, 45), np.linspace(-1, 2.6, 45), (ages - 50) / 10, by_age)
    _path(right, PATH_CENTRED, numbered=(0, 1, 3, 30), peak=(-1.833, 0.777))
    right.set(xlabel="γ₀", ylabel="γ₁ (per decade)", title="Age centred, in decades")
    plt.show()


def _contours(ax, constants, slopes, feature, by_age):
    risks = expit(constants[:, None] + slopes[:, None, None] * feature)
    heights = binom.logpmf(by_age["sum"].to_numpy(), by_age["size"].to_numpy(), risks).sum(axis=2)
    ax.contour(constants, slopes, heights.max() - heights, [30, 120, 400, 900], colors="steelblue")


def _path(ax, path, numbered, peak):
    ax.plot(*peak, "*", color="gold", markeredgecolor="black", markersize=16)
    ax.plot(*np.transpose(list(path.values())), ".-", color="firebrick")
    for step in numbered:
        ax.annotate(
            f"{step:,}",
            path[step],
            (6, 6),
            textcoords="offset points",
            bbox={"color": "white", "pad": 0},
        )
