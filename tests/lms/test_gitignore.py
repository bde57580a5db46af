import subprocess
from importlib.resources import files

from support import save

PRIVATE = [
    "Class list.XLSX",
    "gc_PHYS1.xls",
    "grades.tsv",
    "leeada_4101_90001_ps1.ipynb",
    "Ada Lee_5_assignsubmission_file/ps1.ipynb",
    "downloads/week 1/alee/ps1.py",
    "leeada_4101_90001_ps1.py",
    "leeada_4101_90001_notes.md",
    "submitted/alee/ps1/ps1.ipynb",
    "gradebook.db",
    ".gradekit/lti-key.pem",
]
KEPT = ["source/a/a.ipynb", "source/a/b.xlsx", "data/a.csv", "nbgrader_config.py", "README.md"]


def test_a_new_course_keeps_students_files_out_of_git(tmp_path):
    template = files("gradekit.authoring") / "templates" / "gitignore.txt"
    save(tmp_path / ".gitignore", template.read_text())
    for name in PRIVATE + KEPT:
        save(tmp_path / name, "")
    subprocess.run(["git", "init", "-q"], cwd=tmp_path, check=True)
    listed = subprocess.check_output(["git", "ls-files", "-o", "--exclude-standard"], cwd=tmp_path)
    assert sorted(listed.decode().splitlines()) == sorted([".gitignore", *KEPT])
