"""A project's files, read and bound, and the package that they generate."""

import importlib.util
import sys
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from types import ModuleType

from opgen import schema
from opgen.codegen import kernel_files, repeats, tree
from opgen.codegen.bind import Binding, bind
from opgen.codegen.bound import Bound
from opgen.codegen.render import render
from opgen.codegen.settings import Settings
from opgen.diagnostics import Diagnostic, InputError, did_you_mean


@dataclass(frozen=True)
class Project:
    settings: Settings
    binding: Binding
    # Those of the schema.
    warnings: tuple[Diagnostic, ...]

    @cached_property
    def files(self) -> dict[str, str]:
        return render(self.binding, self.settings.templates)

    def all_warnings(self) -> list[Diagnostic]:
        """The warnings about the YAML and the kernel files, which this runs a second time."""
        reruns = repeats.between_runs(self.binding.bound, self.settings.kernels)
        # A file of which most entries are left out is someone else's, and has many irregularities.
        of_schema = () if self.settings.skip_missing else self.warnings
        return [*of_schema, *sorted({*self.binding.warnings, *reruns})]

    def select(self, names: tuple[str, ...] = ()) -> list[Bound]:
        """The entries with these names and their gradients of every order, or all entries."""
        listed = {bound.name: bound for bound in self.binding.bound if not bound.is_unlisted}
        for name in names:
            if name in self.binding.skipped:
                raise InputError(f"{name} is left out: {self.binding.skipped[name]}")
            if name not in listed:
                raise InputError(f"no op is called {name!r}{did_you_mean(name, listed)}")
        return [
            bound
            for bound in listed.values()
            if not names or any(lower.name in names for lower in bound.chain)
        ]

    def import_package(self) -> ModuleType:
        """The package in the output folder, which must be what `generate` would write."""
        folder = self.settings.out.resolve()
        if tree.compare(self.settings.out, self.files):
            raise InputError(f"{self.settings.out} is out of date: run `{self.settings.command}`")
        if self._is_imported(folder):
            return sys.modules[folder.name]
        for name in [name for name in sys.modules if name.partition(".")[0] == folder.name]:
            del sys.modules[name]
        found = importlib.util.spec_from_file_location(folder.name, folder / "__init__.py")
        assert found and found.loader
        sys.modules[folder.name] = module = importlib.util.module_from_spec(found)
        found.loader.exec_module(module)
        return module

    def _is_imported(self, folder: Path) -> bool:
        """Whether this process has these very files already. A second import would replace them."""
        package = getattr(sys.modules.get(f"{folder.name}._specs"), "package", None)
        if package is None or package.folder != folder or folder.name not in sys.modules:
            return False
        # The margin allows for the coarse clock that files are stamped with.
        return all((folder / path).stat().st_mtime + 2 < package.loaded_at for path in self.files)


def load(settings: Settings) -> Project:
    """Raises InputError with every mistake in the YAML and in the kernel files."""
    entries = schema.load([*settings.ops, *settings.backward])
    try:
        binding = bind(entries, kernel_files.load(settings.kernels), settings.skip_missing)
    except InputError as error:
        raise InputError(*entries.errors, *error.problems) from None
    if entries.errors:
        raise InputError(*entries.errors)
    return Project(settings, binding, entries.warnings)
