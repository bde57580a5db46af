"""What a marker is shown: the queues, an answer, a flagged submission, a whole notebook."""

import contextlib
import functools
import re
from collections import defaultdict
from collections.abc import Collection, Mapping
from dataclasses import asdict

import sqlalchemy as sa
from markupsafe import Markup

from gradekit.errors import GradekitError
from gradekit.model.assignment import Assignment, Question, Role
from gradekit.model.ipynb import Json
from gradekit.model.result import Outcome
from gradekit.reports import markup
from gradekit.reports.notebook_view import Block, NotebookView
from gradekit.store import gradebook as tables
from gradekit.store.course import Course
from gradekit.store.gradebook import Gradebook
from gradekit.store.marking.cell_marks import (
    SUBMITTED,
    MarkedCell,
    MarkRow,
    parse_result,
    version,
    version_of,
)
from gradekit.store.marking.flags import flagged_students, read_flag
from gradekit.store.marking.rubric import RubricItem
from gradekit.store.standing import Student
from gradekit.web.marking.pages import render

_MARKER_LINE = re.compile(r"^.*\b(BEGIN|END) (SOLUTION|MARK SCHEME)\b.*\n?", re.MULTILINE)


class MarkingViews:
    """The page knows cells by their number in `sheets`, and students by an alias."""

    def __init__(self, course: Course, assignment: Assignment, gradebook: Gradebook) -> None:
        self._course, self._assignment, self._gradebook = course, assignment, gradebook
        self._views = {nb.name: NotebookView(course, assignment, nb) for nb in assignment.notebooks}
        self.sheets = [
            MarkedCell(assignment.name, key[0], cell) for key, cell in assignment.marked_cells()
        ]
        self._students: dict[str, str] = {}  # by alias
        self._looks: dict[tuple[int, str], tuple[int, str]] = {}
        self._excluded = set(course.directories.student_id_exclude.split(","))
        self._item_html = functools.lru_cache(maxsize=1_000)(markup.Author().comment)

    def alias(self, student: str) -> str:
        alias = version(self._assignment.name, student)[:12]
        self._students[alias] = student
        return alias

    def student(self, alias: str) -> str:
        if alias not in self._students:
            with self._gradebook.reading() as db:
                for student in self._graded(db):
                    self.alias(student)
        if alias not in self._students:
            raise GradekitError("There is no such submission. Reload the page.")
        return self._students[alias]

    def find(self, typed: str) -> str:
        """The alias of the one graded student with this id or name."""
        with self._gradebook.reading() as db:
            graded = self._people(db, self._graded(db))
        wanted = typed.strip().casefold()
        found = [s for s in graded if s.id.casefold() == wanted]
        found = found or [s for s in graded if wanted in s.name.casefold()]
        if len(found) != 1:
            raise GradekitError(f"{len(found)} graded students match {typed!r}. Type an id.")
        return self.alias(found[0].id)

    def overview(self) -> Json:
        with self._gradebook.reading() as db:
            questions = [
                {
                    "cell": number,
                    "title": self._title(sheet),
                    "waiting": sum(s.mark.waiting for s in self._to_mark(sheet.read(db)).values()),
                }
                for number, sheet in enumerate(self.sheets)
                if sheet.cell.role is not Role.TEST
            ]
        return {"questions": questions, "flagged": len(self.flagged())}

    def flagged(self) -> list[str]:
        with self._gradebook.reading() as db:
            students = flagged_students(db, self._assignment.name) - self._excluded
        return sorted(map(self.alias, students))

    def queue(self, number: int) -> Json:
        """A question, and the answers to mark: identical ones together, in no telling order."""
        sheet = self.sheets[number]
        with self._gradebook.reading() as db:
            everyone = sheet.read(db)
        slots = self._to_mark(everyone)
        groups = []
        for identical in self._identical(number, slots):
            sets = _marked_alike(identical, slots)
            done = [slots[s[0]].mark for s in sets if not slots[s[0]].mark.waiting]
            groups += [
                {
                    "members": sorted(map(self.alias, students)),
                    "waiting": slots[students[0]].mark.waiting,
                    "twin": vars(done[0]) if len(done) == 1 else None,
                }
                for students in sets
            ]
        left_out = [
            everyone[s].result.outcome for s in everyone.keys() - slots.keys() - self._excluded
        ]
        return {
            "title": self._title(sheet),
            "points": sheet.cell.points,
            "brief": self._brief(sheet),
            "groups": sorted(groups, key=lambda group: str(group["members"][0])),
            "blank": left_out.count(Outcome.NOT_ATTEMPTED),
            "unreadable": left_out.count(Outcome.NO_MARK),
        }

    def answer(self, number: int, students: list[str], *, names: bool) -> Json | None:
        """None if these students no longer share one answer and one mark."""
        sheet = self.sheets[number]
        with self._gradebook.reading() as db:
            slots, rubric = sheet.read(db, students), sheet.rubric(db)
            people = [person.name for person in self._people(db, students)] if names else []
        together = self._identical(number, slots)
        if (
            slots.keys() != set(students)
            or len(together) > 1
            or len(_marked_alike(students, slots)) > 1
        ):
            return None
        if slots[students[0]].result.points != sheet.cell.points:
            raise GradekitError(
                "This question's points have changed. Run `gradekit grade`, then start "
                "`gradekit mark` again."
            )
        return {
            **self.state(slots),
            "html": self._work(sheet, students[0]),
            "flags": parse_result(slots[students[0]].record).flags,
            "rubric": [self._item(item) for item in rubric],
            "names": people,
        }

    def state(self, slots: Mapping[str, MarkRow]) -> Json:
        first = next(iter(slots.values()))
        return {"mark": vars(first.mark), "extra": first.extra_credit, "version": version_of(slots)}

    def submission(self, student: str, *, names: bool) -> Json:
        """A student's flags and every mark, beside their notebooks."""
        with self._gradebook.reading() as db:
            flag = read_flag(db, self._assignment.name, student)
            found = [sheet.read(db, [student]) for sheet in self.sheets]
            people = [person.name for person in self._people(db, [student])] if names else []
        marks = [
            {
                **self.state(slots),
                "cell": number,
                "title": self._title(self.sheets[number]),
                "result": vars(slots[student].result),
            }
            for number, slots in enumerate(found)
            if slots
        ]
        result = flag.result
        return {
            "raised": flag.raised,
            "version": flag.version,
            "flags": list(dict.fromkeys(filter(None, [result.error, *result.flags]))),
            "notes": result.notes,
            "marks": marks,
            "names": people,
            "html": self.notebooks(student),
        }

    def notebooks(self, student: str) -> Markup:
        """All of a student's notebooks as they were run, hidden tests and their outputs too."""
        numbers = {(sheet.notebook, sheet.cell.grade_id): n for n, sheet in enumerate(self.sheets)}
        shown: dict[str, list[tuple[int | None, Block]]] = {}
        with self._gradebook.reading() as db:
            result = read_flag(db, self._assignment.name, student).result
        for name, view in self._views.items():
            shown[name] = []
            if view.unreadable(result):
                continue
            with contextlib.suppress(GradekitError):  # the page says that there is none to show
                shown[name] = [
                    (numbers.get((name, block.cell.grade_id)) if block.cell else None, block)
                    for block in view.staff_blocks(student)
                ]
        return Markup(render("notebooks.html", notebooks=shown))

    def _to_mark(self, slots: Mapping[str, MarkRow]) -> dict[str, MarkRow]:
        """Leaves out blank answers, and unreadable ones, unless they have a hand mark."""
        return {
            student: slot
            for student, slot in slots.items()
            if student not in self._excluded
            and slot.result.outcome is not Outcome.NO_MARK
            and (slot.auto is None or slot.mark.score is not None)
        }

    def _identical(self, number: int, slots: Mapping[str, MarkRow]) -> list[list[str]]:
        """The same text is not enough, for it may draw another plot or show another photograph."""
        if self.sheets[number].cell.role is Role.TASK:  # its work may be anywhere
            return [[student] for student in slots]
        by_text, groups = defaultdict(list), defaultdict(list)
        for student, slot in slots.items():
            by_text[slot.result.answer].append(student)
        for answer, students in by_text.items():
            for student in students:
                look = self._look(number, student, slots[student]) if len(students) > 1 else ""
                groups[answer, look].append(student)
        return list(groups.values())

    def _look(self, number: int, student: str, slot: MarkRow) -> str:
        """A digest of the answer as it is shown, kept until it is graded again."""
        if parse_result(slot.record).flags:  # such as an answer that lies in some other cell
            return student
        graded = hash((slot.fingerprint, slot.record))
        if self._looks.get((number, student), (None,))[0] != graded:
            try:
                work = self._work(self.sheets[number], student)
            except GradekitError:  # it stands alone, and is explained when it is opened
                return student
            self._looks[number, student] = graded, version("".join(work.split()))
        return self._looks[number, student][1]

    def _work(self, sheet: MarkedCell, student: str) -> str:
        view, (_, question) = self._views[sheet.notebook], self._place(sheet)
        blocks = view.blocks(student, view.read(student), question.span)
        with_outputs = sheet.cell.is_code or sheet.cell.role is Role.TASK
        theirs = [b for b in blocks if b.kind != "given" or (with_outputs and b.outputs)]
        return render("answer.html", blocks=theirs)

    def _brief(self, sheet: MarkedCell) -> str:
        view, cell, (position, question) = (
            self._views[sheet.notebook],
            sheet.cell,
            self._place(sheet),
        )
        end = position + (cell.role is Role.TASK)
        model = _MARKER_LINE.sub("", cell.source.replace(cell.mark_scheme, "")).strip()
        show = markup.python if cell.is_code else view.instructor.markdown
        return render(
            "brief.html",
            lead_in=view.lead_ins[question.id],
            prompt=[view.given(i) for i in range(question.span.start, end)],
            scheme=cell.mark_scheme and show(cell.mark_scheme),
            model=cell.role is Role.WRITTEN and model and show(model),
        )

    def _place(self, sheet: MarkedCell) -> tuple[int, Question]:
        notebook = self._views[sheet.notebook].notebook
        position = [cell.grade_id for cell in notebook.cells].index(sheet.cell.grade_id)
        return position, next(q for q in notebook.questions if position in q.span)

    def _title(self, sheet: MarkedCell) -> Markup:
        title = self._views[sheet.notebook].titles[self._place(sheet)[1].id]
        return Markup("{}: {}").format(sheet.notebook, title) if len(self._views) > 1 else title

    def _item(self, item: RubricItem) -> Json:
        return {**asdict(item), "html": self._item_html(item.text)}

    def _graded(self, db: sa.Connection) -> set[str]:
        query = sa.select(tables.submissions.c.student_id).select_from(SUBMITTED)
        return set(db.scalars(query.where(tables.assignments.c.name == self._assignment.name)))

    @staticmethod
    def _people(db: sa.Connection, students: Collection[str]) -> list[Student]:
        query = tables.students.select().where(tables.students.c.id.in_(students))
        return [Student(**row) for row in db.execute(query).mappings()]


def _marked_alike(students: list[str], slots: Mapping[str, MarkRow]) -> list[list[str]]:
    """Identical answers with different marks are kept apart, so that none is overwritten."""
    sets = defaultdict(list)
    for student in students:
        mark = slots[student].mark
        sets[mark.score, mark.comment, mark.waiting, slots[student].extra_credit].append(student)
    return list(sets.values())
