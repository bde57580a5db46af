"""Turn figures into PNG with one pass of drawing, or none. IPython takes two, to crop them."""

import base64
import io
import sys
import threading
from collections.abc import Callable
from typing import Any

import numpy as np
from IPython.core import pylabtools

from gradekit.engine.guest.figure_digest import figure_digest

wanted = True  # false while a step runs whose figures nobody will see
# How to ask for a picture by its figure's digest. Only the step's own thread may: no fork or other.
askers: dict[int, Callable[[str], str]] = {}

_MARGIN_INCHES = 0.1
_print_figure: Any = pylabtools.print_figure


def install() -> None:
    """Call this before matplotlib's inline backend is first used."""
    pylabtools.print_figure = _quick_figure


def draw_only_to_show() -> None:
    """After each cell pyplot would redraw every open figure, for a window that is not there."""
    if pyplot := sys.modules.get("matplotlib.pyplot"):
        vars(pyplot)["draw_all"] = lambda force=False: None


def _quick_figure(fig: Any, fmt: str = "png", *args: Any, **options: Any) -> Any:
    if not wanted:
        return None
    if fmt == "png":  # pages read the picture's description from the PNG itself
        options["metadata"] = {"Description": _described(fig)}
    plain = fmt == "png" and options.get("base64") and fig.axes
    ask = askers.get(threading.get_native_id())
    if plain and ask and (picture := ask(figure_digest(fig, options))):
        return picture
    # Hinting takes a tenth of the time, and text is as clear without it.
    with sys.modules["matplotlib"].rc_context({"text.hinting": "none"}):
        if plain and hasattr(fig.canvas, "buffer_rgba"):
            fig.canvas.draw()
            pixels = np.asarray(fig.canvas.buffer_rgba())
            if not _spills_over(fig, pixels):
                return _png(pixels, options["metadata"]["Description"])
            options["bbox_inches"] = fig.get_tightbbox().padded(_MARGIN_INCHES)
        return _print_figure(fig, fmt, *args, **options)


def _described(fig: Any) -> str:
    """The figure in words, from its titles, axis labels and legends."""
    panels = [ax for ax in fig.axes if ax.get_label() != "<colorbar>"]
    kind = f"Figure with {len(panels)} plots" if len(panels) > 1 else "Plot"
    sentences = [kind, fig.get_suptitle()]
    for ax in panels:
        x, y, legend = ax.get_xlabel(), ax.get_ylabel(), ax.get_legend()
        entries = ", ".join(text.get_text() for text in legend.get_texts()) if legend else ""
        sentences += [ax.get_title(place) for place in ("left", "center", "right")]
        sentences += [x and f"Horizontal axis: {x}", y and f"Vertical axis: {y}"]
        sentences.append(entries and f"Legend: {entries}")
    said = [sentence for sentence in sentences if sentence]
    return ". ".join(said if said[1:] else [f"{kind} with no title or axis labels"])[:1000] + "."


def _spills_over(fig: Any, pixels: Any) -> bool:
    edges = (pixels[0], pixels[-1], pixels[:, 0], pixels[:, -1])
    if pixels[0, 0, 3] < 255 or any((edge != pixels[0, 0]).any() for edge in edges):
        return True
    loose = [*fig.legends, *fig.texts]
    for ax in fig.axes:
        loose += [*ax.texts, *ax.tables, ax.xaxis.label, ax.yaxis.label, ax.get_legend()]
    boxes = (artist.get_window_extent() for artist in loose if artist and artist.get_visible())
    return not all(fig.bbox.contains(*box.min) and fig.bbox.contains(*box.max) for box in boxes)


def _png(pixels: Any, description: str) -> str:
    from PIL import Image, PngImagePlugin

    buffer, about = io.BytesIO(), PngImagePlugin.PngInfo()
    about.add_text("Description", description)
    Image.fromarray(pixels).convert("RGB").save(buffer, "PNG", compress_level=1, pnginfo=about)
    return base64.b64encode(buffer.getvalue()).decode()
