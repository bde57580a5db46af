"""Find the pairs of submissions that a person should look at."""

import functools
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from gradekit.analysis.names import names_in
from gradekit.errors import GradekitError
from gradekit.model.assignment import Assignment, CellKey, Notebook
from gradekit.model.progress import Progress
from gradekit.similarity import ranking
from gradekit.similarity.answers import ADDED_CELLS, Person, earlier_work, the_class, the_solution
from gradekit.similarity.overlap import Integers, Numbers
from gradekit.similarity.structure.fingerprints import Pieces
from gradekit.similarity.traces import Answer, Trace, traces_of
from gradekit.store.course import Course

_WORTH_SHOWING = 2.0  # the odds from which a trace is named as a reason


@dataclass(frozen=True)
class Comparison:
    """One question, over everyone who is compared."""

    key: CellKey
    title: str
    traces: Callable[[Answer], dict[Trace, Pieces]]
    evidence: ranking.Evidence
    given_lines: frozenset[str]  # of the release's code, stripped


@dataclass(frozen=True)
class Pair:
    a: Person
    b: Person
    score: float
    cluster: int  # from 1; pairs that are linked through a person share it
    reasons: dict[CellKey, list[Trace]]  # by question


@dataclass(frozen=True)
class Similarity:
    assignment: str
    students: int  # a group counts as one
    earlier: int
    skipped: dict[str, str]  # by student, why their work could not be read
    least_score: float  # below it, chance is a likely explanation
    pairs: list[Pair]  # best first
    comparisons: dict[CellKey, Comparison]


def find_similar(
    course: Course,
    assignment: Assignment,
    against: Sequence[Path] = (),
    top: int | None = None,
    progress: Progress | None = None,
) -> Similarity:
    """The pairs that score above chance, or else the `top` so many. It changes nothing."""
    folders = dict.fromkeys(folder.resolve() for folder in against)
    earlier = [person for folder in folders for person in earlier_work(course, assignment, folder)]
    skipped: dict[str, str] = {}
    students = list(the_class(course, assignment, skipped))
    if not students:
        raise GradekitError(
            f"There is no readable submission to {assignment.name}. "
            f"Run `gradekit collect {assignment.name}` first."
        )
    people = [*students, *earlier, the_solution(assignment)]
    comparisons = _compare_all(assignment, people, progress)
    # Having no added cell in common is no sign of independent work.
    answered = np.array([[c.key in p.answers for c in comparisons[1:]] for p in people], bool)
    scores, least = ranking.rank([comparison.evidence for comparison in comparisons], answered)
    rounded = scores.data.round(2)
    wanted = (scores.row < len(students)) & (rounded >= least if top is None else True)
    rows, columns, rounded = scores.row[wanted], scores.col[wanted], rounded[wanted]
    order = np.lexsort((columns, rows, -rounded))[:top]
    pairs = _pairs(people, comparisons, rows[order], columns[order], rounded[order])
    by_key = {comparison.key: comparison for comparison in comparisons}
    return Similarity(assignment.name, len(students), len(earlier), skipped, least, pairs, by_key)


def _compare_all(
    assignment: Assignment, people: list[Person], progress: Progress | None
) -> list[Comparison]:
    """The added cells first, and then each question."""
    done = [_compare(ADDED_CELLS, ADDED_CELLS[1], people, frozenset(), [])]
    count = sum(len(notebook.questions) for notebook in assignment.notebooks)
    for notebook in assignment.notebooks:
        prefix = f"{notebook.name}: " if len(assignment.notebooks) > 1 else ""
        wanted = _names_given(notebook)
        for question in notebook.questions:
            given = [
                Answer((cell.released.lstrip("\n"),))
                if cell.is_code
                else Answer(prose=cell.released)
                for cell in notebook.cells
                if not cell.is_code or cell in question.cells
            ]
            key = (notebook.name, question.id)
            done.append(_compare(key, prefix + question.title, people, wanted, given))
            if progress:
                progress(len(done) - 1, count)
    return done


def _names_given(notebook: Notebook) -> frozenset[str]:
    """Those that a student cannot rename, because the instructor's code sets or uses them."""
    found = [names_in(cell.graded) for cell in notebook.cells if cell.is_code]
    return frozenset().union(*(names.binds | names.needs for names in found))


def _compare(
    key: CellKey, title: str, people: list[Person], wanted: frozenset[str], given: list[Answer]
) -> Comparison:
    traces = functools.partial(traces_of, wanted=wanted)
    # A prompt may be quoted in a comment, and given code in a written answer.
    quoted = [Answer(("# " + " ".join(each.prose.split()),), each.code) for each in given]
    released = {
        piece for each in given + quoted for pieces in traces(each).values() for piece, _ in pieces
    }

    @functools.cache
    def own_pieces(answer: Answer) -> dict[Trace, Integers]:
        return {
            trace: np.fromiter({piece for piece, _ in pieces} - released, np.int64)
            for trace, pieces in traces(answer).items()
        }

    everyone = [own_pieces(person.answers.get(key, Answer())) for person in people]
    lines = frozenset(line.strip() for each in given for line in each.code.split("\n"))
    return Comparison(key, title, traces, ranking.weigh(everyone), lines)


def _pairs(
    people: list[Person],
    comparisons: list[Comparison],
    rows: Integers,
    columns: Integers,
    scores: Numbers,
) -> list[Pair]:
    if not len(rows):
        return []
    links = sparse.coo_array((scores, (rows, columns)), shape=(len(people), len(people)))
    component = connected_components(links, directed=False)[1]
    numbers = {label: n for n, label in enumerate(dict.fromkeys(component[rows]), start=1)}
    pairs = [
        Pair(people[row], people[column], float(score), numbers[component[row]], {})
        for row, column, score in zip(rows, columns, scores, strict=True)
    ]
    for comparison in comparisons:
        for trace, odds in comparison.evidence.odds().items():
            for index in np.flatnonzero(odds[rows, columns] >= _WORTH_SHOWING):
                pairs[index].reasons.setdefault(comparison.key, []).append(trace)
    return pairs
