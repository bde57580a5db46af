"""A prepared assignment: all that grading a submission needs, as plain data."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field

from gradekit.engine.job import Limits, Step, StepResult
from gradekit.grading.repair.placed import Placed
from gradekit.model.assignment import Assignment, Cell, Files, Notebook, Role


@dataclass(frozen=True)
class KnownCheck:
    """One `check` of a test, as the solution met it."""

    goal: str
    hint: str
    raises: dict[str, str]  # hints, by the name of an exception


@dataclass(frozen=True)
class Script:
    """How a test went between the judge and the solution."""

    step: Step
    messages: list[tuple[str, str]]  # each request, and its reply
    result: StepResult


@dataclass
class TestPlan:
    # Read from the source.
    hidden_from: int | None = None  # the first hidden line
    set_up: list[str] = field(default_factory=list)  # what the judge runs of the cells above
    just_set: list[str] = field(default_factory=list)  # the names that those cells bind
    uses: list[str] = field(default_factory=list)
    phrases: list[str] = field(default_factory=list)  # that it may print as its verdict
    # Learnt from the solution.
    theirs: list[str] = field(default_factory=list)  # names that are the student's from here on
    permitted: list[str] = field(default_factory=list)  # what its handles may forward
    inputs: list[str] = field(default_factory=list)  # globals that it sets for the answers to read
    shares_pyplot: bool = False
    inside_because: str = ""  # why it runs in a copy of the student's process, and not in a judge
    checks: list[KnownCheck] = field(default_factory=list)
    gives_score: bool = False  # its last value is a score or a verdict
    usual_number: float | None = None  # the solution's last value, if that is no score
    usual_text: str = ""  # that it prints for the solution
    usual_failures: int = 0  # that it prints even for the solution
    usually_complains: bool = False
    usual_empty_results: int = 0
    passes_blank: bool = False
    trusts_random_data: list[str] = field(default_factory=list)  # that the judge cannot draw alike
    cannot_run: str = ""  # why the solution cannot pass it on this machine

    @property
    def weakness(self) -> str:
        """Completes "These tests ...", if a student could pass it without the right answer."""
        if self.passes_blank:
            return "pass the blank release, so everyone gets their marks"
        if self.inside_because:
            return f"run inside a copy of the student's process, each because {self.inside_because}"
        if any(use.startswith("operator") for use in self.permitted):
            return "let the operators of the student's own objects decide, as the solution's do"
        if self.trusts_random_data:
            names = ", ".join(self.trusts_random_data)
            return f"take {names} from the student, as it is drawn from a shared random generator"
        return ""


@dataclass
class NotebookPlan:
    notebook: Notebook
    tests: dict[int, TestPlan]  # by position
    own_files: Files = field(default_factory=dict)  # those that the judge trusts
    bytecode: Files = field(default_factory=dict)  # of helper modules, so that no run compiles them
    shares_files: bool = False  # the tests and the answers meet in files
    authors_words: frozenset[str] = frozenset()  # goals and hints that a hidden test may show
    checks_words: frozenset[str] = frozenset()  # those of them that cannot be a test's data
    skips_displays: bool = False  # the tests pass without the given cells that they do not rest on
    # Shortcuts, by position.
    scripts: dict[int, Script] = field(default_factory=dict)
    given_outputs: dict[int, StepResult] = field(default_factory=dict)
    pictures: dict[int, list[tuple[str, str]]] = field(default_factory=dict)  # digest and PNG

    def role(self, cell: Placed) -> Role | None:
        """None for a cell that the student added."""
        return None if cell.own else self.notebook.cells[cell.position].role

    def test(self, cell: Placed) -> TestPlan | None:
        return None if cell.own else self.tests.get(cell.position)

    def runs(self, cell: Placed) -> bool:
        """As in Jupyter, the instructor can tag a cell to be skipped. A test always runs."""
        given = self.role(cell) not in (None, Role.TEST)
        tags = self.notebook.cells[cell.position].metadata.get("tags", ()) if given else ()
        return cell.is_code and "skip-execution" not in tags

    def is_students(self, cell: Placed) -> bool:
        return self.role(cell) in (None, Role.PLAIN, Role.ANSWER, Role.WRITTEN)

    def is_given(self, cell: Placed) -> bool:
        """Whether it is the instructor's as it was released, and neither answer nor test."""
        role = self.role(cell)
        unchanged = (
            role is Role.PLAIN and cell.source == self.notebook.cells[cell.position].released
        )
        return unchanged or role is Role.LOCKED

    def visible_source(self, cell: Placed) -> str:
        """The cell as the student has it: all of it that their process may be sent."""
        return (
            cell.source if self.is_students(cell) else self.notebook.cells[cell.position].released
        )


@dataclass(frozen=True)
class Fault:
    """A test that the solution fails."""

    sentence: str
    may_be_sound: bool = False  # it lacks something from beyond the assignment, or a solution


@dataclass
class Plan:
    assignment: Assignment
    limits: Limits
    follow_through: bool
    modules: list[str]  # to load before forking
    files: Files = field(default_factory=dict)  # the instructor's, as a notebook finds them
    draws_variants: bool = False  # each student has numbers of their own
    notebooks: list[NotebookPlan] = field(default_factory=list)
    faults: list[Fault] = field(default_factory=list)

    @property
    def warnings(self) -> list[str]:
        return [fault.sentence for fault in self.faults]

    def weakly_judged(self) -> list[str]:
        """Sentences that name each test which could pass a wrong answer, and say why."""
        named = defaultdict(list)
        for name, cell, test in self._tests():
            if test.weakness and (cell.points or not test.passes_blank):
                named[test.weakness].append(name)
        return [f"These tests {weakness}: {', '.join(names)}" for weakness, names in named.items()]

    def _tests(self) -> Iterator[tuple[str, Cell, TestPlan]]:
        for plan in self.notebooks:
            prefix = f"{plan.notebook.name}/" if len(self.notebooks) > 1 else ""
            for position, test in plan.tests.items():
                cell = plan.notebook.cells[position]
                yield prefix + cell.grade_id, cell, test
