"""Commands that grade, and say what needs a person."""

import typer

commands = typer.Typer()
