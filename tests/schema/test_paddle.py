"""Snapshots of Paddle's own files, where a copy lies beside the repository."""

import json
import re
from pathlib import Path

import pytest

from opgen.schema import load

SNAPSHOTS = Path(__file__).parents[2] / "../shared/paddle-yaml"
OTHERS = ("fused", "sparse", "strings")
NAMESPACES = [
    *((snapshot, "dense") for snapshot in ("2023-01", "2024-01", "2024-10", "2025-01")),
    *((snapshot, namespace) for snapshot in ("2024-10", "2025-01") for namespace in OTHERS),
]

pytestmark = pytest.mark.skipif(not SNAPSHOTS.is_dir(), reason="Paddle's YAML files are absent")


@pytest.fixture(scope="module", params=NAMESPACES, ids="-".join)
def paths(request):
    snapshot, namespace = request.param
    paths = sorted((SNAPSHOTS / snapshot).rglob("*.yaml"))
    if namespace == "dense":
        return [path for path in paths if not path.name.startswith(OTHERS)]
    return [path for path in paths if path.name.startswith(namespace)]


@pytest.fixture(scope="module")
def schema(paths):
    return load(paths)


def test_every_entry_loads(paths, schema):
    keys = re.findall(r"^- *(op|backward_op) *:", "\n".join(map(Path.read_text, paths)), re.M)
    assert schema.errors == ()
    assert (schema.op_count, schema.backward_count) == (keys.count("op"), keys.count("backward_op"))
    assert len(schema.entries) == len(keys) > 0


def test_each_file_loads_alone(paths):
    assert [error for path in paths for error in load([path]).errors] == []


def test_arguments_know_where_they_are(paths, schema):
    lines = {str(path): path.read_text().split("\n") for path in paths}
    for entry in schema.entries.values():
        for arg in entry.signature.args:
            at = arg.location
            assert lines[at.path][at.line - 1].startswith(arg.name, at.column - 1)


def meaning(signature):
    args = [(arg.name, arg.type, arg.default) for arg in signature.args]
    return args, [(out.name, out.is_list, out.size, out.tag) for out in signature.outputs]


def test_signatures_print_back(schema, read):
    # Several unnamed outputs would print with one name.
    signatures = {
        name: entry.signature
        for name, entry in schema.entries.items()
        if len({out.name for out in entry.signature.outputs}) == len(entry.signature.outputs)
    }
    printed = []
    for name, signature in signatures.items():
        args, output = str(signature).split(" -> ")
        printed.append({"op": name, "args": args, "output": output, "invoke": "f()"})
    entries = read(json.dumps(printed, indent=1)).entries
    assert {name: meaning(entry.signature) for name, entry in entries.items()} == {
        name: meaning(signature) for name, signature in signatures.items()
    }
