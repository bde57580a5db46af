"""Gradescope: the zip from Export Submissions."""

from collections import defaultdict
from collections.abc import Iterator
from datetime import UTC, datetime
from typing import Any

import yaml

from gradekit.errors import GradekitError
from gradekit.lms.identity.people import LONGEST, Person
from gradekit.lms.intake.download import READ_ERRORS, Attempt, Download, Entry
from gradekit.lms.system import System
from gradekit.model.person_keys import Key
from gradekit.model.times import read_time
from gradekit.store.files import MB

METADATA = "submission_metadata.yml"
METADATA_MB = 200
MAX_NESTING = 100

_LOADER = getattr(yaml, "CBaseLoader", yaml.BaseLoader)


def read_download(entries: list[Entry]) -> Download:
    metadata = next((entry for entry in entries if entry.name == METADATA), None)
    if metadata is None:
        return Download(System.GRADESCOPE, [], entries)
    times: dict[str, datetime] = {}
    submitters: dict[str, dict[str, dict[str, str]]] = defaultdict(lambda: defaultdict(dict))
    try:
        if metadata.refused or metadata.size > METADATA_MB * MB:
            raise ValueError(metadata.refused or f"it is over {METADATA_MB} MB")
        for path, value in _scalars(metadata.read()):
            match path:
                case [submission, ":created_at"] if value:
                    times[submission] = read_time(value, UTC)
                case [submission, ":submitters", position, detail] if value:
                    submitters[submission][position][detail] = value[:LONGEST]
    except (yaml.YAMLError, OverflowError, *READ_ERRORS) as error:
        raise GradekitError(
            f"{metadata.origin} cannot be read: {error}. Export the submissions again."
        ) from error

    files, strays = defaultdict(list), []
    for entry in entries:
        if entry.top in submitters:
            files[entry.top].append(entry.named(entry.below_top or entry.name))
        elif entry is not metadata:
            strays.append(entry)
    attempts = [
        Attempt(_person(submission, details), files[submission], times.get(submission))
        for submission, group in submitters.items()
        for details in group.values()
    ]
    groups = [
        ("", [_person(submission, details) for details in group.values()])
        for submission, group in submitters.items()
        if len(group) > 1
    ]
    return Download(System.GRADESCOPE, attempts, strays, groups=groups)


def _person(submission: str, details: dict[str, str]) -> Person:
    given = {Key.NUMBER: ":sid", Key.EMAIL: ":email"}
    keys = {kind: details[name] for kind, name in given.items() if name in details}
    name = details.get(":name", "")
    return Person(name, keys or {Key.LABEL: name or submission})


def _scalars(content: bytes) -> Iterator[tuple[list[str], str]]:
    """Each value as text, with its path. A class's full results would not fit memory as a tree."""
    path: list[str] = []
    counts: list[int] = []  # of the items so far in each open collection
    mappings: list[bool] = []
    anchors: dict[str, str] = {}
    for event in yaml.parse(content, _LOADER):
        if isinstance(event, yaml.CollectionEndEvent):
            del path[-1], counts[-1], mappings[-1]
        if not isinstance(event, yaml.NodeEvent):
            continue
        value = _text(event, anchors)
        if path:
            is_key = mappings[-1] and counts[-1] % 2 == 0
            if is_key or not mappings[-1]:
                path[-1] = value if is_key else str(counts[-1])
            counts[-1] += 1
            if not is_key:
                yield path, value
        if isinstance(event, yaml.CollectionStartEvent):
            path.append("")
            counts.append(0)
            mappings.append(isinstance(event, yaml.MappingStartEvent))
            if len(path) > MAX_NESTING:
                raise ValueError(f"it is nested more than {MAX_NESTING} deep")


def _text(event: Any, anchors: dict[str, str]) -> str:
    """Of a scalar, or of an alias to one."""
    if not isinstance(event, yaml.ScalarEvent):
        return anchors.get(event.anchor or "", "")
    null = not event.style and event.value in ("~", "null")
    value: str = "" if null else event.value.strip()
    if event.anchor:
        anchors[event.anchor] = value
    return value
