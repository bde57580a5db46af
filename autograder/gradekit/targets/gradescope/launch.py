"""Start the bundle's own copy of gradekit. In the zip this file is also run_otter.py."""

import os
import subprocess
import sys
import tempfile
from pathlib import Path

REPORT = "gradekit-report.json"


def run_grader(root: Path, *options: str) -> bytes:
    """In a process of its own, so that another installed version of gradekit plays no part."""
    paths = filter(None, [str(root / "source"), os.environ.get("PYTHONPATH")])
    done = subprocess.run(
        [sys.executable, "-P", "-m", "gradekit.targets.gradescope", str(root), *options],
        cwd=root,
        env={**os.environ, "PYTHONPATH": os.pathsep.join(paths)},
        stdout=subprocess.PIPE,
        check=False,
    )
    if done.returncode:
        sys.exit("gradekit gave no mark. Put right the cause above, and run the autograder again.")
    return done.stdout


def on_gradescope(root: Path) -> None:
    """Grade before Otter takes its memory, and show it none of the student's files.

    It would stop at a second notebook or a damaged one before it loaded any plug-in.
    """
    report = run_grader(root, "--own-machine")
    from otter.run.run_autograder import main as run_otter

    with tempfile.TemporaryDirectory() as folder:
        for name in ("source", "results"):
            Path(folder, name).symlink_to(root / name)
        Path(folder, "submission").mkdir()
        Path(folder, "submission_metadata.json").write_text("{}")
        Path(folder, REPORT).write_bytes(report)
        run_otter(folder)


if __name__ == "__main__":
    on_gradescope(Path(__file__).resolve().parents[1])
