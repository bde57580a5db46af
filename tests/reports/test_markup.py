"""Whatever a notebook holds is shown, and stays inert."""

import base64
import html as entities
import io
import random
import re
from html.parser import HTMLParser

import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image, PngImagePlugin

from gradekit.reports.markup import MAX_FORMATTED, Author, python
from gradekit.reports.notebook_view import read_inside
from gradekit.reports.outputs import render_outputs

STUDENT = Author()
PIXEL = base64.b64encode(b"\x89PNG pixel").decode()
PIECES = [
    *(
        "<script>",
        "</script>",
        "<style>",
        "<svg>",
        "<math>",
        "<mtext>",
        "<table>",
        "</div>",
        "<!--",
    ),
    *("<img src=x onerror=f()>", "<a href='javascript:f()'>", "<form>", "<p class=a id=b style=c>"),
    *("<meta http-equiv=refresh>", "<iframe srcdoc='", "![a](//host.invalid/a.png)", "[a](b)"),
    *("$", "$$", r"\text{", r"\href{javascript:f()}{", r"\style{color:red}{", r"\class{a}{", "}"),
    *(
        r"\unicode{x3c}",
        r"\begin{align}",
        r"\end{align}",
        "&lt;",
        "&#60;",
        "\n\n",
        "`",
        '"',
        ">",
        "x",
    ),
]
TRICKY = st.lists(st.sampled_from(PIECES), max_size=12).map("".join)
ACTIVE = {"script", "style", "svg", "form", "meta", "iframe", "link", "object", "base", "input"}


def assert_inert(html):
    class Checker(HTMLParser):
        def handle_starttag(self, tag, attributes):
            assert tag not in ACTIVE, html
            for name, value in attributes:
                assert name not in ("href", "id", "style") and not name.startswith("on"), html
                assert name != "src" or value.startswith("data:image/"), html

    Checker().feed(html)


def shown(**data):
    return render_outputs({"outputs": [{"output_type": "display_data", "data": data}]}, STUDENT)


@given(TRICKY)
def test_no_text_becomes_active(text):
    for render in (STUDENT.markdown, STUDENT.comment, STUDENT.html, python):
        assert_inert(render(text))
        assert_inert(render(f"${text}$"))
    for kind in ("text/html", "text/latex", "text/plain", "image/svg+xml", "image/png"):
        assert_inert(shown(**{kind: text}))


@pytest.mark.parametrize(
    ("typed", "wanted"),
    [
        (r"$\frac{a_1}{b_2}$", "<mfrac>"),
        (r"$\mathrm{d}x$", "<mtext>d</mtext>"),
        (r"$\ln p$", 'rspace="0.17em">ln</mo>'),
        (r"$p<q$", "<mo>&lt;</mo>"),
        (r"$\text{<b>x</b>}$", "<mtext>&lt;b&gt;x&lt;/b&gt;</mtext>"),
        ("so\n$$\nx^2\n$$\nthen", 'display="block"'),
        ("so\n$$\na\n- b\n= c\n$$\nthen", "<mo>−</mo><mi>b</mi>"),
        ("so $$\na\n+ b\n$$", "<mo>+</mo><mi>b</mi>"),
        ("\\begin{equation}\nx^2\n\\end{equation}", "<msup>"),
        (r"$$\begin{aligned} a &= 1 \\ b &= 2 \end{aligned}$$", "<mtable"),
        (r"$x^$ is cut short", "<code>x^</code> is cut short"),
        ("$" + "{" * 2000 + "$", "<code>{{{"),
        ("$$a\n\n" * 5000, '<pre class="" tabindex="0">$$a'),
        (r"$\def\a{bb}\a$", r"<code>\def"),
        ("`$a$` and\n```\n$$\nb\n$$\n```", "<code>$$\nb\n$$\n</code>"),
    ],
    ids=lambda text: text[:30],
)
def test_maths_is_typeset_or_else_shown_as_typed(typed, wanted):
    assert wanted in STUDENT.markdown(typed)


def test_students_may_use_the_instructors_macros_but_not_without_end():
    instructor = Author(trusted=True)
    instructor.markdown(r"$\newcommand{\twice}[1]{#1#1}$")
    student = Author(macros=instructor.macros)
    assert "<mi>y</mi><mi>y</mi>" in student.markdown(r"$\twice{y}$")
    assert "<code>" in student.markdown("$" + r"\twice{" * 40 + "y" + "}" * 40 + "$")


def test_images_are_embedded_however_they_were_added():
    url = f"data:image/png;base64,{PIXEL}"
    attached = {"my plot.png": {"image/png": PIXEL}}
    assert url in STUDENT.markdown("![a](attachment:my%20plot.png)", attached)
    assert url in Author(read_file={"a.png": b"\x89PNG pixel"}.get).markdown("<img src='./a.png'>")
    pasted = STUDENT.markdown(f"*See* ![a]({url}{'A' * 2 * MAX_FORMATTED})")
    assert url in pasted and "<em>See</em>" in pasted


def test_only_the_instructor_may_link():
    link = "[notes](https://example.org/notes)"
    assert 'href="https://example.org/notes"' in Author(trusted=True).markdown(link)
    assert "href" not in STUDENT.markdown(link)


