"""The BEGIN and END lines that fence off solutions, hidden tests and mark schemes."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from nbgrader import preprocessors, utils
from rapidfuzz.distance import OSA

from gradekit.store.assignments.source import preprocessor
from gradekit.store.course import Course

_VERBS = {"BEGIN": "BEGIN", "START": "BEGIN", "END": "END", "STOP": "END", "FINISH": "END"}
_LONGEST = 200  # characters of a line that may be a marker
_COMMENT = re.compile(r"\s*(#|%|//|/\*|--|<!--|===)")
_FENCE = re.compile(r"\s*(###|===)")
# Otter's markers, which have no end. nbgrader would release the code that they are meant to hide.
_LONE_HIDDEN = re.compile(r"(?im)^ *#+ *hidden(?: tests?)?[ :#]*\n(?=(?:.*\n)*? *[^#\s])")
_LONE_SOLUTION = re.compile(r"\s*[^#\s].*# ?SOLUTION(?: NO PROMPT)?\s*$")


@dataclass(frozen=True)
class Kind:
    spellings: tuple[str, ...]  # its usual name first, as bare letters
    begin: str
    end: str
    home: str  # the type of cell that may hold it, as nbgrader's toolbar calls it
    enforced: bool


class Markers:
    """As the course's settings spell them."""

    def __init__(self, course: Course) -> None:
        solutions = preprocessor(course, preprocessors.ClearSolutions)
        tests = preprocessor(course, preprocessors.ClearHiddenTests)
        schemes = preprocessor(course, preprocessors.ClearMarkScheme)
        self.solution = Kind(
            ("SOLUTION", "SOLN", "SOL"),
            solutions.begin_solution_delimeter,
            solutions.end_solution_delimeter,
            "an answer",
            solutions.enforce_metadata,
        )
        self.hidden = Kind(
            ("HIDDENTESTS", "HIDDEN", "HIDDENTESTCASES", "HIDDENCHECKS"),
            tests.begin_test_delimeter,
            tests.end_test_delimeter,
            "a test",
            tests.enforce_metadata,
        )
        self.scheme = Kind(
            ("MARKSCHEME", "MARKINGSCHEME"),
            schemes.begin_mark_scheme_delimeter,
            schemes.end_mark_scheme_delimeter,
            "a task, nor is this inside a solution",
            schemes.enforce_metadata,
        )
        self.kinds = (self.solution, self.hidden, self.scheme)

    def first_in(self, text: str) -> str:
        return next((m for kind in self.kinds for m in (kind.begin, kind.end) if m in text), "")

    def lines(self, source: str) -> Iterator[tuple[int, str, set[Kind]]]:
        """Each line but the markers, with its number and the regions that it lies in."""
        inside: set[Kind] = set()
        for number, line in enumerate(source.split("\n"), 1):
            if self.first_in(line):
                inside = {k for k in self.kinds if k.begin in line or k in inside}
                inside -= {k for k in self.kinds if k.end in line and k.begin not in line}
            else:
                yield number, line, inside

    def unmarked(self, source: str) -> str:
        return "\n".join(line for _, line, _ in self.lines(source))

    def solved(self, source: str) -> str:
        """A cell as students may see it after the deadline."""
        return "\n".join(line for _, line, at in self.lines(source) if at <= {self.solution})

    def fault(self, cell: Any) -> str:
        """The first thing wrong with a cell's markers, if there is one."""
        opened: list[tuple[Kind, int]] = []
        for number, line in enumerate(cell.source.split("\n"), 1):
            marker = self.first_in(line)
            if not marker:
                if meant := self._meant(line, cell.cell_type == "code"):
                    return f"line {number}: {line.strip()!r} is not a marker. Write {meant}."
                continue
            kind = next(k for k in self.kinds if marker in (k.begin, k.end))
            outer = opened[-1][0] if opened else None
            closes = marker == kind.end and outer is kind
            nests = marker == kind.begin and (outer, kind) == (self.solution, self.scheme)
            if closes:
                opened.pop()
            elif marker == kind.end and all(k is not kind for k, _ in opened):
                return f"line {number}: {kind.end} has no {kind.begin} above it. Add one."
            elif outer and not nests:
                return f"line {number}: {marker} comes inside another region. Add {outer.end}."
            elif not nests and not self._belongs(kind, cell):
                return (
                    f"line {number}: it has {marker}, but the cell is not flagged as "
                    f"{kind.home}. Change the cell's type in nbgrader's toolbar, or move the text."
                )
            else:
                opened.append((kind, number))
        for kind, number in opened:
            return f"line {number}: {kind.begin} is never closed. Add {kind.end}."
        return "" if cell.cell_type != "code" or self._wholly_cut(cell) else self._lone(cell)

    def _lone(self, cell: Any) -> str:
        """A comment that calls code hidden or a solution, with no region to cut it out."""
        unfenced = utils.is_grade(cell) and not self.first_in(cell.source)
        heading = _LONE_HIDDEN.search(cell.source) if unfenced else None
        for number, line, inside in self.lines(cell.source):
            hides = heading and line == heading[0].rstrip("\n")
            if hides or (not inside and _LONE_SOLUTION.match(line)):
                kind = self.hidden if hides else self.solution
                return (
                    f"line {number}: {line.strip()!r} hides nothing from students. Put the code "
                    f"between {kind.begin} and {kind.end}, or remove that comment."
                )
        return ""

    def _wholly_cut(self, cell: Any) -> bool:
        return bool(utils.is_solution(cell)) and self.solution.begin not in cell.source

    def _belongs(self, kind: Kind, cell: Any) -> bool:
        flagged = {
            self.solution: utils.is_solution(cell),
            self.hidden: utils.is_grade(cell),
            self.scheme: utils.is_task(cell) or self._wholly_cut(cell),
        }
        return flagged[kind] or not kind.enforced

    def _meant(self, line: str, in_code: bool) -> str:
        """The marker that a line was probably meant to be."""
        for text in {line[:_LONGEST], "".join(line.partition("#")[1:])[:_LONGEST]}:
            words = re.findall(r"[A-Z]+", text.upper())
            if in_code and not _COMMENT.match(text) and not re.match(r"\s*[A-Z]+ [A-Z]", text):
                continue  # such as `start = solution`
            # In a line dressed as a marker, a remark may follow.
            loud = _FENCE.match(text) or " ".join(words[:2]) in text
            for count in {len(words), *(range(2, 5) if loud else ())}:
                if found := self._spelt_like([w for w in words[:count] if w not in ("OF", "THE")]):
                    return found
        return ""

    def _spelt_like(self, words: list[str]) -> str:
        if not 0 < len(words) < 5:
            return ""
        letters = "".join(words)
        splits = [(words[0], "".join(words[1:])), (words[-1], "".join(words[:-1]))]
        splits += [(verb, letters[len(verb) :]) for verb in _VERBS if letters.startswith(verb)]
        for kind in self.kinds:
            for marker in (kind.begin, kind.end):
                own = re.sub("[^A-Z]", "", marker.upper())
                if len(own) > 8 and OSA.distance(letters, own) <= 1:
                    return marker
            for verb, subject in splits:
                meaning = next((m for word, m in _VERBS.items() if _is_typo(verb, word)), "")
                if meaning and any(_is_typo(subject, name) for name in kind.spellings):
                    return kind.begin if meaning == "BEGIN" else kind.end
        return ""


def _is_typo(typed: str, word: str) -> bool:
    """Or the word itself. Short words have many honest neighbours, so they get less room."""
    if len(word) < 5:
        return sorted(typed) == sorted(word)
    return OSA.distance(typed, word) <= (len(word) // 4 if typed[:1] == word[0] else 1)
