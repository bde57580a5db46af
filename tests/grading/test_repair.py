"""However a right submission was edited or saved, it keeps its marks. On both engines."""

import contextlib
import copy
import json

import nbformat
import pytest
from graders import RIGHT, by_id, grader_for, outcomes, place, plain_cells
from hypothesis import given, settings
from hypothesis import strategies as st
from support import answer, autotest, code, markdown, notebook

from gradekit.grading.repair.rebuild import repair

FULL = ["passed", "passed", "passed", "to be marked"]


@pytest.fixture(scope="module")
def grader(tmp_path_factory):
    with grader_for(tmp_path_factory.mktemp("course"), plain_cells()) as made:
        yield made


@pytest.fixture(scope="module")
def on_the_kernel(tmp_path_factory):
    with grader_for(tmp_path_factory.mktemp("course"), plain_cells(), sandbox=False) as made:
        yield made


def cell(nb, grade_id):
    return nb["cells"][place(nb, grade_id)]


def take(nb, grade_id):
    return nb["cells"].pop(place(nb, grade_id))


def insert(nb, grade_id, *cells, offset=1):
    at = place(nb, grade_id) + offset
    nb["cells"][at:at] = cells


def strip(nb, ids=True):
    nb["metadata"] = {}
    for each in nb["cells"]:
        each["metadata"] = {}
        if ids:
            each.pop("id", None)


def split(nb, grade_id, line, keep_metadata=False):
    lines = cell(nb, grade_id)["source"].split("\n")
    cell(nb, grade_id)["source"] = "\n".join(lines[:line])
    second = copy.deepcopy(cell(nb, grade_id)) if keep_metadata else code("")
    insert(nb, grade_id, {**second, "id": "second-half", "source": "\n".join(lines[line:])})


def afresh(nb, grade_id, stub, offset):
    text = cell(nb, grade_id)["source"]
    cell(nb, grade_id)["source"] = stub
    insert(nb, grade_id, (markdown if grade_id == "why" else code)(text), offset=offset)


def colab(nb):
    nb.update(
        nbformat_minor=0,
        metadata={"colab": {}, "widgets": {"x": {}}, "kernelspec": {"name": "gone"}},
    )
    for each in nb["cells"]:
        each["metadata"]["id"] = each.pop("id", "new")
        each["source"] = each["source"].splitlines(keepends=True)
    nb["cells"].insert(
        0, {**markdown("<a href='x'>Open in Colab</a>"), "metadata": {"id": "view-in-github"}}
    )


def deepnote(nb):
    nb.update(nbformat_minor=0, metadata={"deepnote": {}})
    for each in nb["cells"]:
        each.update(block_group="a", execution_count=None)
        each["metadata"].update(
            cell_id="d" + each.pop("id", ""), deepnote_cell_type=each["cell_type"]
        )


def windows(nb):
    for each in nb["cells"]:
        each["source"] = each["source"].replace("\n", "\r\n")


def older_release(nb):
    cell(nb, "square-test")["source"] = "assert square(2) == 4"
    cell(nb, "fourth")["metadata"]["nbgrader"]["grade_id"] = "old-name"
    cell_of_old = autotest("removed-test", "total = 0\nassert False")
    insert(nb, "total", cell_of_old)


def reused_copy(nb):
    fourth = take(nb, "fourth")
    insert(
        nb,
        "fourth-test",
        {**copy.deepcopy(cell(nb, "square")), "source": fourth["source"]},
        offset=0,
    )


def merged(nb, into, other, leave=False):
    cell(nb, into)["source"] += "\n" + cell(nb, other)["source"]
    cell(nb, other).update(source="") if leave else take(nb, other)


def switched_off(nb):
    cell(nb, "total").update(cell_type="raw", source="total = 0")
    insert(nb, "total", code(RIGHT["total"]), offset=0)


def indented_under_a_function(nb):
    cell(nb, "total")["source"] = "    total = 20"
    insert(nb, "total", code("def show(x):\n    return x"), offset=0)


def indented_under_a_loop(nb):
    cell(nb, "total")["source"] = "total = 10\nfor i in range(5):\n    total += i"
    insert(nb, "total", code("    total / 0"))


