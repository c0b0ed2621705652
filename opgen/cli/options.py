"""The options that say where a project's files are, which most commands share."""

import functools
from collections.abc import Callable
from pathlib import Path
from typing import Any

import click

from opgen.codegen import settings
from opgen.diagnostics import InputError
from opgen.runtime import backends
from opgen.runtime.backend import Backend

_PATH = click.Path(path_type=Path)
_OPTIONS = [
    click.option("--ops", "ops", type=_PATH, multiple=True, help="A YAML file of ops. Repeatable."),
    click.option(
        "--backward", type=_PATH, multiple=True, help="A YAML file of gradients. Repeatable."
    ),
    click.option(
        "--kernels", type=_PATH, multiple=True, help="A Python file of kernels. Repeatable."
    ),
    click.option("--out", type=_PATH, help="The package's folder. Its name is the import name."),
    click.option(
        "--templates", type=_PATH, help="A folder of templates that replace built-in ones."
    ),
    click.option(
        "--skip-missing", is_flag=True, help="Leave out entries that lack a function that fits."
    ),
]


def project_options(command: Callable[..., None]) -> Callable[..., None]:
    """Adds the options to a command, which gets them as its first argument, a `Settings`."""

    @functools.wraps(command)
    def with_settings(**options: Any) -> None:
        names = ("ops", "backward", "kernels", "out", "templates", "skip_missing")
        command(settings.resolve(**{name: options.pop(name) for name in names}), **options)

    return functools.reduce(lambda inner, option: option(inner), reversed(_OPTIONS), with_settings)


def usable_backend(name: str) -> Backend:
    """The back end called `name`, or an InputError if it is unknown or cannot run here."""
    try:
        backend = backends.get(name)
    except backends.BackendError as error:
        raise InputError(str(error)) from None
    if reason := backend.why_unavailable():
        raise InputError(f"the {name} back end cannot run here: {reason}")
    return backend


def counted(count: int, noun: str) -> str:
    return f"{count} {noun}{'s' * (count != 1)}"
