"""What a cell printed, drew or raised, as inert HTML."""

from markupsafe import Markup

from gradekit.model.ipynb import Json, mapping, text
from gradekit.reports.markup import MAX_FORMATTED, Author, description, image_url, plain
from gradekit.reports.pages import prose

MAX_OUTPUTS = 200  # of one cell
MAX_PRINTED = 20_000  # characters of one output


def render_outputs(cell: Json, author: Author) -> Markup:
    outputs = cell.get("outputs") or []
    parts = [_output(mapping(output), author) for output in outputs[:MAX_OUTPUTS]]
    if len(outputs) > MAX_OUTPUTS:
        parts.append(plain(f"[{len(outputs) - MAX_OUTPUTS:,} more outputs left out]"))
    return Markup().join(parts)


def _output(output: Json, author: Author) -> Markup:
    if output.get("output_type") == "stream":
        kind = "stderr" if output.get("name") == "stderr" else ""
        return plain(text(output.get("text")), kind, MAX_PRINTED)
    if output.get("output_type") == "error":
        lines = output.get("traceback") or [f"{output.get('ename')}: {output.get('evalue')}"]
        return plain("\n".join(map(text, lines)), "error", MAX_PRINTED)
    data = mapping(output.get("data"))
    if url := image_url(data):
        described = description(url) or "A picture that this cell drew"
        return Markup('<img class="plot" alt="{}" src="{}">').format(described, url)
    for kind in ("text/markdown", "text/latex"):
        if kind in data:
            return prose(author.markdown(text(data[kind])))
    page = text(data.get("text/html"))
    # Widgets and scikit-learn's diagrams mean nothing without their script and controls.
    if 0 < len(page) <= MAX_FORMATTED and not any(tag in page for tag in ("<script", "<input")):
        return prose(author.html(page))
    return plain(text(data.get("text/plain")) or "[interactive output]", most=MAX_PRINTED)
