"""Canvas shows a returned file under the name of the student's own, so it must be of that kind."""

import io
import json
import textwrap
import zipfile
from collections.abc import Callable, Mapping
from pathlib import PurePosixPath

Pages = Mapping[str, str]  # HTML, by the name of each notebook


def can_hold_pages(reply_name: str) -> bool:
    return PurePosixPath(_whole(reply_name)).suffix in _WRITERS


def as_attachment(reply_name: str, pages: Pages) -> tuple[str, bytes]:
    name = _whole(reply_name)
    return name, _WRITERS[PurePosixPath(name).suffix](pages)


def _whole(reply_name: str) -> str:
    """Receipts from version 0.1.0 hold only the start of the name."""
    return f"{reply_name}feedback.ipynb" if reply_name.endswith("_") else reply_name


def _notebook(pages: Pages) -> bytes:
    """Each page is the saved output of a cell, so it shows without anything being run."""
    cells: list[dict[str, object]] = [
        {
            "cell_type": "code",
            "id": f"feedback-{count}",
            "metadata": {},
            "source": "# Do not run this cell. To see the page in colour, trust this notebook.",
            "execution_count": None,
            "outputs": [
                {
                    "output_type": "display_data",
                    "metadata": {"text/html": {"isolated": True}},
                    "data": {"text/html": page, "text/plain": _text(page)},
                }
            ],
        }
        for count, page in enumerate(pages.values())
    ]
    metadata = {"kernelspec": {"name": "python3", "display_name": "Python 3", "language": "python"}}
    notebook = {"nbformat": 4, "nbformat_minor": 5, "metadata": metadata, "cells": cells}
    return json.dumps(notebook, ensure_ascii=False, indent=1).encode()


def _zip(pages: Pages) -> bytes:
    content = io.BytesIO()
    with zipfile.ZipFile(content, "w") as archive:
        for title, page in pages.items():
            archive.writestr(f"{title}-feedback.html", page)
    return content.getvalue()


def _text(page: str) -> str:
    from bs4 import BeautifulSoup  # slow to import

    soup = BeautifulSoup(page, "html.parser")
    for element in soup(["th", "td", "summary"]):
        element.append("\n" if element.name == "summary" else "  ")
    lines = soup.get_text().splitlines()
    return "\n".join(line.rstrip() for line in lines if line.strip()) + "\n"


def _all_text(pages: Pages) -> str:
    return "\n".join(map(_text, pages.values()))


_WRITERS: dict[str, Callable[[Pages], bytes]] = {
    ".ipynb": _notebook,
    ".json": _notebook,
    ".zip": _zip,
    ".html": lambda pages: "\n".join(pages.values()).encode(),
    ".txt": lambda pages: _all_text(pages).encode(),
    ".py": lambda pages: textwrap.indent(_all_text(pages), "# ").encode(),
}
