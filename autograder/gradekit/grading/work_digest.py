"""Digests of a student's work. They are made in the store, whose migration needs them too."""

from gradekit.store.answer_digest import unreadable_digest, work_digest

__all__ = ["unreadable_digest", "work_digest"]
