"""Questions and students' work as HTML for a marker. None of it can run or fetch anything."""

import contextlib
import functools
import re

from markupsafe import Markup

from gradekit.errors import GradekitError
from gradekit.model.assignment import Assignment, Question, Role
from gradekit.model.ipynb import Json
from gradekit.model.result import Result
from gradekit.reports import markup
from gradekit.reports.notebook_view import Block, NotebookView, read_inside
from gradekit.reports.pages import renderer
from gradekit.store.course import Course
from gradekit.store.marking.cell_marks import MarkedCell
from gradekit.store.results.stored_result import came_with

render = renderer("gradekit.site.marking", "gradekit.reports")

_MARKER_LINE = re.compile(r"^.*\b(BEGIN|END) (SOLUTION|MARK SCHEME)\b.*\n?", re.MULTILINE)


class WorkRenderer:
    def __init__(self, course: Course, assignment: Assignment) -> None:
        self._course, self._name = course, assignment.name
        self._views = {nb.name: NotebookView(assignment, nb) for nb in assignment.notebooks}
        self._numbers = {key: number for number, (key, _) in enumerate(assignment.marked_cells())}
        self.comment = functools.lru_cache(maxsize=1_000)(markup.Author().comment)

    def title(self, cell: MarkedCell) -> Markup:
        title = self._views[cell.notebook].titles[self.question(cell).id]
        return Markup("{}: {}").format(cell.notebook, title) if len(self._views) > 1 else title

    def question(self, cell: MarkedCell) -> Question:
        questions = self._views[cell.notebook].notebook.questions
        return next(question for question in questions if cell.cell in question.marked)

    def brief(self, marked: MarkedCell) -> str:
        """The question, with its mark scheme and model answer."""
        view, cell, question = self._views[marked.notebook], marked.cell, self.question(marked)
        end = view.notebook.cells.index(cell) + (cell.role is Role.TASK)
        model = _MARKER_LINE.sub("", cell.source.replace(cell.mark_scheme, "")).strip()
        show = markup.python if cell.is_code else view.instructor.markdown
        return render(
            "brief.html",
            lead_in=view.lead_ins[question.id],
            prompt=[view.given(i) for i in range(question.span.start, end)],
            scheme=cell.mark_scheme and show(cell.mark_scheme),
            model=cell.role is Role.WRITTEN and model and show(model),
        )

    def answer(self, cell: MarkedCell, student: str, result: Result) -> str:
        view = self._views[cell.notebook]
        blocks = view.blocks(*self._graded_copy(view, student, result), self.question(cell).span)
        with_outputs = cell.cell.is_code or cell.cell.role is Role.TASK
        theirs = [b for b in blocks if b.kind != "given" or (with_outputs and b.outputs)]
        return render("answer.html", blocks=theirs)

    def notebooks(self, student: str, result: Result) -> Markup:
        """All of a student's notebooks as they were run, hidden tests and their outputs too."""
        shown: dict[str, list[tuple[int | None, Block]]] = {}
        for name, view in self._views.items():
            shown[name] = []
            if view.unreadable(result):
                continue
            with contextlib.suppress(GradekitError):  # the page says that there is none to show
                shown[name] = [
                    (self._numbers.get((name, block.cell.grade_id)) if block.cell else None, block)
                    for block in view.staff_blocks(*self._graded_copy(view, student, result))
                ]
        return Markup(render("notebooks.html", notebooks=shown))

    def _graded_copy(
        self, view: NotebookView, student: str, result: Result
    ) -> tuple[markup.Author, list[Json]]:
        """A mark is stored against a result, so only the run that gave that result is shown."""
        path = self._course.autograded(self._name, student) / view.notebook.filename
        content = path.read_bytes() if path.is_file() else b""
        if not came_with(result, path.name, content):
            raise GradekitError(
                "This submission is being graded again, or its grading was interrupted. "
                f"Run `gradekit grade {self._name}`."
            )
        read_file = functools.partial(read_inside, self._course.submitted(self._name, student))
        return view.student(read_file), view.executed_cells(content)
