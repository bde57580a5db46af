import pytest
from small_class import small_class


@pytest.fixture
def root(tmp_path_factory):
    return small_class(tmp_path_factory)
