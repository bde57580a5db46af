"""Commands that write feedback, marks and reports."""

import typer

commands = typer.Typer()
