"""Small wrong versions of a solution: each has one operator, sign, constant or term changed."""

import ast
import copy
from dataclasses import dataclass

from gradekit.analysis.edits.slips import expressions, slips
from gradekit.analysis.syntax import parse, without_leading_blanks
from gradekit.authoring.building.markers import Markers


@dataclass(frozen=True)
class Mutant:
    number: int  # of the line in the cell
    line: str  # as it now reads
    code: str  # the whole cell


def mutants_of(markers: Markers, source: str) -> list[Mutant]:
    """Only what students write is changed: the solution regions, or the cell if it has none."""
    tree = parse(source)
    if tree is None:
        return []
    skipped = source.count("\n") - without_leading_blanks(source).count("\n")
    theirs = {number for number, _, inside in markers.lines(source) if markers.solution in inside}
    original = ast.unparse(tree).split("\n")
    found: dict[str, Mutant] = {}
    for node in expressions(tree):
        number = node.lineno + skipped
        for changed in slips(node) if number in theirs or not theirs else ():
            code = ast.unparse(copy.deepcopy(tree, {id(node): changed}))  # the memo swaps it in
            pairs = zip(code.split("\n"), original, strict=False)
            if line := next((new for new, old in pairs if new != old), ""):
                found.setdefault(code, Mutant(number, line.strip(), code))
    return list(found.values())