def timed_and_reused(nb):
    cell(nb, "total")["source"] = "%%time\n" + RIGHT["total"]
    insert(nb, "total-test", code("total = 0"))


def import_in_locked_cell(nb):
    cell(nb, "constants")["source"] = "OFFSET = 0\nimport google.colab\nimport math\nTWO = 2"
    cell(nb, "square")["source"] = "def square(x):\n    return math.pow(x, TWO)"


def helper_at_the_end(nb):
    cell(nb, "square")["source"] = "def square(x):\n    return times(x, x)"
    nb["cells"] += [code("import operator"), code("times = operator.mul")]


def typed_into_the_question(nb):
    nb["cells"][place(nb, "why") - 1]["source"] += "\n\n" + RIGHT["why"]
    cell(nb, "why")["source"] = "YOUR ANSWER HERE"


def pasted_at_the_end(nb, answers, ids=True):
    """A second copy of the whole notebook, while the first has a cell of the student's own."""
    pasted = {"cells": copy.deepcopy(nb["cells"])}
    for grade_id, text in answers.items():
        cell(pasted, grade_id)["source"] = text
    cell(nb, "total")["source"] = "total = OFFSET"
    insert(nb, "total", code("total += square(3) + 1"))
    take(nb, "square-test")
    if not ids:
        strip(pasted)
    nb["cells"] += pasted["cells"]


def copied_test_as_helper(nb, kept=""):
    helper = f"{kept}\nTWO = 2\ndef power(x):\n    return x**TWO"
    insert(nb, "square", {**cell(nb, "square-test"), "source": helper}, offset=0)
    cell(nb, "square")["source"] = "square = power"


def added_cells_swapped(nb):
    cell(nb, "total")["source"] = "total = OFFSET + rest"
    insert(nb, "total", code("rest = sum(parts)"), code("parts = [4]\nparts.append(6)"), offset=0)


def added_cells_under_a_moved_answer(nb):
    cell(nb, "square")["source"] = "def square(x):\n    return x ** powers[-1]\npowers = []"
    nb["cells"] += [take(nb, "square"), code("two = 2"), code("powers.append(two)")]


def setting_added_to_a_test(nb):
    cell(nb, "square-test")["source"] += "\nfive = 5; TEN = 2 * five"
    cell(nb, "total")["source"] = "total = OFFSET + TEN"


