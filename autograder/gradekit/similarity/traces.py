"""The kinds of trace that two answers can share, and how each is taken from an answer."""

import keyword
import re
from collections.abc import Iterator, Set
from dataclasses import dataclass
from enum import StrEnum

from gradekit.similarity.structure.fingerprints import Pieces, structure_of

TOKENS_IN_A_RUN = 6
WORDS_IN_A_RUN = 5
WORDS_IN_A_COMMENT = 3

_TOKEN = re.compile(
    r'(?P<comment>#[^\n]*|""".*?"""'
    r"|'''.*?''')"
    r"""|"[^"\n]*"|'[^'\n]*'|(?P<name>(?<!\.)[^\W\d]\w*)|\w+|\n|\S""",
    re.DOTALL,
)
# A formula counts as one word, and so does each Chinese or Japanese character.
WORD = re.compile(r"\$\$?[^$]{1,300}\$\$?|[\u3040-\u9fff]|[^\W\u3040-\u9fff]+")
_KEYWORDS = frozenset(keyword.kwlist)


class Trace(StrEnum):
    STRUCTURE = "the code"
    TYPED = "the code, with the forms, names and spacing that were typed"
    COMMENTS = "its comments"
    WORDS = "the wording"
    WRONG_VALUES = "the wrong results that it gives"
    CELL_IDS = "the random ids that an editor gives to new cells"


VIEWS_OF_CODE = (Trace.STRUCTURE, Trace.TYPED)  # the second holds the first, and adds detail


@dataclass(frozen=True)
class Answer:
    """What one person wrote for one question."""

    cells: tuple[str, ...] = ()  # of code
    prose: str = ""
    wrong_values: tuple[str, ...] = ()  # digests, from the tests that it failed
    cell_ids: tuple[str, ...] = ()

    @property
    def code(self) -> str:
        return "\n".join(self.cells)


def traces_of(answer: Answer, wanted: Set[str]) -> dict[Trace, Pieces]:
    """The numbers hold only within one run of the program."""
    tokens, comments = _split(answer.code, wanted)
    words = [(found[0].casefold(), n) for n, found in enumerate(WORD.finditer(answer.prose))]
    lines = enumerate(answer.code.split("\n"), start=1)
    structure = structure_of(answer.cells, wanted)
    typed = [(hash(code), [n]) for n, line in lines if (code := line.partition("#")[0].strip())]
    return {
        Trace.STRUCTURE: structure,
        Trace.TYPED: [*structure, *_runs(tokens, TOKENS_IN_A_RUN), *typed],
        Trace.COMMENTS: [run for words in comments for run in _runs(words, WORDS_IN_A_COMMENT)],
        Trace.WORDS: list(_runs(words, WORDS_IN_A_RUN)),
        Trace.WRONG_VALUES: [(hash(digest), ()) for digest in answer.wrong_values],
        Trace.CELL_IDS: [(hash(cell_id), ()) for cell_id in answer.cell_ids],
    }


_Located = list[tuple[str, int]]  # words or tokens, each with its place


def _split(code: str, wanted: Set[str]) -> tuple[_Located, list[_Located]]:
    """It needs no valid syntax, so it serves for broken code and for other languages too."""
    tokens, comments, line = [], [], 1
    for found in _TOKEN.finditer(code):
        text = found[0]
        if found.lastgroup == "comment":
            parts = enumerate(text.casefold().split("\n"), start=line)
            comments.append([(word, n) for n, part in parts for word in WORD.findall(part)])
        elif text != "\n":
            is_own = found.lastgroup == "name" and text not in _KEYWORDS and text not in wanted
            is_called = code.startswith("(", found.end())
            tokens.append(("name" if is_own and not is_called else text, line))
        line += text.count("\n")
    return tokens, comments


def _runs(located: _Located, length: int) -> Iterator[tuple[int, range]]:
    texts = tuple(text for text, _ in located)
    for start in range(len(located) - length + 1):
        end = start + length
        yield hash(texts[start:end]), range(located[start][1], located[end - 1][1] + 1)
