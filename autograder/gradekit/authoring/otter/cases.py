"""Otter's test cases, in its doctest and its function style, as plain Python with asserts."""

import ast
import re
from dataclasses import dataclass

from gradekit.analysis.names import names_of
from gradekit.authoring.otter.master import Question, settings_in
from gradekit.model.ipynb import Json, mapping, text

_CONFIG = re.compile(
    r'(?is)\A(?:.\s*=\s*)?"{1,3}\s*#\s*BEGIN\s*TEST\s*CONFIG[^\n]*\n(.*?)'
    r'(?m:^)"{1,3};?\s*#\s*END\s*TEST\s*CONFIG[^\n]*'
)
_HIDDEN = re.compile(r"(?i)\A[ \t]*#.*\bhidden\b.*")
_NUMPY_SCALAR = re.compile(r"np\.(?:(True|False)_|(?:u?int|float|str_)\d*\(([^()]*)\))")
_CAPTURE = """\
import contextlib, io
with contextlib.redirect_stdout(io.StringIO()) as _printed:
    pass
assert _printed.getvalue().rstrip() == {expected!r}"""


@dataclass
class Case:
    code: str
    hidden: bool
    points: float | None
    never_run: bool  # a doctest with no saved output to expect


def cases_of(question: Question, *, doctests: bool, taken: set[str]) -> list[Case]:
    """Each has its points. `taken` are the notebook's own names, which a test must not rebind."""
    cases = [_case(cell, doctests, taken) for cell in question.block("tests")]
    if cases:
        _share_points(question.config.get("points"), cases)
    return cases


def _case(cell: Json, doctests: bool, taken: set[str]) -> Case:
    if cell["cell_type"] != "code":
        raise ValueError("its tests block holds a cell that is not code. Move that cell out.")
    code, labelled_hidden = _HIDDEN.subn("", cell["source"])
    found = _CONFIG.match(code)
    config = settings_in(found[1]) if found else {}
    try:
        body = ast.parse(_CONFIG.sub("", code)).body or [ast.Pass()]
    except SyntaxError as error:
        raise ValueError(f"a test is not valid Python ({error.msg}). Correct it.") from error
    never_run = doctests and isinstance(body[-1], ast.Expr) and not _was_run(cell)
    body = _apart(_doctest(body, cell), taken) if doctests else _function_test(body)
    code = _code(_with_messages(body, config))
    hidden = bool(config.get("hidden", labelled_hidden))
    return Case(code, hidden, config.get("points"), never_run)


def _code(body: list[ast.stmt]) -> str:
    return ast.unparse(ast.fix_missing_locations(ast.Module(body, [])))


def _was_run(cell: Json) -> bool:
    return bool(cell.get("outputs") or cell.get("execution_count"))


def _doctest(body: list[ast.stmt], cell: Json) -> list[ast.stmt]:
    """Otter expects the cell's saved output. Where that is a plain value, values are compared."""
    outputs = [o for o in cell.get("outputs") or () if o.get("name") != "stderr"]
    printed = "".join(text(output.get("text")) for output in outputs)
    shown = "".join(text(mapping(output.get("data")).get("text/plain")) for output in outputs)
    *before, last = body
    if isinstance(last, ast.Expr) and (shown or isinstance(last.value, ast.Compare)):
        last = _shows(last.value, shown or "True")
    if not printed:
        return [*before, last]
    capture = ast.parse(_CAPTURE.format(expected=printed.rstrip())).body
    assert isinstance(capture[1], ast.With)
    capture[1].body = [*before, last]
    return capture


def _shows(value: ast.expr, shown: str) -> ast.stmt:
    plain = _NUMPY_SCALAR.sub(r"\1\2", shown)  # as NumPy 2 writes a number
    if plain == "True" and isinstance(value, ast.Compare):
        return ast.Assert(value)
    try:
        ast.literal_eval(plain)
        expected = ast.parse(plain.strip(), mode="eval").body
    except (ValueError, SyntaxError, TypeError):
        value, expected = ast.Call(ast.Name("repr"), [value], []), ast.Constant(shown)
    return ast.Assert(ast.Compare(value, [ast.Eq()], [expected]))


def _apart(body: list[ast.stmt], taken: set[str]) -> list[ast.stmt]:
    """Otter gives each doctest a copy of the notebook's names."""
    names = names_of(ast.parse(_code(body)).body)
    if not names.defines & taken:
        return body
    kept = ", ".join(sorted(names.binds & names.needs))
    wrapped = ast.parse(f"def _test({kept}): pass\n_test({kept})").body
    assert isinstance(wrapped[0], ast.FunctionDef)
    wrapped[0].body = body
    return wrapped


def _function_test(body: list[ast.stmt]) -> list[ast.stmt]:
    """Otter ignores the call in the cell, and passes the globals that the parameters name."""
    if not isinstance(function := body[0], ast.FunctionDef):
        raise ValueError("with ok_format: false, each test must start with a function.")
    names = ["globals()" if arg.arg == "env" else arg.arg for arg in function.args.args]
    returns = any(isinstance(node, ast.Return) for node in ast.walk(function))
    discard = "_ = " if returns else ""  # nbgrader would take a last value for the score
    return [function, *ast.parse(f"{discard}{function.name}({', '.join(names)})").body]


def _with_messages(body: list[ast.stmt], config: Json) -> list[ast.stmt]:
    if message := config.get("failure_message"):
        if isinstance(only := body[0], ast.Assert) and len(body) == 1:
            only.msg = ast.Constant(str(message))
        else:
            raising = f"raise AssertionError({str(message)!r}) from _error"
            [attempt] = ast.parse(f"try: pass\nexcept Exception as _error: {raising}").body
            assert isinstance(attempt, ast.Try)
            attempt.body, body = body, [attempt]
    if message := config.get("success_message"):
        body = [*body, *ast.parse(f"print({str(message)!r})").body]
    return body


def _share_points(total: object, cases: list[Case]) -> None:
    """As Otter does. With no total, a question whose cases give no points is worth 1."""
    if isinstance(total, dict):
        total = total.get("each", 1) * len(cases)
    if isinstance(total, list):
        if len(total) != len(cases):
            raise ValueError(f"it lists {len(total)} points for {len(cases)} tests. Correct that.")
        for case, points in zip(cases, total, strict=True):
            case.points = points
        total = None
    stated = [case.points for case in cases if case.points is not None]
    if not all(isinstance(points, int | float) for points in (*stated, total or 0)):
        raise ValueError("give its points as numbers.")
    if not isinstance(total, int | float):
        total = sum(stated) or 1
    if sum(stated) > total:
        raise ValueError("its tests have more points than the question has. Correct that.")
    for case in (case for case in cases if case.points is None):
        case.points = (total - sum(stated)) / (len(cases) - len(stated))
