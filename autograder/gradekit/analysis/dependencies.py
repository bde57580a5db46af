"""Which earlier cells a cell may rest on. When in doubt, it does."""

import functools
import re
from collections import defaultdict
from collections.abc import Collection, Sequence

from gradekit.analysis.names import names_in

# Ways to affect later cells that no variable's name shows.
_UNTRACEABLE = re.compile(
    r"\b(open|global|exec|seed\w*|seterr|set_option|save\w*|to_(csv|json|pickle)|chdir|environ)\b"
    r"|sys\.path|import \*|(?m:^\s*[%!](?!matplotlib|time|%time|%capture))"
    r"|rcParams|\brc\(|style\.use|sns\.set|set_printoptions|\boptions\.|simplefilter|filterwarnings"
    r"|run_(line|cell)_magic\('(run|pylab|load_ext|cd)'"
)


@functools.lru_cache(maxsize=4096)
def acts_unseen(source: str) -> bool:
    return bool(_UNTRACEABLE.search(source))


def supporting(sources: Sequence[str], wanted: Collection[int]) -> set[int]:
    """The wanted cells, and those up to the last of them that could change what they do."""
    cells = [names_in(source) for source in sources[: max(wanted, default=-1) + 1]]
    # Calling plt.show(), or handing a function to another, does not make a cell a source of it.
    fixed = {name for names in cells for name in (*names.imports, *names.functions)}
    unseen = {n for n, source in enumerate(sources[: len(cells)]) if acts_unseen(source)}
    acting = {
        function
        for number, names in enumerate(cells)
        if number in unseen or names.kept_by_functions or names.changes_arguments
        for function in names.functions
    }
    touching = defaultdict(list)
    for number, names in enumerate(cells):
        for name in names.binds | (names.changes | names.hands_over) - fixed:
            touching[name].append(number)

    found: set[int] = set()
    pending = [*wanted, *unseen, *(n for n, names in enumerate(cells) if names.needs & acting)]
    while pending:
        if (number := pending.pop()) not in found:
            found.add(number)
            pending += (other for name in cells[number].needs for other in touching.pop(name, ()))
    return found
