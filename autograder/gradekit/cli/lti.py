"""Commands that connect the course site to an LMS."""

import typer

commands = typer.Typer()
