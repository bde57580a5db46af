"""Commands import only the parts of nbgrader that they use, and all of it still works."""

import sys

from support import answer, autotest, make_course, run

SCRIPT = """
import sys
from gradekit import api
from gradekit.cli.lazy_packages import import_lazily

import_lazily()
course = api.open_course()
assert api.standings(course, api.assignment(course, "ps1")) == []
assert not {"jupyter_server", "requests", "nbclient", "bs4", "numpy"} & sys.modules.keys()

import nbconvert, nbgrader
from nbgrader.converters import GenerateAssignment
from nbgrader.preprocessors import *

assert issubclass(Execute, nbconvert.preprocessors.ExecutePreprocessor) and nbconvert.HTMLExporter
assert nbgrader.HERE.is_dir() and not hasattr(nbgrader, "no_such_name")
"""


def test_reading_a_course_loads_no_server_and_the_rest_comes_on_use(tmp_path):
    make_course(tmp_path, [answer("x", "x = 1"), autotest("test-x", "assert x == 1")])
    run(sys.executable, "-c", SCRIPT, cwd=tmp_path, cold=True)
