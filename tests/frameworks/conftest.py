import sys
from pathlib import Path

import pytest

from support import make_project

PROJECT = Path(__file__).parent / "project"


@pytest.fixture(scope="session")
def own(tmp_path_factory):
    """A user's package, with its YAML and kernel files gone. Other processes can import it."""
    folder = tmp_path_factory.mktemp("frameworks")
    names = ("ops.yaml", "backward.yaml", "kernels.py")
    package = make_project(folder, *((PROJECT / name).read_text() for name in names), "own_ops")
    for name in names:
        (folder / name).unlink()
    sys.path.append(str(folder))
    yield package
    sys.path.remove(str(folder))


@pytest.fixture(scope="session")
def layers(tmp_path_factory):
    """A user's package of composites and views."""
    names = ("ops.yaml", "backward.yaml", "kernels.py")
    texts = ((PROJECT.with_name("layers") / name).read_text() for name in names)
    return make_project(tmp_path_factory.mktemp("layers"), *texts)
