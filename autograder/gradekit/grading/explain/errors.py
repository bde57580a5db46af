"""Python's error messages, in plain words."""

import difflib
import re
from collections.abc import Collection

from gradekit.analysis.names import BUILTIN

_NAN = "A calculation here gives NaN, as do 0 / 0, ∞ / ∞, and the log or root of a negative number."
_MEANINGS = (
    (r"TooManySteps", "Your code does not finish. Look for a loop that never ends."),
    (r"(Syntax|Indentation|Tab)Error: (?P<x>.*)", "Python could not read this line: {x}."),
    (r"UnboundLocalError: .*'(?P<x>\w+)'", "`{x}` is used before it has been given a value."),
    (r"UnboundLocalError", "A name is used before it has been given a value."),
    (r"TypeError: '(?P<x>tuple|str)' object does not support item", "A `{x}` cannot be changed."),
    (r"RecursionError", "The function keeps calling itself, and never stops."),
    (r"ZeroDivisionError", "Your code divides by zero."),
    (r"IndexError: .*(too many indices)", "An array is given more indices than it has dimensions."),
    (r"IndexError", "An index is outside the list or the array that it is used on."),
    (
        r"KeyError: .?(?P<x>\[.{1,60}?\]) not (found )?in",
        "{x} was not found. Is it looked for among the rows or among the columns?",
    ),
    (r"KeyError: (?P<x>.{1,60})", "There is no key or column called {x}."),
    (
        r"FloatingPointError: overflow",
        "A number here grows too large to hold, and becomes infinite.",
    ),
    (r"FloatingPointError: underflow", "A number here grows too small to hold, and becomes zero."),
    (r"FloatingPointError", _NAN),
    (r"OverflowError", "A number grew too large to hold."),
    (
        r"ValueError: .*shapes (?P<x>\(.*?\)) (and )?(?P<y>\(.*?\))",
        "Two arrays do not fit together: their shapes are {x} and {y}.",
    ),
    (
        r"ValueError: matmul: .*size (?P<x>\d+) is different from (?P<y>\d+)",
        "The two sides of `@` do not fit: their inner sizes are {y} and {x}.",
    ),
    (
        r"ValueError: The truth value",
        "A whole array is used where Python needs one True or False, as it does for `if`, `and`, "
        "`or` and `a < x < b`.",
    ),
    (
        r"ValueError: .* core dimension .*size (?P<x>\d+) is different from (?P<y>\d+)",
        "Two arrays do not fit together: one has size {y} where the other has {x}.",
    ),
    (
        r"ValueError: .* same number of dimensions.* has (?P<x>\d+) .* has (?P<y>\d+) ",
        "Arrays with {x} and {y} dimensions cannot be joined.",
    ),
    (
        r"ValueError: .* inconsistent numbers of samples: \[(?P<x>\d+), (?P<y>\d+)",
        "Two arrays should have a row for each sample, but they have {x} and {y} rows.",
    ),
    (r"ValueError: .* not in (list|tuple)", "The item that is looked for is not in the list."),
    (
        r"DimensionalityError: Cannot convert from '(?P<x>.*?)'.* to '(?P<y>.*?)'",
        "The units do not match: `{x}` cannot be converted to `{y}`.",
    ),
    (
        r"TypeError: Cannot interpret '(?P<x>\d+)' as a data type",
        "`{x}` is taken for the array's type. A shape is one argument, with brackets of its own.",
    ),
    (
        r"TypeError: loop of ufunc .* type (?P<x>\w+) which has no callable (?P<y>\w+)",
        "NumPy's `{y}` cannot be applied to a value of type `{x}`.",
    ),
    (
        r"TypeError: '(?P<x>[\w.]+)' object cannot be interpreted as an integer",
        "A whole number is needed here, but the value is of type `{x}`.",
    ),
    (
        r"TypeError: \w+ indices must be integers.* not '?(?P<x>[\w.]+)",
        "An index must be a whole number, but this one is of type `{x}`.",
    ),
    (r"ValueError: (?P<x>min|max)\(\) .*empty", "`{x}` is given an empty sequence."),
    (
        r"TypeError: '(type|builtin_f\w+|function|method)' object is not (subs|iter)",
        "The name of a function or a type is used as if it were a list.",
    ),
    (r"ValueError: .* is read-only", "This line changes an array that was passed in."),
    (r"ValueError: math domain", "A function such as `log` or `sqrt` is outside its domain."),
    (
        r"ValueError: (too many|not enough) values to unpack",
        "The number of names on the left of `=` differs from the number of values on the right.",
    ),
    (
        r"TypeError: only (length-1|size-1|0-dimensional) arrays",
        "A function that takes one number, such as those in `math`, was given an array.",
    ),
    (
        r"TypeError: .*(for \^|bitwise_xor)",
        "In Python `^` is not a power. Powers are written with `**`.",
    ),
    (
        r"\w+Error: .*NoneType",
        "A value is `None`. A function with no `return` gives that, and so do methods such as "
        "`sort` and `append`.",
    ),
    (
        r"TypeError: '(?P<x>[\w.]+)' object is not callable",
        "A value of type `{x}` is followed by round brackets, as if it were a function. "
        "Is a `*` missing, or should the brackets be square?",
    ),
    (
        r"TypeError: (argument of type )?'(?P<x>[\w.]+)' (object )?is not (subscriptable|iterable)",
        "A value of type `{x}` is used as if it were a list.",
    ),
    (
        r"TypeError: cannot unpack non-iterable (?P<x>[\w.]+)",
        "Several names are to be given values, but there is only one, of type `{x}`.",
    ),
    (
        r"TypeError: (?P<x>[\w.<>]+)\(\) (missing|takes|got)",
        "`{x}` is called with other arguments than it takes.",
    ),
    (
        r"TypeError: unsupported operand.* for (?P<op>\S+).*: '(?P<x>.+)' and '(?P<y>.+)'",
        "`{op}` cannot combine values of the types `{x}` and `{y}`.",
    ),
    (
        r"TypeError: '(?P<op>.+)' not supported between instances of '(?P<x>.+)' and '(?P<y>.+)'",
        "`{op}` cannot compare values of the types `{x}` and `{y}`.",
    ),
    (
        r'TypeError: can only concatenate (?P<x>\w+) \(not "(?P<y>.+)"',
        "`+` cannot combine values of the types `{x}` and `{y}`.",
    ),
    (
        r"TypeError: can't multiply sequence",
        "A list, a tuple or a text is multiplied as if it were a number or an array.",
    ),
    (
        r"AttributeError: '(builtin_f\w+|function|method)' object has no attribute '(?P<x>\w+)'",
        "What stands before `.{x}` is a function that is not called. Are its brackets missing?",
    ),
    (
        r"AttributeError: (module )?'(?P<x>[\w.]+)' (object )?has no attribute '(?P<y>\w+)'",
        "`{x}` has no method or attribute `{y}`.",
    ),
)
_UNKNOWN = re.compile(r"name '(\w+)' is not defined|has no attribute '(\w+)'")


