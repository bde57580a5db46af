"""Recognise a cell or a notebook under a new name, and take its hand marks along."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import astuple, dataclass

import sqlalchemy as sa

from gradekit.model.assignment import Assignment, CellKey, Role
from gradekit.store import gradebook as tables
from gradekit.store.results.stored_result import dump_result, load_result
from gradekit.store.schema import METADATA
from gradekit.store.schema.grading import outlines
from gradekit.store.schema.marking import changes

KINDS = {  # the rows that nbgrader has for a cell
    Role.ANSWER: ("SolutionCell",),
    Role.TEST: ("GradeCell",),
    Role.WRITTEN: ("GradeCell", "SolutionCell"),
    Role.TASK: ("TaskCell",),
}
ALIKE = 80  # per cent: an edit of the same cell, and not another cell in its place


@dataclass(frozen=True)
class _Outlined:
    notebook: str
    grade_id: str
    role: str
    graded: str  # the text that nbgrader keeps too, in which answers all look alike
    text: str = ""  # with the solution and the prompt; unknown if only nbgrader saw the cell
    cell_id: str = ""

    @property
    def key(self) -> CellKey:
        return self.notebook, self.grade_id


def follow_renames(db: sa.Connection, assignment: Assignment, assignment_id: str) -> None:
    """Give the gradebook's rows the names that the source now has."""
    before = _by_notebook(_known(db, assignment.name, assignment_id))
    now = _by_notebook(_outline(assignment))
    new_names = _renamed_notebooks(before, now, {nb.name for nb in assignment.notebooks})
    moves: dict[CellKey, CellKey] = {}
    for old_name, cells in before.items():
        name = new_names.get(old_name, old_name)
        ids = _renamed_cells(cells, now.get(name, []))
        moves |= {cell.key: (name, ids.get(cell.grade_id, cell.grade_id)) for cell in cells}
    if moves := {old: new for old, new in moves.items() if old != new}:
        _rename_in_nbgrader(db, assignment_id, moves, new_names)
        _rename_in_results(db, assignment_id, moves, new_names)
        _rename_in_marking(db, assignment.name, moves)
    save_outline(db, assignment)


def save_outline(db: sa.Connection, assignment: Assignment) -> None:
    db.execute(outlines.delete().filter_by(assignment=assignment.name))
    cells = [astuple(cell) for cell in _outline(assignment)]
    db.execute(outlines.insert().values(assignment=assignment.name, cells=cells))


def _outline(assignment: Assignment) -> Iterator[_Outlined]:
    for notebook in assignment.notebooks:
        prompt = ""
        for cell in notebook.cells:
            if cell.role in KINDS:
                text = f"{prompt if cell.is_answer else ''}\n{cell.source}"
                yield _Outlined(
                    notebook.name, cell.grade_id, cell.role, cell.graded, text, cell.cell_id
                )
            elif not cell.is_code:
                prompt = cell.source


def _known(db: sa.Connection, name: str, assignment_id: str) -> Iterator[_Outlined]:
    """The cells that the gradebook has, in the source's order where an outline gives it."""
    cells, notebooks, sources = tables.base_cells, tables.notebooks, tables.source_cells
    same_cell = sa.and_(sources.c.notebook_id == notebooks.c.id, sources.c.name == cells.c.name)
    query = (
        sa.select(notebooks.c.name, cells.c.name, sources.c.source, cells.c.type)
        .select_from(notebooks.join(cells).outerjoin(sources, same_cell))
        .where(notebooks.c.assignment_id == assignment_id)
        .order_by(cells.c.type)
    )
    kinds: dict[CellKey, tuple[str, ...]] = defaultdict(tuple)
    graded = {}
    for notebook, grade_id, source, kind in db.execute(query):
        kinds[notebook, grade_id] += (kind,)
        graded[notebook, grade_id] = source or ""
    for fields in db.scalar(sa.select(outlines.c.cells).filter_by(assignment=name)) or []:
        if kinds.pop((cell := _Outlined(*fields)).key, None):
            yield cell
    roles = {rows: role for role, rows in KINDS.items()}
    yield from (_Outlined(*key, roles.get(rows, ""), graded[key]) for key, rows in kinds.items())


def _by_notebook(cells: Iterator[_Outlined]) -> dict[str, list[_Outlined]]:
    found = defaultdict(list)
    for cell in cells:
        found[cell.notebook].append(cell)
    return dict(found)


