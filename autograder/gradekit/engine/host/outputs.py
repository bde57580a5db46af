"""Collect a cell's outputs from an untrusted process: valid for nbformat, and of bounded size."""

import json
import re
from collections.abc import Iterator
from typing import Any

KEPT_TEXT = 50_000  # characters of printed text, for one cell
KEPT_OUTPUTS = 200  # displays, and as many pieces of text between them
KEPT_IN_ALL = 20_000_000  # characters of text, images and the like, for one process
KEPT_BY_EVERY_CELL = 2_000  # so that the last lines and a last value always fit
CUT = "\n[Further output was cut.]\n"

_TEXT_TYPE = re.compile(r"(text|image)/[\w.+-]{1,40}", re.ASCII)
_JSON_TYPE = re.compile(r"application/([\w.+-]{1,60}\+)?json", re.ASCII)
_WRITTEN_OVER = re.compile(r"(?m)^.*\r(?=[^\r\n])")  # as by a progress bar


class Outputs:
    def __init__(self) -> None:
        self._room = KEPT_IN_ALL
        self._clear()

    def take(self) -> list[dict[str, Any]]:
        """The cell's outputs. Starts on the next cell's."""
        taken = self._kept
        self._room -= self._printed + self._displayed
        if self._cut:
            taken.append({"output_type": "stream", "name": "stdout", "text": CUT + self._end})
        self._clear()
        return taken

    def add(self, kind: object, content: dict[str, Any]) -> None:
        """Takes the type and content of a Jupyter message."""
        is_output = kind in ("stream", "display_data", "update_display_data", "execute_result")
        if kind == "clear_output" and content.get("wait"):
            self._clear_before_next = True
        elif kind == "clear_output" or (is_output and self._clear_before_next):
            self._clear()
        if kind == "stream":
            self._add_text("stderr" if content["name"] == "stderr" else "stdout", content["text"])
        elif is_output:
            self._add_display(kind, content)

    def _clear(self) -> None:
        self._kept: list[dict[str, Any]] = []
        self._displays: dict[object, tuple[dict[str, Any], int]] = {}  # by id, with their sizes
        self._printed = self._displayed = 0
        self._end, self._cut, self._clear_before_next = "", False, False

    def _add_text(self, name: str, text: str) -> None:
        if self._kept and self._kept[-1].get("name") == name and not self._end:
            earlier = self._kept.pop()["text"]
            self._printed -= len(earlier)
            text = earlier + text
        text = _encodable(_WRITTEN_OVER.sub("", text) if "\r" in text else text)
        is_full = self._end or len(self._kept) - len(self._displays) >= KEPT_OUTPUTS
        room = max(KEPT_BY_EVERY_CELL, min(KEPT_TEXT, self._room - self._displayed)) - self._printed
        if kept := "" if is_full else text[: max(room, 0)]:
            self._kept.append({"output_type": "stream", "name": name, "text": kept})
        self._printed += len(kept)
        self._end = (self._end + text[len(kept) :])[-KEPT_BY_EVERY_CELL:]
        self._cut |= bool(self._end)

    def _add_display(self, kind: object, content: dict[str, Any]) -> None:
        data = dict(_valid(content["data"]))
        size = sum(len(v if isinstance(v, str) else json.dumps(v)) for v in data.values())
        key = (content.get("transient") or {}).get("display_id")
        output, replaced = self._displays.get(key, ({}, 0)) if "update" in str(kind) else ({}, 0)
        is_result = kind == "execute_result"
        fits = self._printed + self._displayed + size - replaced <= self._room
        has_place = output or len(self._displays) < KEPT_OUTPUTS + is_result
        if not (has_place and (fits or (is_result and size <= KEPT_BY_EVERY_CELL))):
            self._cut = True
            return
        if not output:
            output = {"execution_count": None} if is_result else {}
            output |= {"output_type": kind if is_result else "display_data", "metadata": {}}
            self._kept.append(output)
            key = key if key and key not in self._displays else object()
        output["data"], self._displays[key] = data, (output, size)
        self._displayed += size - replaced


def _valid(offered: dict[str, Any]) -> Iterator[tuple[str, Any]]:
    for mime, value in offered.items():
        if _TEXT_TYPE.fullmatch(mime) and isinstance(value, str):
            yield mime, _encodable(value[:KEPT_TEXT] if mime == "text/plain" else value)
        elif _JSON_TYPE.fullmatch(mime):
            yield mime, value


def _encodable(text: str) -> str:
    return text if text.isascii() else text.encode(errors="replace").decode()
