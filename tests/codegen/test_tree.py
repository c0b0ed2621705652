import errno
import itertools
import os
import shutil
from pathlib import Path

import pytest

from opgen.codegen.tree import MANIFEST, MARKER, STAGING, Difference, compare, write
from opgen.diagnostics import InputError


def marked(body):
    return f"# {MARKER}.\n{body}\n"


OLD = {
    "__init__.py": marked("same"),
    "cpu/add.py": marked("old"),
    "cpu/gone.py": marked("gone"),
    "cuda/deep/gone.py": marked("gone"),
}
NEW = {
    "__init__.py": marked("same"),
    "cpu/add.py": marked("new"),
    "cpu/mul.py": marked("new"),
    "meta/add.py": marked("new"),
    "meta/mul.py": marked("new"),
}
OLD_TO_NEW = Difference(
    changed=("cpu/add.py",),
    missing=("cpu/mul.py", "meta/add.py", "meta/mul.py"),
    orphaned=("cpu/gone.py", "cuda/deep/gone.py"),
)


def contents(folder):
    return {
        path.relative_to(folder).as_posix(): path.read_bytes() if path.is_file() else None
        for path in folder.rglob("*")
    }


@pytest.fixture
def folder(tmp_path):
    write(tmp_path / "package", OLD)
    return tmp_path / "package"


@pytest.fixture
def fresh(tmp_path):
    """The contents of a folder that has only ever held NEW."""
    write(tmp_path / "fresh", NEW)
    return contents(tmp_path / "fresh")


def test_first_write_creates_the_folder(tmp_path):
    folder = tmp_path / "a" / "b"
    assert compare(folder, OLD) == Difference(missing=tuple(sorted(OLD)))
    assert not (tmp_path / "a").exists()
    assert write(folder, OLD) == Difference(missing=tuple(sorted(OLD)))
    assert {path: (folder / path).read_text() for path in OLD} == OLD
    assert not compare(folder, OLD)


def test_compare_writes_nothing(folder):
    before = contents(folder)
    assert compare(folder, NEW) == OLD_TO_NEW
    assert contents(folder) == before


def test_update_equals_a_fresh_write(folder, fresh):
    (folder / "cuda/deep/__pycache__").mkdir()
    (folder / "cuda/deep/__pycache__/gone.pyc").touch()
    assert write(folder, dict(reversed(NEW.items()))) == OLD_TO_NEW
    assert contents(folder) == fresh


def test_diff(folder):
    diff = compare(folder, NEW).diff()
    assert (
        f"--- a/cpu/add.py\n+++ b/cpu/add.py\n@@ -1,2 +1,2 @@\n # {MARKER}.\n-old\n+new\n" in diff
    )
    assert "--- a/cpu/gone.py\n+++ /dev/null\n" in diff
    assert "--- /dev/null\n+++ b/cpu/mul.py\n" in diff
    (folder / "cpu/add.py").write_text(marked("old").rstrip())
    assert compare(folder, OLD).diff().endswith("-old\n\\ No newline at end of file\n+old\n")


def test_unchanged_files_are_not_touched(folder):
    for path in folder.rglob("*"):
        os.utime(path, (1, 1))
    assert not write(folder, OLD)
    assert {path.stat().st_mtime for path in folder.rglob("*")} == {1}
    write(folder, NEW)
    assert (folder / "__init__.py").stat().st_mtime == 1


def test_crlf_checkout_is_equal(folder):
    for path in [*OLD, MANIFEST]:
        (folder / path).write_bytes((folder / path).read_bytes().replace(b"\n", b"\r\n"))
    assert not compare(folder, OLD)
    assert compare(folder, NEW) == OLD_TO_NEW


def test_files_of_others_survive(folder):
    shutil.copy(folder / "cpu/add.py", folder / "cpu/add_backup.py")
    (folder / "cpu/gone.py").write_text("adopted by hand\n")
    write(folder / "cuda/nested", OLD)
    assert write(folder, NEW).orphaned == ("cuda/deep/gone.py",)
    assert (folder / "cpu/add_backup.py").read_text() == OLD["cpu/add.py"]
    assert (folder / "cpu/gone.py").read_text() == "adopted by hand\n"
    assert not compare(folder / "cuda/nested", OLD)
    assert not compare(folder, NEW)


@pytest.mark.parametrize("path", ["cpu/add.py", "cpu/mul.py", "meta", MANIFEST, STAGING])
@pytest.mark.parametrize("data", [b"# Mine.", b"\xff\xfe", f"mine\n{MARKER}\n".encode()])
def test_a_file_in_the_way_is_refused(folder, path, data):
    (folder / path).write_bytes(data)
    before = contents(folder)
    with pytest.raises(InputError, match="did not write is in the way") as raised:
        write(folder, NEW)
    assert str(folder / path) in str(raised.value)
    assert contents(folder) == before


@pytest.mark.parametrize("path", ["cpu/mul.py", "meta", STAGING])
def test_an_empty_file_that_is_not_listed_is_refused(folder, path):
    (folder / path).touch()
    before = contents(folder)
    with pytest.raises(InputError, match="did not write is in the way"):
        write(folder, NEW)
    assert contents(folder) == before


@pytest.mark.parametrize("data", [b"", b"\r\n", b"\xef\xbb\xbf", b"\0" * 40, b"# Generated b"])
def test_emptied_files_are_replaced_or_removed(folder, fresh, data):
    for path in OLD:
        (folder / path).write_bytes(data)
    assert write(folder, NEW).orphaned == OLD_TO_NEW.orphaned
    assert contents(folder) == fresh


