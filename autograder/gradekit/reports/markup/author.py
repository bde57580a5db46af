"""What one person wrote, rendered and then sanitised."""

import re
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import PurePosixPath
from urllib.parse import unquote

import nh3
from markupsafe import Markup

from gradekit.model.ipynb import Json, mapping
from gradekit.reports.markup import images, maths
from gradekit.reports.markup.markdown import Dialect, render
from gradekit.reports.markup.verbatim import MAX_FORMATTED, plain

MAX_LINES = 2_000  # of Markdown, as the search for a closing $$ can take their square

# No class, id or style: content must not be able to pose as part of the page.
_TAGS = maths.TAGS | set(
    "a b blockquote br caption center code dd del div dl dt em h1 h2 h3 h4 h5 h6 hr i img ins "  # noqa: SIM905
    "kbd li mark ol p pre s small span strong sub sup table tbody td tfoot th thead tr u ul".split()
)
_ATTRIBUTES = {
    **dict.fromkeys(maths.TAGS, maths.ATTRIBUTES),
    "a": {"href"},
    "img": {"src", "alt", "title", "width"},
    "ol": {"start"},
    "td": {"colspan", "rowspan"},
    "th": {"colspan", "rowspan"},
    "*": {"dir"},
}
_SCHEMES = {"http", "https", "mailto", "data", "attachment", "pasted"}
_UNDESCRIBED = re.compile(r"<img(?![^<>]*\salt\s*=)(?=\s)", re.IGNORECASE)
_EMPTY_HEADER = re.compile(r"<th(?: [^<>]*)?></th>")  # such as the corner of a DataFrame


@dataclass(frozen=True)
class Author:
    """Renders what one person wrote. Only the instructor is trusted with links and macros."""

    trusted: bool = False
    macros: maths.Macros = field(default_factory=dict)
    read_file: Callable[[str], bytes | None] = lambda name: None

    def markdown(self, source: str, attachments: object = None, *, inline: bool = False) -> Markup:
        attached = {f"attachment:{name}": image for name, image in mapping(attachments).items()}

        def attach(pasted: re.Match[str]) -> str:  # Colab pastes whole images into the text
            kind, content = pasted[0].removeprefix("data:").split(";base64,")
            attached[name := f"pasted:{len(attached)}"] = {kind: content}
            return name

        dialect = Dialect.INSTRUCTOR if self.trusted else Dialect.STUDENT
        return self._rendered(images.EMBEDDED.sub(attach, source), dialect, attached, inline)

    def comment(self, source: str) -> Markup:
        """A marker's words: maths and lists are set, but HTML stays text and line breaks stay."""
        return self._rendered(source, Dialect.MARKER, {}, inline=False)

    def html(self, source: str) -> Markup:
        return self._sanitised(source, self._image_finder({}))

    def _rendered(self, source: str, dialect: Dialect, attached: Json, inline: bool) -> Markup:
        if len(source) > MAX_FORMATTED or source.count("\n") > MAX_LINES:
            return plain(source)
        find = self._image_finder(attached)
        environment = {"macros": self.macros, "has_image": lambda address: bool(find(address))}
        return self._sanitised(render(source, dialect, environment, inline=inline), find)

    def _sanitised(self, source: str, find_image: Callable[[str], str | None]) -> Markup:
        room = images.MAX_IMAGES

        def vet(tag: str, attribute: str, value: str) -> str | None:
            nonlocal room
            if attribute == "href":
                return value if self.trusted and re.match("https?://|mailto:", value) else None
            if attribute != "src":
                return value
            url = (room > 0 and find_image(value)) or images.NO_IMAGE
            room -= len(url)
            return url

        source = _UNDESCRIBED.sub('<img alt="A picture with no description"', source)
        source = _EMPTY_HEADER.sub("<td></td>", source)
        return Markup(
            nh3.clean(
                source, _TAGS, attributes=_ATTRIBUTES, attribute_filter=vet, url_schemes=_SCHEMES
            )
        )

    def _image_finder(self, attached: Json) -> Callable[[str], str | None]:
        """From an address to a data URL. It reads each once, and stops when a cell is full."""
        found: dict[str, str | None] = {}
        room = images.MAX_IMAGES

        def find(address: str) -> str | None:
            nonlocal room
            if address not in found:
                found[address] = self._image(address, attached) if room > 0 else None
                room -= len(found[address] or "")
            return found[address]

        return find

    def _image(self, address: str, attached: Json) -> str | None:
        if images.EMBEDDED.fullmatch(address):
            return address
        if bundle := attached.get(address) or attached.get(unquote(address)):
            return images.image_url(mapping(bundle))
        path = PurePosixPath(unquote(address))
        kind = images.TYPES.get(path.suffix.lower())
        content = self.read_file(str(path)) if kind else None
        return images.data_url(kind, content) if kind and content else None
