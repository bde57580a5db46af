"""The templates that feedback, the class report and the marking page share."""

import re
from collections.abc import Callable
from datetime import timedelta

import jinja2
from markupsafe import Markup, escape

# A second line of defence: whatever slips into a page can neither run nor fetch.
OFFLINE_POLICY = (
    "default-src 'none'; img-src data:; style-src 'unsafe-inline'; "
    "base-uri 'none'; form-action 'none'"
)


def number(value: float) -> str:
    """A mark as people write it: 2, 2.5 or 0.33."""
    return f"{round(value, 2) + 0.0:.2f}".rstrip("0").rstrip(".")


def counted(count: float, noun: str) -> str:
    return f"{count:,g} {noun}{'' if count == 1 else 's'}"


def percent(share: float) -> str:
    """Rounded, but never to 0% or 100% unless it is exactly that."""
    return "<1%" if 0 < share < 0.01 else ">99%" if 0.99 < share < 1 else f"{share:.0%}"


def duration(span: timedelta) -> str:
    """The two largest units, such as "2 days 3 hours"."""
    sizes = (span.days, span.seconds // 3600, span.seconds // 60 % 60)
    parts = zip(sizes, ("day", "hour", "minute"), strict=True)
    return " ".join([counted(*part) for part in parts if part[0]][:2]) or "less than a minute"


def sentence(message: str) -> Markup:
    """Plain text, with what stands between backticks set as code."""
    return Markup(re.sub(r"`([^`\n]+)`", r"<code>\1</code>", str(escape(message))))


def prose(html: Markup) -> Markup:
    """Rendered text in its own box. Tables and maths may make it scroll, so keys can reach it."""
    focus = Markup(' tabindex="0"' if "<table" in html or "<math" in html else "")
    return Markup('<div class="prose"{}>{}</div>').format(focus, html)


def renderer(*packages: str) -> Callable[..., str]:
    """A function that fills in a template from these packages' `templates` folders."""
    templates = jinja2.Environment(
        loader=jinja2.ChoiceLoader([jinja2.PackageLoader(package) for package in packages]),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        auto_reload=False,
    )
    templates.globals["policy"] = OFFLINE_POLICY
    filters = (number, counted, duration, sentence, percent, prose)
    templates.filters.update({function.__name__: function for function in filters})

    def fill(template: str, **values: object) -> str:
        page = templates.get_template(template).render(values)
        return page.encode(errors="replace").decode()  # file names can hold lone surrogates

    return fill


render = renderer("gradekit.reports")
