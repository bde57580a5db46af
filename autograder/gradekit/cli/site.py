"""Commands that run the course site."""

import typer

commands = typer.Typer()
