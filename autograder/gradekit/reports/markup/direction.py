"""Give each paragraph the direction of its language, such as Hebrew or Arabic."""

import re
import unicodedata
from collections.abc import Iterable

from markdown_it.rules_core import StateCore
from markdown_it.token import Token

_WORD = re.compile(r"[^\W\d_]+")


def is_right_to_left(letter: str) -> bool:
    return unicodedata.bidirectional(letter) in ("R", "AL")


def set_directions(state: StateCore) -> None:
    """`dir="auto"` would go by the first letter, and a sentence may start with a Latin term."""
    if state.src.isascii() or not any(map(is_right_to_left, set(state.src))):
        return
    open_blocks: list[tuple[Token, list[bool]]] = []
    for token in state.tokens:
        if token.nesting == 1:
            open_blocks.append((token, []))
        elif token.nesting == -1:
            block, words = open_blocks.pop()
            if words and block.tag not in ("thead", "tbody", "tr"):  # columns follow the table
                # Such languages borrow many Latin terms, while English borrows few of theirs.
                block.attrSet("dir", "rtl" if words[0] or 3 * sum(words) >= len(words) else "ltr")
        else:
            found = _directions_of_words(token.children or ())
            for _, words in open_blocks:
                words += found


def _directions_of_words(tokens: Iterable[Token]) -> list[bool]:
    prose = " ".join(token.content for token in tokens if token.type == "text")
    return [is_right_to_left(word[0]) for word in _WORD.findall(prose)]