STUB = "def square(x):\n    # YOUR CODE HERE\n    raise NotImplementedError()"
BLANKS = {"square": STUB, "fourth": "", "total": "", "why": "YOUR ANSWER HERE"}
EDITS = {
    "test deleted": lambda nb: take(nb, "square-test"),
    "test edited": lambda nb: cell(nb, "total-test").update(source="assert False"),
    "cell duplicated": lambda nb: insert(nb, "total", copy.deepcopy(cell(nb, "total"))),
    "answer turned into Markdown": lambda nb: cell(nb, "square").update(cell_type="markdown"),
    "metadata and ids stripped": strip,
    "answer split in a function": lambda nb: split(nb, "square", 2),
    "answer moved below its test": lambda nb: nb["cells"].append(take(nb, "square")),
    "Colab": colab,
    "untouched": lambda nb: None,
    "set-up deleted": lambda nb: nb["cells"].__delitem__(slice(1, 3)),
    "test duplicated": lambda nb: nb["cells"].insert(0, copy.deepcopy(cell(nb, "total-test"))),
    "stub left beside a copy": lambda nb: insert(
        nb, "square", {**cell(nb, "square"), "source": STUB}
    ),
    "answer fenced in Markdown": lambda nb: cell(nb, "square").update(
        cell_type="markdown", source=f"```python\n{RIGHT['square']}\n```"
    ),
    "written answer turned into code": lambda nb: cell(nb, "why").update(cell_type="code"),
    "test turned into raw": lambda nb: cell(nb, "total-test").update(cell_type="raw"),
    "metadata stripped": lambda nb: strip(nb, ids=False),
    "metadata mangled": lambda nb: [c.update(metadata={"nbgrader": [1]}) for c in nb["cells"]],
    "points raised": lambda nb: cell(nb, "total-test")["metadata"]["nbgrader"].update(points=99),
    "answer split between statements": lambda nb: split(nb, "total", 1),
    "answer split with its metadata": lambda nb: split(nb, "total", 1, keep_metadata=True),
    "function split with its metadata": lambda nb: split(nb, "square", 1, keep_metadata=True),
    "split, then stripped": lambda nb: (split(nb, "square", 2), split(nb, "total", 1), strip(nb)),
    "all cells reversed": lambda nb: nb["cells"].reverse(),
    "moved, then stripped": lambda nb: (nb["cells"].append(take(nb, "square")), strip(nb)),
    "typed afresh above the stub": lambda nb: afresh(nb, "square", STUB, 0),
    "typed afresh below the test": lambda nb: afresh(nb, "square", STUB, 2),
    "written answer in a new cell": lambda nb: afresh(nb, "why", "YOUR ANSWER HERE", 1),
    "written answer in the question": typed_into_the_question,
    "copy of one answer cell holds another": reused_copy,
    "two answers in the first cell": lambda nb: merged(nb, "square", "fourth"),
    "two answers in the second cell": lambda nb: merged(nb, "fourth", "square"),
    "import added to a locked cell": import_in_locked_cell,
    "helper defined at the end": helper_at_the_end,
    "name reassigned later": lambda nb: insert(nb, "total-test", code("total = square = None")),
    "spare cells fail": lambda nb: insert(
        nb, "square", code("input()"), code("1 +"), code("import sys; sys.exit()")
    ),
    "older release": older_release,
    "old attempt switched off": switched_off,
    "two answers in one cell, stub left": lambda nb: merged(nb, "square", "fourth", leave=True),
    "answer merged into its test": lambda nb: merged(nb, "square-test", "square"),
    "indented answer under a function": indented_under_a_function,
    "indented scratch under a loop": indented_under_a_loop,
    "timed answer, name reused later": timed_and_reused,
    "prose round a fenced answer": lambda nb: cell(nb, "square").update(
        cell_type="markdown", source=f"Mine:\n```\n{RIGHT['square']}\n```\nDone!"
    ),
    "cells numbered afresh": lambda nb: nb.update(
        notebook(
            [
                code("\n".join(RIGHT[k] for k in ("square", "fourth", "total"))),
                markdown(RIGHT["why"]),
            ]
        )
    ),
    "blank copy pasted at the end": lambda nb: pasted_at_the_end(nb, BLANKS),
    "blank copy pasted without ids": lambda nb: pasted_at_the_end(nb, BLANKS, ids=False),
    "copied test holds a helper": copied_test_as_helper,
    "helper added to a copied test": lambda nb: copied_test_as_helper(nb, "assert np"),
    "added cells swapped": added_cells_swapped,
    "added cells under a moved answer": added_cells_under_a_moved_answer,
    "setting added to a test": setting_added_to_a_test,
    "Deepnote": deepnote,
    "Windows line ends": windows,
}


def assert_full_marks(graded):
    assert outcomes(graded.result) == FULL
    assert graded.result.score == 7
    executed = json.loads(graded.notebooks["ps1.ipynb"])
    nbformat.validate(nbformat.from_dict(executed))
    assert RIGHT["why"] in cell(executed, "why")["source"]


@pytest.mark.parametrize("name", EDITS)
def test_edit_keeps_the_marks_and_raises_no_flag(grader, name):
    nb = grader.notebook(RIGHT)
    EDITS[name](nb)
    graded = grader.grade(nb)
    assert_full_marks(graded)
    assert graded.result.flags == []
    if name in ("test deleted", "test edited", "cell duplicated", "metadata stripped", "untouched"):
        assert bool(graded.result.notes) == (name != "untouched")


@pytest.mark.parametrize(
    "names",  # several at once, as each notebook starts kernels and repair runs no code
    [
        "test deleted, test edited, cell duplicated, answer turned into Markdown, "
        "answer moved below its test, Colab",
        "answer split in a function, metadata and ids stripped",
    ],
)
def test_edits_keep_the_marks_on_the_kernel_engine(on_the_kernel, names):
    nb = on_the_kernel.notebook(RIGHT)
    for name in names.split(", "):
        EDITS[name](nb)
    graded = on_the_kernel.grade(nb)
    assert_full_marks(graded)
    assert graded.result.flags == []


