"""Notice code that could carry hidden tests into its own output, which the student will see.

Hidden tests run in the student's process, so a later cell could print their code or variables.
The outputs shown for such a notebook come from a second run, with no tests in it.
"""

import functools
import re
from collections.abc import Sequence

from gradekit.analysis.names import STORING_METHODS, names_in, names_of
from gradekit.analysis.syntax import parse
from gradekit.grading.plan import NotebookPlan
from gradekit.grading.repair.rebuild import Placed
from gradekit.model.assignment import Files

_LOOKS_INWARD = re.compile(
    r"""\b(globals|locals|vars|dir|eval|exec|getattr|attrgetter|compile|get_ipython)\s*\(
    | \b(inspect|linecache|traceback|gc|ctypes|importlib|builtins|pdb)\.\w | \buser_ns\b
    | \b(import|from)\s[^\n#]{0,200}
        \b(inspect|linecache|traceback|gc|ctypes|importlib|builtins|pdb)\b
    | \b(import|from)\s+IPython(?!\.display|\ import\ display)
    | \b(_getframe|f_back|f_code|tb_frame|gi_frame|settrace|setprofile|addaudithook|modules)\b
    | \b(In|Out)\s*[\[).] | \b_(ih|oh|i{1,3}|i?\d+)\b | /proc\b
    | __(?!(init|name|main|eq|ne|lt|le|gt|ge|len|str|repr|call|iter|next|add|sub|mul|future)__)
        \w{1,30}__
    | ^[ \t]*%+(?!matplotlib|time|pip|conda|config|capture|load_ext|autoreload)\w | \w\?\?
    """,
    re.VERBOSE | re.MULTILINE,
)
_STORES = re.compile(r"\b(global|nonlocal|open|setattr)\b|__(eq|ne|[lg][te]|r?sub)__")
_MAY_STORE = re.compile(
    rf"{_STORES.pattern}|\.({'|'.join(STORING_METHODS)})\(|(\]|\.\w+) *\+?=[^=]"
)
_COMMENT_LINE = re.compile(r"^[ \t]*#[^\n\"']*$", re.MULTILINE)


def looks_inward(plan: NotebookPlan, cells: Sequence[Placed], own_files: Files) -> bool:
    """Whether the student's code inspects the process that it runs in."""
    if not any(test.hidden_from for test in plan.tests.values()):
        return False
    sources = [
        text.decode(errors="replace") for name, text in own_files.items() if name.endswith(".py")
    ]
    for cell in cells:
        if cell.is_code and plan.is_students(cell):
            given = () if cell.own else set(plan.notebook.cells[cell.position].released.split("\n"))
            sources += (line for line in cell.source.split("\n") if line not in given)
    return bool(_LOOKS_INWARD.search(_COMMENT_LINE.sub("", "\n".join(sources))))


def may_show_hidden_values(plan: NotebookPlan, cells: Sequence[Placed]) -> bool:
    """Whether the student's code keeps what it is given, or uses a hidden test's variable."""
    if not any(test.hidden_from for test in plan.tests.values()):
        return False
    hidden = set[str]()
    for test in plan.tests.values():
        hidden |= _set_by_hidden_part(
            test.seal.sent, test.hidden_from and (1 if test.is_sealed else test.hidden_from)
        )
    theirs = [cell.source for cell in cells if cell.is_code and plan.is_students(cell)]
    if any(map(_remembers, theirs)):
        return True
    mentioned = (source for source in theirs if hidden.intersection(re.findall(r"\w+", source)))
    return any(names_in(source).needs & hidden for source in mentioned)


def _remembers(source: str) -> bool:
    """Whether a function in it can store its arguments where a later cell could find them."""
    if not _MAY_STORE.search(source) or not re.search(r"\b(def|lambda)\b", source):
        return False
    return bool(_STORES.search(source) or names_in(source).kept_by_functions)


@functools.cache
def _set_by_hidden_part(source: str, first_line: int | None) -> frozenset[str]:
    tree = parse(source)
    if tree is None or first_line is None:
        return frozenset()
    return frozenset(names_of(s for s in tree.body if (s.end_lineno or 0) >= first_line).defines)
