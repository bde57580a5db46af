"""Similar pairs for staff: a page that shows them side by side, and a table."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from gradekit.errors import GradekitError
from gradekit.model.spreadsheet import as_text
from gradekit.reports.pages import renderer
from gradekit.similarity.answers import Person
from gradekit.similarity.search import Comparison, Pair, Similarity
from gradekit.similarity.structure.fingerprints import Pieces
from gradekit.similarity.traces import WORD, Answer, Trace
from gradekit.store.files import as_csv, write_file

MOST_SHOWN = 100  # pairs side by side; the table has them all

render = renderer("gradekit.similarity", "gradekit.reports")


@dataclass(frozen=True)
class _Stretch:
    """A line of code, or some words."""

    text: str
    others: int | None  # how many others have its rarest match; None if it matches nothing


@dataclass(frozen=True)
class _Side:
    lines: list[_Stretch]
    prose: list[_Stretch]


@dataclass(frozen=True)
class _Question:
    title: str
    reasons: list[Trace]
    sides: list[_Side]
    unmarked: Sequence[tuple[Trace, int, int]]  # traces with no text: how many, and how many others


def check_destination(path: Path) -> None:
    """Refuses before the search, so that nobody waits for nothing."""
    kind = path.suffix.lower()
    if kind not in (".csv", ".html", ".htm"):
        raise GradekitError(
            f"{path}: name a .csv file for the table, or an .html file for the page."
        )
    old = path.read_bytes() if kind == ".csv" and path.is_file() else b""
    if old and b"student_a" not in old[:30]:
        raise GradekitError(
            f"{path} is not a table of pairs, and would be lost. Give -o another name."
        )


def write_similarity(found: Similarity, path: Path) -> None:
    check_destination(path)
    text = similarity_table(found) if path.suffix.lower() == ".csv" else similarity_page(found)
    write_file(path, text.encode(errors="replace"))


def similarity_table(found: Similarity) -> str:
    rows = [("student_a", "student_b", "score", "cluster", "questions")]
    for pair in found.pairs:
        questions = as_text("; ".join(question for _, question in pair.reasons))
        students = (as_text(pair.a.id), as_text(pair.b.id))
        rows.append((*students, str(pair.score), str(pair.cluster), questions))
    return as_csv(rows)


def similarity_page(found: Similarity) -> str:
    clusters: dict[int, dict[str, Person]] = defaultdict(dict)
    for pair in found.pairs:
        clusters[pair.cluster] |= {pair.a.id: pair.a, pair.b.id: pair.b}
    return render(
        "similar.html",
        found=found,
        shown=[(pair, list(_questions(found, pair))) for pair in found.pairs[:MOST_SHOWN]],
        clusters={n: list(people.values()) for n, people in clusters.items() if len(people) > 2},
        few=max(3, (found.students + found.earlier) // 20),
    )


def _questions(found: Similarity, pair: Pair) -> Iterator[_Question]:
    for key, reasons in pair.reasons.items():
        comparison, answers = found.comparisons[key], (pair.a.answers[key], pair.b.answers[key])
        traces = [comparison.traces(answer) for answer in answers]
        others = _others_who_share(comparison, *traces)
        both = zip(answers, traces, strict=True)
        sides = [_side(answer, own, others, comparison.given_lines) for answer, own in both]
        unmarked = [
            (trace, len(others[trace]), min(others[trace].values()))
            for trace in (Trace.WRONG_VALUES, Trace.CELL_IDS)
            if trace in reasons
        ]
        yield _Question(comparison.title, reasons, sides, unmarked)


def _others_who_share(
    comparison: Comparison, first: dict[Trace, Pieces], second: dict[Trace, Pieces]
) -> dict[Trace, dict[int, int]]:
    """For each piece that both answers have, how many other people have it too."""
    others = {}
    for trace, census in comparison.evidence.census.items():
        shared = {piece for piece, _ in first[trace]} & {piece for piece, _ in second[trace]}
        others[trace] = {p: count - 2 for p in shared if (count := census.holders_of(p))}
    return others


def _side(
    answer: Answer,
    traces: dict[Trace, Pieces],
    others: dict[Trace, dict[int, int]],
    given_lines: frozenset[str],
) -> _Side:
    """A match of a whole function spans the lines that were given, but those are not marked."""
    by_line: dict[int, int] = {}
    by_word: dict[int, int] = {}
    for trace, pieces in traces.items():
        rarest = by_word if trace is Trace.WORDS else by_line
        for piece, places in pieces:
            if (count := others[trace].get(piece)) is not None:
                rarest.update({place: min(count, rarest.get(place, count)) for place in places})
    lines = enumerate(answer.code.split("\n") if answer.code else (), start=1)
    unmarked = {"", *given_lines}
    code = [
        _Stretch(line, None if line.strip() in unmarked else by_line.get(n)) for n, line in lines
    ]
    return _Side(code, list(_stretches(answer.prose, by_word)))


def _stretches(prose: str, by_word: dict[int, int]) -> Iterator[_Stretch]:
    """Each run of matching words is one stretch."""
    words, done = list(WORD.finditer(prose)), 0
    for first in sorted(number for number in by_word if number - 1 not in by_word):
        last = first
        while last + 1 in by_word:
            last += 1
        yield _Stretch(prose[done : words[first].start()], None)
        done = words[last].end()
        others = min(by_word[number] for number in range(first, last + 1))
        yield _Stretch(prose[words[first].start() : done], others)
    if prose[done:]:
        yield _Stretch(prose[done:], None)