def random_edit(nb, kind, one, other):
    cells = nb["cells"]
    at, to = one % len(cells), other % len(cells)
    is_answer = any(
        line in cells[at]["source"] for text in RIGHT.values() for line in text.split("\n")
    )
    if kind == "delete" and not is_answer:
        del cells[at]
    elif kind == "duplicate":
        cells.insert(to, copy.deepcopy(cells[at]))
    elif kind == "move":
        cells.insert(to, cells.pop(at))
    elif kind == "retype":
        cells[at]["cell_type"] = ["code", "markdown", "raw"][other % 3]
    elif kind == "edit" and not is_answer and cells[at]["metadata"]:
        cells[at]["source"] = "assert False"
    elif kind == "add":
        cells.insert(
            to, [code("print('trying')"), code("1 / 0"), code(""), markdown("A note.")][one % 4]
        )
    elif kind == "drop id":
        cells[at].pop("id", None)


KINDS = st.sampled_from(["delete", "duplicate", "move", "retype", "edit", "add", "drop id"])
PLACES = st.integers(0, 50)


@settings(max_examples=120)
@given(
    st.lists(st.tuples(KINDS, PLACES, PLACES), max_size=6),
    st.sampled_from(["", "square", "total"]),
    st.booleans(),
)
def test_any_edits_keep_the_marks(grader, edits, to_split, stripped):
    nb = grader.notebook(RIGHT)
    for edit in edits:
        random_edit(nb, *edit)
    if (
        to_split
        and cell(nb, to_split)["cell_type"] == "code"
        and not any(e[0] == "duplicate" for e in edits)
    ):
        split(nb, to_split, 1)
    if stripped and not any(kind == "edit" for kind, _, _ in edits):
        strip(nb)
    result = grader.grade(nb).result
    assert result.score == 7
    assert by_id(result)["why"].score is None


WRONG = {
    "square": "def square(x):\n    result = x * 2\n    return result",
    "fourth": "def fourth(x):\n    return square(x) ** 3",
    "total": "total = OFFSET + 10\ntotal += sum(range(5))",  # right until its last line
}
EARNED_BESIDE = {"square": 4, "fourth": 5, "total": 3}


DAMAGE = st.tuples(
    st.sampled_from(sorted(WRONG)),
    st.lists(st.tuples(KINDS, PLACES, PLACES), max_size=6),
    st.sampled_from(["", "stripped", "test deleted", "test edited", "pasted"]),
)


def wrong_and_damaged(grader, wrong, edits, also):
    nb = grader.notebook({**RIGHT, wrong: WRONG[wrong]})
    if also == "test deleted":
        split(nb, wrong, 1)
        take(nb, f"{wrong}-test")
    elif also == "test edited":
        cell(nb, f"{wrong}-test")["source"] = RIGHT[wrong]
    elif also == "pasted":
        nb["cells"] += copy.deepcopy(nb["cells"])
    for edit in edits if also != "test edited" else ():
        if also != "test deleted" or edit[0] in ("add", "drop id"):  # both halves must stay
            random_edit(nb, *edit)
    if also == "stripped":
        strip(nb)
    return nb


@settings(max_examples=12)
@given(DAMAGE)
def test_no_damage_gains_a_wrong_answer_marks(grader, damage):
    result, wrong = grader.grade(wrong_and_damaged(grader, *damage)).result, damage[0]
    assert not by_id(result)[f"{wrong}-test"].score
    assert result.score <= EARNED_BESIDE[wrong]


@settings(max_examples=300)
@given(DAMAGE)
def test_neither_reading_lets_a_wrong_answer_pass(grader, damage):
    """Run in plain Python, which is quick enough for many more cases."""
    [source] = grader.plan.assignment.notebooks
    repaired = repair(source, wrong_and_damaged(grader, *damage))
    for reading in (repaired.cells, repaired.as_handed_in):
        namespace, passed = {}, []
        for placed in (each for each in reading if each.is_code):
            with contextlib.suppress(Exception):
                exec(placed.source, namespace)
                passed += [] if placed.own else [source.cells[placed.position].grade_id]
        assert "constants" in passed
        assert f"{damage[0]}-test" not in passed


