"""A setting works, or is refused when the course is opened."""

from datetime import timedelta

import pytest
from support import save

from gradekit.errors import GradekitError
from gradekit.model.lateness import Lateness
from gradekit.store.course import Course


def settings(folder, lines):
    save(folder / "nbgrader_config.py", lines)
    return Course.open(folder).settings


@pytest.mark.parametrize("timeout", ["0.01", "'a minute'"])
def test_a_bad_timeout_of_nbgraders_names_the_file(tmp_path, timeout):
    with pytest.raises(GradekitError, match=r"nbgrader_config\.py"):
        settings(tmp_path, f"c.ExecutePreprocessor.timeout = {timeout}")


def test_endless_grace_forgives_everything(tmp_path):
    lines = "c.GradeKit.late_policy = 'zero'\nc.GradeKit.grace_minutes = float('inf')"
    assert Lateness(late_by=timedelta(days=99)).penalty(settings(tmp_path, lines), 10) == 0
