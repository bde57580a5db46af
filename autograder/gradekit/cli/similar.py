"""The command that looks for similar submissions."""

import typer

commands = typer.Typer()
