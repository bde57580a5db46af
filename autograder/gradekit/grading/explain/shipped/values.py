"""The rows of the solution's table, and how their values are compared and shown.

A table holds only plain data. For axes, a function, a quantity or a formula it has a stand-in: a
dictionary that says what it stands for, and how it is shown.
"""

import contextlib
import pickle
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from gradekit.grading.explain.shipped.drawings import has_mark

FILE = "gradekit_task.pickle"  # how a table, or the edits to try, reach a process
LONGEST = 200  # characters of inputs, or of a result, that a page shows
CUT = "…"  # marks a value that is shown only in part
AXES, CODE = "axes", "code"  # a function or an object is made again from its code
_STANDS_FOR = "gradekit: it stands for"
_MOST_BYTES, _MOST_BITS, _MOST_ITEMS, _MOST_SHOWN = 800_000, 10_000, 20_000, 24
_CLEARLY = 0.03  # a smaller difference may be within the question's tolerance
_FAR_OFF = 0.35  # from the solution's result, where the question has many right ones
Inputs = dict[str, Any]  # by parameter, in order


class Standard(NamedTuple):
    """What it takes to agree with the solution."""

    strict_types: bool  # a list is not a tuple
    tolerance: float = _CLEARLY
    keeps_inputs: bool = False
    keeps_labels: bool = False  # of a table's rows and columns


@dataclass
class Row:
    """What the solution gives for one call, or holds in one variable."""

    name: str
    inputs: Inputs | None  # None for a variable
    result: Any  # for a drawing, the marks that the tests ask for, by name
    is_tested: bool = False  # a test makes this very call
    may_show: bool = True
    keeps_inputs: bool = True  # and the tests would notice if it did not
    is_open: bool = False  # the tests accept other results too
    by_keyword: list[str] = field(default_factory=list)  # the inputs that follow one left out
    misread: dict[str, Any] = field(default_factory=dict)  # results with an input misunderstood
    steps: int = 0
    # Digests of the values along the way: all of them under "", and each variable's by its name.
    workings: dict[str, set[str]] = field(default_factory=dict)
    pickled: bytes = b""
    # What the answer did.
    got: Any = None
    error: str = ""  # the name of the exception
    changed: list[str] = field(default_factory=list)  # the inputs that it changed in place

    @property
    def draws(self) -> bool:
        return any(stands_for(value) == AXES for value in (self.inputs or {}).values())

    def copy_of_inputs(self) -> Any:
        """Unpickling is ten times as fast as a deep copy, and a search makes thousands."""
        self.pickled = self.pickled or pickle.dumps(self.inputs)
        return pickle.loads(self.pickled)

    def works_out(self, name: str, value: Any) -> bool:
        """Whether the solution has this value too. If it has this name, they must go together."""
        known = self.workings.get(name, self.workings.get("", ()))
        return digest(value) in known or (is_table(value) and digest(value.to_numpy()) in known)

    def faults(self, standard: Standard) -> float:
        return sum(self.faults_by_part(standard))

    def faults_by_part(self, standard: Standard) -> list[float]:
        """Of each mark or each item of a short tuple, and lastly of the inputs that it changed."""
        has_parts = self.draws or (type(self.result) is tuple and len(self.result) in (2, 3))
        parts = len(self.result) if has_parts else 1
        other_type = standard.strict_types and {type(self.got), type(self.result)} == {list, tuple}
        if self.error or other_type:
            return [*[1] * parts, 0.5]  # a little worse than a result that is all wrong
        changes = len(self.changed) * (standard.keeps_inputs and self.keeps_inputs)
        if self.draws:
            drawn = list(self.got.values())
            return [*(not has_mark(drawn, mark) for mark in self.result.values()), changes]
        if has_parts and isinstance(self.got, (list, tuple)) and len(self.got) == parts:
            pairs = zip(self.got, self.result, strict=True)
            return [*(self._wrongness(*pair, standard) for pair in pairs), changes]
        return [*[self._wrongness(self.got, self.result, standard)] * parts, changes]

    def _wrongness(self, got: Any, want: Any, standard: Standard) -> float:
        """From 0 to 1. An array with some right entries is a little less wrong."""
        if self._is_right(got, want, standard):
            return 0
        are_arrays = type(got) is type(want) is np.ndarray and got.shape == want.shape
        if are_arrays and got.dtype.kind == want.dtype.kind == "f":
            return 0.5 + float(differences(got, want, standard.tolerance).mean()) / 2
        return 1

    def _is_right(self, got: Any, want: Any, standard: Standard) -> bool:
        if standard.keeps_labels and is_table(want) and _labels(got) != _labels(want):
            return False
        if self.is_open and np.shape(yours := as_array(got)) == np.shape(ours := as_array(want)):
            gap = np.inf if yours is None else np.linalg.norm(yours - ours)
            return bool(gap <= _FAR_OFF * np.linalg.norm(ours))
        return close(got, want, standard.tolerance)


