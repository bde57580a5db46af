"""Moved to store/marking/."""

from gradekit.store.marking.cell_marks import MarkedCell, version_of

Sheet = MarkedCell
__all__ = ["Sheet", "version_of"]
