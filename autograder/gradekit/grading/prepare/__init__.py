"""Prepare an assignment for grading: learn, from its solution, how each test is to be judged."""

from collections.abc import Collection
from dataclasses import fields

from gradekit.engine.host.libraries import libraries_of
from gradekit.engine.job import Engine, Limits
from gradekit.grading.plan import Plan
from gradekit.grading.prepare.draft import draft, instructors_files, solved_notebooks
from gradekit.grading.prepare.rehearsal import Rehearsal
from gradekit.grading.workspace import Workspace
from gradekit.model.assignment import Assignment
from gradekit.store.course import Course
from gradekit.student.notebook_text import draws_variants


def prepare(
    engine: Engine, course: Course, assignment: Assignment, extras: Collection[str] = ()
) -> Plan:
    """An engine is prepared once, so use a new one for each assignment."""
    limits = Limits(**{f.name: getattr(course.settings, f.name) for f in fields(Limits)})
    code = [c.source for notebook in assignment.notebooks for c in notebook.cells if c.is_code]
    modules = [*libraries_of(code, assignment.files), *extras]
    engine.prepare(modules, course.private_paths(), course.readable_paths())
    given = instructors_files(assignment)
    plan = Plan(assignment, limits, course.settings.follow_through, modules, given)
    helpers = (c.decode(errors="replace") for n, c in given.items() if n.endswith(".py"))
    plan.draws_variants = draws_variants([*code, *helpers])
    files = given | solved_notebooks(assignment)
    for notebook in assignment.notebooks:
        drafted = draft(notebook, given, assignment.student_files)
        drafted.skips_displays = notebook is assignment.notebooks[-1]  # no other needs its files
        rehearsal = Rehearsal(Workspace(engine, limits, drafted, files, assignment.name), modules)
        rehearsal.learn()
        plan.notebooks.append(drafted)
        plan.faults += rehearsal.faults()
        files = rehearsal.leaves
    return plan
