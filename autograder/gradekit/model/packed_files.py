"""The cell in which a single-file release carries the assignment's other files."""

import base64
import io
import re
import zipfile

_FIRST_LINE = "# @title Run this cell first: it unpacks the assignment's files"  # Colab shows it
_LAST_LINE = "del _unpack  # End of the packed files."
_CELL = f"""\
{_FIRST_LINE}
def _unpack(packed):
    import base64, importlib, io, os, zipfile

    with zipfile.ZipFile(io.BytesIO(base64.b64decode(packed))) as archive:
        for name in archive.namelist():
            # Another assignment may have left its own checks in this folder.
            renew = name.endswith("checks.py") and "NBGRADER_EXECUTION" not in os.environ
            if renew or not os.path.exists(name):
                archive.extract(name)
    importlib.invalidate_caches()


_unpack("{{packed}}")
{_LAST_LINE}"""
_PACKED = re.compile(r'(?m)^_unpack\("([A-Za-z0-9+/=]*)"\)$')


def unpacking_code(archive: bytes) -> str:
    return _CELL.format(packed=base64.b64encode(archive).decode())


def without_unpacking(code: str) -> str:
    """It is not the student's work, and grading has the files already."""
    before, first, rest = code.partition(_FIRST_LINE)
    _, last, after = rest.partition(_LAST_LINE)
    return before + after if first and last else code


def packed_in(code: str) -> dict[str, bytes]:
    """Only for the user's own notebook, as nothing limits what it unpacks to."""
    if not (found := _PACKED.search(code)):
        return {}
    with zipfile.ZipFile(io.BytesIO(base64.b64decode(found[1]))) as archive:
        return {name: archive.read(name) for name in archive.namelist()}
