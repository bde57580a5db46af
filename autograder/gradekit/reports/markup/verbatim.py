"""Code and printed text, shown just as they are."""

import functools
import re
from collections.abc import Collection

import pygments
from markupsafe import Markup
from pygments.formatters import HtmlFormatter
from pygments.lexers import PythonLexer

MAX_FORMATTED = 50_000  # characters of Markdown, HTML or code; more are shown as plain text
MAX_TEXT = 200_000  # characters of plain text; the middle of more is left out

_ESCAPE_CODES = re.compile(r"\x1b\[[0-9;?]*[A-Za-z]|[\x00-\x08\x0b\x0c\x0e-\x1f\x7f]")


def plain(content: str, kind: str = "", most: int = MAX_TEXT) -> Markup:
    if (spare := len(content) - most) > 0:
        content = (
            f"{content[: most // 2]}\n[{spare:,} characters left out]\n{content[-most // 2 :]}"
        )
    # Only a long box scrolls, and the keyboard must be able to reach a box that does.
    focus = Markup(' tabindex="0"' if len(content) > 1000 or content.count("\n") > 16 else "")
    shown = _ESCAPE_CODES.sub("", content)
    return Markup('<pre class="{}"{}>{}</pre>').format(kind, focus, shown)


def python(source: str, marked: Collection[int] = ()) -> Markup:
    """If any lines are `marked`, counting from 1, they stand out and all lines are numbered."""
    if len(source) > MAX_FORMATTED:
        return plain(source, "code")
    if not marked:
        return Markup('<pre class="code">{}</pre>').format(_coloured(source).strip("\n"))
    numbered = (
        Markup('<{0} class="line">{1}\n</{0}>').format("mark" if number in marked else "span", line)
        for number, line in enumerate(_coloured(source).rstrip("\n").split("\n"), start=1)
    )
    return Markup('<pre class="code numbered">{}</pre>').format(Markup().join(numbered))


@functools.lru_cache(maxsize=256)  # many students leave a cell as it was, or write the same
def _coloured(source: str) -> Markup:
    """Pygments closes its tags at the end of each line."""
    return Markup(pygments.highlight(_ESCAPE_CODES.sub("", source), *_highlighter()))


@functools.cache
def _highlighter() -> tuple[PythonLexer, HtmlFormatter]:
    return PythonLexer(stripnl=False), HtmlFormatter(nowrap=True)