@pytest.mark.parametrize("paths", [[MANIFEST], [MANIFEST, *OLD]])
def test_an_emptied_manifest_is_restored(folder, paths):
    before = contents(folder)
    for path in paths:
        (folder / path).write_bytes(b"")
    write(folder, OLD)
    assert contents(folder) == before


def test_a_folder_in_the_way_is_refused(folder):
    (folder / "cpu/mul.py").mkdir()
    with pytest.raises(InputError, match=r"mul\.py: a folder is in the way"):
        write(folder, NEW)


def test_an_orphan_gives_way_to_a_folder(folder):
    files = {"cpu/add.py/inner.py": marked("inner")}
    write(folder, files)
    assert not compare(folder, files)


def test_renaming_by_case_alone(folder):
    write(folder, {"cpu/Add.py": OLD["cpu/add.py"]})
    assert set(contents(folder)) == {MANIFEST, "cpu", "cpu/Add.py"}


@pytest.mark.parametrize(
    ("link", "target"), [("meta", "."), ("cpu/mul.py", "add.py"), (STAGING, ".")]
)
def test_a_link_in_the_way_is_refused(folder, tmp_path, link, target):
    outside = tmp_path / "outside"
    write(outside, {"add.py": marked("outside")})
    before = contents(outside)
    (folder / link).symlink_to(outside / target)
    with pytest.raises(InputError, match="symbolic link"):
        write(folder, NEW)
    assert contents(outside) == before


def test_the_manifest_cannot_reach_outside(folder, tmp_path):
    victim = tmp_path / "victim.py"
    victim.write_text(marked("outside"))
    (folder / "link").symlink_to(tmp_path)
    with (folder / MANIFEST).open("a") as manifest:
        manifest.write(f"../victim.py\n{victim}\nlink/victim.py\nlink\n\0\n.\n{'x' * 999}\n")
    assert write(folder, OLD) == Difference(changed=(MANIFEST,))
    assert victim.exists()
    assert (folder / "link").is_symlink()
    assert not compare(folder, OLD)


def test_a_lost_manifest_is_restored(folder):
    before = contents(folder)
    (folder / MANIFEST).unlink()
    assert write(folder, OLD) == Difference(missing=(MANIFEST,))
    assert contents(folder) == before


@pytest.mark.parametrize(
    ("paths", "message"),
    [
        *(([path], "not a usable path") for path in ["../a", "/a", "a//b", "", "a\\b", "C:a"]),
        (["a\nb"], "not a usable path"),
        ([MANIFEST], "not a usable path"),
        (["add.py", "Add.py"], "differ only by case"),
        (["cpu/a.py", "CPU/b.py"], "differ only by case"),
        (["a", "a/b"], "both a file and a folder"),
    ],
)
def test_bad_paths_are_refused(tmp_path, paths, message):
    with pytest.raises(InputError, match=message):
        write(tmp_path / "package", dict.fromkeys(paths, marked("")))
    assert not contents(tmp_path)


def test_text_without_the_marker_is_refused(tmp_path):
    with pytest.raises(InputError, match=r"a\.py: the generated text lacks"):
        write(tmp_path, {"a.py": "pass\n"})


def test_os_errors_name_the_cause(tmp_path):
    (tmp_path / "file").touch()
    with pytest.raises(InputError, match="cannot write: Not a directory"):
        write(tmp_path / "file", NEW)


class Killed(BaseException):
    pass


def fail_from(patch, calls, step, error):
    """Lets `step` of the calls through, and makes all later ones raise."""
    counter = itertools.count()

    def failing(real):
        def call(*args, **kwargs):
            if next(counter) >= step:
                raise error
            return real(*args, **kwargs)

        return call

    for owner, name in calls:
        patch.setattr(owner, name, failing(getattr(owner, name)))


ALLOCATING = [(Path, "write_bytes"), (os, "mkdir")]
MUTATING = [*ALLOCATING, (os, "replace"), (os, "unlink"), (os, "rmdir")]


@pytest.mark.parametrize("existing", [OLD, None])
def test_a_full_disk_leaves_the_old_output(tmp_path, existing):
    folder = tmp_path / "out" / "package"
    if existing:
        write(folder, existing)
    before = contents(tmp_path)
    for step in itertools.count():
        with pytest.MonkeyPatch.context() as patch:
            fail_from(patch, ALLOCATING, step, OSError(errno.ENOSPC, "No space left on device"))
            try:
                write(folder, NEW)
                break
            except InputError as error:
                assert "No space left on device" in str(error)
        assert contents(tmp_path) == before
    assert step > len(NEW)


@pytest.mark.parametrize("next_files", [NEW, OLD], ids=["finished", "reverted"])
def test_a_killed_run_is_reported_and_repaired(tmp_path, next_files):
    write(tmp_path / "expected", next_files)
    expected = contents(tmp_path / "expected")
    for step in itertools.count():
        folder = tmp_path / str(step)
        write(folder, OLD)
        with pytest.MonkeyPatch.context() as patch:
            fail_from(patch, MUTATING, step, Killed)
            try:
                write(folder, NEW)
                break
            except Killed:
                pass
        assert bool(compare(folder, next_files)) == (contents(folder) != expected)
        write(folder, next_files)
        assert contents(folder) == expected
    assert step > len(NEW)
