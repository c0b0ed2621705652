"""Shared fixtures. OPGEN_TEST_BACKENDS=cuda runs every test that takes `backend` on a GPU."""

import os
import sys
from contextlib import chdir

import pytest

from opgen.codegen import project, settings
from opgen.runtime import backends
from support import ROOT

_CHOSEN = os.getenv("OPGEN_TEST_BACKENDS")


@pytest.fixture(scope="session", params=(_CHOSEN or "cpu,cuda-emulated").split(","))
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
