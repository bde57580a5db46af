"""Read the data and the labels of a matplotlib plot."""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any

import numpy as np

from gradekit.student.checking.verdict import current_judge


def _beside_the_answer(function: Callable[..., Any]) -> Callable[..., Any]:
    """Under grading, run it in the student's process, where the figure and pyplot's state are."""

    @functools.wraps(function)
    def routed(*args: Any, **options: Any) -> Any:
        judge = current_judge()
        if judge is None:
            return function(*args, **options)
        return judge.beside(routed, *args, **options)

    return routed


@_beside_the_answer
def plotted(draw: Callable[..., object], *data: object) -> Any:
    """The axes after `draw(ax, *data)`. They are pyplot's current axes, and are never shown."""
    import matplotlib.pyplot as plt

    figure, ax = plt.subplots()
    try:
        draw(ax, *data)
    finally:
        plt.close(figure)
    return ax


@_beside_the_answer
def drawn(ax: Any, only: str = "") -> list[Any]:
    """Each line, set of points and set of bars on matplotlib axes, as an array [xs, ys].

    only: "points" leaves out lines that have no markers, and "bars" leaves out all but bars.
    """
    if only not in ("", "points", "bars"):
        raise ValueError(f'drawn() takes "points" or "bars", or neither, but not {only!r}.')
    caps = [c for group in _parts(ax, "containers") if hasattr(group, "has_yerr") for c in group[1]]
    curves = [line for line in _parts(ax, "lines") if line not in caps]
    marked = [line for line in curves if line.get_marker() not in ("None", "none", "", " ")]
    lines = [line.get_xydata() for line in (marked if only else curves)]
    scatters = [c for c in _parts(ax, "collections") if type(c).__name__ == "PathCollection"]
    dots = [scatter.get_offsets() for scatter in scatters]
    groups = [group.patches for group in _parts(ax, "containers") if hasattr(group, "patches")]
    bars = [[(bar.get_center()[0], bar.get_height()) for bar in group] for group in groups]
    return _series(bars) if only == "bars" else [*_series(lines), *_series(dots), *_series(bars)]


@_beside_the_answer
def error_bars(ax: Any) -> list[Any]:
    """Each set of vertical error bars, as an array [xs, half of each bar's length]."""
    sets = [c.get_segments() for c in _parts(ax, "collections") if hasattr(c, "get_segments")]
    sets.append([line.get_xydata() for line in _parts(ax, "lines") if line.get_linestyle() == "-"])
    ends = [[bar for bar in bars if len(bar) == 2 and bar[0, 0] == bar[1, 0]] for bars in sets]
    return _series([[(a[0], abs(b[1] - a[1]) / 2) for a, b in bars] for bars in ends if bars])


def _parts(ax: Any, kind: str) -> list[Any]:
    """Artists of one kind, on these axes and on any twin that lies over them."""
    place = ax.get_position().bounds
    twins = [a for a in ax.get_shared_x_axes().get_siblings(ax) if a.get_position().bounds == place]
    return [artist for axes in twins for artist in getattr(axes, kind)]


def _series(sets: list[Any]) -> list[Any]:
    """The visible points of each set, in order of x. Points drawn one by one make a set too."""
    pairs: list[Any] = [np.ma.array(xy, dtype=float).filled(np.nan).reshape(-1, 2) for xy in sets]
    if len(singles := [xy for xy in pairs if len(xy) == 1]) > 1:
        pairs.append(np.vstack(singles))
    visible = [xy[np.isfinite(xy).all(axis=1)] for xy in pairs]
    return [xy[np.argsort(xy[:, 0], kind="stable")].T for xy in visible]


@_beside_the_answer
def labelled(ax: Any) -> dict[str, bool]:
    """Which axes of a matplotlib plot have a label."""
    return {"x label": bool(ax.get_xlabel().strip()), "y label": bool(ax.get_ylabel().strip())}
