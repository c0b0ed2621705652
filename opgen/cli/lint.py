"""The `opgen lint` command."""

import sys
from pathlib import Path

import click

from opgen import schema
from opgen.diagnostics import counted


@click.command("lint")
@click.argument("files", nargs=-1, required=True, type=click.Path(path_type=Path))
def lint_command(files: tuple[Path, ...]) -> None:
    """Check YAML files against Paddle's schema. Give a namespace's files together."""
    found = schema.load(files)
    for diagnostic in found.diagnostics:
        click.echo(diagnostic)
    # Where no entry could be read, counts would add nothing to the error.
    if found.op_count or found.backward_count or not found.errors:
        counts = found.op_count, found.backward_count, len(found.errors), len(found.warnings)
        click.echo(", ".join(map(counted, counts, ("op", "backward op", "error", "warning"))))
    sys.exit(1 if found.errors else 0)