def in_plain_words(name: str, message: str, known: Collection[str]) -> str:
    """Empty if there is nothing to add. `known` holds the words of the student's notebook."""
    text = f"{name}: {message}" if message else name
    matches = ((re.match(pattern, text), said) for pattern, said in _MEANINGS)
    meaning = next((said.format(**match.groupdict()) for match, said in matches if match), "")
    if not (unknown := _UNKNOWN.search(message)) or "NoneType" in message:
        return meaning
    meaning = meaning or f"The name `{unknown[1] or unknown[2]}` is not defined at that point."
    if spelling := likely_spelling(message, known):
        owner = "Python" if spelling in BUILTIN else "Your notebook"
        return f"{meaning} {owner} has `{spelling}`: check the spelling."
    return meaning


def likely_spelling(message: str, known: Collection[str]) -> str:
    """The known name that is nearest to the one that a NameError misses, if any is near."""
    unknown = _UNKNOWN.search(message)
    if not unknown or not (word := unknown[1]):
        return ""
    # The notebook's own names come first. `sort` is seldom `sorted`, nor `sum1` a misspelt `sum`.
    pythons = [n for n in known if abs(len(n) - len(word)) < 2 and not word.startswith(n)]
    for names in (set(known) - BUILTIN, pythons):
        others = {other.lower(): other for other in sorted(names) if other != word}
        if close := difflib.get_close_matches(word.lower(), others, n=1, cutoff=0.8):
            return others[close[0]]
    return ""
