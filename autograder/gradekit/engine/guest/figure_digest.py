"""A digest of all that decides how a figure looks, which is far quicker than drawing it."""

import hashlib
import pickle
import sys
import types
from typing import Any

import numpy as np

_LIBRARIES = {"matplotlib", "mpl_toolkits", "numpy", "pandas", "seaborn", "cycler", "dateutil"}
_NEARLY_CONSTANT = 1e-3


def figure_digest(figure: Any, options: dict[str, Any]) -> str:
    """Empty if the figure holds something that a pickle cannot describe."""
    digest, settings = hashlib.sha256(), dict.copy(sys.modules["matplotlib"].rcParams)
    try:
        _Describer(types.SimpleNamespace(write=digest.update)).dump((figure, options, settings))
    except Exception:
        return ""
    return digest.hexdigest()


class _Describer(pickle.Pickler):
    def reducer_override(self, thing: Any) -> Any:
        if isinstance(thing, sys.modules["matplotlib.transforms"].TransformNode):
            # Its parents are kept by their addresses, and only to tell them when it changes.
            return type(thing), (), vars(thing) | {"_parents": None}
        if type(thing) is np.ndarray and thing.dtype == float and thing.ndim and thing.size:
            return tuple, (_to_seven_digits(thing),)
        if isinstance(thing, (type, types.FunctionType)):
            library = thing.__module__.partition(".")[0]
            if library not in _LIBRARIES and library not in sys.stdlib_module_names:
                raise pickle.PicklingError("A pickle has only the name of a notebook's function.")
        return NotImplemented


def _to_seven_digits(values: Any) -> tuple[Any, ...]:
    """Right answers round differently. That can show only where values are nearly constant."""
    with np.errstate(all="ignore"):
        varies = np.ptp(values, axis=0) > _NEARLY_CONSTANT * np.abs(values).max(axis=0)
        fractions, powers = np.frexp(values)
        rounded = np.where(varies, fractions.astype(np.float32), fractions)
    return values.shape, rounded.tobytes(), powers.tobytes()
