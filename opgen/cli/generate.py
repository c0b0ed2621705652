"""The `opgen generate` and `opgen check` commands."""

import sys

import click

from opgen.cli.options import project_options
from opgen.codegen import embedded, project, tree
from opgen.codegen.settings import Settings
from opgen.diagnostics import counted
from opgen.undisturbed import collector_paused


@click.command("generate")
@project_options
@collector_paused()
def generate_command(settings: Settings) -> None:
    """Write the package."""
    loaded = project.load(settings)
    done = tree.write(settings.out, loaded.files)
    for warning in loaded.all_warnings():
        click.echo(warning, err=True)
    for name, reason in loaded.binding.skipped.items():
        click.echo(f"left out {name}: {reason}")
    entries = loaded.select()
    gradients = sum(bound.entry.is_backward for bound in entries)
    parts = [counted(len(entries) - gradients, "op"), counted(gradients, "gradient")]
    if loaded.binding.skipped:
        parts.append(f"{len(loaded.binding.skipped)} left out")
    written = counted(len(done.changed + done.missing), "file")
    changes = f"{written} written, {len(done.orphaned)} removed"
    click.echo(f"{settings.out}: {', '.join(parts)}; {changes if done else 'up to date'}")
    _warn_of_stale_code(settings)


@click.command("check")
@project_options
def check_command(settings: Settings) -> None:
    """Fail if the package is not what `generate` would write."""
    loaded = project.load(settings)
    difference = tree.compare(settings.out, loaded.files)
    for warning in loaded.all_warnings():
        click.echo(warning, err=True)
    if not difference:
        click.echo(f"{settings.out} is up to date")
        _warn_of_stale_code(settings)
        return
    if settings.out.exists():
        click.echo(difference.diff())
    for state in ("changed", "missing", "orphaned"):
        for path in getattr(difference, state):
            click.echo(f"{state}: {settings.out / path}")
    obstacles = tree.obstacles(settings.out, loaded.files)
    for obstacle in obstacles:
        click.echo(obstacle)
    first = "clear what is in the way, then " if obstacles else ""
    click.echo(f"{settings.out} is out of date: {first}run `{settings.command}`")
    sys.exit(1)


def _warn_of_stale_code(settings: Settings) -> None:
    if embedded.is_stale(settings.out):
        reason = "the package or opgen has changed since kernels were embedded, so some go unused"
        click.echo(f"{settings.out}: warning: {reason}: run `opgen compile --embed`", err=True)
