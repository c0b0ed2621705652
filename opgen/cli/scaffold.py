"""The `opgen init` and `opgen new` commands."""

import shlex
from pathlib import Path

import click

from opgen.cli.options import project_options
from opgen.codegen import drafts, kernel_files, starter
from opgen.codegen.settings import Settings


@click.command("init")
@click.argument("folder", metavar="DIR", type=click.Path(file_okay=False, path_type=Path))
def init_command(folder: Path) -> None:
    """Write a small working project."""
    for path in starter.write(folder):
        click.echo(f"wrote {path}")
    click.echo(f"next: cd {shlex.quote(str(folder))} && opgen generate && python demo.py")


@click.command("new")
@click.argument("name", metavar="OP")
@project_options
def new_command(settings: Settings, name: str) -> None:
    """Print the YAML entries for the formula called OP."""
    draft = drafts.draft(name, kernel_files.load(settings.kernels))
    click.echo(f"# {settings.ops[0]}\n{draft.forward}", nl=False)
    if draft.backward:
        path = settings.backward[0] if settings.backward else "backward.yaml"
        click.echo(f"\n# {path}\n{draft.backward}", nl=False)
    # The notes are printed as YAML comments, since they may be pasted along with the entries.
    for line in "\n".join(draft.notes).splitlines():
        click.echo(f"# {line}", err=True)
