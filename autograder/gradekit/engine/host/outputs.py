"""Collect a cell's outputs from an untrusted process: valid for nbformat, and of bounded size."""

import json
import re
from typing import Any

KEPT_TEXT = 50_000  # characters of printed text, for one cell
KEPT_OUTPUTS = 200
KEPT_IN_ALL = 20_000_000  # characters of text, images and the like, for one process
KEPT_BY_EVERY_CELL = 2_000  # so that a last value always fits
CUT = "\n[Further output was cut.]\n"

_TEXT_TYPE = re.compile(r"(text|image)/[\w.+-]{1,40}", re.ASCII)
_JSON_TYPE = re.compile(r"application/([\w.+-]{1,60}\+)?json", re.ASCII)


class Outputs:
    def __init__(self) -> None:
        self._room = KEPT_IN_ALL
        self._clear()

    def take(self) -> list[dict[str, Any]]:
        """The cell's outputs. Starts on the next cell's."""
        taken = self._kept
        self._room -= self._size
        if self._cut:
            taken.append({"output_type": "stream", "name": "stdout", "text": CUT})
        self._clear()
        return taken

    def add(self, kind: object, content: dict[str, Any]) -> None:
        """Takes the type and content of a Jupyter message."""
        if kind == "clear_output":
            self._clear_before_next = True
            if not content.get("wait"):
                self._clear()
        elif kind in ("stream", "display_data", "execute_result"):
            if self._clear_before_next:
                self._clear()
            if kind == "stream":
                self._add_text(
                    "stderr" if content["name"] == "stderr" else "stdout", content["text"]
                )
            else:
                self._add_display(str(kind), content["data"])

    def _clear(self) -> None:
        self._kept: list[dict[str, Any]] = []
        self._text_room = max(KEPT_BY_EVERY_CELL, min(KEPT_TEXT, self._room))
        self._size, self._cut, self._clear_before_next = 0, False, False

    def _add_text(self, name: str, text: str) -> None:
        kept = _encodable(text[: self._text_room])
        self._text_room -= len(kept)
        self._size += len(kept)
        self._cut |= len(kept) < len(text)
        if self._kept and self._kept[-1].get("name") == name:
            self._kept[-1]["text"] += kept
        elif len(self._kept) >= KEPT_OUTPUTS:
            self._cut = True
        elif kept:
            self._kept.append({"output_type": "stream", "name": name, "text": kept})

    def _add_display(self, kind: str, offered: dict[str, Any]) -> None:
        data, size = {}, 0
        for mime, value in offered.items():
            if _TEXT_TYPE.fullmatch(mime) and isinstance(value, str):
                data[mime] = _encodable(value[:KEPT_TEXT] if mime == "text/plain" else value)
                size += len(data[mime])
            elif _JSON_TYPE.fullmatch(mime):
                data[mime] = value
                size += len(json.dumps(value))
        room = KEPT_OUTPUTS + (kind == "execute_result")
        small_result = kind == "execute_result" and size <= KEPT_BY_EVERY_CELL
        if (self._size + size > self._room and not small_result) or len(self._kept) >= room:
            self._cut = True
            return
        self._size += size
        count = {"execution_count": None} if kind == "execute_result" else {}
        self._kept.append({"output_type": kind, "data": data, "metadata": {}, **count})


def _encodable(text: str) -> str:
    return text if text.isascii() else text.encode(errors="replace").decode()
