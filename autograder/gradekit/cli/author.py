"""Commands for instructors, and `check` for students."""

import typer

commands = typer.Typer()
