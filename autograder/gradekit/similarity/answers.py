"""What each person wrote for each question: students, earlier years and the solution."""

import re
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from gradekit.analysis.names import names_in
from gradekit.analysis.syntax import without_leading_blanks
from gradekit.errors import GradekitError
from gradekit.grading.repair.locate import locate
from gradekit.grading.repair.placed import Placed, as_written
from gradekit.model.assignment import Assignment, CellKey, Files, Notebook
from gradekit.model.ipynb import mapping, read_notebook
from gradekit.model.result import Result
from gradekit.similarity.traces import Answer
from gradekit.store.course import Course
from gradekit.store.files import MB, read_submission
from gradekit.store.standing import State, standings

ADDED_CELLS: CellKey = ("", "Added cells")  # stands for a question, as ids belong to none
MAX_ANSWER = 50_000  # characters of code, or of prose, for one question; the rest is left out

_MARKER = re.compile(r"^[ \t]*(?:#+|=+) *(?:BEGIN|END) [A-Z ]+=*[ \t]*$\n?", re.MULTILINE)
_COUNTED_ID = re.compile(r"(?:[a-zA-Z]+[-_])*[a-zA-Z]*0*\d{1,3}")  # such as cell-12


@dataclass(frozen=True)
class Person:
    id: str
    name: str
    answers: Mapping[CellKey, Answer]  # by the notebook's name and the question's id
    in_class: bool = True


def the_class(course: Course, assignment: Assignment, skipped: dict[str, str]) -> Iterator[Person]:
    """A group counts once, by the work that is graded. Unreadable work is added to `skipped`."""
    submitted = set(course.students_who_submitted(assignment.name))
    for student, standing in {s.submitter: s for s in standings(course, assignment)}.items():
        if student not in submitted:
            continue
        folder = course.submitted(assignment.name, student)
        submission = read_submission(folder, course.ignore, course.settings.submission_mb)
        result = None if standing.state is State.STALE else standing.result
        group = standing.group
        name = f"{group.name}: {', '.join(group.members)}" if group else standing.student.name
        try:
            if submission.error:
                raise GradekitError(submission.error)
            yield Person(student, name, _answers(assignment, submission.files, result))
        except GradekitError as error:
            skipped[student] = str(error)


def the_solution(assignment: Assignment) -> Person:
    answers: dict[CellKey, Answer] = {}
    for notebook in assignment.notebooks:
        cells = as_written(notebook, solved=True)
        answers |= _by_question(
            notebook, [replace(c, source=_MARKER.sub("", c.source)) for c in cells]
        )
    return Person("(solution)", "The solution", answers, in_class=False)


def earlier_work(course: Course, assignment: Assignment, folder: Path) -> list[Person]:
    """From a course's folder, its submitted/, or any folder that holds notebooks."""
    if not folder.is_dir():
        raise GradekitError(f"{folder} is not a folder. Unzip earlier work, and name its folder.")
    top = folder / "submitted" if (folder / "submitted").is_dir() else folder
    found = []
    for place, paths in _earlier_submissions(course, assignment, top).items():
        label = "/".join(p for p in (folder.resolve().name, *place.parts) if p != assignment.name)
        label = label.removesuffix(".ipynb")
        try:
            answers = _answers(assignment, {path.name: path.read_bytes() for path in paths}, None)
        except GradekitError:  # such as another assignment's
            continue
        found.append(Person(label, label, answers, in_class=False))
    if not found:
        raise GradekitError(
            f"{folder} holds no notebook of {assignment.name}, apart from this class's own. "
            "Name an earlier year's course folder, or a folder of its students' notebooks."
        )
    return found


def _earlier_submissions(
    course: Course, assignment: Assignment, top: Path
) -> dict[Path, list[Path]]:
    """The notebooks of each person, by their place under `top`."""
    students = course.students_who_submitted(assignment.name)
    ours = {course.submitted(assignment.name, student).resolve() for student in students}
    paths = [
        path.relative_to(top)
        for path in sorted(top.rglob("*.ipynb"))
        if path.is_file()
        and not path.is_symlink()
        and path.stat().st_size <= course.settings.submission_mb * MB
        and ours.isdisjoint(path.resolve().parents)
    ]
    paths = [path for path in paths if not any(part.startswith(".") for part in path.parts)]
    by_folder = defaultdict(list)
    for path in [path for path in paths if assignment.name in path.parent.parts] or paths:
        by_folder[path.parent].append(path)
    found = {}
    for parent, inside in by_folder.items():
        if parent.parts and len(inside) <= len(assignment.notebooks):
            found[parent] = [top / path for path in inside]
        else:  # many people's files side by side, as in a download from an LMS
            found |= {path: [top / path] for path in inside}
    return found


