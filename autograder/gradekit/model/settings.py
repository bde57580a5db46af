"""gradekit's own settings: `c.GradeKit.NAME` in nbgrader_config.py."""

import functools
from typing import Any

from traitlets import Bool, Dict, Enum, Float, Int, List, Unicode, default
from traitlets.config import Configurable

NBGRADER_TIMEOUT = 30
UNLIMITED_SECONDS = 3600


class GradeKit(Configurable):
    follow_through = Bool(
        False, help="Award marks for an answer that fails only because an earlier one is wrong."
    ).tag(config=True)

    explanations = Enum(
        ("off", "errors", "values", "full"), "full", help="How much feedback works out and tells."
    ).tag(config=True)

    wall_seconds = Float(
        min=0.1, help="Time for one cell, not counting waits for a busy machine."
    ).tag(config=True)
    cpu_seconds = Float(min=0.1, help="CPU time for one cell, over all its threads.").tag(
        config=True
    )
    memory_mb = Int(2048, min=16, help="Memory for one notebook.").tag(config=True)
    output_mb = Int(64, min=1, help="What one cell may print or display.").tag(config=True)
    disk_mb = Int(256, min=1, help="What one notebook may write to files.").tag(config=True)
    processes = Int(64, min=1, help="Processes and threads of one notebook.").tag(config=True)
    submission_mb = Int(100, min=1, help="Size of one submission's files.").tag(config=True)
    readable_paths = List(
        Unicode(), help="Files and folders outside the assignment that notebooks may read."
    ).tag(config=True)

    timezone = Unicode(help="The course's time zone, such as Europe/London.").tag(config=True)
    late_policy = Enum(("none", "zero", "percent", "plugin"), help="What late work loses.").tag(
        config=True
    )
    late_percent_per_day = Float(
        10.0, min=0, max=100, help="Share of the mark lost for each day or part of one."
    ).tag(config=True)
    late_percent_cap = Float(
        100.0, min=0, max=100, help="The largest share of a mark that lateness can cost."
    ).tag(config=True)
    grace_minutes = Float(0.0, min=0, help="Lateness that costs nothing.").tag(config=True)
    free_late_days = Int(
        0, min=0, help="Days of lateness over the term that cost a student nothing."
    ).tag(config=True)
    term = Dict(help="The weight of each assignment, or set of them, in the term's mark.").tag(
        config=True
    )

    def __init__(self, **options: Any) -> None:
        super().__init__(**options)
        self.trait_values()  # so that a bad setting of nbgrader's is met now, and not in mid-run

    @default("wall_seconds")
    def _nbgrader_timeout(self) -> float:
        inherited = self.config.ExecutePreprocessor.get("timeout", NBGRADER_TIMEOUT)
        seconds = float(self.config.Execute.get("timeout", inherited) or 0)
        return seconds if seconds > 0 else UNLIMITED_SECONDS

    @default("cpu_seconds")
    def _four_cores_worth(self) -> float:
        return 4 * self.wall_seconds

    @default("timezone")
    def _nbgrader_timezone(self) -> str:
        return str(self.config.Exchange.get("timezone", "UTC"))

    @default("late_policy")
    def _nbgrader_late_policy(self) -> str:
        if "plugin_class" in self.config.AssignLatePenalties:
            return "plugin"
        return str(self.config.LateSubmissionPlugin.get("penalty_method", "none"))

    @functools.cached_property
    def late_plugin(self) -> Any:
        """The course's own nbgrader LateSubmissionPlugin."""
        from nbgrader.preprocessors import AssignLatePenalties

        return AssignLatePenalties(config=self.config).plugin_class(config=self.config)
