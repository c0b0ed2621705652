from contextlib import chdir

import pytest

from opgen.codegen import project, settings, tree
from support import PADDLE_YAML


@pytest.fixture(scope="session")
def paddles(tmp_path_factory):
    """The project that Paddle's own files make, and its package."""
    folder, out = PADDLE_YAML / "2025-01", tmp_path_factory.mktemp("paddle") / "ops_of_paddle"
    if not folder.is_dir():
        pytest.skip(f"Paddle's YAML files are not in {folder}")
    files = {
        kind: [folder / f"{kind}.yaml", folder / "inconsistent" / f"dygraph_{kind}.yaml"]
        for kind in ("ops", "backward")
    }
    with chdir(out.parent):
        loaded = project.load(settings.resolve(**files, out=out, skip_missing=True))
    tree.write(out, loaded.files)
    return loaded, loaded.import_package()


def pytest_generate_tests(metafunc):
    """Runs each test of a `Family` once for each of its ops."""
    if "op_name" in metafunc.fixturenames:
        metafunc.parametrize("op_name", metafunc.cls.names.split())


@pytest.fixture(scope="session")
def paddle():
    return pytest.importorskip("paddle", reason="paddlepaddle is not installed")


@pytest.fixture(scope="session")
def torch():
    return pytest.importorskip("torch", reason="torch is not installed")
