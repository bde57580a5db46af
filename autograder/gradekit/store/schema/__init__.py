"""Every table that gradekit adds to nbgrader's gradebook.

None has a foreign key into nbgrader's tables, so its own commands work as if ours were absent.
A change to a table needs a revision in versions/, and `migrate.HEAD` must name the last one.
"""

from gradekit.store.schema import grading, lms, lti, marking, site, term
from gradekit.store.schema.base import METADATA

__all__ = ["METADATA", "grading", "lms", "lti", "marking", "site", "term"]
