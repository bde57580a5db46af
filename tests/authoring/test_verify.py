import pytest
from support import answer, autotest, code, gradekit, locked, make_course, notebook, save

from gradekit.authoring.building.markers import Markers
from gradekit.authoring.verifying.answers import read_answers
from gradekit.authoring.verifying.mutants import mutants_of
from gradekit.authoring.verifying.verify import verify
from gradekit.errors import GradekitError
from gradekit.store.assignments.source import load_assignment
from gradekit.store.course import Course
from gradekit.student import shipped_files

SIZE = answer("size", "def size(x):\n    return x if x > 0 else -x")
SIZE_TEST = autotest("size-test", "assert size(0.5) == 0.5\nassert size(-2) == 2, 'Mind the sign'")


def entry(kind, **fields):
    return f"[[{kind}]]\n" + "".join(f"{name} = '''{text}'''\n" for name, text in fields.items())


def known(kind, name, body, **more):
    return entry(kind, name=name, cell="size", code=f"def size(x): return {body}", **more)


def course_with(root, cells, *entries):
    make_course(root, cells)
    if entries:
        save(root / "tests/answers/ps1.toml", "".join(entries))
    return Course.open(root)


def test_mutants_change_one_thing_each_and_only_in_the_solution(tmp_path):
    source = (
        "\nlimit = 5 + 1\n### BEGIN SOLUTION\ny = -a * 2 < b\nprint(1 + 1)\n"
        "ax.plot(y, alpha=0.5)\nRidge(alpha=0.5)\n### END SOLUTION"
    )
    mutants = mutants_of(Markers(course_with(tmp_path, [SIZE])), source)
    assert {(mutant.number, mutant.line) for mutant in mutants} == {
        *((4, f"y = {e}") for e in ("-a * 2 <= b", "-a * 2 > b", "-a / 2 < b", "-a < b")),
        *((4, f"y = {e}") for e in ("2 < b", "a * 2 < b", "-a * 3 < b")),
        (7, "Ridge(alpha=1.0)"),
    }
    assert all(mutant.code.startswith("limit = 5 + 1\n") for mutant in mutants)


def test_a_survivor_fails_the_command_and_is_listed_with_its_line(tmp_path):
    course_with(tmp_path, [SIZE, SIZE_TEST])
    done = gradekit("verify", cwd=tmp_path, check=False)
    assert done.returncode == 1
    assert "No known answers" in done.output
    assert "Mutants caught: 3 of 4" in done.output
    assert "keeps full marks. size, line 2: return x if x >= 0 else -x" in done.output


def test_fair_tests_with_plain_asserts_pass(tmp_path):
    course = course_with(
        tmp_path,
        [code("import math"), code("unit = 1"), SIZE, SIZE_TEST],
        known("right", "library", "math.fabs(x) * unit"),
        known("wrong", "no sign", "x", hint="mind the sign"),
        known("wrong", "zero", "0"),
        entry("equivalent", cell="size", line="return x if x>=0 else -x", why="-0 is 0."),
    )
    verdict = verify(course, "ps1")
    assert verdict.failures == []
    assert verdict.survivors == ["size, line 2: return x if x >= 0 else -x"]


def test_each_kind_of_unfairness_is_reported(tmp_path):
    cells = [SIZE, autotest("type-test", "assert type(size(2)) is int"), autotest("free", "pass")]
    course = course_with(
        tmp_path,
        [*cells, answer("name", "name = 'a'"), autotest("later", "assert name and size(-1) == 1")],
        known("right", "a float", "float(abs(x))"),
        known("wrong", "caught elsewhere", "x"),
        known("wrong", "no hint", "None", hint="return"),
        entry("equivalent", cell="size", line="return 7", why="Stale."),
    )
    failures = "\n".join(verify(course, "ps1").failures)
    assert "The blank release earns marks on free." in failures
    assert "'a float' (size) loses marks on type-test" in failures
    assert "'caught elsewhere' (size) keeps full marks on its question" in failures
    assert "'no hint' (size) should get 'return'" in failures
    assert "no surviving mutant of size reads 'return 7'" in failures
    assert "x > 1 else" in failures
    assert "x > 0 else x" not in failures  # only a later question catches it, and that will do
    assert "Under 95%" in failures


def test_a_solution_that_passes_by_luck_is_reported(tmp_path):
    lucky = autotest("lucky", "import random\nassert size(random.random()) < 0.9")
    [failure] = verify(course_with(tmp_path, [SIZE, lucky]), "ps1").failures
    assert "lucky once, but not with other random numbers" in failure


def test_an_endless_mutant_is_caught_in_a_notebook_that_needs_an_earlier_ones_file(tmp_path):
    course = course_with(tmp_path, [code("with open('n.txt', 'w') as file: file.write('3')")])
    cells = [
        code("n = int(open('n.txt').read())"),
        answer("count", "k = 0\nwhile k < n:\n    k += 1"),
        autotest("count-test", "assert k == n"),
    ]
    save(tmp_path / "source/ps1/ps2.ipynb", notebook(cells))
    verdict = verify(course, "ps1")
    assert (verdict.mutants, verdict.missed) == (5, 1)
    assert verdict.failures[0].endswith("count, line 1: k = 1")


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("[[right]\n", "not valid TOML"),
        ("[right]\nname = 'a'", "Start each with [[right]]"),
        (entry("wrong", name="a", cell="size"), "number 1 has no code"),
        (known("wrong", "a", "x", hnit="b"), "correct hnit"),
        (entry("right", name="a", cell="sise", code="x"), "Choose one of: size"),
        (entry("equivalent", cell="size", line="x"), "has no why"),
    ],
)
def test_a_faulty_answers_file_is_explained(tmp_path, text, cause):
    course = course_with(tmp_path, [SIZE, SIZE_TEST], text)
    with pytest.raises(GradekitError, match=r"ps1\.toml") as error:
        read_answers(course, load_assignment(course, "ps1"))
    assert cause in str(error.value)


def test_what_build_refuses_or_has_no_tests_is_not_verified(tmp_path):
    course = course_with(tmp_path, [SIZE])
    save(tmp_path / "source/ps1/solution.py", "")
    leak, untested = verify(course, "ps1").failures
    assert "named like an answer key" in leak
    assert "no test cells" in untested


def test_only_what_has_changed_is_verified_again(tmp_path):
    course, steps = course_with(tmp_path, [SIZE, SIZE_TEST]), []
    assert not verify(course, "ps1", mutants=False, progress=lambda *s: steps.append(s)).failures
    assert (steps[0], steps[-1]) == ((0, 3), (3, 3))
    assert verify(course, "ps1", mutants=False).unchanged
    course_with(tmp_path, [SIZE, SIZE_TEST], known("wrong", "fine", "abs(x)"))
    assert verify(course, "ps1", mutants=False).failures


def test_a_solution_that_fits_only_some_variants_is_reported(tmp_path):
    draw = "from checks import variant\nn = variant('n', 1, 1000)"
    cells = [
        locked("draw", draw),
        answer("m", "m = n if n > 300 else 0"),
        autotest("t", "assert m == n"),
    ]
    course = course_with(tmp_path, cells)
    save(tmp_path / "source/ps1/checks.py", shipped_files()["checks.py"])
    failures = verify(course, "ps1", mutants=False).failures
    assert 0 < len(failures) < 5
    assert all(failure.startswith("With the numbers of 'trial-") for failure in failures)
