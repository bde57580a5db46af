"""Otter's ways of marking a solution, as nbgrader's regions.

nbgrader puts one fixed stub in place of a region. So what Otter would have shown in place of the
solution, such as `x = ...`, goes above the region as a comment.
"""

import ast
import re
from dataclasses import dataclass
from itertools import groupby

from gradekit.analysis.syntax import parse
from gradekit.authoring.building.markers import Kind

_ONE_LINE = re.compile(r"[ \t]*# ?SOLUTION( NO PROMPT)?(.*)")  # a remark may follow
_TARGET = re.compile(r"\s*[\w.]+(\[.*?\])*(,\s*[\w.]+(\[.*?\])*)*\s*=(?!=)")
_BEGIN = re.compile(r"\s*# BEGIN SOLUTION")
_QUOTES = ('"""', "'''")


@dataclass
class _Line:
    text: str
    secret: bool = False
    prompt: str = ""  # what students are to see of a secret line


def has_solution(code: str) -> bool:
    return any(line.secret for line in _lines(code))


def with_regions(code: str, region: Kind) -> str:
    """With an empty region if it has no solution, or nbgrader would cut out the whole cell."""
    lines = _lines(code)
    _hide_whole_statements(lines)
    if not any(line.secret for line in lines):
        lines.append(_Line("", secret=True))
    written: list[str] = []
    for secret, group in groupby(lines, key=lambda line: line.secret):
        run = list(group)
        texts = [line.text for line in run]
        if secret:
            indent = min((_indent(text) for text in texts if text.strip()), key=len, default="")
            written += [_commented(line.prompt, indent) for line in run if line.prompt]
            texts = [f"{indent}### {region.begin}", *texts, f"{indent}### {region.end}"]
        written += texts
    return "\n".join(written)


def _lines(code: str) -> list[_Line]:
    lines, in_solution, prompt_indent = [], False, None
    for text in code.strip("\n").split("\n"):
        bare = text.strip()
        if _BEGIN.match(text) or bare.endswith("# END SOLUTION"):
            if in_solution == bool(_BEGIN.match(text)):
                raise ValueError("its # BEGIN SOLUTION and # END SOLUTION lines do not pair up.")
            in_solution = not in_solution
        elif bare.endswith(("# BEGIN PROMPT", "# END PROMPT")):
            is_string = bare.endswith("# BEGIN PROMPT") and any(q in bare for q in _QUOTES)
            prompt_indent = _indent(text) if is_string else None
        elif in_solution:
            lines.append(_Line(text, secret=True))
        elif prompt_indent is not None:
            lines.append(_Line(_commented(text, prompt_indent)))
        else:
            lines.append(_one_line(text))
    if in_solution:
        raise ValueError("its # BEGIN SOLUTION has no # END SOLUTION.")
    return lines


def _one_line(text: str) -> _Line:
    marked = _ONE_LINE.search(text)
    if not marked:
        return _Line(text)
    code, remark = text[: marked.start()], marked[2].strip()
    if not (code.strip() or remark):
        return _Line(text)
    target = None if marked[1] else _TARGET.match(code)
    return _Line(text if remark else code, secret=True, prompt=f"{target[0]} ..." if target else "")


def _hide_whole_statements(lines: list[_Line]) -> None:
    """A stub in the middle of a statement would not be Python."""
    tree = parse("\n".join(line.text for line in lines))
    for node in ast.walk(tree) if tree else ():
        if not isinstance(node, ast.stmt):
            continue
        spanned = lines[node.lineno - 1 : node.end_lineno]
        deciding = spanned[:1] if hasattr(node, "body") else spanned
        if any(line.secret for line in deciding):
            for line in (line for line in spanned if not line.secret):
                line.secret, line.prompt = True, line.text


def _indent(text: str) -> str:
    return text[: len(text) - len(text.lstrip())]


def _commented(text: str, indent: str) -> str:
    return text if text.lstrip()[:1] in ("#", "") else f"{indent}# {text.removeprefix(indent)}"
