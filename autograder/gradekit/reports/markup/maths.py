"""LaTeX as MathML, which browsers typeset with no script."""

import html
import re
import unicodedata
from collections import Counter
from itertools import pairwise
from xml.etree.ElementTree import Element, tostring

from latex2mathml.commands import FUNCTIONS
from latex2mathml.converter import Converter

from gradekit.reports.markup.direction import is_right_to_left

MAX_FORMULA = 5_000  # characters
MAX_EXPANSIONS = 200  # of macros, in one formula

TAGS = set(
    "math menclose mfrac mi mmultiscripts mn mo mover mpadded mphantom mprescripts mroot mrow "  # noqa: SIM905
    "mspace msqrt mstyle msub msubsup msup mtable mtd mtext mtr munder munderover".split()
)
ATTRIBUTES = set(
    "accent accentunder columnalign depth display displaystyle fence form height largeop "  # noqa: SIM905
    "linethickness lspace mathvariant maxsize minsize movablelimits notation rspace scriptlevel "
    "stretchy width".split()
)

_DEFINITION = re.compile(r"\\(def|newcommand|newenvironment|DeclareMathOperator)(?![a-zA-Z])")
# The converter knows these environments under other names, or needs no wrapper.
_ALIGNED = re.compile(r"(\\(?:begin|end))\{(?:aligned|eqnarray\*?|flalign\*?)\}")
_STACKED = re.compile(r"(\\(?:begin|end))\{(?:gathered|gather\*?|multline\*?)\}")
_UPRIGHT = re.compile(r"\\mathrm(?=\{[a-zA-Z]\})")  # it would set a lone letter in italics
_UNSEEN = re.compile(r"\\(?:begin|end)\{equation\*?\}|\\label\{[^{}]*\}")
# Letters and digits that only steer the typesetting.
_COMMAND = re.compile(
    r"\\begin\{array\}\{[lcr| ]*\}|\\(?:begin|end|color|textcolor|hspace|label)\{[\w*#.:-]*\}"
    r"|\\\\(?:\[[\d.]+[a-z]{2}\])?|\\[a-zA-Z]+"
)
_BEFORE_A_SIGN = set("=≈<>≤≥([,")

Macros = dict[str, tuple[list[str], int]]


class _Rationed(Macros):
    """Nested macros can double a formula at each level, so their uses are counted."""

    uses = 0

    def __getitem__(self, name: str) -> tuple[list[str], int]:
        self.uses += 1
        if self.uses > MAX_EXPANSIONS:
            raise RecursionError(name)
        return super().__getitem__(name)


def typeset(latex: str, macros: Macros, *, block: bool, trusted: bool) -> str:
    """MathML, or the formula as typed if it cannot be converted. The result is not yet sanitised.

    Only a trusted formula may define macros, which are added to `macros`.
    """
    as_typed = f"<code>{html.escape(latex)}</code>"
    if len(latex) > MAX_FORMULA or (not trusted and _DEFINITION.search(latex)):
        return as_typed
    converter = Converter(display="block" if block else "inline")
    converter.macros = macros if trusted else _Rationed(macros)
    known = _STACKED.sub(r"\1{matrix}", _ALIGNED.sub(r"\1{align*}", _UNSEEN.sub("", latex)))
    try:
        tree = converter.convert_to_element(_UPRIGHT.sub(r"\\text", known))
        for element in tree.iter():  # its text mixes character references with raw `<`
            element.text = html.unescape(element.text or "")
        if not trusted and not _shows_every_word(tree, latex):
            return as_typed
        _polish(tree)
        return tostring(tree, encoding="unicode", short_empty_elements=False)
    except Exception:  # the converter's errors share no base class
        return as_typed


def _shows_every_word(tree: Element, latex: str) -> bool:
    """In LaTeX, what follows a % is a comment, and maths is laid out from left to right."""
    symbols = "".join(element.text or "" for element in tree.iter("mi"))
    if tree.find(".//mphantom") is not None or any(map(is_right_to_left, symbols)):
        return False
    return not _letters(_COMMAND.sub("", latex)) - _letters("".join(tree.itertext()))


def _letters(text: str) -> Counter[str]:
    """The converter sets bold and script letters as characters of their own."""
    return Counter(filter(str.isalnum, unicodedata.normalize("NFKC", text)))


def _polish(tree: Element) -> None:
    """Bring the converter's spacing and sizes closer to LaTeX's."""
    for parent in tree.iter():
        holds_matrix = parent.find("mtable") is not None
        for element in parent:
            if element.text in ("±", "×", "·", "÷"):
                element.tag = "mo"
            elif element.text == "‖" and not holds_matrix:
                element.attrib.setdefault("stretchy", "false")
        for before, element in pairwise(parent):
            if element.text in ("−", "±") and before.text in _BEFORE_A_SIGN:
                element.set("form", "prefix")
            if f"\\{before.text}" in FUNCTIONS and parent.tag == "mrow":
                before.tag = "mo"
                before.attrib.update(
                    lspace="0.17em", rspace="0" if element.text == "(" else "0.17em"
                )
