"""One written question across the class: everyone's progress, its queue, and one answer."""

from collections import Counter, defaultdict
from dataclasses import asdict

from gradekit.errors import GradekitError
from gradekit.model.assignment import Role
from gradekit.model.ipynb import Json
from gradekit.site.marking.open_assignment import OpenAssignment, shared_mark
from gradekit.store.marking import holds, regrades
from gradekit.store.marking.cell_marks import MarkedCell, MarkRow, MarkRows, marked_alike, version
from gradekit.store.marking.changes import regrade_first
from gradekit.store.marking.rubric import full_marks


def progress(opened: OpenAssignment, page: str) -> Json:
    """Every open page asks for this every few seconds, so it reads no notebook."""
    questions = []
    with opened.gradebook.reading() as db:
        queues = opened.queues_with_known_groups(db)
        for cell in opened.cells:
            if queue := queues.questions.get(cell.key):
                marked = queue.students.keys() - queue.waiting
                markers = Counter(who for s, who in cell.markers(db).items() if s in marked)
                held = holds.held_by_others(db, cell, page)
                questions.append(
                    {
                        **opened.describe(cell),
                        "total": len(queue.students),
                        "blank": len(queues.graded) - len(queue.students) - queue.unreadable,
                        "unreadable": queue.unreadable,
                        "waiting": opened.aliases(queue.waiting),
                        "held": {opened.alias(student): who for student, who in held.items()},
                        "markers": markers.most_common(),
                    }
                )
        return {
            "questions": questions,
            "flagged": opened.aliases(queues.flagged),
            "requests": regrades.count_open(db, opened.assignment.name),
        }


def queue(opened: OpenAssignment, cell: MarkedCell) -> Json:
    """A question, and the answers to mark: identical ones together, in no telling order."""
    if cell.is_test:
        raise GradekitError("That cell is a test. Choose a queue above.")
    with opened.gradebook.reading() as db:
        rows = cell.read(db, opened.queues(db).questions[cell.key].students)
    groups = []
    for identical in _identical(opened, cell, rows):
        sets = marked_alike(identical, rows)
        given = [rows[s[0]].mark for s in sets if not rows[s[0]].mark.waiting]
        twin = vars(given[0]) if len(given) == 1 else None
        groups += [(opened.aliases(students), twin) for students in sets]
    return {
        **opened.describe(cell),
        "brief": opened.html.brief(cell),
        "groups": [{"members": members, "twin": twin} for members, twin in sorted(groups)],
    }


def answer(opened: OpenAssignment, cell: MarkedCell, students: list[str], *, names: bool) -> Json:
    """Asks the page to regroup if these students no longer share one answer and one mark."""
    with opened.gradebook.reading() as db:
        rows, rubric = cell.read(db, students), cell.rubric(db)
        people = opened.names(db, students) if names else []
    if (
        rows.keys() != set(students)
        or len(_identical(opened, cell, rows)) > 1
        or len(marked_alike(students, rows)) > 1
    ):
        return {"regroup": True}
    first = rows[students[0]]
    if first.result.points != cell.points:
        raise GradekitError(regrade_first(cell))
    return {
        **shared_mark(rows),
        "html": opened.html.answer(cell, students[0], first.graded),
        "flags": first.graded.flags,
        "rubric": [{**asdict(item), "html": opened.html.comment(item.text)} for item in rubric],
        "full": asdict(full_marks(cell.cell)),
        "names": people,
        "people": sum(len(opened.members(student)) for student in students),
    }


def _identical(opened: OpenAssignment, cell: MarkedCell, rows: MarkRows) -> list[list[str]]:
    """The same text is not enough, for it may draw another plot or show another photograph."""
    if cell.cell.role is Role.TASK:  # its work may be anywhere
        return [[student] for student in rows]
    copies = Counter(row.result.answer for row in rows.values())
    groups = defaultdict(list)
    for student, row in rows.items():
        answer = row.result.answer
        look = _appearance(opened, cell, student, row) if copies[answer] > 1 else ""
        groups[answer, look].append(student)
    return list(groups.values())


def _appearance(opened: OpenAssignment, cell: MarkedCell, student: str, row: MarkRow) -> str:
    """A digest of the answer as it is shown, kept until it is graded again."""
    if row.graded.flags:  # such as an answer that lies in some other cell
        return student
    graded = (cell.key, student, row.fingerprint)
    if graded not in opened.appearances:
        try:
            shown = opened.html.answer(cell, student, row.graded)
        except GradekitError:  # it stands alone, and is explained when it is opened
            return student
        opened.appearances[graded] = version("".join(shown.split()))
    return opened.appearances[graded]
