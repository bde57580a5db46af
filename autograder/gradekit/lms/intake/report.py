"""What `collect` found."""

from dataclasses import dataclass, field

from gradekit.lms.system import System


@dataclass
class CollectReport:
    lms: System
    new: list[str] = field(default_factory=list)
    updated: list[str] = field(default_factory=list)
    unchanged: list[str] = field(default_factory=list)
    missing: list[str] = field(default_factory=list)
    unplaced: list[str] = field(default_factory=list)
    unlisted: list[str] = field(default_factory=list)  # where the course has a class list
    by_name: list[str] = field(default_factory=list)
    groups: list[str] = field(default_factory=list)
    late: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    moved: list[str] = field(default_factory=list)
    kept: int = 0  # attempts newly set aside
    untimed: int = 0  # submissions to which the late policy cannot be applied