def test_a_comment_keeps_what_was_typed():
    assert STUDENT.comment("a*b*c <b and\nmore") == "<p>a*b*c &lt;b and<br>\nmore</p>\n"


def test_long_output_keeps_its_ends_and_loses_its_colour_codes():
    printed = {"output_type": "stream", "text": "\x1b[31mfirst" + "x" * 10**6 + "last"}
    html = render_outputs({"outputs": [printed]}, STUDENT)
    assert ">firstx" in html and "xlast<" in html and "left out" in html and len(html) < 21_000


def test_files_are_read_only_from_inside_the_submission(tmp_path):
    folder = tmp_path / "work"
    folder.mkdir()
    (folder / "own.png").write_bytes(b"own")
    (tmp_path / "other.png").write_bytes(b"other")
    (folder / "link.png").symlink_to(tmp_path / "other.png")
    assert read_inside(folder, "own.png") == b"own"
    for name in ("../other.png", str(tmp_path / "other.png"), "link.png", "\0", "a" * 5000):
        assert read_inside(folder, name) is None


def visible(html):
    return entities.unescape(re.sub(r"<[^>]*>", "", html))


@pytest.mark.parametrize(
    "typed",
    [
        "b<se and so z>0",
        "a<b and c>d, and x<i>0",
        "if p<q then <script> is <!-- not hidden --> at all",
        "It rose from $50 a week to $50,000 a year.",
        "It costs $50 ... $50,000",
        "$50-$60, or 50$ and 60$, or $ 5 to $ 6",
        "Prices in $ are higher than in US$ terms.",
        "x[i](t) and n![k](m)",
        "<img src='on-my-laptop.png'>",
    ],
)
def test_text_that_only_looks_like_markup_is_shown_as_typed(typed):
    assert visible(STUDENT.markdown(typed)).strip() == typed


@pytest.mark.parametrize(
    "typed",
    [
        *("$ x^2 $", r"$\pm$0.1", r"3$\sigma$", "$2x$ 5 times", "$2x + 1 $", "10$^3$", "R$^2$"),
        *("$<$5", "$50 for $x$", r"$\mathbf{x} \in \mathbb{R}^{10}$", r"$\text{odds of it}$"),
        *(r"$\left(\hat{y}_i\right)$", r"$95\%$", "<center>$x$</center>", r"$\color{red}{x}$"),
        r"$$\begin{array}{cc} 1 & 2 \\ 3 & 4 \end{array}$$",
        r"$\operatorname{logit} p = \sqrt[3]{\mathcal{L}}$",
    ],
)
def test_maths_is_not_mistaken_for_prose(typed):
    assert STUDENT.markdown(typed).count("<math") == 1


def test_html_that_is_meant_as_html_is_set():
    typed = '<font color="red">m<sup>2</sup></font><br><table><tr><td>1</td></tr></table>'
    html = STUDENT.markdown(typed)
    assert "m<sup>2</sup><br>" in html and "<td>1</td>" in html and "&lt;" not in html


def test_no_word_is_ever_dropped():
    marks = [
        *"< > </ /> <b <b> </b> <i> <p> <a <img <td> <table> </table> <script> <style> <!-- --> "  # noqa: SIM905
        "<? ?> <![CDATA[ <mphantom> <math> <textarea> $ $ $$ $50 % { } ^ _ & ; = \" ' [ ]( ) ]: "
        r"![ | |---| ` ``` ~~~ * # - 1. \text{ \phantom{ \href{ \begin{align} \end{align}".split(),
        *(" ", " ", "\n", "\n", "\n\n", "\n    ", "\n|a|\n|-|\n", "\n$$", "\n> ", "\n```"),
    ]
    rng = random.Random(11)
    for _ in range(1500):
        words = [f"w{letter}rd" for letter in "aeiouy"[: rng.randint(1, 6)]]
        pieces = [*words, *rng.choices(marks, k=rng.randint(1, 12))]
        rng.shuffle(pieces)
        typed = rng.choice(["", " "]).join(pieces)
        for render in (STUDENT.markdown, STUDENT.comment):
            shown = visible(render(typed))
            assert [word for word in words if word not in shown] == [], typed


def test_a_paragraph_takes_the_direction_of_its_language_and_not_of_its_first_letter():
    html = STUDENT.markdown(
        "RMSE הוא מדד לשגיאה\n\nThe Hebrew word שלום means peace.\n\n- قيمة AUC"
    )
    assert re.findall(r'<(p|ul) dir="(\w+)"', html) == [("p", "rtl"), ("p", "ltr"), ("ul", "rtl")]


def test_a_plot_is_described_from_its_own_field():
    about, png = PngImagePlugin.PngInfo(), io.BytesIO()
    about.add_text("Description", 'Plot. "σ" of $\\beta$.')
    Image.new("RGB", (2, 2)).save(png, "PNG", pnginfo=about)
    html = shown(**{"image/png": base64.b64encode(png.getvalue()).decode()})
    assert 'alt="Plot. &#34;σ&#34; of beta."' in html
    assert 'alt="A picture that this cell drew"' in shown(**{"image/png": PIXEL})


def test_a_marked_line_is_counted_from_the_top_of_the_cell():
    html = python('\n"""a\nb"""\nx = 1\ny = 2', {4})
    assert visible(re.search("<mark.*</mark>", html, re.DOTALL)[0]) == "x = 1\n"