def _answers(assignment: Assignment, files: Files, result: Result | None) -> dict[CellKey, Answer]:
    located = locate(assignment, files)
    if not any(found.repaired for found in located.values()):
        raise GradekitError(next(found.error for found in located.values() if found.error))
    answers: dict[CellKey, Answer] = {}
    ids: list[str] = []
    for notebook in assignment.notebooks:
        found = located[notebook.name]
        if found.repaired:
            answers |= _by_question(notebook, found.repaired.cells, result)
            ids += _ids_of_added_cells(notebook, found.path, files[found.path])
    return answers | {ADDED_CELLS: Answer(cell_ids=tuple(ids))}


def _by_question(
    notebook: Notebook, cells: Sequence[Placed], result: Result | None = None
) -> dict[CellKey, Answer]:
    written: dict[str, list[Placed]] = defaultdict(list)
    for cell in cells if notebook.questions else ():
        ours = None if cell.own else notebook.cells[cell.position]
        is_given = ours is not None and cell.source in (ours.released, ours.graded)
        if cell.source.strip() and not cell.blank and not is_given:
            question = notebook.question_at(cell.position) or notebook.questions[0]
            written[question.id].append(cell)
    wrong = _wrong_values(notebook, cells, result) if result else {}
    return {
        (notebook.name, question): _answer(own, wrong.get(question, ()))
        for question, own in written.items()
    }


def _answer(cells: Sequence[Placed], wrong_values: tuple[str, ...]) -> Answer:
    code, room = [], MAX_ANSWER
    for cell in cells:
        if cell.is_code and room > 0:
            code.append(without_leading_blanks(cell.source).rstrip()[:room])
            room -= len(code[-1])
    prose = "\n\n".join(cell.source for cell in cells if not cell.is_code)
    # A pasted picture is not words, and can be megabytes long.
    prose = re.sub(r"data:image/[\w+]+;base64,[\w+/=]*", "picture", prose)
    return Answer(tuple(code), prose[:MAX_ANSWER], wrong_values)


def _wrong_values(
    notebook: Notebook, cells: Sequence[Placed], result: Result
) -> dict[str, tuple[str, ...]]:
    """By question. One that uses a wrong answer is left out, so that one slip counts once."""
    failed = {c.key: c.behaviour for c in result.cells if c.behaviour and not c.outcome.passed}
    found: dict[str, tuple[str, ...]] = {}
    tainted: set[str] = set()
    for question in notebook.questions:
        tests = [(notebook.name, cell.grade_id) for cell in question.marked]
        values = tuple(f"{key[1]} {failed[key]}" for key in tests if key in failed)
        if not (values or tainted):
            continue
        earlier, inherits = set(tainted), False
        for cell in (c for c in cells if c.is_code and c.position in question.span):
            names = names_in(cell.source)
            inherits |= bool(names.needs & earlier)
            if names.needs & tainted or (values and notebook.cells[cell.position].is_answer):
                tainted |= names.defines
        found[question.id] = () if inherits else values
    return found


def _ids_of_added_cells(notebook: Notebook, path: str, content: bytes) -> list[str]:
    try:
        cells = read_notebook(path, content)["cells"]
    except GradekitError:  # it was handed in as a script
        return []
    given_ids = {cell.cell_id for cell in notebook.cells}
    given_texts = {cell.released for cell in notebook.cells} - {""}
    ids = (
        str(cell.get("id") or cell["metadata"].get("id") or "")[:64]
        for cell in cells
        if cell["source"] not in given_texts and not mapping(cell["metadata"].get("nbgrader"))
    )
    return [i for i in ids if len(i) >= 8 and i not in given_ids and not _COUNTED_ID.fullmatch(i)]
