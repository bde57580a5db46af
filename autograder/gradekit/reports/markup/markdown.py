"""Markdown with maths, much as Jupyter reads it. The HTML that it gives is not yet sanitised."""

import functools
import re
from collections.abc import Sequence
from enum import Enum, auto
from typing import Any

from markdown_it import MarkdownIt
from markdown_it.rules_core import StateCore
from markdown_it.rules_inline import StateInline
from markdown_it.token import Token
from mdit_py_plugins.amsmath import amsmath_plugin
from mdit_py_plugins.dollarmath import dollarmath_plugin

from gradekit.model.ipynb import Json
from gradekit.reports.markup import maths
from gradekit.reports.markup.direction import set_directions
from gradekit.reports.markup.lossless import keep_every_word

_CODE_OR_FORMULA = re.compile(r"```.*?```|`[^`\n]*`|(\$\$(?:(?!\n\n).)+?\$\$)", re.DOTALL)
_BETWEEN_DOLLARS = re.compile(r"\$((?:\\.|[^$\\])+)\$(?=(\s?\d)?)", re.DOTALL)
_AMOUNT = re.compile(r"\s?[-−.]?\d")
_GOES_ON_IN_WORDS = re.compile(r"[\w.,;:]\s+[^\W\d_]{2,}\s|[.,;:]\s+\(?$|\b(?:US|AU|CA|NZ|HK)$")
_AFTER_AN_AMOUNT = re.compile(r"[.,;:)]?\s+[^\W\d_]{2,}\s|,?[-–/\s]+[\d.,]+$")
_TWO_WORDS = re.compile(r"[^\W\d_]{2}[.,;:]?\s+[^\W\d_]{2}")


class Dialect(Enum):
    INSTRUCTOR = auto()
    STUDENT = auto()
    MARKER = auto()  # a comment: HTML stays text, and line breaks stay


def render(source: str, dialect: Dialect, environment: Json, *, inline: bool = False) -> str:
    """`environment` gives the `macros` of maths, and `has_image`, a test of an image's address."""
    parser = _parser(dialect)
    source = _CODE_OR_FORMULA.sub(_unlisted, source)
    convert = parser.renderInline if inline else parser.render
    return str(convert(source, {**environment, "trusted": dialect is Dialect.INSTRUCTOR}))


@functools.cache
def _parser(dialect: Dialect) -> MarkdownIt:
    comment = dialect is Dialect.MARKER
    parser = MarkdownIt("commonmark", {"html": not comment, "breaks": comment})
    parser.enable(["table", "strikethrough"])
    parser.use(dollarmath_plugin, allow_labels=False, double_inline=True).use(amsmath_plugin)
    for rule in ("math_inline", "math_inline_double", "math_block", "amsmath"):
        parser.add_render_rule(rule, _formula)
    parser.inline.ruler.before("math_inline", "currency", _currency)
    if dialect is not Dialect.INSTRUCTOR:
        parser.use(keep_every_word)
    if comment:
        parser.disable("emphasis")  # markers write a*b*c and x**2
    parser.core.ruler.push("directions", set_directions)
    parser.core.ruler.push("accessible", _fit_into_the_page)
    parser.parse("x", {"has_image": bool})  # first use compiles the rules, and is not thread-safe
    return parser


def _unlisted(found: re.Match[str]) -> str:
    """As in Jupyter, a line of a formula that starts with a sign is no list or heading."""
    return re.sub(r"\n *(?=[-+*=])", " ", found[0]) if found[1] else found[0]


def _currency(state: StateInline, silent: bool) -> bool:
    """Takes a dollar sign as text where it belongs to a price, and so opens no formula."""
    found = _BETWEEN_DOLLARS.match(state.src, state.pos, state.posMax)
    follows_amount = state.src[state.pos - 1 : state.pos].isdigit()
    if not found or not _is_prose(found[1], follows_amount, next_has_amount=bool(found[2])):
        return False
    if not silent:
        state.pending += "$"
    state.pos += 1
    return True


def _is_prose(between: str, follows_amount: bool, next_has_amount: bool) -> bool:
    """Pandoc's rule would also refuse `$ x^2 $` and `$\\pm$0.1`, which Jupyter typesets."""
    if "\\" in between:
        return False
    loose = between != between.strip()
    if _AMOUNT.match(between):  # $50 to $60, $50-$60, or $50 for $x$
        unfinished = between[-1] in " \n-–−/(" and next_has_amount
        if unfinished or _GOES_ON_IN_WORDS.search(between):
            return True
    if follows_amount and _AFTER_AN_AMOUNT.match(between):  # 50$ or 60$, or 50$-60$
        return True
    return (loose or next_has_amount) and bool(_TWO_WORDS.search(between))


def _formula(_: Any, tokens: Sequence[Token], index: int, options: Any, env: Json) -> str:
    token = tokens[index]
    block = token.type != "math_inline"
    return maths.typeset(token.content.strip(), env["macros"], block=block, trusted=env["trusted"])


def _fit_into_the_page(state: StateCore) -> None:
    """A cell's headings rank below the page's own, for those who move about by headings."""
    for token in state.tokens:
        if token.type in ("heading_open", "heading_close"):
            token.tag = "h3"
