"""Commands that bring in the class list, submissions and deadlines."""

import typer

commands = typer.Typer()
