import pytest


@pytest.fixture(scope="module", autouse=True)
def quick_starts(tmp_path_factory):
    """Spare each nbgrader and Otter process an optional grammar that takes a second to import."""
    folder = tmp_path_factory.mktemp("quick")
    (folder / "rfc3987_syntax.py").write_text("raise ImportError")
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("PYTHONPATH", str(folder), prepend=":")
        yield
