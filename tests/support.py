"""What tests in several folders share."""

import itertools
import os
import textwrap
import zlib
from contextlib import chdir
from pathlib import Path

from click.testing import CliRunner

from opgen.cli import main
from opgen.codegen import project, settings, tree

ROOT = Path(__file__).resolve().parents[1]
PADDLE_YAML = ROOT.parent / "shared" / "paddle-yaml"
# Some tests take a sample. It follows from the text of opgen's sources, so it moves with each
# change to them, and one checkout always gets the same. OPGEN_TEST_SLICE chooses another.
_SOURCES = b"".join(path.read_bytes() for path in sorted((ROOT / "opgen").rglob("*.py")))
SLICE = int(os.getenv("OPGEN_TEST_SLICE") or zlib.crc32(_SOURCES) % 1000)

_numbers = itertools.count()


def write_project(folder, ops, backward="", kernels=""):
    """Writes a project's three files. The kernel file gets the usual imports as its first line."""
    imports = "import numpy as np, opgen; from opgen import Meta, math as m"
    (folder / "ops.yaml").write_text(textwrap.dedent(ops))
    (folder / "backward.yaml").write_text(textwrap.dedent(backward))
    (folder / "kernels.py").write_text(imports + "\n" + textwrap.dedent(kernels).lstrip("\n"))


def make_project(folder, ops, backward="", kernels="", name=None):
    """Writes and generates a project, and returns its package, under a name of its own."""
    write_project(folder, ops, backward, kernels)
    with chdir(folder):
        loaded = project.load(settings.resolve(out=folder / (name or f"scratch_{next(_numbers)}")))
        tree.write(loaded.settings.out, loaded.files)
        return loaded.import_package()


def run_cli(folder, *args):
    """Runs `opgen` in a folder. A traceback fails the test."""
    with chdir(folder):
        return CliRunner().invoke(main, [str(arg) for arg in args], catch_exceptions=False)
