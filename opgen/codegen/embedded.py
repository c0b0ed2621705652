"""Writes compiled code into a generated package, and tells when that code has gone stale.

Stale code is never run, since its keys no longer match. It only takes space, and leaves the package
to compile at its first calls.
"""

from collections.abc import Mapping
from pathlib import Path

from opgen.codegen.tree import MARKER, os_errors
from opgen.runtime import store
from opgen.runtime.lower.cache import key_of

_STAMP = "stamp.txt"


def add(package: Path, files: Mapping[str, bytes]) -> None:
    """Adds stored files to the package. Those of earlier runs stay, unless they are stale."""
    folder = package / store.EMBEDDED
    with os_errors("write", folder):
        if is_stale(package):
            store.trim(folder, 0)
        folder.mkdir(exist_ok=True)
        for name, content in files.items():
            (folder / name).write_bytes(content)
        (folder / _STAMP).write_text(f"# {MARKER}.\n{_digest(package)}\n")


def is_stale(package: Path) -> bool:
    """Returns whether the package holds code from before a change to it, or to opgen."""
    stamp = package / store.EMBEDDED / _STAMP
    with os_errors("read", package):
        return stamp.exists() and _digest(package).encode() not in stamp.read_bytes()


def _digest(package: Path) -> str:
    # This import is slow, and only a package with embedded code needs it.
    import importlib.metadata

    texts = [path.read_text("utf-8", "replace") for path in sorted(package.glob("*/*.py"))]
    return key_of("cpu", key_of("cuda"), importlib.metadata.version("llvmlite"), texts)
