"""Turn figures into PNG with one pass of drawing. IPython's own way takes two, to crop them."""

import base64
import io
from typing import Any

import numpy as np
from IPython.core import pylabtools

wanted = True  # false while a step runs whose figures nobody will see

_print_figure: Any = pylabtools.print_figure


def install() -> None:
    """Call this before matplotlib's inline backend is first used."""
    pylabtools.print_figure = _quick_figure


def _quick_figure(fig: Any, fmt: str = "png", *args: Any, **options: Any) -> Any:
    if not wanted:
        return None
    plain = fmt == "png" and options.get("base64") and fig.axes
    if plain and hasattr(fig.canvas, "buffer_rgba"):
        fig.canvas.draw()
        pixels = np.asarray(fig.canvas.buffer_rgba())
        if not _spills_over(fig, pixels):
            return _png(pixels)
    return _print_figure(fig, fmt, *args, **options)


def _spills_over(fig: Any, pixels: Any) -> bool:
    edges = (pixels[0], pixels[-1], pixels[:, 0], pixels[:, -1])
    if pixels[0, 0, 3] < 255 or any((edge != pixels[0, 0]).any() for edge in edges):
        return True
    loose = [*fig.legends, *fig.texts]
    for ax in fig.axes:
        loose += [*ax.texts, *ax.tables, ax.xaxis.label, ax.yaxis.label, ax.get_legend()]
    boxes = (artist.get_window_extent() for artist in loose if artist and artist.get_visible())
    return not all(fig.bbox.contains(*box.min) and fig.bbox.contains(*box.max) for box in boxes)


def _png(pixels: Any) -> str:
    from PIL import Image

    buffer = io.BytesIO()
    Image.fromarray(pixels).convert("RGB").save(buffer, "PNG", compress_level=1)
    return base64.b64encode(buffer.getvalue()).decode()
