"""Explain an exception that an answer raised before its check could be reached."""

from __future__ import annotations

import ast
import contextlib
import inspect
import linecache
import traceback
from types import CodeType, FrameType, TracebackType
from typing import Any

from gradekit.student.checking.cell_syntax import calls_in, parse_cell
from gradekit.student.checking.verdict import hints_by_exception


def hint_for_exception(error: BaseException) -> str:
    """The hint that the interrupted check lists for this exception in `mistakes=`, or "".

    Python never made that call, so its arguments are read from its source.
    """
    for frame, line in traceback.walk_tb(error.__traceback__):
        for call in _calls_that_may_list_mistakes(frame.f_code):
            if call.lineno <= line <= (call.end_lineno or call.lineno):
                hints = hints_by_exception(_listed_mistakes(call, frame))
                known = [hints[k.__name__] for k in type(error).__mro__ if k.__name__ in hints]
                if known:
                    return known[0]
    return ""


def _calls_that_may_list_mistakes(code: CodeType) -> list[ast.Call]:
    """A function is parsed without the rest of its file, but keeps its line numbers."""
    lines = linecache.getlines(code.co_filename)
    if "mistakes" not in "".join(lines):
        return []
    if code.co_name.isidentifier():  # not a whole cell, nor a lambda
        above = code.co_firstlineno - 1
        function = inspect.getblock(lines[above:])
        opening = "if True:" if "".join(function)[:1].isspace() else ""
        lines = [opening, "\n" * above, *function]
    return calls_in(parse_cell("".join(lines)))


def _listed_mistakes(call: ast.Call, frame: FrameType) -> dict[str, Any]:
    """Entry by entry, since one of them may need the answer that has just failed."""
    parts: list[ast.expr] = []
    for listed in (keyword.value for keyword in call.keywords if keyword.arg == "mistakes"):
        if isinstance(listed, ast.Dict):
            entries = zip(listed.keys, listed.values, strict=True)
            parts += [ast.Dict([key], [value]) for key, value in entries]
        else:
            parts.append(listed)
    mistakes: dict[str, Any] = {}
    for part in parts:
        with contextlib.suppress(Exception):
            mistakes.update(eval(ast.unparse(part), {**frame.f_globals, **frame.f_locals}))
    return mistakes


def from_the_answer(error: BaseException, notebook: dict[str, Any]) -> TracebackType | None:
    """Its traceback from the notebook's first function on, which leaves out the test's code."""
    trace = error.__traceback__
    while trace and (
        trace.tb_frame.f_globals is not notebook or trace.tb_frame.f_code.co_name == "<module>"
    ):
        trace = trace.tb_next
    return trace
