"""The kinds of value that cross by value: how each is taken apart, and put together again.

Putting together runs in the judge, on parts that a student chose. So it only ever calls the
constructors named here, and none of them evaluates text.
"""

import base64
import builtins
import contextlib
import datetime
import decimal
import fractions
import importlib
import pathlib
import re
import sys
import zoneinfo
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

_SYMBOL = re.compile(r"[\w\\{}^]{1,100}")  # sympy's lambdify pastes names into code
_PLAIN_TYPES: dict[str, Any] = {
    repr(kind): kind
    for kind in (
        *(type(None), bool, int, float, complex, str, bytes, list, tuple, dict, set, frozenset),
        *(range, np.ndarray, *(t for t in np.sctypeDict.values() if t is not np.object_)),
    )
}


class Form(NamedTuple):
    split: Callable[[Any], tuple[Any, ...]]
    join: Callable[..., Any]


def form_of(value: Any) -> str | None:
    """The key in FORMS. Libraries are told by name, so that none is imported for the question."""
    kind = type(value)
    family = str(kind.__module__).partition(".")[0]
    if (name := f"{family}.{kind.__name__}") in FORMS:
        return name
    if family == "pandas":
        return _pandas_form(value)
    if family == "sympy" or hasattr(kind, "is_Function"):
        return _sympy_form(value)
    if family == "scipy" and str(kind.__module__).startswith("scipy.sparse._"):
        return "sparse"
    if family == "numpy" and isinstance(value, (np.generic, np.dtype)):
        return "dtype" if isinstance(value, np.dtype) else "numpy scalar"
    return None


def _pandas_form(value: Any) -> str | None:
    pandas = _library("pandas")
    if isinstance(value, pandas.Index):
        return "pandas.Index"
    if isinstance(value, pandas.api.extensions.ExtensionArray):
        return "pandas array"
    return "pandas dtype" if isinstance(value, pandas.api.extensions.ExtensionDtype) else None


def _sympy_form(value: Any) -> str | None:
    sympy = _library("sympy")
    if isinstance(value, sympy.MatrixBase):
        return "sympy matrix"
    return "sympy" if isinstance(value, sympy.Basic) else None


def _library(name: str) -> Any:
    return sys.modules.get(name) or importlib.import_module(name)


def _split_type(kind: type) -> tuple[str]:
    if _PLAIN_TYPES.get(name := repr(kind)) is not kind:
        raise TypeError(name)
    return (name,)


def _split_array(array: Any) -> tuple[Any, ...]:
    if array.dtype.hasobject and array.dtype != object:
        raise TypeError("records that hold objects")
    content = array.ravel().tolist() if array.dtype == object else array.tobytes()
    return np.lib.format.dtype_to_descr(array.dtype), array.shape, content


def _join_array(described: Any, shape: tuple[int, ...], content: Any) -> Any:
    dtype = np.lib.format.descr_to_dtype(described)
    if dtype.hasobject:
        return np.fromiter(content, object, len(content)).reshape(shape)
    if not dtype.itemsize:
        return np.zeros(shape, dtype)
    return np.frombuffer(bytearray(content), dtype).reshape(shape)


def _column(values: Any) -> Any:
    """The array behind a Series or an Index."""
    return values.to_numpy() if isinstance(values.dtype, np.dtype) else values.array


def _split_frame(frame: Any) -> tuple[Any, ...]:
    dtypes = set(frame.dtypes)
    if len(dtypes) == 1 and isinstance(*dtypes, np.dtype):  # type: ignore[call-arg]
        return frame.to_numpy(), frame.index, frame.columns
    return [_column(column) for _, column in frame.items()], frame.index, frame.columns


def _join_frame(content: Any, index: Any, columns: Any) -> Any:
    pandas = _library("pandas")
    if isinstance(content, np.ndarray):
        return pandas.DataFrame(content, index, columns, dtype=content.dtype)
    series = {n: pandas.Series(values, dtype=values.dtype) for n, values in enumerate(content)}
    frame = pandas.DataFrame(series, index=range(len(index)))
    frame.index, frame.columns = index, columns
    return frame


def _join_index(values: Any, name: Any, frequency: str | None) -> Any:
    index = _library("pandas").Index(values, dtype=values.dtype, name=name, tupleize_cols=False)
    if frequency and values.dtype.kind in "mM":
        with contextlib.suppress(ValueError):  # not every offset has a name
            index.freq = frequency
    return index


def _split_sympy(value: Any) -> tuple[Any, ...]:
    sympy, name = _library("sympy"), type(value).__name__
    if getattr(sympy.S, name, None) is value or value is sympy.true or value is sympy.false:
        return "constant", name
    if type(value) is sympy.Symbol and _is_harmless(value.name):
        return "symbol", value.name, value.assumptions0
    if value.is_Rational:
        return "rational", int(value.p), int(value.q)
    if value.is_Float:
        return "float", tuple(map(int, value._mpf_)), value._prec
    if isinstance(value, sympy.core.function.AppliedUndef) and _is_harmless(name):
        return "unknown function", name, *value.args
    if not value.args or _sympy_class(name) is not type(value):
        raise TypeError(name)
    return "node", name, *value.args


