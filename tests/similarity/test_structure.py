"""What the comparison of code sees through, and what it still tells apart."""

import random

import pytest

from gradekit.similarity.structure.fingerprints import structure_of
from gradekit.similarity.traces import Answer, traces_of


def shape(*cells):
    return {piece for piece, _ in structure_of(cells, {"f", "g", "answer"})}


def function(body):
    return "def f(xs, k):\n" + "".join(f"    {line}\n" for line in body.split("\n"))


FILTER = "out = []\nfor x in xs:\n  if x > k:\n    out.append(x * x)\nreturn out"


@pytest.mark.parametrize(
    "copy",
    [
        '"""Mine."""\nr = list()\nfor v in xs:  # each\n  if k < v: r += [v ** 2]\nreturn (r)',
        "return [y * y for y in xs if not y <= k]",
        "r = []\nfor i in range(0, len(xs)):\n  v = xs[i]\n  if v > k: r = r + [v * v]\nreturn r",
        "r = []\nfor _, v in enumerate(xs):\n  if v <= k: continue\n  r.append(v * v)\nreturn r",
        "i = 0\nr = []\nwhile i < len(xs):\n  if xs[i] > k:\n    r.append(xs[i] * xs[i])\n"
        "  i += 1\nanswer_2 = r\nreturn answer_2",
        "junk = 0\nfor j in range(9):\n  junk += j\nif False:\n  k = 1\nprint(junk)\n" + FILTER,
        "if xs is None or k is None:\n  return None\n" + FILTER,
        "ok = isinstance(xs, list)\nif not ok: return []\nif type(k) != int: return 0\n" + FILTER,
    ],
)
def test_disguises_change_nothing(copy):
    assert shape(function(copy)) == shape(function(FILTER)) != set()


@pytest.mark.parametrize(
    ("one", "other"),
    [
        ("if xs:\n  return 1\nreturn k", "if len(xs) == 0:\n  return k\nelse:\n  return 1"),
        ("if xs:\n  return 1\nreturn k", "return k if not xs else 1"),
        ("return k in xs", "if k not in xs:\n  return False\nreturn True"),
        ("while xs:\n  xs.pop(1)", "while True:\n  if not xs: break\n  xs.pop(2 - 1)"),
        (
            "while k:\n  k = g(k)\nreturn xs",
            "while True:\n  a = 0\n  if a: print(1)\n  if not k:\n    b = 1\n    break\n"
            "  k = g(k)\nreturn xs",
        ),
        ("if not xs: g(k)", "if len(xs) < 1: g(k)"),
        ("if not xs: g(k)", "if xs == (): g(k)"),
        ("for i in range(k): g(i)", "i = 0\nwhile i <= k - 1:\n  g(i)\n  i += 1"),
        ("for i in range(k): g(i)", "i = 0\nwhile i != k:\n  g(i)\n  i += 1"),
        ("for i in range(k): g(i)", "i = 0\nwhile k != i:\n  g(i)\n  i += 1"),
        ("if xs:\n  return 1\nreturn k", "if xs:\n  r = 1\nelse:\n  r = k\nreturn r"),
        ("if xs or k:\n  return 1\nreturn 2", "if xs:\n  return 1\nelif k:\n  return 1\nreturn 2"),
        ("while k:\n  xs = g(xs)\nreturn xs", "a = xs\nwhile k:\n  a = g(a)\nreturn a"),
        ("xs.sort(key=g)\nreturn xs", "return sorted(xs, key=g)"),
        ("if xs and k:\n  g(k)", "if k:\n  if xs:\n    g(k)"),
        ("return 1 / (1 + np.exp(-xs))", "import numpy as n\ne = n.exp(-xs)\nreturn 1.0 / (e + 1)"),
    ],
)
def test_equal_forms(one, other):
    assert shape(function(one)) == shape(function(other))


def test_order_cells_and_unused_functions_do_not_matter():
    f, g = function(FILTER), "def g(a):\n    b = 1\n    c = 2\n    return a * b - c"
    swapped = "def g(a):\n    c = 2\n    b = 1\n    return b * a - c"
    assert shape(f + g) == shape(swapped, "def spare(n):\n    return n % 7", f)
    helper = f.replace("def f", "def out") + "def g(a):\n    return out(a, 1)"
    assert shape(helper) == shape(helper.replace("out(", "keep("))  # a variable had its name
    assert shape("t = g(3)\nanswer = t + 1") == shape("answer = 1 + g(3)")


@pytest.mark.parametrize(
    "change",
    [
        ("x > k", "x >= k"),
        ("x * x", "x * k"),
        ("[]", "[0]"),
        ("out = []", "if k is None: k = g(xs)\nout = []"),
        ("out = []", "if k < 0: return None\nout = []"),
    ],
)
def test_other_code_is_told_apart(change):
    assert shape(function(FILTER.replace(*change))) != shape(function(FILTER))


def test_any_text_gives_traces_on_its_own_lines():
    lines = [
        *("def f(xs, k):", "for x in xs:", "while k < 3:", "if not k:", "else:", "try:"),
        *("except E:", "with g() as h:", "class C:", "match k:", "case 1:", "async def g():"),
        *("return", "k += 1", "a, *b = xs", "xs.append()", "xs[1:] = {**k}", "range()", "'''"),
        *("x = [y for y in xs if y][k]", "%time g(lambda *a: f'{a!r}')", "break", "del k", "# é"),
    ]
    rng = random.Random(16)
    for _ in range(500):
        code, depth = [], 0
        for line in rng.choices(lines, k=rng.randint(1, 6)):
            code.append("  " * depth + line)
            depth = depth + 1 if line.endswith(":") else rng.randint(0, depth)
        answer = Answer(("\n".join([*code, "  " * depth + "g(k)"]),))
        for pieces in traces_of(answer, {"f"}).values():
            assert all(1 <= n <= len(code) + 1 for _, places in pieces for n in places)


def test_code_that_doubles_or_nests_without_end_stays_small():
    doubling = "a = k\n" + "a = a + a\n" * 200 + "return a"
    assert len(structure_of([function(doubling)], {"f"})) < 30_000
    for opening, closing in (("(", ") ** 2"), ("0 < (", ") < 1")):
        assert 0 < len(structure_of([f"x = {opening * 50}k{closing * 50}"], {"x"})) < 30_000
    unpacked = "a[0], " * 300 + "b = " + "g(k) + " * 100 + "k"
    assert 0 < len(structure_of([unpacked], {"b"})) < 30_000
    assert isinstance(structure_of(["x = " + "1 + " * 5000 + "1"], {"x"}), list)