def read_task() -> Any:
    with open(FILE, "rb") as file:
        return pickle.load(file)


def stand_in(kind: str, text: str, **contents: Any) -> dict[str, Any]:
    return {_STANDS_FOR: kind, "text": text, **contents}


def stands_for(value: Any) -> str:
    return str(value.get(_STANDS_FOR, "")) if type(value) is dict else ""


def as_data(value: Any) -> Any:
    """A Pint quantity in base units, and a SymPy formula by its values at a few points."""
    library = type(value).__module__.partition(".")[0]
    with contextlib.suppress(Exception):
        if library == "pint":
            kind = str(sorted(value.dimensionality.items()))
            return stand_in(kind, f"{value:.6g~}", numbers=value.to_base_units().magnitude)
        if library == "sympy" and (symbols := sorted(value.free_symbols, key=str)):
            points = ({s: x + n / 7 for n, s in enumerate(symbols)} for x in (0.23, 0.61, 1.37))
            numbers = [float(value.xreplace(point)) for point in points]
            return stand_in(f"a formula in {symbols}", CUT, numbers=numbers)
    return value


def is_table(value: Any) -> bool:
    return type(value).__name__ in ("Series", "DataFrame")


def _labels(table: Any) -> list[list[Any]]:
    return [list(axis) for axis in table.axes] if is_table(table) else []


def is_plain(value: Any) -> bool:
    """Items are counted in all, as a list that holds copies of itself has endlessly many."""
    found = [value]
    for item in found:
        if isinstance(item, (list, tuple, set, dict)):
            inner = [*item, *item.values()] if isinstance(item, dict) else item
            found += (part for part in inner if part is not None)
        elif not _is_plain_item(item):
            return False
        if len(found) > _MOST_ITEMS:
            return False
    return True


def _is_plain_item(value: Any) -> bool:
    if isinstance(value, np.ndarray) or is_table(value):
        return bool(8 * value.size < _MOST_BYTES)
    if isinstance(value, int):
        return value.bit_length() < _MOST_BITS
    return isinstance(value, (float, complex, str, np.generic))


def numbers_in(value: Any) -> list[float]:
    if isinstance(value, (list, tuple)):
        return [number for item in value for number in numbers_in(item)]
    if isinstance(value, float) or (isinstance(value, int) and abs(value) < 1e300):
        return [float(value)]
    if isinstance(value, (np.ndarray, np.generic)) and value.dtype.kind in "biuf":
        return list(np.asarray(value, float).ravel().tolist())
    return []


def key_of(inputs: Inputs) -> str:
    """Tells calls apart, and is longer for larger ones. NumPy's own `repr` is slow, and cuts."""
    tables = {n: [v.tolist()] for n, v in inputs.items() if isinstance(v, np.ndarray)}
    tables |= {n: [_labels(v), v.to_numpy().tolist()] for n, v in inputs.items() if is_table(v)}
    return repr(inputs | tables)


