"""Make the gradebook's picture of an assignment match the source, keeping all hand marking."""

import json
from collections import Counter
from dataclasses import dataclass, field

import sqlalchemy as sa

from gradekit.model.assignment import Assignment, Cell, CellKey
from gradekit.store import gradebook as tables
from gradekit.store.assignments.renames import KINDS, follow_renames
from gradekit.store.gradebook import Gradebook, insert

HAND_FIELDS = {
    tables.grades: ("manual_score", "extra_credit"),
    tables.comments: ("manual_comment",),
}


@dataclass
class Rows:
    """The ids of an assignment's rows."""

    assignment: str
    notebooks: dict[str, str] = field(default_factory=dict)
    graded: dict[CellKey, str] = field(default_factory=dict)  # cells that take a mark
    commented: dict[CellKey, str] = field(default_factory=dict)  # cells that take a comment
    set_aside: Counter[str] = field(default_factory=Counter)  # hand marks, by their removed cell


def register(gradebook: Gradebook, assignment: Assignment) -> Rows:
    with gradebook.writing() as db:
        rows = Rows(gradebook.assignment_id(db, assignment.name))
        follow_renames(db, assignment, rows.assignment)
        ours = tables.notebooks.c.assignment_id == rows.assignment
        known = {row.name: row.id for row in db.execute(tables.notebooks.select().where(ours))}
        for notebook in assignment.notebooks:
            rows.notebooks[notebook.name] = known.pop(notebook.name, None) or insert(
                db,
                tables.notebooks,
                name=notebook.name,
                assignment_id=rows.assignment,
                kernelspec=json.dumps(notebook.metadata.get("kernelspec", {})),
            )
            _set_cells(db, rows, notebook.name, rows.notebooks[notebook.name], notebook.cells)
        for name, notebook_id in known.items():
            _set_cells(db, rows, name, notebook_id, ())
            submitted = tables.submitted_notebooks
            db.execute(submitted.delete().where(submitted.c.notebook_id == notebook_id))
            db.execute(tables.notebooks.delete().where(tables.notebooks.c.id == notebook_id))
    return rows


def set_aside(rows: Rows) -> list[str]:
    return [
        f"{cell} is no longer in the source. Its {count} hand marks and comments are kept, but "
        "count only if a cell of that name returns."
        for cell, count in rows.set_aside.items()
    ]


def _set_cells(
    db: sa.Connection, rows: Rows, notebook: str, notebook_id: str, cells: tuple[Cell, ...]
) -> None:
    query = tables.base_cells.select().where(tables.base_cells.c.notebook_id == notebook_id)
    known = {(row.name, row.type): row.id for row in db.execute(query)}
    for cell in cells:
        for kind in KINDS.get(cell.role, ()):
            table = tables.CELL_TABLES[kind]
            marks = {"max_score": cell.points, "cell_type": cell.cell_type}
            values = marks if "max_score" in table.c else {}
            cell_id = known.pop((cell.grade_id, kind), None)
            if cell_id is None:
                cell_id = insert(
                    db, tables.base_cells, name=cell.grade_id, notebook_id=notebook_id, type=kind
                )
                insert(db, table, id=cell_id, **values)
            elif values:
                db.execute(table.update().where(table.c.id == cell_id), values)
            if values:
                rows.graded[notebook, cell.grade_id] = cell_id
            if kind != "GradeCell":
                rows.commented[notebook, cell.grade_id] = cell_id
    for (grade_id, kind), cell_id in known.items():
        _retire(db, rows, (notebook, grade_id), cell_id)
        for table in (tables.CELL_TABLES[kind], tables.base_cells):
            db.execute(table.delete().where(table.c.id == cell_id))

    db.execute(tables.source_cells.delete().where(tables.source_cells.c.notebook_id == notebook_id))
    sources = [
        {
            "name": cell.grade_id,
            "notebook_id": notebook_id,
            "cell_type": "code" if cell.is_code else "markdown",
            "locked": not cell.is_answer,
            "source": cell.graded,
            "checksum": cell.metadata["nbgrader"]["checksum"],
        }
        for cell in cells
        if cell.grade_id
    ]
    if sources:
        db.execute(tables.source_cells.insert(), sources)


def _retire(db: sa.Connection, rows: Rows, key: CellKey, cell_id: str) -> None:
    """Take a cell out of everyone's total. Its hand marking returns if the cell does."""
    submitted, results = tables.submitted_notebooks, tables.results
    # Should the source be put back, only grading again gives these results their rows.
    ours = sa.select(tables.submissions.c.id).filter_by(assignment_id=rows.assignment)
    db.execute(results.update().where(results.c.submission_id.in_(ours)).values(retry=True))
    for table, names in HAND_FIELDS.items():
        query = sa.select(submitted.c.assignment_id, *(table.c[name] for name in names))
        query = query.join_from(table, submitted).where(table.c.cell_id == cell_id)
        for submission_id, *values in db.execute(query).all():
            if any(value is not None for value in values):
                rows.set_aside[f"{key[0]}.ipynb, {key[1]}"] += 1
                insert(
                    db,
                    tables.retired,
                    submission_id=submission_id,
                    notebook=key[0],
                    grade_id=key[1],
                    kind=table.name,
                    fields=dict(zip(names, values, strict=True)),
                )
        db.execute(table.delete().where(table.c.cell_id == cell_id))
