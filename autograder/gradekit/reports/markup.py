"""Markdown, HTML and code from a notebook, as HTML that runs nothing and fetches nothing."""

import base64
import functools
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import PurePosixPath
from typing import Any
from urllib.parse import unquote

import nh3
import pygments
from markdown_it import MarkdownIt
from markdown_it.token import Token
from markupsafe import Markup
from mdit_py_plugins.amsmath import amsmath_plugin
from mdit_py_plugins.dollarmath import dollarmath_plugin
from pygments.formatters import HtmlFormatter
from pygments.lexers import PythonLexer

from gradekit.model.ipynb import Json, mapping, text
from gradekit.reports import maths
from gradekit.store.files import MB

MAX_FORMATTED = 50_000  # characters of Markdown, HTML or code; more are shown as plain text
MAX_LINES = 2_000  # of Markdown, as the search for a closing $$ can take their square
MAX_TEXT = 200_000  # characters of plain text; the middle of more is left out
MAX_IMAGES = 30 * MB  # in one cell

IMAGE_TYPES = {
    ".png": "image/png",
    ".jpg": "image/jpeg",
    ".jpeg": "image/jpeg",
    ".gif": "image/gif",
    ".webp": "image/webp",
    ".svg": "image/svg+xml",  # inside <img>, SVG can neither run script nor fetch
}

# No class, id or style: content must not be able to pose as part of the page.
_TAGS = maths.TAGS | set(
    "a b blockquote br caption center code dd del div dl dt em h1 h2 h3 h4 h5 h6 hr i img ins "  # noqa: SIM905
    "kbd li mark ol p pre s small span strong sub sup table tbody td tfoot th thead tr u ul".split()
)
_ATTRIBUTES = {
    **dict.fromkeys(maths.TAGS, maths.ATTRIBUTES),
    "a": {"href"},
    "img": {"src", "alt", "width"},
    "ol": {"start"},
    "td": {"colspan", "rowspan"},
    "th": {"colspan", "rowspan"},
    "*": set(),
}
_BASE64 = "[A-Za-z0-9+/=]*"
_EMBEDDED = re.compile(
    f"data:(?:{'|'.join(map(re.escape, IMAGE_TYPES.values()))});base64,{_BASE64}"
)
_CODE_OR_FORMULA = re.compile(r"```.*?```|`[^`\n]*`|(\$\$(?:(?!\n\n).)+?\$\$)", re.DOTALL)
_ESCAPE_CODES = re.compile(r"\x1b\[[0-9;?]*[A-Za-z]|[\x00-\x08\x0b\x0c\x0e-\x1f\x7f]")


def _data_url(kind: str, content: bytes) -> str:
    return f"data:{kind};base64,{base64.b64encode(content).decode()}"


_NO_IMAGE = _data_url(
    "image/svg+xml",
    b'<svg xmlns="http://www.w3.org/2000/svg" width="170" height="28"><rect width="170" '
    b'height="28" fill="#eee"/><text x="12" y="19" font-family="sans-serif" font-size="14">'
    b"Image not included</text></svg>",
)


def image_url(bundle: Json) -> str | None:
    """The first image in an output's or attachment's {MIME type: data}, as a data URL."""
    for kind in IMAGE_TYPES.values():
        if content := text(bundle.get(kind)):
            if kind == "image/svg+xml" and "<" in content:
                return _data_url(kind, content.encode())
            url = f"data:{kind};base64,{''.join(content.split())}"
            return url if len(url) <= MAX_IMAGES and _EMBEDDED.fullmatch(url) else _NO_IMAGE
    return None


def plain(content: str, kind: str = "", most: int = MAX_TEXT) -> Markup:
    if (spare := len(content) - most) > 0:
        content = (
            f"{content[: most // 2]}\n[{spare:,} characters left out]\n{content[-most // 2 :]}"
        )
    return Markup('<pre class="{}">{}</pre>').format(kind, _ESCAPE_CODES.sub("", content))


