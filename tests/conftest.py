"""Shared fixtures. OPGEN_TEST_BACKENDS=cuda runs every test that takes `backend` on a GPU."""

import os
import sys
import zlib
from contextlib import chdir

import pytest

from opgen.codegen import project, settings
from opgen.runtime import backends
from support import ROOT, SLICE

_CHOSEN = os.getenv("OPGEN_TEST_BACKENDS")
_BACKENDS = (_CHOSEN or "cpu,cuda-emulated").split(",")


def pytest_collection_modifyitems(config, items):
    """Leaves each case of an `alternating` test one back end, unless the back ends were chosen."""

    def is_left_out(item):
        if _CHOSEN or not item.get_closest_marker("alternating"):
            return False
        others = {k: v for k, v in item.callspec.params.items() if k != "backend"}
        turn = zlib.crc32(repr(others).encode()) + SLICE
        return item.callspec.params["backend"] != _BACKENDS[turn % len(_BACKENDS)]

    config.hook.pytest_deselected(items=list(filter(is_left_out, items)))
    items[:] = [item for item in items if not is_left_out(item)]


@pytest.fixture(scope="session", params=_BACKENDS)
def backend(request):
    """Each back end in turn. One that was asked for by name and cannot run is a failure."""
    found = backends.get(request.param)
    if reason := found.why_unavailable():
        (pytest.fail if _CHOSEN else pytest.skip)(f"{found.name} cannot run here: {reason}")
    return found


@pytest.fixture(scope="session")
def ours():
    """The repository's own project."""
    with chdir(ROOT):
        return project.load(settings.resolve())


@pytest.fixture(autouse=True)
def _keep_opgen_ops():
    """A scratch project's package has this name by default, and must not outlive its test."""
    before = {
        name: module for name, module in list(sys.modules.items()) if name.startswith("opgen_ops")
    }
    yield
    sys.modules.update(before)
