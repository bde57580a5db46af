"""Each student is graded with numbers of their own, under any id that is theirs."""

from graders import hidden, linux_only, with_checks
from support import (
    answer,
    autotest,
    code,
    filled_in,
    gradekit,
    locked,
    make_course,
    save,
    standings_of,
    submit,
)

pytestmark = linux_only

CELLS = [
    code('from checks import set_student_id, variant\nset_student_id("")'),
    locked("draw", 'height = variant("height", 1, 10**9)'),
    answer("twice", "### BEGIN SOLUTION\ntwice = 2 * height\n### END SOLUTION"),
    autotest("twice-test", hidden("assert twice > 0", "assert twice == 2 * height")),
]
TYPED = {"ada": "Ada", "bo": "bo@example.edu", "cy": "di", "eve": "ada"}


def test_an_id_counts_if_it_is_the_students_own_or_in_their_group(tmp_path, monkeypatch):
    from gradekit.student import checks

    monkeypatch.delenv("GRADEKIT_STUDENT", raising=False)
    make_course(tmp_path, CELLS)
    save(tmp_path / "source/ps1/checks.py", with_checks()["checks.py"])
    for student, typed in TYPED.items():
        checks.set_student_id(typed)
        notebook = filled_in(
            tmp_path, {"twice": f"twice = {2 * checks.variant('height', 1, 10**9)}"}
        )
        notebook["cells"][0]["source"] = CELLS[0]["source"].replace('""', repr(typed))
        submit(tmp_path, student, notebook)
    checks.set_student_id("")
    submit(tmp_path, "bo", filled_in(tmp_path, {}), filename="unused.ipynb")
    for student, wrong in (("fay", "twice = 12345"), ("gus", "twice = 3 * height")):
        notebook = filled_in(tmp_path, {"twice": wrong})
        notebook["cells"][0]["source"] = CELLS[0]["source"].replace('""', repr(student))
        submit(tmp_path, student, notebook)

    def marks():
        gradekit("grade", "ps1", cwd=tmp_path)
        found = standings_of(tmp_path)
        return {
            student: (found[student].result.score, bool(found[student].flags)) for student in TYPED
        }

    assert marks() == {"ada": (1, False), "bo": (0, True), "cy": (0, True), "eve": (0, True)}
    save(tmp_path / "class.csv", "id,email\nada,\nbo,bo@example.edu\ncy,\ndi,\neve,\n")
    save(tmp_path / "groups.csv", "student,group\ncy,A\ndi,A\n")
    gradekit("roster", "class.csv", cwd=tmp_path)
    gradekit("groups", "ps1", "groups.csv", cwd=tmp_path)
    assert marks() == {"ada": (1, False), "bo": (1, False), "cy": (1, False), "eve": (0, True)}
    found = standings_of(tmp_path)
    assert "someone else's" in found["fay"].flags[0] and not found["gus"].flags
    said = gradekit("check", "submitted/eve/ps1/ps1.ipynb", cwd=tmp_path, check=False).stdout
    assert "This used the numbers of ada." in said