_LEXER, _FORMATTER = PythonLexer(), HtmlFormatter(nowrap=True)


def python(source: str) -> Markup:
    return plain(source, "code") if len(source) > MAX_FORMATTED else _highlighted(source)


@functools.lru_cache(maxsize=256)  # many students leave a cell as it was, or write the same
def _highlighted(source: str) -> Markup:
    coloured = pygments.highlight(_ESCAPE_CODES.sub("", source), _LEXER, _FORMATTER)
    return Markup(f'<pre class="code">{coloured}</pre>')


@dataclass(frozen=True)
class Author:
    """Renders what one person wrote. Only the instructor is trusted with links and macros."""

    trusted: bool = False
    macros: maths.Macros = field(default_factory=dict)
    read_file: Callable[[str], bytes | None] = lambda name: None

    def markdown(self, source: str, attachments: object = None, *, inline: bool = False) -> Markup:
        images = {f"attachment:{name}": image for name, image in mapping(attachments).items()}

        def attach(pasted: re.Match[str]) -> str:  # Colab pastes whole images into the text
            kind, content = pasted[0].removeprefix("data:").split(";base64,")
            images[name := f"pasted:{len(images)}"] = {kind: content}
            return name

        source = _EMBEDDED.sub(attach, source)
        if len(source) > MAX_FORMATTED or source.count("\n") > MAX_LINES:
            return plain(source)
        parser = _parser(self.trusted)
        render = parser.renderInline if inline else parser.render
        return self.html(render(_CODE_OR_FORMULA.sub(_unlisted, source), {"author": self}), images)

    def comment(self, source: str) -> Markup:
        """A marker's words: maths and lists are set, but HTML stays text and line breaks stay."""
        return self.html(_parser(False, html=False).render(source, {"author": self}))

    def html(self, source: str, images: Json | None = None) -> Markup:
        room = MAX_IMAGES

        def vet(tag: str, attribute: str, value: str) -> str | None:
            nonlocal room
            if attribute == "href":
                return value if self.trusted and re.match("https?://|mailto:", value) else None
            if attribute != "src":
                return value
            url = (room > 0 and self._image(value, images or {})) or _NO_IMAGE
            room -= len(url)
            return url

        schemes = {"http", "https", "mailto", "data", "attachment", "pasted"}
        return Markup(
            nh3.clean(
                source, _TAGS, attributes=_ATTRIBUTES, attribute_filter=vet, url_schemes=schemes
            )
        )

    def _image(self, address: str, images: Json) -> str | None:
        if _EMBEDDED.fullmatch(address):
            return address
        if bundle := images.get(address) or images.get(unquote(address)):
            return image_url(mapping(bundle))
        path = PurePosixPath(unquote(address))
        kind = IMAGE_TYPES.get(path.suffix.lower())
        content = self.read_file(str(path)) if kind else None
        return _data_url(kind, content) if kind and content else None


@functools.cache
def _parser(trusted: bool, html: bool = True) -> MarkdownIt:
    parser = MarkdownIt("commonmark", {"html": html, "breaks": not html})
    parser.enable(["table", "strikethrough"])
    if not html:
        parser.disable("emphasis")  # markers write a*b*c and x**2
    if not trusted:
        parser.disable("reference")  # one long address, used many times, would multiply the text
    parser.use(dollarmath_plugin, allow_labels=False, double_inline=True).use(amsmath_plugin)
    for rule in ("math_inline", "math_inline_double", "math_block", "amsmath"):
        parser.add_render_rule(rule, _formula)
    return parser


def _unlisted(found: re.Match[str]) -> str:
    """As in Jupyter, a line of a formula that starts with a sign is no list or heading."""
    return re.sub(r"\n *(?=[-+*=])", " ", found[0]) if found[1] else found[0]


def _formula(_: Any, tokens: Sequence[Token], index: int, options: Any, env: Json) -> str:
    token, author = tokens[index], env["author"]
    block = token.type != "math_inline"
    return maths.typeset(token.content.strip(), author.macros, block=block, trusted=author.trusted)