def digest(value: Any) -> str:
    """The same for values that differ only by rounding. Empty for those that prove nothing."""
    value = as_data(value)
    if not is_plain(value):
        return ""
    if (array := as_array(value)) is None:
        return key_of({"": value}) if hasattr(value, "shape") or value else ""
    if (array == 0).all() or (np.abs(array - 1) < 1e-12).all():
        return ""
    weighted = np.where(np.isfinite(array), array, 0.37).ravel() @ np.cos(np.arange(array.size))
    return f"{array.shape} {weighted:.8g} {stands_for(value)} {_labels(value)}"


def as_array(value: Any) -> Any:
    """None unless it holds only real numbers."""
    with contextlib.suppress(Exception):
        if (
            array := np.asarray(value["numbers"] if stands_for(value) else value)
        ).dtype.kind in "biuf":
            return array.astype(float)
    return None


def close(got: Any, want: Any, tolerance: float) -> bool:
    if type(got) is type(want) and isinstance(want, (int, str)):
        return bool(got == want)
    if stands_for(got) != stands_for(want):
        return False
    yours, ours = as_array(got), as_array(want)
    if yours is not None and ours is not None:
        return yours.shape == ours.shape and not differences(yours, ours, tolerance).any()
    if is_table(want) or is_table(got):
        got, want = np.asarray(got, object).tolist(), np.asarray(want, object).tolist()
    if isinstance(got, dict) and isinstance(want, dict):
        return got.keys() == want.keys() and all(close(got[k], want[k], tolerance) for k in want)
    if isinstance(got, (list, tuple)) and isinstance(want, (list, tuple)):
        pairs = zip(got, want, strict=False)
        return len(got) == len(want) and all(close(a, b, tolerance) for a, b in pairs)
    try:
        return bool(np.all(got == want))
    except Exception:  # unless it is ragged, nothing is known, so nothing is said
        return not isinstance(got, (list, tuple))


def differences(yours: Any, ours: Any, tolerance: float = _CLEARLY) -> Any:
    """Where two arrays of one shape differ."""
    differs = (yours != ours) & ~(np.isnan(yours) & np.isnan(ours))
    if not differs.any() or ((ours == ours.round()).all() and (yours == yours.round()).all()):
        return differs  # counts have no tolerance
    rounding = 1e-7 * (np.nanmax(np.abs(ours), initial=0) or 1)
    return differs & ~(np.abs(yours - ours) <= tolerance * np.abs(ours) + rounding)


def show(value: Any) -> str:
    if isinstance(value, (float, np.floating)):
        return f"{value:.6g}"
    if isinstance(value, np.generic):
        return repr(value.item())
    if stands_for(value):
        return str(value["text"])
    if type(value) in (list, tuple):
        items = ", ".join(map(show, value[:_MOST_SHOWN])) + CUT * (len(value) > _MOST_SHOWN)
        return f"[{items}]" if type(value) is list else f"({items}{',' * (len(value) == 1)})"
    if isinstance(value, np.ndarray) and value.size <= _MOST_SHOWN:
        return f"array({show(value.tolist())})" if value.ndim else show(value.item())
    if is_table(value) and value.size <= _MOST_SHOWN:
        return _show_table(value)
    if (not is_plain(value) and value is not None) or hasattr(value, "shape"):
        return f"a {type(value).__name__}{CUT}"
    text = repr(value).replace("`", "'")
    return text if len(text) <= LONGEST else text[:LONGEST] + CUT


def _show_table(table: Any) -> str:
    labels = list(table.index)
    index = f", index={show(labels)}" * (labels != list(range(len(table))))
    if table.ndim == 1:
        return f"Series({show(table.tolist())}{index})"
    columns = (f"{show(name)}: {show(column.tolist())}" for name, column in table.items())
    return f"DataFrame({{{', '.join(columns)}}}{index})"
