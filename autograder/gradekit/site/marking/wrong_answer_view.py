"""Failed answers to each test, in groups that can be given one comment and one score."""

from collections import defaultdict

from gradekit.errors import GradekitError
from gradekit.model.ipynb import Json
from gradekit.model.result import Result
from gradekit.model.site import Conflict
from gradekit.reports.pages import sentence
from gradekit.reports.wrong_answers import groups_for_test
from gradekit.site.marking.open_assignment import OpenAssignment, shared_mark
from gradekit.store.marking.cell_marks import MarkedCell, marked_alike
from gradekit.store.results.explanations import explanations_of
from gradekit.store.standing import State, standings

MOST_EXAMPLES = 10


def groups(opened: OpenAssignment) -> Json:
    """By test, the largest first. Those who already have a hand mark form groups of their own."""
    everyone = standings(opened.course, opened.assignment)
    explanations = explanations_of(opened.course, opened.assignment)
    submitters = {standing.student.id: standing.submitter for standing in everyone}
    found = []
    with opened.gradebook.reading() as db:
        for test in (cell for cell in opened.cells if cell.is_test):
            for group in groups_for_test(test.key, everyone, explanations):
                rows = test.read(db, {submitters[student] for student in group.students})
                found += [
                    {
                        **opened.describe(test),
                        **shared_mark({student: rows[student] for student in students}),
                        "label": sentence(group.mistake.label),
                        "basis": group.mistake.basis,
                        "members": opened.aliases(students),
                    }
                    for students in marked_alike(rows, rows)
                ]
    behind = sum(standing.state is State.STALE for standing in everyone)
    return {"groups": found, "behind": behind}


def examples(opened: OpenAssignment, test: MarkedCell, students: list[str], *, names: bool) -> Json:
    """The commonest ways in which a group's answer was typed."""
    with opened.gradebook.reading() as db:
        rows = test.read(db, students)
        if rows.keys() != set(students):
            raise Conflict("These answers were graded again while you had them open.")
        by_text = defaultdict(list)
        for student in students:
            by_text[rows[student].result.answer].append(student)
        commonest = sorted(by_text.values(), key=len, reverse=True)
        shown = [
            {
                "members": opened.aliases(typists),
                "names": opened.names(db, typists) if names else [],
                "result": vars(rows[typists[0]].result),
                "html": _answer(opened, test, typists[0], rows[typists[0]].graded),
            }
            for typists in commonest[:MOST_EXAMPLES]
        ]
    return {"brief": opened.html.brief(test), "examples": shown, "more": len(by_text) - len(shown)}


def _answer(opened: OpenAssignment, test: MarkedCell, student: str, result: Result) -> str:
    try:
        return opened.html.answer(test, student, result)
    except GradekitError as error:  # one missing copy should not hide the rest of the group
        return sentence(str(error))
