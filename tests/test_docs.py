"""The docs keep up with the product."""

import inspect
import re

import pytest
import typer
from support import REPO

from gradekit import api
from gradekit.cli import app
from gradekit.model.settings import GradeKit

PAGES = [*REPO.glob("*.md"), *REPO.glob("docs/**/*.md"), *REPO.glob("data/*.md")]
REFERENCE = (REPO / "docs" / "reference.md").read_text("utf-8")


def commands(group, prefix=""):
    for name, command in group.commands.items():
        if hasattr(command, "commands"):
            yield from commands(command, f"{name} ")
        else:
            yield prefix + name, command


def test_reference_has_each_command_with_its_options_and_each_setting():
    for name, command in commands(typer.main.get_command(app)):
        [line] = re.findall(
            rf"^\| `{name}[ `].*", REFERENCE.partition("## Settings")[0], re.MULTILINE
        )
        options = {opt for param in command.params for opt in param.opts if opt.startswith("-")}
        assert set(re.findall(r"`(-[\w-]+)", line)) == options
        assert f"Example: gradekit {name}" in command.epilog
    listed = re.findall(r"^\| `(\w+)` \|", REFERENCE.partition("## Settings")[2], re.MULTILINE)
    assert sorted(listed) == sorted(GradeKit.class_trait_names(config=True))


def test_api_page_lists_each_function():
    page = (REPO / "docs" / "api.md").read_text("utf-8").partition("| For |")[2]
    functions = [name for name, value in vars(api).items() if inspect.isfunction(value)]
    own = {name for name in functions if getattr(api, name).__module__ == api.__name__}
    assert set(re.findall(r"`(\w+)`", page)) == own - {"_quietly"}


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
