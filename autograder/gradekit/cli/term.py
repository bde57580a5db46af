"""Commands for a whole term's marks, and for groups."""

import typer

commands = typer.Typer()
