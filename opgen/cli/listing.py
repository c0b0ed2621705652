"""The `opgen list` command."""

import inspect
import json
from collections.abc import Iterable
from typing import Any

import click

from opgen.cli.options import current, project_options, table
from opgen.codegen import project
from opgen.codegen.infer import built_in_rules
from opgen.codegen.settings import Settings
from opgen.language import dtypes
from opgen.runtime import backends
from opgen.runtime.call.op import Op

_SETS = {"ints": dtypes.INTS, "floats": dtypes.FLOATS, "complex": dtypes.COMPLEX}
_SETS |= {"uints": dtypes.UINTS, "float8": dtypes.FLOAT8}


@click.command("list")
@click.argument("names", metavar="[OP]...", nargs=-1)
@click.option("--json", "as_json", is_flag=True, help="Print JSON.")
@click.option("--infer-meta", "rules", is_flag=True, help="List the built-in infer-meta functions.")
@project_options
def list_command(settings: Settings, names: tuple[str, ...], as_json: bool, rules: bool) -> None:
    """List the ops, with their dtypes on each back end."""
    listing = _rules() if rules else _ops(settings, names)
    text = _rules_as_text if rules else _ops_as_text
    click.echo(json.dumps(listing, indent=2) if as_json else text(listing))


def _rules() -> dict[str, Any]:
    def describe(rule: Any) -> dict[str, Any]:
        params = inspect.signature(rule).parameters.values()
        return {
            "params": ["*" * (param.kind is param.VAR_POSITIONAL) + param.name for param in params],
            "summary": " ".join((inspect.getdoc(rule) or "").partition("\n\n")[0].split()),
        }

    return {name: describe(rule) for name, rule in built_in_rules().items()}


def _rules_as_text(rules: dict[str, Any]) -> str:
    return "\n".join(
        f"{name}({', '.join(rule['params'])})\n    {rule['summary']}"
        for name, rule in rules.items()
    )


def _ops(settings: Settings, names: tuple[str, ...]) -> dict[str, Any]:
    with current(project.load(settings)) as loaded:
        known = loaded.import_package()._specs.package.ops
        ops = [known[bound.name] for bound in loaded.select(names)]
    surveys = {name: _survey(name, ops) for name in backends.names()}
    return {
        "ops": {
            op.name: {
                "dtypes": op.declared_dtypes,
                "backward": op.backward,
                "backends": {name: found[op.name] for name, (_, found) in surveys.items() if found},
            }
            for op in ops
        },
        "backends": {name: state for name, (state, _) in surveys.items()},
    }


def _survey(name: str, ops: list[Op]) -> tuple[dict[str, Any], dict[str, tuple[str, ...]]]:
    """Returns a back end's state, and its dtypes by op. A plug-in may raise any exception."""
    try:
        backend = backends.get(name)
        reason, found = backend.why_unavailable(), {op.name: backend.dtypes_of(op) for op in ops}
    except backends.BackendError as error:
        return {"state": "broken", "reason": str(error)}, {}
    except Exception as error:
        return {"state": "broken", "reason": f"{type(error).__name__}: {error}"}, {}
    return {"state": "unavailable" if reason else "ready", "reason": reason}, found


def _ops_as_text(listing: dict[str, Any]) -> str:
    states = listing["backends"]
    columns = [name for name, found in states.items() if found["state"] != "broken"]
    rows = [["op", "dtypes", *columns]]
    for name, op in listing["ops"].items():
        found = (op["backends"][column] for column in columns)
        cells = ("all" if {*own} == {*op["dtypes"]} else _abridged(own) for own in found)
        rows.append([name, _abridged(op["dtypes"]), *cells])
    notes = (f"{name} is {s['state']}: {s['reason']}" for name, s in states.items() if s["reason"])
    return "\n".join([table(rows), *notes])


def _abridged(names: Iterable[str]) -> str:
    own = dtypes.DTypes(names)
    whole = {name: label for label, members in _SETS.items() if members <= own for name in members}
    return " ".join(dict.fromkeys(whole.get(name, name) for name in own.names)) or "-"
