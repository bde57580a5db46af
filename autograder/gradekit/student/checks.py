"""gradekit checks: compare an answer with what was expected, and say what to try.

Keep this file beside your notebook, and leave it as it is. It needs only NumPy.
gradekit joins it together from the modules in `gradekit/student/checking/`.
"""

from __future__ import annotations

from gradekit.student.checking.code_rules import check_avoids, check_no_loop, check_uses
from gradekit.student.checking.comparing import check
from gradekit.student.checking.notebook import show_progress, task, watch_notebook
from gradekit.student.checking.plain import NOT_FINITE, any_of, includes
from gradekit.student.checking.plots import drawn, error_bars, labelled, plotted
from gradekit.student.checking.questions import (
    check_choice,
    check_estimate,
    check_figures,
    check_quantity,
    check_raises,
)
from gradekit.student.checking.symbolic import check_expression
from gradekit.student.checking.variants import set_student_id, variant, variant_rng
from gradekit.student.checking.verdict import CheckFailed

__all__ = [
    "NOT_FINITE",
    "CheckFailed",
    "any_of",
    "check",
    "check_avoids",
    "check_choice",
    "check_estimate",
    "check_expression",
    "check_figures",
    "check_no_loop",
    "check_quantity",
    "check_raises",
    "check_uses",
    "drawn",
    "error_bars",
    "includes",
    "labelled",
    "plotted",
    "set_student_id",
    "show_progress",
    "task",
    "variant",
    "variant_rng",
]

if __name__ == "checks":  # the copy beside a notebook, and not gradekit's own
    watch_notebook()
