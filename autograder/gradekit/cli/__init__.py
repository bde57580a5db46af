"""The command line: arguments, progress and messages.

The work is done by api.py, which imports on use, so that `--help` answers at once.
"""

from typing import Annotated

import typer

from gradekit.cli import author, bundle, class_files, grade, lti, mark, outputs, similar, site, term
from gradekit.cli.console import new_app, run
from gradekit.cli.lazy_packages import import_lazily

app = new_app(
    "Release notebook assignments and grade them, fast and sandboxed.",
    "New here? Try: gradekit demo",
)
for _module in (author, bundle, class_files, grade, lti, mark, outputs, similar, site, term):
    app.add_typer(_module.commands)


@app.callback(invoke_without_command=True)
def _options(
    version: Annotated[bool, typer.Option("--version", help="Show the version and exit.")] = False,
) -> None:
    if version:
        from importlib import metadata

        typer.echo(f"gradekit {metadata.version('gradekit')}")
        raise typer.Exit


def main() -> None:
    import_lazily()
    run(app)