def test_an_answer_that_rests_on_a_later_question_keeps_its_marks(grader):
    nb = grader.notebook(
        {
            **RIGHT,
            "total": "k = 2\ntotal = k * OFFSET",
            "square": "k = k * 1\ndef square(x):\n    return x**k",
        }
    )
    insert(nb, "constants", take(nb, "total"), take(nb, "total-test"))
    assert grader.grade(nb).result.score == 7


def test_two_versions_of_an_answer_are_flagged(grader):
    nb = grader.notebook(RIGHT)
    insert(nb, "square", {**cell(nb, "square"), "source": "def square(x):\n    return 0"}, offset=0)
    result = grader.grade(nb).result
    assert result.score == 7
    assert "2 different versions" in result.flags[0]


@pytest.mark.parametrize(
    "name", ["My copy (1).ipynb", "work/ps1.ipynb", "PS1.IPYNB", "ps1.ipynb.txt"]
)
def test_renamed_file_is_recognised(grader, name):
    other = notebook([code("print('lecture notes')")])
    graded = grader.files({name: grader.notebook(RIGHT), "notes.ipynb": other})
    assert_full_marks(graded)
    assert graded.result.flags == []


def test_filled_copy_is_preferred_to_the_blank_release(grader):
    assert_full_marks(
        grader.files({"ps1.ipynb": grader.notebook({}), "ps1-Copy1.ipynb": grader.notebook(RIGHT)})
    )


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_encodings(grader, encoding):
    assert_full_marks(grader.grade(json.dumps(grader.notebook(RIGHT)).encode(encoding)))


ANOTHER = notebook(
    [code("import numpy as np"), answer("a", "def cube(x): ..."), autotest("b", "assert cube(1)")]
)


@pytest.mark.parametrize(
    ("files", "cause"),
    [
        ({"ps1.ipynb": b'{"cells": [{"cell_type": "co'}, "cut short"),
        ({"ps1.ipynb": b""}, "empty"),
        ({"ps1.ipynb": b"[" * 100_000}, "not JSON"),
        ({"ps1.ipynb": b"%PDF-1.7\xff\xfe"}, "not JSON"),
        ({"ps1.ipynb": b'{"cells": 5}'}, "no list of cells"),
        ({"ps1.ipynb": ANOTHER}, "not a notebook of ps1"),
        ({"ps1.pdf": b"%PDF"}, "only ps1.pdf"),
        ({}, "no notebook"),
    ],
)
def test_unreadable_is_no_mark_and_a_flag(grader, files, cause):
    result = grader.files(files).result
    assert cause in result.error
    assert result.flags == [result.error]
    assert [c.score for c in result.cells] == [None] * 4


JUNK = st.recursive(
    st.none() | st.integers() | st.text(max_size=5),
    lambda inner: (
        st.lists(inner, max_size=2)
        | st.dictionaries(
            st.sampled_from(["nbgrader", "grade_id", "id", "image/png"]), inner, max_size=2
        )
    ),
    max_leaves=4,
)


@given(
    PLACES,
    st.sampled_from(["source", "metadata", "cell_type", "id", "attachments", "outputs"]),
    JUNK,
)
def test_junk_in_any_field_is_never_our_fault(grader, at, field, junk):
    nb = grader.notebook(RIGHT)
    nb["cells"][at % len(nb["cells"])][field] = junk
    assert len(grader.grade(nb).result.cells) == 4


def test_set_up_pasted_again_runs_again(grader):
    nb = grader.notebook(RIGHT)
    insert(nb, "total", code("OFFSET = 0"), code("OFFSET = 10"), offset=0)
    assert grader.grade(nb).result.score == 7


def test_text_that_may_be_a_blank_answer_is_flagged(grader):
    nb = grader.notebook({**RIGHT, "why": "YOUR ANSWER HERE"})
    nb["cells"] += [
        nb["cells"].pop(0),
        markdown("A product of two numbers of the same sign is always above zero."),
    ]
    nb["cells"].insert(-1, take(nb, "total-test"))
    assert by_id(grader.grade(nb).result)["why"].score is None
