"""Who handed a submission in, which decides the numbers of a question that has variants."""

import json
from dataclasses import dataclass
from pathlib import Path

from gradekit.grading.repair.locate import locate
from gradekit.model.assignment import Assignment, Files
from gradekit.student.notebook_text import claimed_id, same_student

METADATA = "submission_metadata.json"


@dataclass(frozen=True)
class Submitter:
    ids: list[str]  # each member's student ID, then their email address and its first part

    @classmethod
    def read(cls, root: Path) -> "Submitter":
        """`otter run` names nobody."""
        path = root / METADATA
        users = json.loads(path.read_bytes()).get("users", []) if path.is_file() else []
        ids = []
        for user in users:
            email = user.get("email") or ""
            ids += [str(user.get("sid") or ""), email, email.partition("@")[0]]
        return cls([one for one in ids if one.strip()])

    def graded_as(self, typed: str) -> str:
        """The id that the student typed, if it is one of their own."""
        own = (one for one in self.ids if same_student(one, typed))
        return next(own, self.ids[0] if self.ids else typed)


def typed_id(assignment: Assignment, files: Files) -> str:
    notebooks = (found.repaired for found in locate(assignment, files).values() if found.repaired)
    return claimed_id(cell.source for one in notebooks for cell in one.cells if cell.is_code)
