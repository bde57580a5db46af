"""Pictures as data URLs, so that a page needs no other file."""

import base64
import io
import re

from gradekit.model.ipynb import Json, text
from gradekit.store.files import MB

MAX_IMAGES = 30 * MB  # in one cell
MAX_HEADER = 16_000  # base64 characters of a PNG in which to look for its description

TYPES = {
    ".png": "image/png",
    ".jpg": "image/jpeg",
    ".jpeg": "image/jpeg",
    ".gif": "image/gif",
    ".webp": "image/webp",
    ".svg": "image/svg+xml",  # inside <img>, SVG can neither run script nor fetch
}
EMBEDDED = re.compile(f"data:(?:{'|'.join(map(re.escape, TYPES.values()))});base64,[A-Za-z0-9+/=]*")


def data_url(kind: str, content: bytes) -> str:
    return f"data:{kind};base64,{base64.b64encode(content).decode()}"


NO_IMAGE = data_url(
    "image/svg+xml",
    b'<svg xmlns="http://www.w3.org/2000/svg" width="170" height="28"><rect width="170" '
    b'height="28" fill="#eee"/><text x="12" y="19" font-family="sans-serif" font-size="14">'
    b"Image not included</text></svg>",
)


def image_url(bundle: Json) -> str | None:
    """The first image in an output's or attachment's {MIME type: data}, as a data URL."""
    for kind in TYPES.values():
        if content := text(bundle.get(kind)):
            if kind == "image/svg+xml" and "<" in content:
                return data_url(kind, content.encode())
            url = f"data:{kind};base64,{''.join(content.split())}"
            return url if len(url) <= MAX_IMAGES and EMBEDDED.fullmatch(url) else NO_IMAGE
    return None


def description(url: str) -> str:
    """A PNG's "Description" field, where the grader puts a plot's titles and labels, or ""."""
    from PIL.PngImagePlugin import PngImageFile

    try:
        header = base64.b64decode(url.partition(",")[2][:MAX_HEADER])
        described = PngImageFile(io.BytesIO(header)).info.get("Description", "")
    except (SyntaxError, ValueError, OSError):  # Pillow's ways to say that it is not a PNG
        return ""
    # Labels are often LaTeX, and "sigma" is easier to listen to than "dollar backslash sigma".
    return " ".join(re.sub(r"[\\{}]", " ", described[:1000].replace("$", "")).split())
