"""The Otter plug-in: gradekit grades, Otter runs an empty notebook, and reports our marks."""

import html
import json
import shutil
import textwrap
from pathlib import Path
from typing import Any

import nbformat
from otter.plugins import AbstractOtterPlugin
from otter.test_files import ExceptionTestFile, GradingResults, TestCase, TestCaseResult

from gradekit.targets.gradescope.launch import REPORT, run_grader


class GradeWithGradekit(AbstractOtterPlugin):  # type: ignore[misc]
    def before_grading(self, config: Any) -> None:
        submission = Path(self.submission_path)
        root = submission.parents[1]
        saved = root / REPORT
        self._report = json.loads(saved.read_bytes() if saved.exists() else run_grader(root))
        # Otter unpickles a log from this scratch folder, and its kernel imports from there.
        for path in submission.parent.iterdir():
            shutil.rmtree(path) if path.is_dir() else path.unlink()
        submission.write_text(nbformat.writes(nbformat.v4.new_notebook()))

    def before_execution(self, submission: Any) -> Any:
        return nbformat.v4.new_notebook()

    def after_grading(self, results: GradingResults) -> None:
        results.results = {test["name"]: GradedCell(test) for test in self._report["tests"]}
        if notice := self._report["notice"]:
            results.set_output(html.escape(notice))  # Gradescope reads this field as HTML

    def generate_report(self) -> str:
        """Otter prints it, and Gradescope shows what is printed to staff only."""
        lines = self._report["staff"]
        return "\n".join("".join(c if c.isprintable() else "?" for c in line) for line in lines)


class GradedCell(ExceptionTestFile):  # type: ignore[misc]
    """A test cell as Otter's test file, with a case for its visible part and one for the whole."""

    def __init__(self, test: dict[str, Any]) -> None:
        name, hidden = test["name"], test["hidden"]
        whole = TestCase(name, "", hidden, test["points"], None, None)
        cases = [TestCaseResult(whole, test["text"], test["passed"])]
        if hidden:
            part = TestCase(f"{name}, visible part", "", False, 0, None, None)
            cases.append(TestCaseResult(part, test["visible_text"], test["visible_passed"]))
        super().__init__(name, name, [case.test_case for case in cases], all_or_nothing=False)
        self.test_case_results = cases
        self.update_score(test["score"])
        self._test = test

    def summary(self, public_only: bool = False) -> str:
        text = self._test["visible_text" if public_only else "text"]
        if public_only and self._test["hidden"]:
            text = f"{text}\nIts hidden tests are shown when marks are published.".lstrip()
        first, _, rest = text.partition("\n")
        return f"{self.name}: {first}\n{textwrap.indent(rest, '    ')}".rstrip()
