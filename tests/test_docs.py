"""The docs keep up with the product."""

import re

import pytest
import typer
from support import REPO

from gradekit.cli import app
from gradekit.model.settings import GradeKit

PAGES = [REPO / "README.md", *REPO.glob("docs/**/*.md"), *REPO.glob("data/*.md")]
REFERENCE = (REPO / "docs" / "reference.md").read_text("utf-8")


def test_reference_has_each_command_with_its_options_and_each_setting():
    for name, command in typer.main.get_command(app).commands.items():
        [line] = re.findall(rf"^\| `{name}\b.*", REFERENCE, re.MULTILINE)
        options = {opt for param in command.params for opt in param.opts if opt.startswith("-")}
        assert set(re.findall(r"`(-[\w-]+)", line)) == options
        assert f"Example: gradekit {name}" in command.epilog
    listed = re.findall(r"^\| `(\w+)` \|", REFERENCE.partition("## Settings")[2], re.MULTILINE)
    assert sorted(listed) == sorted(GradeKit.class_trait_names(config=True))


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for target, anchor in re.findall(
        r"\]\((?!http)([\w./-]*)#?([\w-]*)\)", page.read_text("utf-8")
    ):
        path = page.parent / target if target else page
        assert path.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.*)", path.read_text("utf-8").lower(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", h).replace(" ", "-") for h in headings]
