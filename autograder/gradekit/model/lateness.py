"""How late a submission is, and what that costs."""

import math
from dataclasses import dataclass
from datetime import datetime, timedelta

from gradekit.model.settings import GradeKit

DAY = timedelta(days=1)


@dataclass(frozen=True)
class Lateness:
    due: datetime | None = None  # the student's own deadline, with any extension
    late_by: timedelta = timedelta(0)
    marked_late: bool = False  # the LMS says late, but not by how much
    student: str = ""
    submitted_at: datetime | None = None
    free_days: int = 0  # of the student's allowance, spent on this submission

    @property
    def days_charged(self) -> int:
        """Each day or part of one that free late days do not cover."""
        return max(math.ceil(self.late_by / DAY) - self.free_days, 0)

    def costs(self, settings: GradeKit) -> bool:
        forgiven = self.late_by / timedelta(minutes=1) <= settings.grace_minutes
        return settings.late_policy != "none" and not forgiven and self.days_charged > 0

    def free_days_wanted(self, settings: GradeKit, left: int) -> int:
        """None are spent where they would not help."""
        if not self.costs(settings) or (
            settings.late_policy == "zero" and left < self.days_charged
        ):
            return 0
        return min(left, self.days_charged)

    def penalty(self, settings: GradeKit, total: float) -> float:
        """On one notebook's marks, as nbgrader's plug-ins expect."""
        if not self.costs(settings):
            return 0.0
        lost = total = max(total, 0.0)
        if settings.late_policy == "percent":
            lost = total * (self.days_charged * settings.late_percent_per_day / 100)
        elif settings.late_policy == "plugin":
            seconds = (self.late_by - self.free_days * DAY).total_seconds()
            asked = settings.late_plugin.late_submission_penalty(self.student, total, seconds)
            lost = max(float(asked or 0), 0.0)
        return min(lost, total * (settings.late_percent_cap / 100))

    def rule(self, settings: GradeKit) -> str:
        """The late policy, and the free days that this submission used, for the student."""
        used = f" This submission used {_days(self.free_days)}." if self.free_days else ""
        return late_rule(settings) + used


def late_rule(settings: GradeKit) -> str:
    if settings.late_policy == "none":
        return "Late work loses nothing."
    loss = {
        "zero": "its whole mark",
        "percent": f"{settings.late_percent_per_day:g}% of its mark for each day or part of one",
        "plugin": "what the course's own late policy says",
    }[str(settings.late_policy)]
    if settings.late_percent_cap < 100:
        loss += f", but at most {settings.late_percent_cap:g}%"
    if settings.grace_minutes:
        loss += f", after {settings.grace_minutes:g} minutes of grace"
    allowance = f" Each student has {_days(settings.free_late_days)} for the term."
    return f"Late work loses {loss}." + (allowance if settings.free_late_days else "")


def _days(count: int) -> str:
    return f"{count} free late {'day' if count == 1 else 'days'}"
