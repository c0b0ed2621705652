"""The size limit of the cache, and `opgen cache`."""

import os

import pytest

from opgen.runtime import store
from support import run_cli

CODE = bytes(50_000)


def key(number):
    return f"cpu_{number:040x}"


@pytest.fixture
def folder(tmp_path, monkeypatch):
    """A cache of 1 MB, in a folder that also holds a file of the user's."""
    monkeypatch.setenv("OPGEN_CACHE_DIR", str(tmp_path))
    monkeypatch.setenv("OPGEN_CACHE_MB", "1")
    (tmp_path / "cpu_notes").write_bytes(bytes(2 << 20))
    os.utime(tmp_path / "cpu_notes", (0, 0))
    return tmp_path


def test_the_least_recently_used_code_goes_first(folder):
    for number in range(60):
        store.write(key(number), CODE)
        os.utime(folder / key(number), (number, number))
        assert store.read(key(0)) == CODE
        assert sum(path.stat().st_size for path in folder.glob("cpu_0*")) <= 1 << 20
    kept = [number for number in range(60) if (folder / key(number)).exists()]
    assert kept == [0, *range(kept[1], 60)] and len(kept) >= 18
    assert (folder / "cpu_notes").exists()


def test_the_folder_is_measured_once_for_each_tenth_of_the_limit(folder, monkeypatch):
    measured = []
    monkeypatch.setattr(store, "trim", lambda place, most: measured.append(most))
    for number in range(30):
        store.write(key(number), bytes(10_000))
    assert len(measured) == 3
    monkeypatch.setenv("OPGEN_CACHE_MB", "2")
    store.write(key(30), b"small")
    assert measured[3:] == [store.kept(2 << 20)]


def test_a_folder_with_no_tally_is_trimmed_at_the_first_write(folder):
    for number in range(40):
        (folder / key(number)).write_bytes(CODE)
    store.write(key(40), b"small")
    assert store.read(key(40)) == b"small" and len(store.files_in(folder)) <= 20


def test_a_limit_of_zero_stores_nothing(folder, monkeypatch):
    monkeypatch.setenv("OPGEN_CACHE_MB", "0")
    store.write(key(0), CODE)
    assert list(folder.iterdir()) == [folder / "cpu_notes"]


def test_damaged_embedded_code_is_passed_over(folder, monkeypatch):
    monkeypatch.setattr(store, "_embedded", [])
    (embedded := folder / store.EMBEDDED).mkdir()
    store.add_package(folder)
    store.write(key(0), CODE)
    (embedded / key(0)).write_bytes((folder / key(0)).read_bytes()[:-1])
    assert store.read(key(0)) == CODE
    (folder / key(0)).unlink()
    assert store.read(key(0)) is None


def test_the_command_shows_and_clears(folder):
    for number in range(4):
        store.write(key(number), CODE)
    (folder / f".{key(4)}.half_made").touch()
    assert run_cli(folder, "cache").stdout == f"{folder}: 5 files, 0.2 MB of 1.0 MB\n"
    assert run_cli(folder, "cache", "--clear").stdout == f"{folder}: removed 5 files, 0.2 MB\n"
    assert list(folder.iterdir()) == [folder / "cpu_notes"]


@pytest.mark.parametrize(
    ("name", "value", "code", "message"),
    [
        ("OPGEN_CACHE_DIR", "absent", 0, "absent: removed 0 files"),
        ("OPGEN_CACHE_DIR", "cpu_notes", 2, "cpu_notes: cannot clear: Not a directory"),
        ("OPGEN_CACHE_MB", "1G", 2, "OPGEN_CACHE_MB must be a whole number, not '1G'"),
    ],
)
def test_the_command_in_odd_surroundings(folder, monkeypatch, name, value, code, message):
    monkeypatch.setenv(name, value)
    result = run_cli(folder, "cache", "--clear")
    assert result.exit_code == code and message in result.output
