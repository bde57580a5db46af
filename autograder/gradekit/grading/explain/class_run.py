"""Work out the explanations that a class lacks, with the help of its right answers."""

import ast
import contextlib
import functools
import logging
from collections import defaultdict
from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor

from gradekit.analysis.syntax import parse
from gradekit.engine.host.choose import start_engine, why_no_sandbox
from gradekit.engine.job import EngineDown
from gradekit.grading.batch import cores
from gradekit.grading.explain.explainer import Explainer, RightAnswers
from gradekit.grading.prepare import prepare
from gradekit.grading.repair.locate import locate
from gradekit.grading.repair.placed import Placed
from gradekit.model.assignment import Assignment, CellKey, Files, Notebook, Question, Role
from gradekit.model.progress import Progress
from gradekit.model.result import Outcome, Result
from gradekit.store.assignments.source import with_autotests
from gradekit.store.course import Course
from gradekit.store.files import read_submission
from gradekit.store.results.explanations import StoredExplanations
from gradekit.store.results.variants import drawn_for

_RIGHT_ANSWERS, _LOOKED_AT = 3, 30  # for each question, and submissions in which to find them


def explain_students(
    course: Course,
    assignment: Assignment,
    stored: StoredExplanations,
    students: list[str],
    progress: Progress,
) -> None:
    """Trying edits runs students' code, so without the sandbox nothing is worked out."""
    if why_no_sandbox():
        return
    with contextlib.closing(start_engine(sandbox=True)) as engine:
        plan = prepare(engine, course, with_autotests(course, assignment))
        right = _right_answers(course, plan.assignment, stored.results)
        explainer = Explainer(engine, plan, course.settings.explanations, right)

        def explain(student: str) -> None:
            try:
                files = _files(course, assignment, student)
                whose = drawn_for(course, assignment.name, student, files)
                stored.add(student, explainer.explain(files, stored.results[student], whose))
            except EngineDown:
                raise
            except Exception as error:
                logging.getLogger(__name__).warning("No explanations for %s: %s", student, error)

        pool = ThreadPoolExecutor(cores())
        try:
            for done, _ in enumerate(pool.map(explain, students), 1):
                progress(done, len(students))
        finally:
            pool.shutdown(cancel_futures=True)


def _files(course: Course, assignment: Assignment, student: str) -> Files:
    folder = course.submitted(assignment.name, student)
    return read_submission(folder, course.ignore, course.settings.submission_mb).files


def _right_answers(
    course: Course, assignment: Assignment, results: dict[str, Result]
) -> RightAnswers:
    """A few for each question, from the highest marks, unlike each other and the solution."""
    found: dict[CellKey, dict[str, list[Placed]]] = defaultdict(dict)
    best = sorted((s for s in results if results[s].score), key=lambda s: (-results[s].score, s))
    for student in best[:_LOOKED_AT]:
        passed = {c.key for c in results[student].cells if c.outcome is Outcome.PASSED}
        located = locate(assignment, _files(course, assignment, student))
        for notebook in assignment.notebooks:
            repaired = located[notebook.name].repaired
            for question in notebook.questions if repaired else ():
                tests = {
                    (notebook.name, c.grade_id) for c in question.marked if c.role is Role.TEST
                }
                known = found[notebook.name, question.id]
                if repaired and tests <= passed and len(known) < _RIGHT_ANSWERS:
                    form = _form(_their_work(notebook, question, repaired.cells))
                    if form != _form(cell.source for cell in question.answers):
                        known.setdefault(form, repaired.cells)
    return {key: list(answers.values()) for key, answers in found.items()}


def _their_work(notebook: Notebook, question: Question, cells: list[Placed]) -> list[str]:
    within = (cell for cell in cells if cell.position in question.span)
    return [c.source for c in within if c.own or notebook.cells[c.position].is_answer]


def _form(sources: Iterable[str]) -> str:
    return "".join(map(_without_parameter_names, sources))


@functools.lru_cache(maxsize=1024)
def _without_parameter_names(source: str) -> str:
    if (tree := parse(source)) is None:
        return ""
    parameters = [node.arg for node in ast.walk(tree) if isinstance(node, ast.arg)]
    text = ast.dump(tree)
    for number, name in enumerate(dict.fromkeys(parameters)):
        text = text.replace(f"id={name!r}", f"id={number}").replace(f"(arg={name!r}", f"({number}")
    return text
