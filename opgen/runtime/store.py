"""Keeps compiled code in files: in the cache's folder, and embedded in generated packages.

A file is named by its key, and starts with a checksum of the key and the code.
"""

import contextlib
import hashlib
import os
import re
import tempfile
from collections.abc import Iterator
from pathlib import Path

# This is the subfolder of a generated package that `opgen compile --embed` fills.
EMBEDDED = "_compiled"
# A compiled template's key starts with this. No call needs one, so it is never recorded.
TEMPLATE = "template_"
_DEFAULT_MEGABYTES = 1024
_TALLY = ".written-"
_CHECKSUM_SIZE = hashlib.sha256().digest_size
# These are the names of stored files and of half-written ones. No file of the user's is removed.
_OWN_NAME = re.compile(r"\.?[a-z-]+_[0-9a-f]{40}(\.\w+)?")

_embedded: list[Path] = []
_recordings: list[dict[str, bytes]] = []


def folder() -> Path | None:
    """Returns the cache's folder, or None if that needs a home folder and the user has none."""
    shared = os.getenv("XDG_CACHE_HOME", "")
    # The XDG specification says to ignore a relative path.
    usual = Path(shared if shared.startswith(("/", "~")) else "~/.cache", "opgen")
    try:
        return Path(os.getenv("OPGEN_CACHE_DIR") or usual).expanduser()
    except RuntimeError:
        return None


def limit() -> int:
    """Returns the most bytes that the cache may hold."""
    text = os.getenv("OPGEN_CACHE_MB", "").strip() or str(_DEFAULT_MEGABYTES)
    if not text.isdecimal():
        raise ValueError(f"OPGEN_CACHE_MB must be a whole number, not {text!r}")
    return int(text) << 20


def kept(most: int) -> int:
    """Returns the bytes that stay in a full cache. Measuring is slow, so it leaves room to grow."""
    return most - most // 10


def add_package(package: Path) -> None:
    """Makes the code that is embedded in a package available to every op of this process."""
    if (package / EMBEDDED).is_dir():
        _embedded.append(package / EMBEDDED)


def read(key: str) -> bytes | None:
    """Returns the code under `key`, or None if it is missing or damaged."""
    cache = folder()
    for place in filter(None, (*_embedded, cache)):
        try:
            stored = (place / key).read_bytes()
        except OSError:
            continue
        code = stored[_CHECKSUM_SIZE:]
        if stored == _sealed(key, code):
            if place is cache:
                # The time stamp tells `trim` which files were used last.
                with contextlib.suppress(OSError):
                    os.utime(place / key)
            _record(key, stored)
            return code
    return None


def write(key: str, code: bytes) -> None:
    """Adds code to the cache, if that can be written."""
    place, most, stored = folder(), limit(), _sealed(key, code)
    _record(key, stored)
    if not place or not most:
        return
    with contextlib.suppress(OSError):
        _replace(place / key, stored)
        if _is_due(place, len(stored), most):
            trim(place, kept(most))


def _is_due(place: Path, size: int, most: int) -> bool:
    """Counts a file's bytes, and returns whether the cache must be measured again.

    Measuring reads every file's status. All processes therefore keep one tally for each limit,
    which is a file that grows by a byte for each KB written since the last measurement.
    """
    with (place / f"{_TALLY}{most >> 20}").open("ab", buffering=0) as tally:
        is_new = tally.tell() == 0
        tally.write(bytes(-(-size >> 10)))
        is_due = is_new or tally.tell() << 10 > most - kept(most)
        if is_due:
            tally.truncate(1)
    return is_due


@contextlib.contextmanager
def recording() -> Iterator[dict[str, bytes]]:
    """Yields a dict that gains the name and content of each file that is read or written."""
    files: dict[str, bytes] = {}
    _recordings.append(files)
    try:
        yield files
    finally:
        _recordings.pop()


def files_in(place: Path) -> dict[Path, os.stat_result]:
    """Returns the stored files of a folder, which may be missing or changing."""
    found = {}
    with contextlib.suppress(FileNotFoundError):
        for path in (path for path in place.iterdir() if _OWN_NAME.fullmatch(path.name)):
            with contextlib.suppress(FileNotFoundError):
                found[path] = path.lstat()
    return found


def trim(place: Path, most: int) -> None:
    """Removes all stored files but the most recently used ones that fit in `most` bytes."""
    size = 0
    for path, status in sorted(files_in(place).items(), key=lambda item: -item[1].st_mtime_ns):
        size += status.st_size
        if size > most or not most:
            path.unlink(missing_ok=True)
    for tally in () if most else place.glob(f"{_TALLY}[0-9]*"):
        tally.unlink(missing_ok=True)


def _sealed(key: str, code: bytes) -> bytes:
    return hashlib.sha256(key.encode() + code).digest() + code


def _record(key: str, stored: bytes) -> None:
    for files in () if key.startswith(TEMPLATE) else _recordings:
        files[key] = stored


def _replace(path: Path, content: bytes) -> None:
    """Writes a temporary file and renames it, so that no other process reads half a file."""
    path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    descriptor, staged = tempfile.mkstemp(dir=path.parent, prefix=f".{path.name}.")
    try:
        with os.fdopen(descriptor, "wb") as file:
            file.write(content)
        Path(staged).replace(path)
    finally:
        Path(staged).unlink(missing_ok=True)
