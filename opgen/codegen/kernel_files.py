"""Runs a project's kernel files, and finds the declarations in them and in the library."""

import ast
import contextlib
import importlib.util
import itertools
import re
import sys
import traceback
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from types import CodeType, ModuleType

from opgen import library
from opgen.declarations import Declaration
from opgen.diagnostics import Diagnostic, InputError, Location, did_you_mean
from opgen.formula.printing import Names
from opgen.runtime.spec import Source

_OPGEN = str(Path(__file__).parents[1])


@dataclass(frozen=True, eq=False)
class KernelFile:
    path: Path
    text: str
    module: ModuleType
    # The name of its copy in a generated package.
    copy_name: str

    def local_imports(self) -> Iterator[Diagnostic]:
        """Its imports of files that lie beside it, which a copy of it would not find."""
        for node in ast.walk(ast.parse(self.text)):
            if not isinstance(node, ast.Import | ast.ImportFrom):
                continue
            modules = (
                [node.module or ""]
                if isinstance(node, ast.ImportFrom)
                else [a.name for a in node.names]
            )
            for name in {module.partition(".")[0] for module in modules} - {"opgen"}:
                beside = self.path.parent / name
                if beside.with_suffix(".py").exists() or (beside / "__init__.py").exists():
                    yield Diagnostic(
                        Location(str(self.path), node.lineno, node.col_offset + 1),
                        f"this file is copied into the package, for functions that run at call "
                        f"time, and the copy cannot import {name}: move those functions to a "
                        f"kernel file that does not, or what they need of {name} into this one",
                    )


@dataclass(frozen=True)
class Found:
    """A declaration, and the project's file that has it under this name, or None if built in."""

    name: str
    declaration: Declaration
    file: KernelFile | None

    @property
    def source(self) -> Source:
        return Source(self.name, self.file.copy_name if self.file else None)

    @property
    def location(self) -> Location:
        code = getattr(self.declaration.function, "__code__", None)
        if code is None:
            return Location(str(self.file.path) if self.file else "library")
        lines = (
            self.file.text.splitlines()
            if self.file and code.co_filename == str(self.file.path)
            else []
        )
        # The code starts at its first decorator, and a reader looks for the `def`.
        for number, line in enumerate(lines[code.co_firstlineno - 1 :], code.co_firstlineno):
            if re.match(rf"\s*def\s+{re.escape(code.co_name)}\b", line):
                return Location(code.co_filename, number, line.index("def") + 1)
        return Location(code.co_filename, code.co_firstlineno)


def built_in() -> dict[str, Found]:
    return {name: Found(name, found, None) for name, found in library.declarations().items()}


def load(paths: Sequence[Path]) -> dict[str, Found]:
    """The project's declarations, by the names of the variables that hold them."""
    found: dict[str, Found] = {}
    problems: list[Diagnostic | str] = []
    copy_names = Names({"__init__"})
    for path in {path.resolve(): path for path in paths}.values():
        try:
            file = _run(
                path, copy_names.claim(re.sub(r"[^a-z0-9_]|^(?=\d)", "_", path.stem.lower()))
            )
        except InputError as error:
            problems += error.problems
            continue
        for name, value in vars(file.module).items():
            if not isinstance(value, Declaration):
                continue
            new = Found(name, value, file)
            old = found.setdefault(name, new)
            if old.location != new.location:
                problems.append(
                    Diagnostic(new.location, f"{name} is also declared at {old.location}")
                )
    if problems:
        raise InputError(*problems)
    return found


def _run(path: Path, copy_name: str) -> KernelFile:
    try:
        text = importlib.util.decode_source(path.read_bytes())
    except OSError as error:
        raise InputError(f"{path}: cannot read: {error.strerror}") from None
    except (SyntaxError, ValueError) as error:
        raise InputError(f"{path}: cannot read as Python, which must be UTF-8: {error}") from None
    module = ModuleType(f"opgen_kernel_file_{copy_name}")
    module.__file__ = str(path)
    sys.modules[module.__name__] = module
    try:
        with _importing_beside(path):
            exec(compile(text, str(path), "exec"), vars(module))
    except SyntaxError as error:
        location = Location(error.filename or str(path), error.lineno or 1, error.offset or 1)
        raise InputError(Diagnostic(location, error.msg)) from None
    except (Exception, SystemExit) as error:
        raise InputError(diagnose(error, Location(str(path)))) from None
    return KernelFile(path, text, module, copy_name)


@contextlib.contextmanager
def _importing_beside(path: Path) -> Iterator[None]:
    """Lets a kernel file import its neighbours, leaving no bytecode and no stale module behind."""
    folder, before = path.resolve().parent, set(sys.modules)
    sys.path.insert(0, str(folder))
    writes, sys.dont_write_bytecode = sys.dont_write_bytecode, True
    try:
        yield
    finally:
        sys.dont_write_bytecode = writes
        sys.path.remove(str(folder))
        for name in sys.modules.keys() - before:
            file = Path(getattr(sys.modules[name], "__file__", None) or "/")
            if folder in (file.parent, file.parent.parent):
                del sys.modules[name]


def locate(code: CodeType, instruction: int) -> Location:
    line, _, column, _ = next(itertools.islice(code.co_positions(), instruction // 2, None))
    return Location(code.co_filename, line or code.co_firstlineno, (column or 0) + 1)


def diagnose(error: BaseException, fallback: Location, subject: str = "") -> Diagnostic:
    """An exception from a project's code, at the last line of that code that it came through."""
    location = fallback
    for frame in traceback.extract_tb(error.__traceback__):
        is_foreign = frame.filename.startswith((_OPGEN, "<", sys.prefix, sys.base_prefix))
        if frame.filename == fallback.path or not is_foreign:
            location = Location(frame.filename, frame.lineno or 1, (frame.colno or 0) + 1)
    is_ours = type(error).__module__.startswith("opgen")
    message = str(error) if is_ours else f"{type(error).__name__}: {error}"
    if isinstance(error, AttributeError) and isinstance(error.obj, ModuleType) and error.name:
        public = (name for name in vars(error.obj) if not name.startswith("_"))
        message += did_you_mean(error.name, public)
    return Diagnostic(location, f"{subject}: {message}" if subject else message)
