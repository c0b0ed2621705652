"""These tests need a GPU, PyTorch and CuPy. OPGEN_TEST_BACKENDS=cuda makes their lack a failure."""

import importlib
import os
import shutil

import pytest

from opgen.runtime import backends


def lacking(reason):
    is_required = "cuda" in os.getenv("OPGEN_TEST_BACKENDS", "").split(",")
    (pytest.fail if is_required else pytest.skip)(reason)


def imported(name):
    try:
        return importlib.import_module(name)
    except ImportError as error:
        lacking(str(error))


def pytest_runtest_setup():
    if reason := backends.get("cuda").why_unavailable():
        lacking(reason)


@pytest.fixture(scope="session")
def cuda():
    return backends.get("cuda")


@pytest.fixture(scope="session")
def torch():
    module = imported("torch")
    if not module.cuda.is_available():
        lacking("this build of PyTorch has no CUDA")
    return module


@pytest.fixture(scope="session")
def cupy():
    return imported("cupy")


@pytest.fixture(params=["torch", "cupy"])
def put(request, cuda):
    """Copies a NumPy array to the GPU, as each library's array in turn."""
    library = request.getfixturevalue(request.param)
    like = library.empty(1, device="cuda") if request.param == "torch" else library.empty(1)
    return lambda array: cuda.from_numpy(array, like)


@pytest.fixture
def sanitizer():
    return shutil.which("compute-sanitizer") or lacking("compute-sanitizer is not on the PATH")
