"""Markdown rules that keep every word of a student's: what would be dropped is shown as typed."""

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator

from markdown_it import MarkdownIt
from markdown_it.common.utils import unescapeAll
from markdown_it.rules_core import StateCore
from markdown_it.token import Token

# What a student may write as HTML, and mean as HTML. The sanitiser takes the styling away.
_ALONE = {"br", "hr", "img"}
_PAIRED = set(
    "b blockquote caption center code dd del div dl dt em font h1 h2 h3 h4 h5 h6 i ins kbd li "  # noqa: SIM905
    "mark ol p pre s small span strong sub sup table tbody td tfoot th thead tr u ul".split()
)
_ATTRIBUTE = (
    "align|alt|border|class|color|colspan|dir|face|height|id|rowspan|size|src|start|style|width"
)
_VALUE = r""""[^"]*"|'[^']*'|[^\s"'=<>`]+"""
_TAG = re.compile(rf"<(/?)(\w+)(?:\s+(?:{_ATTRIBUTE})\s*=\s*(?:{_VALUE}))*\s*/?>", re.IGNORECASE)
_SOURCE = re.compile(rf"\ssrc\s*=\s*({_VALUE})", re.IGNORECASE)
_LANGUAGES = {"", "python", "python3", "py", "ipython", "bash", "latex", "text"}
_WORD = re.compile(r"\w+")


def keep_every_word(parser: MarkdownIt) -> None:
    # Students' links are never followed, so their addresses would only vanish, as in x[i](t).
    # Without HTML blocks, each tag is a token of its own, and can be judged on its own.
    parser.disable(["link", "reference", "html_block"])
    parser.core.ruler.after("block", "lossy_blocks", _show_lossy_blocks)
    parser.core.ruler.after("inline", "stray_tags", _show_stray_tags)
    parser.core.ruler.after("stray_tags", "missing_images", _show_missing_images)


def _show_lossy_blocks(state: StateCore) -> None:
    """Such as a table with more cells in a row than in its header, or words after a ```."""
    if state.inlineMode:
        return
    lines, kept = state.src.split("\n"), []
    blocks = list(_outermost_blocks(state.tokens))
    starts = [0, *(block[0].map[0] for block in blocks[1:] if block[0].map)]
    for block, start, end in zip(blocks, starts, [*starts[1:], len(lines)], strict=False):
        typed = "\n".join(lines[start:end]).strip("\n")
        shown = " ".join(f"{_label(token)} {token.content}" for token in block)
        if Counter(_WORD.findall(typed)) - Counter(_WORD.findall(shown)):
            kept.append(Token("code_block", "code", 0, content=typed, block=True))
        else:
            kept += block
    state.tokens[:] = kept


def _label(token: Token) -> str:
    """The number of an item in a list, or the language of some code."""
    return token.info if token.type != "fence" or token.info.strip().lower() in _LANGUAGES else ""


def _outermost_blocks(tokens: list[Token]) -> Iterator[list[Token]]:
    block, depth = [], 0
    for token in tokens:
        block.append(token)
        depth += token.nesting
        if not depth:
            yield block
            block = []


def _show_stray_tags(state: StateCore) -> None:
    """`b<se and so z>0` holds no tag, nor does `a<b>c`: a tag is a known one, and is closed."""
    stray = []
    unclosed: dict[str, list[Token]] = defaultdict(list)
    for token in _inline(state, "html_inline"):
        tag = _TAG.fullmatch(token.content)
        closes, name = (tag[1], tag[2].lower()) if tag else ("", "")
        if name in _PAIRED and not closes:
            unclosed[name].append(token)
        elif closes and unclosed[name]:
            unclosed[name].pop()
        elif closes or name not in _ALONE:
            stray.append(token)
    for token in (*stray, *(token for tokens in unclosed.values() for token in tokens)):
        token.type = "text"


def _show_missing_images(state: StateCore) -> None:
    """`n![k](x)` is no picture, and a marker should see the name of one that was not handed in."""
    exists: Callable[[str], bool] = state.env["has_image"]
    for token in _inline(state, "image"):
        if not exists(address := str(token.attrs["src"])):
            title = f' "{token.attrs["title"]}"' if "title" in token.attrs else ""
            typed = f"![{token.content}]({state.md.normalizeLinkText(address)}{title})"
            token.type, token.content, token.children = "text", typed, None
    for token in _inline(state, "html_inline"):
        if token.content.lower().startswith("<img"):
            source = _SOURCE.search(token.content)
            if not source or not exists(unescapeAll(source[1].strip("\"'"))):
                token.type = "text"


def _inline(state: StateCore, kind: str) -> list[Token]:
    return [token for block in state.tokens for token in block.children or () if token.type == kind]
