import pytest
from lms.made import new_course


@pytest.fixture
def course(tmp_path):
    return new_course(tmp_path / "course")


@pytest.fixture
def strict_course(tmp_path):
    return new_course(tmp_path / "course", 'c.GradeKit.late_policy = "percent"')
