"""Each thing that the marking page asks for or changes. It takes JSON, and returns JSON."""

import threading
from pathlib import Path
from typing import Any

from markupsafe import Markup

from gradekit.errors import GradekitError
from gradekit.model.ipynb import Json, mapping, text
from gradekit.model.site import Conflict, NotFound
from gradekit.site.marking import question_view, search, submission_view, wrong_answer_view
from gradekit.site.marking.open_assignment import OpenAssignment, identity, shared_mark
from gradekit.store.course import Course
from gradekit.store.gradebook import Gradebook
from gradekit.store.marking import regrades
from gradekit.store.marking.cell_marks import MarkedCell
from gradekit.store.marking.changes import Marker, Override
from gradekit.store.marking.rubric import RubricItem
from gradekit.store.results.record import fingerprints
from gradekit.store.site.sources import Sources

MAX_COMMENT = 20_000  # characters


class Marking:
    """A course's assignments, each loaded once, and again whenever its source has been edited."""

    def __init__(self, course: Course, gradebook: Gradebook) -> None:
        self._course, self._gradebook, self._sources = course, gradebook, Sources(course)
        self._opened: dict[str, OpenAssignment] = {}
        self._turn = threading.Lock()

    def require_graded(self, name: str) -> None:
        if not fingerprints(self._gradebook, name):
            raise GradekitError(
                f"No submission to {name} is graded yet. Run `gradekit grade {name}` first."
            )

    def request(self, name: str, marker: str, tab: str, sent: object) -> "MarkingRequest":
        """`tab` tells one marker's browser tabs apart."""
        course, gradebook = self._course, self._gradebook
        with self._turn:
            loaded = self._sources.current(name := course.require_assignment(name)).assignment
            if name not in self._opened or self._opened[name].assignment is not loaded:
                self._opened[name] = OpenAssignment(course, gradebook, loaded)
            opened = self._opened[name]
        return MarkingRequest(opened, Marker(marker, course, gradebook, loaded, tab), mapping(sent))


