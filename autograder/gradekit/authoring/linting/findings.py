"""The outcome of looking an assignment over."""

from dataclasses import dataclass, field


@dataclass
class Findings:
    problems: list[str] = field(default_factory=list)  # it would leak, or break
    warnings: list[str] = field(default_factory=list)

    def add(self, sentence: str, *, certain: bool) -> None:
        (self.problems if certain else self.warnings).append(sentence)
