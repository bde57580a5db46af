"""Boil a graded attempt down to what its page shows."""

import ast
import json
import re
from collections.abc import Iterator, Mapping

from gradekit.analysis.syntax import parse
from gradekit.grading.pipeline import Graded
from gradekit.grading.plan import Plan
from gradekit.model.assignment import Assignment, Cell, CellKey, Notebook, Question, Role
from gradekit.model.explanation import Explanation
from gradekit.model.result import Outcome
from gradekit.store.site.attempts import Feedback, Score
from gradekit.student.notebook_text import claimed_id, same_student

_NO_MODULE = re.compile(r"No module named '([\w.]{1,80})'")
MOST_LIBRARIES = 20


def feedback_from(
    plan: Plan, graded: Graded, student: str, edition: str, explained: Mapping[CellKey, Explanation]
) -> Feedback:
    """`plan` must be of the assignment as released. Flags are for staff, and are left out."""
    released, result = plan.assignment, graded.result
    if graded.our_fault:
        return Feedback(edition, our_fault=True)
    if result.error and all(cell.outcome is Outcome.NO_MARK for cell in result.cells):
        return Feedback(edition, error=result.error)
    feedback = Feedback(edition, repairs=[*filter(None, [result.error]), *result.notes])
    cells = [cell for run in graded.notebooks.values() for cell in json.loads(run)["cells"]]
    errors = (output.get("evalue", "") for cell in cells for output in cell.get("outputs", ()))
    missing = {name for error in errors for name in _NO_MODULE.findall(error)}
    feedback.missing_libraries = sorted(missing)[:MOST_LIBRARIES]
    code = (cell["source"] for cell in cells if cell["cell_type"] == "code")
    if plan.draws_variants and not same_student(claimed_id(code), student):
        feedback.repairs.append(
            "Your notebook does not have your student id in it, so it gave you other numbers than "
            f'those that you are graded on. Write `set_student_id("{student}")`, and run it again.'
        )
    by_key = {cell.key: cell for cell in result.cells}
    for title, notebook, question in titled_questions(released):
        if any((notebook.name, cell.grade_id) in graded.unanswered for cell in question.answers):
            feedback.unanswered.append(title)
        told = set[str]()  # a question's failed tests share one explanation
        for cell in filter(_is_visible_test, question.cells):
            test = by_key[notebook.name, cell.grade_id]
            explanation = explained[test.key].text if test.key in explained else ""
            feedback.tests.append(
                {
                    "question": title,
                    "id": cell.grade_id,
                    "passed": test.outcome.passed,
                    "outcome": test.outcome,
                    "goal": test.goal,
                    "message": test.message,
                    "hint": test.hint,
                    "explanation": "" if explanation in told else explanation,
                }
            )
            told.add(explanation)
    return feedback


def score_from(assignment: Assignment, graded: Graded, edition: str) -> Score:
    """Marks alone: what a hidden test says stays secret even when its marks are shown."""
    if graded.our_fault:
        return Score("", None)  # of no edition, so it is tried again
    if graded.result.error:
        return Score(edition, None)
    by_key = {cell.key: cell for cell in graded.result.cells}
    questions = []
    for title, notebook, question in titled_questions(assignment):
        tests = [by_key[notebook.name, c.grade_id] for c in question.cells if c.role is Role.TEST]
        if tests:
            marks, points = sum(t.score or 0 for t in tests), sum(t.points for t in tests)
            questions.append({"question": title, "score": marks, "points": points})
    points = sum(cell.points for _, cell in assignment.marked_cells() if cell.role is Role.TEST)
    return Score(edition, graded.result.score, points, questions)


def titled_questions(assignment: Assignment) -> Iterator[tuple[str, Notebook, Question]]:
    for notebook in assignment.notebooks:
        prefix = f"{notebook.filename}: " if len(assignment.notebooks) > 1 else ""
        for question in notebook.questions:
            yield prefix + question.title, notebook, question


def _is_visible_test(cell: Cell) -> bool:
    """A test that is all hidden passes any answer once it is released, which tells nothing."""
    tree = parse(cell.released)
    has_code = tree is None or len(tree.body) > (ast.get_docstring(tree) is not None)
    return cell.role is Role.TEST and has_code
