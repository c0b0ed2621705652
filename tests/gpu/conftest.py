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


@pytest.fixture(scope="session", autouse=True)
def cuda():
    backend = backends.get("cuda")
    if reason := backend.why_unavailable():
        lacking(reason)
    return backend


@pytest.fixture(scope="session")
def torch(cuda):
    module = imported("torch")
    if not module.cuda.is_available():
        lacking("this build of PyTorch has no CUDA")
    return module


@pytest.fixture(scope="session")
def cupy(cuda):
    return imported("cupy")


@pytest.fixture(params=["torch", "cupy"])
def put(request, cuda):
    """Copies a NumPy array to the GPU, as each library's array in turn."""
    library = request.getfixturevalue(request.param)
    like = library.empty(1, device="cuda") if request.param == "torch" else library.empty(1)
    return lambda array: cuda.from_numpy(array, like)


@pytest.fixture
def sanitizer(cuda):
    return shutil.which("compute-sanitizer") or lacking("compute-sanitizer is not on the PATH")