def _join_sympy(kind: str, first: Any, *rest: Any) -> Any:
    sympy = _library("sympy")
    if kind == "constant":
        known = {"BooleanTrue": sympy.true, "BooleanFalse": sympy.false}
        return _expressions([known[first] if first in known else getattr(sympy.S, first)])[0]
    if kind == "rational":
        return sympy.Rational(int(first), int(rest[0]))
    if kind == "float":
        return sympy.Float._new(tuple(map(int, first)), int(rest[0]), zero=False)
    if kind == "node":
        node = _sympy_class(first)
        as_written = {"evaluate": False} if node in (sympy.Add, sympy.Mul, sympy.Pow) else {}
        return node(*_expressions(rest), **as_written)
    if not _is_harmless(first):
        raise ValueError(first)
    if kind == "symbol":
        return sympy.Symbol(first, **rest[0])
    return sympy.Function(first)(*_expressions(rest))


def _sympy_class(name: str) -> Any:
    sympy = _library("sympy")
    found = vars(sympy).get(name) or vars(sympy.functions.elementary.piecewise).get(name)
    if not (isinstance(found, type) and issubclass(found, sympy.Basic)):
        raise TypeError(name)
    return found


def _expressions(parts: Any) -> list[Any]:
    """sympy would evaluate any text among them."""
    if not all(isinstance(part, _library("sympy").Basic) for part in parts):
        raise TypeError("not an expression")
    return list(parts)


def _is_harmless(name: str) -> bool:
    return bool(_SYMBOL.fullmatch(name)) and "__" not in name and not hasattr(builtins, name)


def _join_sympy_matrix(frozen: bool, rows: int, columns: int, items: list[Any]) -> Any:
    sympy = _library("sympy")
    kind = sympy.ImmutableMatrix if frozen else sympy.Matrix
    return kind(int(rows), int(columns), _expressions(items))


def join_quantity(magnitude: Any, units: Any) -> Any:
    """In the notebook's own registry, as pint refuses to mix two."""
    pint = _library("pint")
    own = (v for v in vars(sys.modules["__main__"]).values() if type(v) is pint.UnitRegistry)
    registry = next(own, None) or pint.get_application_registry()
    return registry.Quantity.from_tuple((magnitude, units))


def _split_sparse(matrix: Any) -> tuple[Any, ...]:
    points = matrix.tocoo()
    is_array = isinstance(matrix, _library("scipy.sparse").sparray)
    return is_array, matrix.format, matrix.shape, points.data, points.coords


def _join_sparse(is_array: bool, layout: str, shape: Any, data: Any, places: Any) -> Any:
    sparse = _library("scipy.sparse")
    kind = sparse.coo_array if is_array else sparse.coo_matrix
    return kind((data, places), shape=shape).asformat(layout)


def _plain_zone(zone: Any, moment: Any = None) -> Any:
    """A zone of pytz or dateutil crosses by its name if it has one, and else as its offset."""
    if zone is None or form_of(zone):
        return zone
    if zone.utcoffset(None) is None:
        name = getattr(zone, "zone", "") or getattr(zone, "_filename", "")
        with contextlib.suppress(KeyError, ValueError):
            named = zoneinfo.ZoneInfo(name.rpartition("zoneinfo/")[2])
            if moment is None or moment.replace(tzinfo=named).utcoffset() == moment.utcoffset():
                return named
    offset = (moment or datetime.datetime.now(zone)).utcoffset()
    return datetime.timezone(offset or datetime.timedelta())


def _with_zone(kind: Any) -> Form:
    return Form(
        lambda t: (t.replace(tzinfo=None).isoformat(), _plain_zone(t.tzinfo, t), t.fold),
        lambda text, zone, fold: kind.fromisoformat(text).replace(tzinfo=zone, fold=fold),
    )


def _join_timestamp(instant: Any, zone: Any) -> Any:
    stamp = _library("pandas").Timestamp(instant)
    return stamp if zone is None else stamp.tz_localize("UTC").tz_convert(zone)


def _pandas(name: str, split: Callable[[Any], tuple[Any, ...]]) -> dict[str, Form]:
    """A class whose constructor takes the parts as they are."""
    return {f"pandas.{name}": Form(split, lambda *parts: getattr(_library("pandas"), name)(*parts))}