def _renamed_notebooks(
    before: dict[str, list[_Outlined]], now: dict[str, list[_Outlined]], names: set[str]
) -> dict[str, str]:
    """A new notebook is a lost one if it has at least half of its cells."""

    def shared(old: str, new: str) -> float:
        renamed = _renamed_cells(before[old], now[new])
        ids = {cell.grade_id for cell in now[new]} | renamed.keys()
        return sum(cell.grade_id in ids for cell in before[old]) / len(before[old])

    def same_text(old: str, new: str) -> int:  # notebooks often use the same ids
        return len({cell.graded for cell in before[old]} & {cell.graded for cell in now[new]})

    pairs = [(old, new) for old in before.keys() - names for new in now.keys() - before.keys()]
    renames: dict[str, str] = {}
    for old, new in sorted(pairs, key=lambda pair: (-same_text(*pair), -shared(*pair), pair)):
        if shared(old, new) >= 0.5 and old not in renames and new not in renames.values():
            renames[old] = new
    return renames


def _renamed_cells(before: list[_Outlined], now: list[_Outlined]) -> dict[str, str]:
    """From the surest evidence to the weakest, and in order among cells that are alike."""
    from rapidfuzz import fuzz

    lost = [old for old in before if all(old.grade_id != new.grade_id for new in now)]
    added = [new for new in now if all(old.grade_id != new.grade_id for old in before)]

    def identical(old: _Outlined, new: _Outlined) -> bool:
        return (
            old.text.replace(old.grade_id, "") == new.text.replace(new.grade_id, "")
            or old.text == new.text
        )

    def edited(old: _Outlined, new: _Outlined) -> bool:
        return old.cell_id == new.cell_id != "" and fuzz.ratio(old.text, new.text) >= ALIKE

    def the_only_one(old: _Outlined, new: _Outlined) -> bool:
        alike = [c for c in (*lost, *added) if (c.role, c.graded) == (old.role, old.graded)]
        return not old.text and alike == [old, new]

    renames: dict[str, str] = {}
    for is_same in (identical, edited, the_only_one):
        for old in list(lost):
            if new := next((c for c in added if c.role == old.role and is_same(old, c)), None):
                renames[old.grade_id] = new.grade_id
                lost.remove(old)
                added.remove(new)
    return renames


def _rename_in_nbgrader(
    db: sa.Connection,
    assignment_id: str,
    moves: Mapping[CellKey, CellKey],
    names: Mapping[str, str],
) -> None:
    notebooks = tables.notebooks
    for (notebook, old), (_, new) in moves.items():
        row = sa.select(notebooks.c.id).filter_by(assignment_id=assignment_id, name=notebook)
        cell = tables.base_cells.update().filter_by(notebook_id=row.scalar_subquery(), name=old)
        db.execute(cell.values(name=new))
    for old, new in names.items():
        db.execute(
            notebooks.update().filter_by(assignment_id=assignment_id, name=old).values(name=new)
        )


def _rename_in_results(
    db: sa.Connection,
    assignment_id: str,
    moves: Mapping[CellKey, CellKey],
    names: Mapping[str, str],
) -> None:
    ours = sa.select(tables.submissions.c.id).filter_by(assignment_id=assignment_id)
    results, retired = tables.results, tables.retired
    for row in db.execute(results.select().where(results.c.submission_id.in_(ours))).all():
        result = load_result(row.record, row.version)
        for cell in result.cells:
            cell.notebook, cell.grade_id = moves.get(cell.key, cell.key)
        update = results.update().filter_by(submission_id=row.submission_id)
        db.execute(update.values(record=dump_result(result)))
    for old, new in names.items():
        kept = retired.update().where(retired.c.submission_id.in_(ours), retired.c.notebook == old)
        db.execute(kept.values(notebook=new))


def _rename_in_marking(db: sa.Connection, name: str, moves: Mapping[CellKey, CellKey]) -> None:
    for table in METADATA.tables.values():
        if {"assignment", "notebook", "grade_id"} <= set(table.c.keys()):
            for old, new in moves.items():
                was, now = (
                    {"assignment": name, "notebook": n, "grade_id": i} for n, i in (old, new)
                )
                if table.c.grade_id.primary_key:  # left over from an earlier cell of that name
                    db.execute(table.delete().filter_by(**now))
                db.execute(table.update().filter_by(**was).values(**now))
    for row in db.execute(changes.select().filter_by(assignment=name)).all():
        if moved := moves.get(tuple(row.record.get("cell") or ())):
            db.execute(
                changes.update().filter_by(id=row.id).values(record={**row.record, "cell": moved})
            )
