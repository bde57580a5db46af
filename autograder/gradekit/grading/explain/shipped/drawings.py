"""What a function has drawn on matplotlib axes, as data that can be compared."""

import collections
import functools
import sys
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

Mark = tuple[str, Any]  # its kind, and an array [xs, ys] or a text
_NO_STYLE = ("None", "none", "", " ")
_LACKS = {
    "x label": "gives the x axis no label",
    "y label": "gives the y axis no label",
    "title": "gives the plot no title",
    "legend": "draws no legend",
    "name": "names nothing for a legend",
}
_SIZES = {
    "bars": "a bar of height",
    "widths": "a bar of width",
    "error bars": "a vertical error bar of ±",
}
_PLACES = {
    "bars": "bars with tops at",
    "widths": "bars whose (x, width) are",
    "error bars": "error bars whose (x, size) are",
}
_TOLERANCE, _POINTS_SHOWN = 1e-3, 3
_kept: list[Any] = []  # axes, as making them takes far longer than drawing on them


def blank_axes() -> Any:
    """They are pyplot's current axes."""
    import matplotlib.pyplot as plt

    if _kept and _can_be_wiped(ax := _kept[0]):
        for artist in (*ax.lines, *ax.collections, *ax.patches, *ax.texts, *ax.images):
            artist.remove()
        ax.containers.clear()
        ax.legend_ = None
        ax.set(xlabel="", ylabel="", title="")
    else:
        _kept[:] = [ax := plt.subplots()[1]]
    plt.sca(ax)
    return ax


def _can_be_wiped(ax: Any) -> bool:
    is_open = sys.modules["matplotlib.pyplot"].fignum_exists(ax.figure.number)
    has_replaced_methods = any(name in vars(ax) for name in _methods())
    has_categories = ax.xaxis.have_units() or ax.yaxis.have_units()
    return is_open and ax.figure.axes == [ax] and not has_replaced_methods and not has_categories


@functools.cache
def _methods() -> list[str]:
    kind = type(_kept[0])
    return [name for name in dir(kind) if name[0] != "_" and callable(getattr(kind, name))]


def close_other_figures() -> None:
    if pyplot := sys.modules.get("matplotlib.pyplot"):
        for number in set(pyplot.get_fignums()) - {ax.figure.number for ax in _kept}:
            pyplot.close(number)


def is_axes(value: Any) -> bool:
    return isinstance(value, getattr(sys.modules.get("matplotlib.axes"), "Axes", ()))


def marks_on(ax: Any) -> Iterator[tuple[str, Mark, Callable[[], Any]]]:
    """Each with a name, such as "curve 2", and a function that rubs it out."""
    counts = collections.Counter[str]()
    for kind, content, erase in (*_of_lines(ax), *_of_shapes(ax), *_of_words(ax)):
        counts[kind] += 1
        if not isinstance(content, str):
            points: Any = np.ma.array(content, dtype=float).filled(np.nan).reshape(-1, 2)
            points = points[np.isfinite(points).all(axis=1)]
            content = points[np.argsort(points[:, 0], kind="stable")].T
        yield f"{kind} {counts[kind]}", (kind, content), erase


def _of_lines(ax: Any) -> Iterator[tuple[str, Any, Callable[[], Any]]]:
    for line in ax.lines:
        yield "curve", line.get_xydata(), line.remove
        if line.get_marker() not in _NO_STYLE:
            joined = functools.partial(line.set, marker="", linestyle="-")
            yield "points", line.get_xydata(), joined
        yield "name", str(line.get_label()), functools.partial(line.set_label, "_")


def _of_shapes(ax: Any) -> Iterator[tuple[str, Any, Callable[[], Any]]]:
    groups = [group for group in ax.containers if hasattr(group, "patches")]
    for group in groups:
        yield "bars", [(bar.get_center()[0], bar.get_height()) for bar in group], group.remove
        widths = [(bar.get_center()[0], bar.get_width()) for bar in group]
        yield "widths", widths, functools.partial(_narrow, group)
    if len(ax.patches) > sum(map(len, groups)) or ax.images or len(ax.figure.axes) > 1:
        yield "other", "", lambda: None
    for shapes in ax.collections:
        if type(shapes).__name__ == "PathCollection":
            yield from ((kind, shapes.get_offsets(), shapes.remove) for kind in ("curve", "points"))
        elif hasattr(shapes, "get_segments"):
            ends = (bar for bar in shapes.get_segments() if len(bar) == 2)
            yield "error bars", [(a[0], abs(b[1] - a[1]) / 2) for a, b in ends], shapes.remove


