"""Chooses the functions that `opgen new` drafts entries for, and adds those to the YAML files."""

import contextlib
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

from opgen import schema
from opgen.codegen import drafts, kernel_files, yaml_text
from opgen.codegen.bind import bind
from opgen.codegen.drafts import Draft
from opgen.codegen.kernel_files import Declarations
from opgen.codegen.mentions import mentions_of
from opgen.codegen.settings import Settings
from opgen.codegen.unused import find_unused, forward_name
from opgen.diagnostics import Diagnostic, InputError
from opgen.language.declarations import CompositeDeclaration, KernelDeclaration
from opgen.schema import Entry
from opgen.schema.reader import read_bytes


class Additions:
    """The drafts for the named functions, or else for those that have no entry and no caller."""

    def __init__(self, settings: Settings, names: Sequence[str], writes: bool) -> None:
        """If `writes` is true, the YAML must be valid, and a name that has an entry is left out."""
        if not (names or settings.kernels):
            raise InputError("there is no kernel file: write opgen_kernels.py, or give --kernels")
        self.settings, self.project = settings, kernel_files.load(settings.kernels)
        paths = (*settings.ops, *settings.backward)
        self.files = {path: read_bytes(path) if path.exists() else b"" for path in paths}
        parsed = _parse(self.files, is_strict=writes or not names)
        self.entries = dict(parsed.entries)
        self.drafts: list[Draft] = []
        self._seen = set(self.entries) - set(() if writes else names)
        for name in names or list(_unlisted(self.project, self.entries)):
            self._add(name, writes)

    def _add(self, name: str, writes: bool) -> None:
        """Drafts a function's entries, after those of the composites that it calls as ops."""
        if name in self._seen:
            return
        self._seen.add(name)
        found = drafts.find(name, self.project)
        if writes and _is_gradient(name, self.project, self.entries):
            reason = f"{name} is a gradient, which gets its entry along with {forward_name(name)}"
            raise InputError(Diagnostic(found.location, reason))
        for caller in (name, f"{name}_grad"):
            for called in _called_as_ops(caller, self.project):
                self._add(called, writes)
        draft = drafts.draft(name, self.project, self.entries)
        if writes and f"{name}_grad" in self.entries:
            # The backward entry is there already, so the op needs only the link to it.
            link = "" if draft.backward else f"  backward : {name}_grad\n"
            draft = Draft(name, draft.forward + link, "", [])
        if writes and draft.problems:
            raise InputError(*draft.problems)
        self.drafts.append(draft)
        self.entries |= schema.parse({name: f"{draft.forward}{draft.backward}".encode()}).entries

    def write(self) -> dict[Path, list[str]]:
        """Adds every draft or none, and returns the names of the entries that each file gained."""
        if not self.drafts:
            return {}
        settings, files = self.settings, dict(self.files)
        forward = {draft.name: draft.forward for draft in self.drafts}
        backward = {f"{draft.name}_grad": draft.backward for draft in self.drafts if draft.backward}
        added = {settings.ops[0]: forward}
        if path := settings.new_backward:
            files.setdefault(path, b"")
            added[path] = added.get(path, {}) | backward
        elif backward:
            raise InputError(
                f"no file of gradients is given for {', '.join(backward)}: give --backward"
            )
        for path, texts in added.items():
            if texts:
                files[path] = yaml_text.appended(path, files[path], "\n".join(texts.values()))
        bind(_parse(files, is_strict=True), self.project, settings.skip_missing)
        _write_all(
            {p: data for p, data in files.items() if not p.exists() or data != self.files[p]}
        )
        return {path: list(texts) for path, texts in added.items() if texts}


def _parse(files: Mapping[Path, bytes], is_strict: bool) -> schema.Schema:
    parsed = schema.parse({str(path): data for path, data in files.items()})
    if is_strict and parsed.errors:
        raise InputError(*parsed.errors)
    return parsed


def _unlisted(project: Declarations, entries: Mapping[str, Entry]) -> Iterator[str]:
    """Yields the functions that should be ops, in the order of the kernel files."""
    unused = {found.name for found in find_unused(project, entries.values())}
    called = {name for caller in project.found for name in _called_as_ops(caller, project)}
    for name, found in project.found.items():
        # A written gradient may well call its op's function.
        is_wanted = name in unused | called or f"{name}_grad" in unused
        is_kernel = isinstance(found.declaration, KernelDeclaration)
        if is_wanted and is_kernel and not _is_gradient(name, project, entries):
            yield name


def _is_gradient(name: str, project: Declarations, entries: Mapping[str, Entry]) -> bool:
    op = forward_name(name)
    return op != name and (op in project.found or op in entries)


def _called_as_ops(name: str, project: Declarations) -> list[str]:
    """Returns the project's composites that a composite calls as `ops.NAME`, which need entries."""

    def is_composite(name: str) -> bool:
        found = project.found.get(name)
        return found is not None and isinstance(found.declaration, CompositeDeclaration)

    names = mentions_of(project.found[name]).ops if is_composite(name) else ()
    return [n for n in names if is_composite(n) and not _is_gradient(n, project, {})]


def _write_all(files: Mapping[Path, bytes]) -> None:
    """Writes each file in place, which keeps its links and mode. A failure undoes every write."""
    with contextlib.ExitStack() as undo:
        for path, data in files.items():
            try:
                for folder in (parent for parent in reversed(path.parents) if not parent.exists()):
                    folder.mkdir()
                    undo.callback(folder.rmdir)
                if not path.exists():
                    path.touch()
                    undo.callback(path.resolve().unlink)
                old = path.read_bytes()
                # Opening the file first keeps a read-only one out of the undoing.
                path.open("r+b").close()
                undo.callback(_overwrite, path, old)
                _overwrite(path, data)
            except OSError as error:
                raise InputError(f"{path}: cannot write: {error.strerror}") from None
        undo.pop_all()


def _overwrite(path: Path, data: bytes) -> None:
    """Replaces a file's contents without emptying it first, so that a crash loses no entry."""
    with path.open("r+b") as file:
        file.write(data)
        file.truncate()
