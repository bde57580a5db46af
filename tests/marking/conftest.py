import pytest
from marking_team import team_class


@pytest.fixture
def root(tmp_path_factory):
    return team_class(tmp_path_factory)