def _narrow(bars: Any) -> None:
    for bar in bars:
        bar.set(x=bar.get_x() + bar.get_width() / 4, width=bar.get_width() / 2)


def _of_words(ax: Any) -> Iterator[tuple[str, Any, Callable[[], Any]]]:
    for kind, text in (
        ("x label", ax.xaxis.label),
        ("y label", ax.yaxis.label),
        ("title", ax.title),
    ):
        if text.get_text().strip():
            yield kind, text.get_text(), functools.partial(text.set_text, "")
    if legend := ax.get_legend():
        yield "legend", "", legend.remove


def has_mark(drawn: list[Mark], wanted: Mark) -> bool:
    kind, content = wanted
    alike = [theirs for its_kind, theirs in drawn if its_kind == kind]
    if isinstance(content, str):
        return any(content in text for text in alike)
    if singles := [points for points in alike if points.shape[1] == 1]:  # drawn one by one
        together = np.hstack(singles)
        alike.append(together[:, np.argsort(together[0], kind="stable")])
    return any(_close(its, content) or (kind == "curve" and _traces(its, content)) for its in alike)


def has_more_marks(before: dict[str, Mark], now: dict[str, Mark], wanted: dict[str, Mark]) -> bool:
    """Whether one was added, of a kind of which there were enough. Lone points do not count."""
    had, has, needs = (
        collections.Counter(kind for kind, content in marks.values() if np.size(content) > 2)
        for marks in (before, now, wanted)
    )
    return any(has[kind] > had[kind] >= needs[kind] for kind in needs)


def _close(ours: Any, theirs: Any) -> bool:
    return ours.shape == theirs.shape and bool(np.allclose(ours, theirs, _TOLERANCE, 1e-9))


def _traces(one: Any, other: Any) -> bool:
    """Whether they are the same curve, drawn through different numbers of points."""
    few, many = sorted((one, other), key=np.size)
    if few.shape == many.shape or few.size < 4 or not _close(few[0, [0, -1]], many[0, [0, -1]]):
        return False
    return bool(np.abs(np.interp(many[0], *few) - many[1]).max() <= 0.01 * np.ptp(many[1]))


def what_is_lacking(drawn: list[Mark], wanted: list[Mark]) -> str:
    """Completes "your function ...". It is empty if the drawing may have it in some other form."""
    kind, content = next(mark for mark in wanted if not has_mark(drawn, mark))
    if any(its_kind == "other" for its_kind, _ in drawn):
        return ""
    if isinstance(content, str):
        place = "legend" if kind == "name" else kind
        return f"does not use `{content}` for the {place}" if content else _LACKS[kind]
    if not drawn:
        return "draws nothing on the axes that it is given"
    if kind == "points" and has_mark(drawn, ("curve", content)):
        return f"draws a line with no markers, where there should be points at {_listed(content)}"
    unused = (m[1] for m in drawn if m[0] == kind and not has_mark(wanted, m))
    for points in (points for points in unused if _close(points[0], content[0])):
        x, yours, ours = (v[np.abs(points[1] - content[1]).argmax()] for v in (*points, content[1]))
        size = _SIZES.get(kind, "y =")
        return f"draws {size} {yours:.4g} at x = {x:.4g}; it should be {ours:.4g}"
    return f"does not draw {_PLACES.get(kind, 'the points')} {_listed(content)}"


def _listed(points: Any) -> str:
    shown = ", ".join(f"({x:.4g}, {y:.4g})" for x, y in points.T[:_POINTS_SHOWN])
    return f"{shown} and so on" if points.shape[1] > _POINTS_SHOWN else shown