FORMS: dict[str, Form] = {
    "builtins.int": Form(lambda n: (hex(n),), lambda digits: int(digits, 16)),
    "builtins.complex": Form(lambda z: (z.real, z.imag), complex),
    "builtins.bytes": Form(lambda b: (base64.b64encode(b).decode(),), base64.b64decode),
    "builtins.bytearray": Form(lambda b: (bytes(b),), bytearray),
    "builtins.tuple": Form(tuple, lambda *items: items),
    "builtins.frozenset": Form(tuple, lambda *items: frozenset(items)),
    "builtins.range": Form(lambda r: (r.start, r.stop, r.step), range),
    "builtins.slice": Form(lambda s: (s.start, s.stop, s.step), slice),
    "builtins.dict_keys": Form(tuple, lambda *keys: dict.fromkeys(keys).keys()),
    "builtins.dict_values": Form(tuple, lambda *values: dict(enumerate(values)).values()),
    "builtins.dict_items": Form(tuple, lambda *items: dict(items).items()),
    "builtins.type": Form(_split_type, _PLAIN_TYPES.__getitem__),
    "fractions.Fraction": Form(lambda f: f.as_integer_ratio(), fractions.Fraction),
    "decimal.Decimal": Form(lambda d: (str(d),), decimal.Decimal),
    "pathlib.PosixPath": Form(lambda path: (str(path),), pathlib.Path),
    "datetime.date": Form(lambda d: (d.isoformat(),), datetime.date.fromisoformat),
    "datetime.time": _with_zone(datetime.time),
    "datetime.datetime": _with_zone(datetime.datetime),
    "datetime.timezone": Form(lambda zone: zone.__getinitargs__(), datetime.timezone),
    "zoneinfo.ZoneInfo": Form(lambda zone: ("" + zone.key,), zoneinfo.ZoneInfo),
    "datetime.timedelta": Form(lambda d: (d.days, d.seconds, d.microseconds), datetime.timedelta),
    "dtype": Form(lambda d: (np.lib.format.dtype_to_descr(d),), np.lib.format.descr_to_dtype),
    "numpy scalar": Form(
        lambda x: _split_array(np.asarray(x)), lambda *parts: _join_array(*parts)[()]
    ),
    "numpy.nan": Form(lambda _: (), lambda: np.nan),  # code may look for it with `is` or `in`
    "numpy.ndarray": Form(_split_array, _join_array),
    "numpy.recarray": Form(lambda a: (np.asarray(a),), lambda a: a.view(np.recarray)),
    "numpy.matrix": Form(lambda m: (np.asarray(m),), lambda a: a.view(np.matrix)),
    "numpy.MaskedArray": Form(lambda a: (a.data, np.ma.getmaskarray(a)), np.ma.MaskedArray),
    "numpy.poly1d": Form(lambda p: (p.coeffs,), np.poly1d),
    "pandas.DataFrame": Form(_split_frame, _join_frame),
    **_pandas("Series", lambda s: (_column(s), s.index, s.dtype, s.name)),
    **_pandas("RangeIndex", lambda i: (i.start, i.stop, i.step, None, False, i.name)),
    **_pandas("MultiIndex", lambda i: (list(i.levels), list(i.codes), None, list(i.names))),
    **_pandas("CategoricalDtype", lambda d: (d.categories, d.ordered)),
    **_pandas("DatetimeTZDtype", lambda d: (d.unit, _plain_zone(d.tz))),
    **_pandas("Interval", lambda i: (i.left, i.right, i.closed)),
    **_pandas("Period", lambda p: (str(p), p.freqstr)),
    **_pandas("Timedelta", lambda d: (d.to_timedelta64(),)),
    "pandas.NaTType": Form(lambda _: (), lambda: _library("pandas").NaT),
    "pandas.NAType": Form(lambda _: (), lambda: _library("pandas").NA),
    "pandas.Timestamp": Form(
        lambda t: (t.to_datetime64(), _plain_zone(t.tzinfo, t)), _join_timestamp
    ),
    "pandas.Index": Form(lambda i: (_column(i), i.name, getattr(i, "freqstr", None)), _join_index),
    "pandas.Categorical": Form(
        lambda c: (c.codes, c.dtype),
        lambda codes, dtype: _library("pandas").Categorical.from_codes(codes, dtype=dtype),
    ),
    "pandas array": Form(
        lambda a: (a.to_numpy(object), a.dtype), lambda *parts: _library("pandas").array(*parts)
    ),
    "pandas dtype": Form(
        lambda d: (str(d),), lambda name: _library("pandas").api.types.pandas_dtype(name)
    ),
    "sparse": Form(_split_sparse, _join_sparse),
    "sympy": Form(_split_sympy, _join_sympy),
    "sympy matrix": Form(
        lambda m: (isinstance(m, _library("sympy").Basic), m.rows, m.cols, m.flat()),
        _join_sympy_matrix,
    ),
    "pint.Quantity": Form(lambda q: q.to_tuple(), join_quantity),
    "pint.Unit": Form(lambda u: (1 * u).to_tuple(), lambda *parts: join_quantity(*parts).units),
}
