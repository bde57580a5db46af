"""Put what the experiments found into words."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from gradekit.analysis.edits.vocabulary import parameters_of
from gradekit.analysis.names import BUILTIN, names_in
from gradekit.analysis.syntax import parse, without_leading_blanks
from gradekit.grading.explain.editing import Repair
from gradekit.grading.explain.errors import in_plain_words, likely_spelling
from gradekit.grading.explain.experiments import Experiments
from gradekit.grading.explain.shipped.values import CUT
from gradekit.grading.repair.placed import Placed
from gradekit.grading.workspace import Outcomes
from gradekit.model.assignment import Question
from gradekit.model.explanation import Explanation, Kind
from gradekit.model.result import CellResult

_ENDLESS = "TooManySteps"
_ONLY_A_PART = "One change there puts some of it right, but does not make the tests pass."
_HIDDEN_ERROR = re.compile(r"stopped with (\w+).*\nIn your code, line (\d+): (.*)")
_LOCAL_NAME = re.compile(r"\b[A-Za-z_]\w*\b(?=\s*[=,):])")


@dataclass(frozen=True)
class Finding:
    kind: Kind
    text: str
    index: int | None = None  # of the cell, and the line in it
    line: int | None = None
    group: str = ""


def composed(on: Experiments, found: list[Finding]) -> Explanation | None:
    if not found:
        return None
    placed = next((f for f in found if f.index in on.answers and f.line), None)
    cell = on.cells[placed.index if placed and placed.index is not None else on.answers[-1]]
    return Explanation(
        text="\n".join(finding.text for finding in found),
        kind=found[0].kind,
        cell=on.workspace.plan.notebook.cells[cell.position].grade_id,
        line=cell.line_as_written(placed.line) if placed and placed.line else None,
        group=next((finding.group for finding in found if finding.group), ""),
    )


def earlier_answers(earlier: list[Question]) -> Finding:
    titles = " and ".join(question.title for question in earlier)
    said = f"This answer passes once your answer to {titles} is right, so look there."
    return Finding(Kind.ERROR, said, group="an earlier answer")


def of_repair(on: Experiments, repair: Repair) -> Finding:
    index, edit = repair.edits[0]
    parts = [f"{_place(on, index, edit.line)}: look at {edit.what}" for index, edit in repair.edits]
    said = list(map(_sentence, dict.fromkeys(parts)))
    changes = "One change there makes" if len(parts) == 1 else "Two changes, together, make"
    rivals = " or ".join(_place(on, *place).lower() for place in repair.rivals)
    if not repair.passes:
        said.append(_ONLY_A_PART)
    elif rivals and len(parts) == 1:  # so no fault may be put down to either
        place = _place(on, index, edit.line)
        which = "either" if len(repair.rivals) == 1 else "any one of them"
        said = [f"{place}, or else {rivals}: a change to {which} makes the tests pass."]
        for at, what in {(index, edit.line): edit.what, **repair.rivals}.items():
            said.append(_sentence(f"If it is {_place(on, *at).lower()}, look at {what}"))
    else:
        said.append(f"{changes} the tests pass.")
        said += [f"One of them could be made on {rivals} instead."] * bool(rivals)
    if sources := [_place(on, *place).lower() for place in repair.sources]:
        said.append(f"It uses a value from {' and '.join(sources)}, so check that too.")
    return Finding(Kind.LINE, " ".join(said), index, edit.line)


def _sentence(words: str) -> str:
    return words if words.endswith("?") else f"{words}."


def of_comparison(
    on: Experiments, seen: dict[str, Any], outcomes: Outcomes, timed_out: bool
) -> list[Finding]:
    errors = (outcomes[index].error for index in on.answers if index in outcomes)
    if broken := next(filter(None, errors), None):
        return [_of_error(on, broken.names[0], broken.message, broken.frames)]
    example, relation = seen.get("example"), seen.get("relation")
    error = seen.get("its error") or (None if example else seen.get("error"))
    if error and error[0] == "NameError" and not error[2]:  # there is no function to try
        return [_of_error(on, *error)]
    found = []
    if example:
        found.append(Finding(Kind.EXAMPLE, example))
    elif (sides := seen.get("sides")) and sides[0] != sides[1] and CUT not in "".join(sides):
        said = f"The visible test that fails compares `{sides[0]}` with `{sides[1]}`."
        found.append(Finding(Kind.EXAMPLE, said))
    if relation:
        found.append(Finding(Kind.VALUES, relation[0], group=relation[1]))
    # An error in the test's own lines says little of the answer, unless it is about a `None`.
    if error and (timed_out if error[0] == _ENDLESS else error[2] or "NoneType" in error[1]):
        found.append(_of_error(on, *error))
    return found


def _of_error(on: Experiments, name: str, message: str, frames: Sequence[Sequence[int]]) -> Finding:
    plan, known = on.workspace.plan, _known_names(on)
    if frames and _is_a_parameter_of_ours(on, message):
        known = set()  # it was not misspelt: the student has renamed the parameter
    said = in_plain_words(name, message, known) or f"Python stops with {name}: {message[:200]}"
    if name == _ENDLESS:
        return Finding(Kind.ERROR, said, group="an endless loop")
    places = [
        (index, line + blank_lines_above(on.cells[index]))
        for index, line in frames
        if 0 <= index < len(on.cells) and plan.is_students(on.cells[index])
    ]
    if name == "FloatingPointError":  # another cell's function was only given the bad number
        places = [place for place in places if place[0] in on.answers]
    if not places and (spelling := likely_spelling(message, known)):
        binds = re.compile(rf"\s*((def|class) {spelling}\b|{spelling}\s*=)")
        places = [(index, line) for index, line, text in _answer_lines(on) if binds.match(text)]
    if not places:
        return Finding(Kind.ERROR, said)
    return Finding(Kind.ERROR, f"{_place(on, *places[-1])}: {said}", *places[-1])


def _is_a_parameter_of_ours(on: Experiments, message: str) -> bool:
    trees = filter(None, (parse(cell.source) for cell in on.question.answers if cell.is_code))
    return any(f"name '{name}'" in message for tree in trees for name in parameters_of(tree))


def _known_names(on: Experiments) -> set[str]:
    plan = on.workspace.plan
    code = [plan.visible_source(cell) for cell in on.cells if cell.is_code and not plan.test(cell)]
    answers = "\n".join(on.cells[index].source for index in on.answers)
    return set(_LOCAL_NAME.findall(answers)).union(BUILTIN, *(names_in(c).binds for c in code))


def of_hidden_error(on: Experiments, test: CellResult, *, after_an_example: bool) -> list[Finding]:
    """Of an error in a hidden test, grading has told its type and its line, and nothing more."""
    told = _HIDDEN_ERROR.search(test.message)
    if not told or not (said := in_plain_words(told[1], "", ())):
        return []
    when = ", on a hidden input" * after_an_example
    return [
        Finding(Kind.ERROR, f"{_place(on, index, line)}{when}: {said}", index, line)
        for index, line, text in _answer_lines(on)
        if (on.cells[index].line_as_written(line), text.strip()) == (int(told[2]), told[3])
    ][:1]


def _answer_lines(on: Experiments) -> list[tuple[int, int, str]]:
    cells = ((index, on.cells[index].source.split("\n")) for index in on.answers)
    return [(index, line, text) for index, lines in cells for line, text in enumerate(lines, 1)]


def blank_lines_above(cell: Placed) -> int:
    return cell.source.count("\n") - without_leading_blanks(cell.source).count("\n")


def _place(on: Experiments, index: int, line: int) -> str:
    place = f"Line {on.cells[index].line_as_written(line)}"
    if index not in on.answers:
        return f"{place} of another cell of yours"
    return (
        place if len(on.answers) == 1 else f"{place} of answer cell {on.answers.index(index) + 1}"
    )
