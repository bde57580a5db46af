import random
import runpy
from pathlib import Path

disguise = runpy.run_path(Path(__file__).parents[1] / "benchmarks" / "disguises.py")["disguise"]

PROGRAM = '''
def search(x, seq):
    """Where x belongs.
    It may be the end."""
    i = 0
    size = len(seq)
    while i < size:
        if seq[i] >= x and x != 4:
            return i
        i += 1
    return size if seq else -1

def tidy(lst, limit=3):
    kept = []
    seen = kept
    for i in range(len(lst)):
        if lst[i] not in kept:
            seen += [lst[i]]
        elif lst[i] == 0:
            return sorted(kept, key=lambda i: -i)
        else:
            limit -= 1
    return [i * limit for i in kept if i != search(i, seq=lst)], "a, b = c"
'''


def behaviour(source):
    names, rng = {}, random.Random(0)
    exec(source, names)
    lists = [rng.choices(range(6), k=rng.randrange(7)) for _ in range(40)]
    return [(names["search"](len(values), values), names["tidy"](values)) for values in lists]


def test_disguises_differ_and_keep_behaviour():
    copies = [disguise(PROGRAM, random.Random(seed)) for seed in range(100)]
    assert len({PROGRAM, *copies}) > 95
    assert copies[0] == disguise(PROGRAM, random.Random(0))
    for copy in copies:
        assert behaviour(copy) == behaviour(PROGRAM), copy