class MarkingRequest:
    def __init__(self, opened: OpenAssignment, marker: Marker, sent: Json) -> None:
        self.opened, self.marker, self._sent = opened, marker, sent

    def notebooks(self, alias: str) -> Markup:
        return submission_view.notebooks(self.opened, self.opened.student(alias))

    def submitted_file(self, alias: str, number: int) -> tuple[Path, str]:
        """With a name that is safe to download it under."""
        student = self.opened.student(alias)
        files = submission_view.files(self.opened, student)
        if number >= len(files):
            raise NotFound("This submission has no such file.")
        name = submission_view.shown_name(self.opened, student, files[number])
        return files[number], name.rpartition("/")[2]

    def progress(self) -> Json:
        return question_view.progress(self.opened, self.marker.page)

    def queue(self, number: int) -> Json:
        return question_view.queue(self.opened, self._numbered(number))

    def answer(self, number: int) -> Json:
        cell, members = self._cell_as_seen(number), self._members()
        held_by = self.marker.hold(cell, members)  # first, so the mark cannot change once read
        shown = question_view.answer(self.opened, cell, members, names=self._field("names", bool))
        return {**shown, "held_by": held_by}

    def hold(self, number: int) -> Json:
        cell, take_over = self._cell_as_seen(number), self._field("take_over", bool)
        return {"held_by": self.marker.hold(cell, self._members(), take_over=take_over)}

    def release(self) -> Json:
        self.marker.release()
        return {}

    def mark(self, number: int) -> Json:
        items = [_item(item) for item in self._field("items", list)]
        direct, note = _score(self._field("direct")), _comment(self._field("note", str))
        seen = self._field("version", str)
        saved = self.marker.mark(
            self._cell_as_seen(number), self._members(), seen, items, direct, note
        )
        return {**shared_mark(saved.rows), "changes": saved.changes}

    def comment(self, number: int) -> Json:
        seen, note = self._field("version", str), _comment(self._field("note", str))
        saved = self.marker.comment(self._cell_as_seen(number), self._members(), seen, note)
        return {**shared_mark(saved.rows), "changes": saved.changes}

    def rubric(self, number: int) -> Json:
        seen, new = mapping(self._field("seen")), mapping(self._field("item"))
        wanted = (_number(new.get("points")), _comment(str(new.get("text", "")))) if new else None
        cell = self._cell_as_seen(number)
        return {"changes": self.marker.set_item(cell, _item(seen) if seen else None, wanted)}

    def override(self) -> Json:
        overrides = []
        for each in map(mapping, self._field("marks", list)):
            cell = self._cell_as_seen(int(_number(each.get("cell"))), each)
            overrides.append(Override(cell, str(each.get("version")), _score(each.get("score"))))
        reason = _comment(self._field("reason", str))
        return {"changes": self.marker.override(self._members(), overrides, reason)}

    def wrong_answers(self) -> Json:
        return wrong_answer_view.groups(self.opened)

    def examples(self, number: int) -> Json:
        test, names = self._cell_as_seen(number), self._field("names", bool)
        return wrong_answer_view.examples(self.opened, test, self._members(), names=names)

    def credit(self, number: int) -> Json:
        test, seen = self._cell_as_seen(number), self._field("version", str)
        score, note = _number(self._field("score")), _comment(self._field("note", str))
        return {"changes": self.marker.credit_group(test, self._members(), seen, score, note)}

    def submission(self, alias: str) -> Json:
        names = self._sent.get("names") == "true"
        return submission_view.submission(self.opened, self.opened.student(alias), names=names)

    def flag(self, alias: str) -> Json:
        seen, raised = self._field("version", str), self._field("raised", bool)
        return {"changes": self.marker.flag(self.opened.student(alias), seen, raised)}

    def adjust(self, alias: str) -> Json:
        shown = mapping(self._field("seen"))
        seen = _number(shown.get("points", 0)), str(shown.get("reason", ""))
        points, reason = _number(self._field("points")), _comment(self._field("reason", str))
        return {"changes": self.marker.adjust(self.opened.student(alias), seen, points, reason)}

    def regrade_requests(self) -> Json:
        return {"requests": submission_view.regrade_queue(self.opened)}

    def reply(self, number: int) -> Json:
        name = self.opened.assignment.name
        typed, seen = self._field("text", str), self._field("seen", str)
        regrades.reply(self.opened.gradebook, name, number, self.marker.name, typed, seen)
        return {"changes": []}

    def find(self) -> Json:
        return search.find(self.opened, self._field("student", str))

    def undo(self) -> Json:
        self.marker.undo([int(_number(change)) for change in self._field("changes", list)])
        return {}

    def _numbered(self, number: int) -> MarkedCell:
        if not 0 <= number < len(self.opened.cells):
            raise GradekitError("There is no such question. Choose a queue above.")
        return self.opened.cells[number]

    def _cell_as_seen(self, number: int, sent: Json | None = None) -> MarkedCell:
        cells = self.opened.cells
        seen = self._field("question", str) if sent is None else sent.get("question")
        if not 0 <= number < len(cells) or identity(cells[number]) != seen:
            raise Conflict("Not saved: this question or its points changed while you had it open.")
        return cells[number]

    def _members(self) -> list[str]:
        aliases = self._field("members", list)
        if not aliases:
            raise GradekitError("No answer was named.")
        return [self.opened.student(alias) for alias in dict.fromkeys(map(str, aliases))]

    def _field(self, name: str, kind: type = object) -> Any:
        if not isinstance(value := self._sent.get(name), kind):
            raise GradekitError(f"The request has no valid {name}.")
        return value


def _number(value: Any) -> float:
    if type(value) not in (int, float) or not abs(value) < 1e9:
        raise GradekitError("Points must be a number, such as 1 or 0.5.")
    return float(value) + 0.0  # never -0.0


def _score(value: object) -> float | None:
    return None if value is None else _number(value)


def _comment(typed: str) -> str:
    if len(typed) > MAX_COMMENT:
        raise GradekitError(f"A comment can have up to {MAX_COMMENT:,} characters. Shorten it.")
    return text(typed).replace("\0", "").strip()


def _item(value: object) -> RubricItem:
    fields = mapping(value)
    return RubricItem(str(fields.get("id")), _number(fields.get("points")), str(fields.get("text")))
