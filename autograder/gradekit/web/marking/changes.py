"""Moved to store/marking/."""

from gradekit.store.marking.changes import Marker

__all__ = ["Marker"]
