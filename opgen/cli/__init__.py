"""The `opgen` command. It exits with 0 on success, 1 on a finding, and 2 on bad input or usage."""

import atexit
import gc
import importlib
from typing import Any

import click

from opgen.diagnostics import InputError
from opgen.undisturbed import collector_paused

# This maps each command to its module, which is imported only when the command is needed.
_COMMANDS = {
    "generate": "generate",
    "check": "generate",
    "lint": "lint",
    "list": "listing",
    "compile": "compile",
    "cache": "cache",
    "verify": "verify",
    "bench": "bench",
    "explain": "explain",
    "init": "scaffold",
    "new": "scaffold",
}


class _Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(_COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in _COMMANDS:
            return None
        with collector_paused():
            module = importlib.import_module(f"{__name__}.{_COMMANDS[cmd_name]}")
        return getattr(module, f"{cmd_name}_command")

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except InputError as error:
            click.echo(error, err=True)
            ctx.exit(2)


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="opgen")
def main() -> None:
    """Generates CPU and CUDA operators from Paddle's YAML and a few lines of Python."""
    # Python would otherwise spend a tenth of a short command on collecting garbage as it exits.
    atexit.register(gc.freeze)
