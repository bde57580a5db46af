"""In a notebook: friendly errors, a Run All that goes on, and a summary of progress."""

from __future__ import annotations

import ast
import os
import sys
import traceback
from collections.abc import Callable
from typing import Any, TypeVar

from gradekit.student.checking.cell_syntax import calls_in, dotted_name, names_in, parse_cell
from gradekit.student.checking.raised import from_the_answer, hint_for_exception
from gradekit.student.checking.variants import NO_ID_NOTICE, drew_example_numbers
from gradekit.student.checking.verdict import (
    CheckFailed,
    current_judge,
    current_shell,
    goals_in_cell,
)

_Function = TypeVar("_Function", bound=Callable[..., object])
_PASSED, _NOT_YET, _NOT_ATTEMPTED, _NOT_RUN = "Passed", "Not yet", "Not attempted", "Not run"

_progress: dict[str, str] = {}  # by the title of each task


def task(title: str) -> Callable[[_Function], _Function]:
    """Mark a function as the visible checks of one task, which `show_progress` then lists."""

    def mark(function: _Function) -> _Function:
        _progress.setdefault(title, _NOT_RUN)
        vars(function)["task_title"] = title
        return function

    return mark


def _is_being_graded() -> bool:
    return os.environ.get("NBGRADER_EXECUTION") == "autograde"


def show_progress() -> None:
    """Print how each task's checks went when they were last run."""
    if _is_being_graded():
        return  # the marks say it better
    passed = list(_progress.values()).count(_PASSED)
    print(f"You have passed {passed} of the {len(_progress)} sets of checks.\n")
    for title, state in _progress.items():
        print(f"  {state:<{len(_NOT_ATTEMPTED)}}  {title}")
    print(
        "\nThis is how each set went when you last ran it, so run all the cells before you submit."
    )
    print("Hidden tests and written answers are marked after that.")
    if drew_example_numbers():
        print(NO_ID_NOTICE)


def watch_notebook() -> None:
    if shell := current_shell():
        watcher = _Watcher(shell)
        shell.events.register("pre_run_cell", watcher.before_cell)
        shell.events.register("post_run_cell", watcher.after_cell)
        shell.set_custom_exc((Exception,), lambda _, *raised, **how: watcher.show(*raised, **how))


class _Watcher:
    def __init__(self, shell: Any) -> None:
        self._shell = shell
        self._source = ""
        self._awaited: set[str] = set()  # variables of cells that stopped at an unanswered task
        self._unanswered = False
        self._shown: BaseException | None = None

    def before_cell(self, info: Any) -> None:
        self._source, self._unanswered, self._shown = info.raw_cell, False, None
        goals_in_cell.clear()

    def show(self, kind: Any, error: Any, trace: Any, tb_offset: Any = None) -> None:
        """Every exception still becomes an error output, which is what graders look for."""
        try:
            if current_judge() is None and (render := self._explanation(error)):
                error._render_traceback_ = render
        finally:
            self._shell.showtraceback((kind, error, trace), tb_offset=tb_offset)
            self._shown = error

    def after_cell(self, result: Any) -> None:
        if result is None or current_judge() is not None:
            return
        titles = [] if _is_being_graded() else self._titles()  # grading shows no progress
        state = _PASSED if result.success else _NOT_ATTEMPTED if self._unanswered else _NOT_YET
        _progress.update(dict.fromkeys(titles, state))
        if result.success and goals_in_cell:
            print("These checks pass. Hidden tests will try other inputs when your work is graded.")
        if self._unanswered:
            self._awaited |= names_in(parse_cell(self._source), ast.Store)
        is_on_show = self._shown is not None and self._shown is result.error_in_exec
        if is_on_show and (titles or self._unanswered) and self._run_by_a_person():
            result.error_in_exec = None  # the kernel then goes on to the cells in its queue

    def _run_by_a_person(self) -> bool:
        """An editor offers the kernel a keyboard. nbclient, and so nbgrader and Otter, do not."""
        request = getattr(self._shell, "parent_header", {}).get("content", {})
        at_keyboard = request.get("allow_stdin") is True and request.get("stop_on_error", True)
        return bool(at_keyboard) and "NBGRADER_EXECUTION" not in os.environ

    def _titles(self) -> list[str]:
        """Of the tasks that the cell checks. A cell of bare checks goes by its first goal."""
        calls = calls_in(parse_cell(self._source))
        called = [(call, self._function(call)) for call in sorted(calls, key=lambda c: c.lineno)]
        if titles := [f.task_title for _, f in called if hasattr(f, "task_title")]:
            return titles
        for call, function in called:
            is_ours = getattr(function, "__module__", "") == __name__
            if is_ours and function.__name__.startswith("check"):
                return [_title_of(call)]
        return [goal or "Check" for goal in goals_in_cell[:1]]

    def _function(self, call: ast.Call) -> Any:
        """What the call calls, if that is a plain function in the notebook or in a module."""
        owner, _, name = dotted_name(call.func).rpartition(".")
        module = self._shell.user_ns.get(owner)
        names = (
            vars(module) if isinstance(module, type(sys)) else {} if owner else self._shell.user_ns
        )
        return names[name] if isinstance(names.get(name), type(task)) else None

    def _explanation(self, error: Exception) -> Callable[[], list[str]] | None:
        """What makes the lines to show in place of the usual traceback, if anything.

        A traceback through a library can take a second to lay out, and grading never asks for it.
        """
        if message := self._unanswered_message(error):
            self._unanswered = True
            return lambda: [message]
        if isinstance(error, CheckFailed) or not self._titles():
            return None
        hint = hint_for_exception(error)
        trace = from_the_answer(error, self._shell.user_global_ns)
        if trace is None and not hint:
            return None
        lay_out = self._shell.InteractiveTB.structured_traceback
        advice = f"Not yet: your code stopped with the error above. {hint}".strip()
        return lambda: [*lay_out(type(error), error, trace, tb_offset=0), advice]

    def _unanswered_message(self, error: Exception) -> str:
        name = traceback.extract_tb(error.__traceback__)[-1].name
        if isinstance(error, NotImplementedError) and not error.args:
            where = "this cell" if name.startswith("<") else f"`{name}`"
            return f"Not attempted yet: put your code in place of the `raise` line in {where}."
        if isinstance(error, NameError) and error.name in self._awaited:
            return f"Not ready yet: do the tasks above, then run the cell that sets `{error.name}`."
        if isinstance(error, NameError) and error.name in self._names_under_test():
            return f"Not attempted yet: set `{error.name}` in the cell above, and run that cell."
        return ""

    def _names_under_test(self) -> set[str]:
        """Those that the cell passes to a task's checks."""
        calls = calls_in(parse_cell(self._source))
        tasks = [call for call in calls if hasattr(self._function(call), "task_title")]
        return {given.id for call in tasks for given in call.args if isinstance(given, ast.Name)}


def _title_of(call: ast.Call) -> str:
    """A check as it is written, such as "odds(0.75): gives odds of 3"."""
    subject = ast.unparse(call.args[0]).strip("'")[:40] if call.args else "Check"
    given = [*call.args[2:], *(keyword.value for keyword in call.keywords if keyword.arg == "goal")]
    goals = [n.value for n in given if isinstance(n, ast.Constant) and isinstance(n.value, str)]
    return ": ".join([subject, *goals[:1]])
