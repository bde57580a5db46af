"""Who handed a submission in, which decides the numbers of a question that has variants."""

import json
from dataclasses import dataclass
from pathlib import Path

from gradekit.student.notebook_text import same_student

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

    def graded_as(self, typed: list[str]) -> str:
        """An id that the student typed, if it is one of their own."""
        own = (one for one in self.ids for claimed in typed if same_student(one, claimed))
        return next(own, [*self.ids, *typed, ""][0])
