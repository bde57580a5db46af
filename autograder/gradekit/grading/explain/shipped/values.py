"""The rows of the solution's table, and how their values are compared and shown."""

import contextlib
import pickle
from dataclasses import dataclass, field
from typing import Any

import numpy as np

FILE = "gradekit_task.pickle"  # how a table, or the edits to try, reach a process
LONGEST = 160  # characters of inputs, or of a result, that a page shows
CUT = "…"  # marks a value that is shown only in part
_MOST_BYTES, _MOST_SHOWN = 200_000, 24
_CLEARLY = 0.03  # a smaller difference may be within the question's tolerance
Inputs = dict[str, Any]  # by parameter, in order


@dataclass
class Row:
    """What the solution gives for one call, or holds in one variable."""

    name: str
    inputs: Inputs | None  # None for a variable
    result: Any
    is_tested: bool = False  # a test makes this very call
    may_show: bool = True
    keeps_inputs: bool = True
    by_keyword: list[str] = field(default_factory=list)  # the inputs that follow one left out
    misread: dict[str, Any] = field(default_factory=dict)  # results with an input misunderstood
    # What the answer did.
    got: Any = None
    error: str = ""  # the name of the exception
    changed: str = ""  # the input that it changed in place

    def agrees(self, strict_types: bool, tolerance: float = _CLEARLY) -> bool:
        other_type = strict_types and {type(self.got), type(self.result)} == {list, tuple}
        return not self.error and not other_type and close(self.got, self.result, tolerance)


def read_task() -> Any:
    with open(FILE, "rb") as file:
        return pickle.load(file)


def call(function: Any, inputs: Inputs, by_keyword: list[str]) -> Any:
    """By position where it can be, as students rename parameters."""
    arguments = [value for name, value in inputs.items() if name not in by_keyword]
    return function(*arguments, **{name: inputs[name] for name in by_keyword})


def is_plain(value: Any) -> bool:
    if isinstance(value, (list, tuple, set, dict)):
        items = [*value, *value.values()] if isinstance(value, dict) else value
        return len(items) < 10_000 and all(item is None or is_plain(item) for item in items)
    if isinstance(value, np.ndarray) or type(value).__name__ in ("Series", "DataFrame"):
        return bool(8 * value.size < _MOST_BYTES)
    return isinstance(value, (int, float, complex, str, np.generic))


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
    tables |= {n: [v.to_csv()] for n, v in inputs.items() if hasattr(v, "to_csv")}
    return repr(inputs | tables)


def as_array(value: Any) -> Any:
    """None unless it holds only real numbers."""
    with contextlib.suppress(Exception):
        if (array := np.asarray(value)).dtype.kind in "biuf":
            return array.astype(float)
    return None


def close(got: Any, want: Any, tolerance: float) -> bool:
    if type(got) is type(want) and isinstance(want, (int, str)):
        return bool(got == want)
    yours, ours = as_array(got), as_array(want)
    if yours is not None and ours is not None:
        return yours.shape == ours.shape and _arrays_close(yours, ours, tolerance)
    if hasattr(want, "to_numpy") or hasattr(got, "to_numpy"):
        got, want = np.asarray(got, object).tolist(), np.asarray(want, object).tolist()
    if isinstance(got, dict) and isinstance(want, dict):
        return got.keys() == want.keys() and all(close(got[k], want[k], tolerance) for k in want)
    if isinstance(got, (list, tuple)) and isinstance(want, (list, tuple)):
        pairs = zip(got, want, strict=False)
        return len(got) == len(want) and all(close(a, b, tolerance) for a, b in pairs)
    try:
        return bool(np.all(got == want))
    except Exception:  # nothing is known, so nothing is said
        return True


def _arrays_close(yours: Any, ours: Any, tolerance: float) -> bool:
    if (same := (yours == ours) | (np.isnan(yours) & np.isnan(ours))).all():
        return True
    if (ours == ours.round()).all() and (yours == yours.round()).all():
        return False  # counts have no tolerance
    rounding = 1e-7 * (np.nanmax(np.abs(ours), initial=0) or 1)
    return bool((same | (np.abs(yours - ours) <= tolerance * np.abs(ours) + rounding)).all())


def show(value: Any) -> str:
    if isinstance(value, (float, np.floating)):
        return f"{value:.6g}"
    if isinstance(value, np.generic):
        return repr(value.item())
    if isinstance(value, np.ndarray) and value.size <= _MOST_SHOWN:
        return f"array({show(value.tolist())})" if value.ndim else show(value.item())
    if type(value) in (list, tuple):
        items = ", ".join(map(show, value[:_MOST_SHOWN])) + CUT * (len(value) > _MOST_SHOWN)
        return f"[{items}]" if type(value) is list else f"({items}{',' * (len(value) == 1)})"
    if (not is_plain(value) and value is not None) or hasattr(value, "shape"):
        return f"a {type(value).__name__}{CUT}"
    text = repr(value).replace("`", "'")
    return text if len(text) <= LONGEST else text[:LONGEST] + CUT
