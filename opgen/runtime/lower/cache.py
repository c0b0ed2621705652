"""Stores compiled code on disk, under a digest of everything that went into it.

Numba's own cache goes by the time stamp of one file, so it runs stale code after an edit to any
other. Reading that cache also needs Numba, and reading this one does not.
"""

import contextlib
import hashlib
import os
import tempfile
from collections.abc import Callable
from functools import cache
from pathlib import Path

from opgen.undisturbed import LOCK, default_float_mode, signals_held

_ROOT = Path(__file__).resolve().parents[2]
# These files reach the compiled code of every device.
_SHARED = (
    "math.py",
    "undisturbed.py",
    "language/*.py",
    "runtime/format_1.py",
    "runtime/lower/*.py",
)
_CHECKSUM_SIZE = hashlib.sha256().digest_size


def folder() -> Path | None:
    """Returns the cache's folder, or None if that needs a home folder and the user has none."""
    shared = os.getenv("XDG_CACHE_HOME", "")
    # The XDG specification says to ignore a relative path.
    usual = Path(shared if shared.startswith(("/", "~")) else "~/.cache", "opgen")
    try:
        return Path(os.getenv("OPGEN_CACHE_DIR") or usual).expanduser()
    except RuntimeError:
        return None


def compiler_files(device: str) -> list[Path]:
    """Returns every file that can affect a device's code. A test checks this against the imports.

    A planner's decisions are in each key already, so an edit to a planner keeps the cache valid.
    """
    own = (_ROOT / "runtime" / device.partition("-")[0]).rglob("*.py")
    shared = (path for pattern in _SHARED for path in _ROOT.glob(pattern))
    return sorted([*shared, *(path for path in own if path.parent.name != "plan")])


def _read_compiler(device: str) -> str:
    return hashlib.sha256(b"\0".join(map(Path.read_bytes, compiler_files(device)))).hexdigest()


_compiler_at_start = cache(_read_compiler)


def key_of(device: str, *ingredients: object) -> str:
    """Returns a file name. `device` names a folder of the runtime, as in "cpu" or "cpu-engine"."""
    everything = repr((_compiler_at_start(device), ingredients))
    return f"{device}_{hashlib.sha256(everything.encode()).hexdigest()[:40]}"


def fetch(key: str, build: Callable[[], bytes]) -> bytes:
    """Returns the bytes stored under `key`. If they are missing or damaged, `build` makes them."""
    place = folder()
    with contextlib.suppress(OSError):
        stored = (place / key).read_bytes() if place else b""
        if stored[:_CHECKSUM_SIZE] == _checksum(key, stored[_CHECKSUM_SIZE:]):
            return stored[_CHECKSUM_SIZE:]
    with LOCK, signals_held(), default_float_mode():
        built = build()
    # Nothing is saved after an edit to the compiler, since this process may run either version.
    device = key.partition("_")[0]
    if place and _read_compiler(device) == _compiler_at_start(device):
        with contextlib.suppress(OSError):
            _write(place / key, _checksum(key, built) + built)
    return built


def _checksum(key: str, content: bytes) -> bytes:
    return hashlib.sha256(key.encode() + content).digest()


def _write(path: Path, content: bytes) -> None:
    """Writes a temporary file and renames it, so that no other process reads half a file."""
    path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    descriptor, staged = tempfile.mkstemp(dir=path.parent, prefix=".")
    try:
        with os.fdopen(descriptor, "wb") as file:
            file.write(content)
        Path(staged).replace(path)
    finally:
        Path(staged).unlink(missing_ok=True)
