"""The public surface, as docs/compatibility.md lists it."""

import importlib
import re

import pytest

from support import ROOT

ROWS = re.findall(
    r"^\| `(opgen[\w.]*)` \| (.*?) \|", (ROOT / "docs/compatibility.md").read_text(), re.MULTILINE
)


@pytest.mark.parametrize(("name", "listed"), ROWS, ids=[name for name, _ in ROWS])
def test_each_listed_name_exists(name, listed):
    if name.endswith("torch"):
        pytest.importorskip("torch")
    module = importlib.import_module(name)
    names = re.findall(r"`(\w+)`", listed)
    assert [each for each in names if not hasattr(module, each)] == []


def test_generated_code_imports_only_listed_modules():
    text = "".join(path.read_text() for path in (ROOT / "generated").rglob("*.py"))
    imported = set(re.findall(r"^from (opgen[\w.]*) import", text, re.MULTILINE))
    assert imported - {name for name, _ in ROWS} == {"opgen.runtime"}


def test_a_formula_module_imports_only_opgen_math():
    text = "".join(path.read_text() for path in ROOT.glob("generated/*/formulas/*.py"))
    assert set(re.findall(r"^(?:from|import) .*", text, re.MULTILINE)) == {
        "from opgen import math as m"
    }
