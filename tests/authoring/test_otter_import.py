"""An imported master gives the marks that real Otter gives."""

import contextlib
import json
import sys

import pytest
from graders import Grader
from support import code, gradekit, markdown, notebook, save

from gradekit.authoring.building.draft import draft_release
from gradekit.authoring.otter.convert import import_otter
from gradekit.engine.host.choose import start_engine
from gradekit.errors import GradekitError
from gradekit.store.course import Course


def raw(source):
    return {**markdown(source), "cell_type": "raw"}


def block(kind, *cells, settings=""):
    return [raw(f"# BEGIN {kind}\n{settings}"), *cells, raw(f"# END {kind}")]


def question(settings, solution, *tests, prompt=()):
    inner = [markdown("Do it."), *prompt, *block("SOLUTION", solution)]
    return block("QUESTION", *inner, *(block("TESTS", *tests) if tests else ()), settings=settings)


def ran(source, shown="", printed=""):
    result = {"output_type": "execute_result", "metadata": {}, "execution_count": 1}
    outputs = [{"output_type": "stream", "name": "stdout", "text": printed}] if printed else []
    outputs += [result | {"data": {"text/plain": shown}}] if shown else []
    return code(source) | {"outputs": outputs, "execution_count": 1}


def configured(settings, source):
    return f'""" # BEGIN TEST CONFIG\n{settings}\n""" # END TEST CONFIG\n{source}'


SQUARE = code(
    "def square(x):\n    # BEGIN SOLUTION NO PROMPT\n    return x * x\n    # END SOLUTION\n"
    '    """ # BEGIN PROMPT\n    return ...\n    """; # END PROMPT'
)
SIZES = code(
    "sizes = sorted([\n    7,  # SOLUTION\n    5,\n])\nfirst = sizes[0] # SOLUTION (least)"
)
ESSAY = question(
    "name: why\nmanual: true\npoints: 2",
    markdown("Like signs."),
    prompt=block("PROMPT", markdown("_In one line._")),
)
SETTINGS = "# ASSIGNMENT CONFIG\nfiles: [data/n.csv]\ngenerate: false\nsolutions_pdf: false\n"
MASTERS = {
    "doctest": [
        raw(f"{SETTINGS}tests: {{files: true}}\nshow_question_points: true"),
        code("## Ignore ##\nprivate = 'note'"),
        *question(
            "name: q1\npoints: 4",
            SQUARE,
            ran("square(2)", "4"),
            ran(configured("points: 2\nfailure_message: Try again.", "square(3) == 9"), "True"),
            ran("# HIDDEN\nprint(square(-41))", printed="1681\n"),
        ),
        *question(
            "name: q2",
            SIZES,
            ran("sizes = sizes + [1]\nrange(len(sizes))", "range(0, 3)"),
            ran("# HIDDEN\n(sizes, first)", "([5, 7], 5)"),
        ),
        *ESSAY,
    ],
    "function": [
        raw(f"{SETTINGS}tests: {{files: true, ok_format: false}}\nautograder_files: [data/n.csv]"),
        *question(
            "name: q1\nall_or_nothing: true\npoints: 4",
            SQUARE,
            ran("def test_two(square):\n    assert square(2) == 4\n\ntest_two(square)"),
            ran("# HIDDEN\ndef test_big(env):\n    assert env['square'](-41) == 1681"),
        ),
        *question(
            "name: q2",
            SIZES,
            ran(configured("failure_message: Two.", "def a(sizes):\n    assert len(sizes) == 2")),
            ran(configured("hidden: true", "def b(first):\n    assert first == 5\n    return 0")),
        ),
        *ESSAY,
    ],
}
SUBMISSIONS = [
    {"q1": "def square(x): return x**2", "q2": "sizes = [5, 7]\nfirst = 5"},
    {"q1": "def square(x): return x * abs(x)", "q2": "sizes = [7, 5]\nfirst = 7"},
    {"q1": "def square(x): return x + x", "q2": "sizes = []\nfirst = 5"},
]


def course_with(root, cells):
    save(root / "nbgrader_config.py", "")
    save(root / "otter/data/n.csv", "1,2")
    return Course.open(root), save(root / "otter/master.ipynb", notebook(cells))


def otters_marks(master):
    from otter.assign import main as assign
    from otter.test_files import create_test_file

    assign(master, master.with_name("dist"), no_pdfs=True, no_run_tests=True)
    for answers in SUBMISSIONS:
        exec("\n".join(answers.values()), names := {})
        paths = sorted(master.parent.glob("dist/autograder/tests/*.py"))
        tests = [create_test_file(str(path), None) for path in paths]
        for test in tests:
            test.run(names)
        yield [test.score for test in tests]


@pytest.mark.parametrize("style", MASTERS)
def test_marks_equal_otters(tmp_path, style):
    course, master = course_with(tmp_path, MASTERS[style])
    imported = import_otter(course, master, "ps1")
    assert (imported.questions, imported.points) == (3, 7)
    assert ("autograder_files" in " ".join(imported.notes)) == (style == "function")
    draft = draft_release(course, "ps1")
    released = "\n".join(
        "".join(c["source"]) for c in json.loads(draft.release["ps1.ipynb"])["cells"]
    )
    assert (draft.problems, draft.release["data/n.csv"]) == ([], b"1,2")
    assert not any(
        secret in released for secret in ("x * x", "41", "7,", "signs", "private", "[0]")
    )
    assert all(shown in released for shown in ("# return ...", "# first = ...", "In one line"))
    with contextlib.closing(start_engine(sandbox=sys.platform == "linux")) as engine:
        grader = Grader(tmp_path, engine)
        assert grader.plan.faults == []
        results = [grader.answers(answers).cells for answers in SUBMISSIONS]
    ours = [
        [sum(c.score for c in cells if c.grade_id.startswith(q)) for q in ("q1", "q2")]
        for cells in results
    ]
    assert ours == list(otters_marks(master))
    told = " ".join(f"{cell.message} {cell.hint}" for cell in results[2])
    assert ("Try again." if style == "doctest" else "Two.") in told


def test_the_command_never_overwrites(tmp_path):
    course, master = course_with(tmp_path, MASTERS["doctest"])
    assert (
        "3 questions and 7 marks" in gradekit("import", master, "--name", "a", cwd=tmp_path).output
    )
    with pytest.raises(GradekitError, match="already exists"):
        import_otter(course, master, "a")


@pytest.mark.parametrize(
    ("cells", "cause"),
    [
        ([code("x = 1")], "not an Otter Assign master"),
        (ESSAY[:-1], "has no end"),
        (ESSAY[:-2] + ESSAY[-1:], "cell 8: # END QUESTION does not close"),
        (question("name: [", SQUARE), "not valid YAML"),
        (question("name: q", code("# BEGIN SOLUTION\nx = 1")), "question q: its # BEGIN SOLUTION"),
        (question("name: q\npoints: [1, 2]", SQUARE, ran("1", "1")), "2 points for 1 tests"),
        ([raw("# ASSIGNMENT CONFIG\nfiles: [../nbgrader_config.py]"), *ESSAY], "not in its folder"),
    ],
)
def test_a_faulty_master_is_explained_and_nothing_is_written(tmp_path, cells, cause):
    with pytest.raises(GradekitError, match=cause):
        import_otter(*course_with(tmp_path, cells), "ps1")
    assert not (tmp_path / "source").exists()
