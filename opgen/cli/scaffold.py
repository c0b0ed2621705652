"""The `opgen init` and `opgen new` commands."""

import shlex
from pathlib import Path

import click

from opgen.cli.options import project_options
from opgen.codegen import starter
from opgen.codegen.additions import Additions
from opgen.codegen.settings import Settings


@click.command("init")
@click.argument("folder", metavar="DIR", type=click.Path(file_okay=False, path_type=Path))
def init_command(folder: Path) -> None:
    """Write a small working project."""
    for path in starter.write(folder):
        click.echo(f"wrote {path}")
    click.echo(f"next: cd {shlex.quote(str(folder))} && opgen generate && python demo.py")


@click.command("new")
@click.argument("names", metavar="[OP]...", nargs=-1)
@click.option("--write", is_flag=True, help="Add the entries to the YAML files.")
@project_options
def new_command(settings: Settings, names: tuple[str, ...], write: bool) -> None:
    """Print or write the YAML entries for formulas, composites and views.

    With no OP, take each one that has no entry and that nothing calls.
    """
    additions = Additions(settings, names, write)
    drafts = additions.drafts
    if not drafts:
        click.echo(
            f"nothing to add: {'each has' if names else 'every op has'} an entry", err=not write
        )
    elif write:
        for path, added in additions.write().items():
            click.echo(f"{path}: added {', '.join(added)}")
    else:
        click.echo(f"# {settings.ops[0]}\n" + "\n".join(d.forward for d in drafts), nl=False)
        if backward := [draft.backward for draft in drafts if draft.backward]:
            path = settings.new_backward or Path("backward.yaml")
            click.echo(f"\n# {path}\n" + "\n".join(backward), nl=False)
    # The notes are printed as YAML comments, since they may be pasted along with the entries.
    for draft in drafts:
        label = f"{draft.name}: " * (len(drafts) > 1)
        for line in "\n".join(draft.notes).splitlines():
            click.echo(f"# {label}{line}", err=True)
