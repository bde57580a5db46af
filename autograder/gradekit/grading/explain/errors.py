"""Python's error messages, in plain words."""

import difflib
import re
from collections.abc import Collection

from gradekit.analysis.names import BUILTIN

_MEANINGS = (
    (r"TooManySteps", "Your code does not finish. Look for a loop that never ends."),
    (r"(Syntax|Indentation|Tab)Error: (?P<x>.*)", "Python could not read this line: {x}."),
    (r"UnboundLocalError: .*'(?P<x>\w+)'", "`{x}` is used before it has been given a value."),
    (r"UnboundLocalError", "A name is used before it has been given a value."),
    (r"TypeError: '(?P<x>tuple|str)' object does not support item", "A `{x}` cannot be changed."),
    (r"RecursionError", "The function keeps calling itself, and never stops."),
    (r"ZeroDivisionError", "Your code divides by zero."),
    (r"IndexError: .*(too many indices)", "An array is given more indices than it has dimensions."),
    (r"IndexError", "An index is outside a list or an array, which may be empty."),
    (
        r"KeyError: .?(?P<x>\[.{1,60}?\]) not (found )?in",
        "{x} is not among the rows, or the columns, in which it is looked for.",
    ),
    (r"KeyError: (?P<x>.{1,60})", "There is no key or column called {x}."),
    (
        r"FloatingPointError: overflow",
        "A number here grows too large to hold, and becomes infinite.",
    ),
    (r"FloatingPointError: underflow", "A number here grows too small to hold, and becomes zero."),
    (r"FloatingPointError", "A calculation here has no value, as with 0 / 0, and gives NaN."),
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
        "`if`, `and` and `or` need one True or False, but were given a whole array of them.",
    ),
    (r"ValueError: (?P<x>min|max)\(\) .*empty", "`{x}` is given an empty sequence."),
    (
        r"TypeError: '(type|builtin_f\w+|function|method)' object is not (subs|iter)",
        "The name of a function or a type is used as if it were a list.",
    ),
    (r"ValueError: .* is read-only", "This line changes an array that is not its own to change."),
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
        r"TypeError: '(?P<x>[\w.]+)' object is not (subscriptable|iterable)",
        "A value of type `{x}` is used as if it were a list.",
    ),
    (
        r"TypeError: (?P<x>[\w.<>]+)\(\) (missing|takes|got)",
        "`{x}` is called with other arguments than it takes.",
    ),
    (
        r"TypeError: (unsupported operand|can only concat|can't multiply|.*not supported betw)",
        "Two values are combined whose types do not go together.",
    ),
    (
        r"AttributeError: (module )?'(?P<x>[\w.]+)' (object )?has no attribute '(?P<y>\w+)'",
        "`{x}` has nothing called `{y}`.",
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
    meaning = meaning or f"Nothing is called `{unknown[1] or unknown[2]}` at that point."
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
