"""Renders the templates into the files of a package, in memory."""

import builtins
import re
import symtable
import textwrap
import traceback
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import jinja2

from opgen import schema
from opgen.codegen import literals
from opgen.codegen.bind import Binding
from opgen.codegen.compiled_templates import CompiledTemplates
from opgen.codegen.kernel_views import KERNEL_NAMES, unpack
from opgen.codegen.names import PACKAGE_NAMES
from opgen.codegen.settings import ENTRIES
from opgen.codegen.tree import MARKER
from opgen.codegen.views import OpView
from opgen.diagnostics import Diagnostic, InputError, Location, did_you_mean
from opgen.runtime import spec
from opgen.runtime.call.package import python_name

_PACKAGE = Path(__file__).parents[1]
# The templates are inside the package in a wheel, and beside it in a checkout.
TEMPLATES = next(filter(Path.is_dir, (_PACKAGE / "templates", _PACKAGE.parent / "templates")))
_SYNTAX: dict[str, Any] = {
    "trim_blocks": True,
    "lstrip_blocks": True,
    "keep_trailing_newline": True,
}
_PROSE = re.compile(
    r'"""(?:\\.|.)*?"""|"(?:[^"\\\n]|\\.)*"|\'(?:[^\'\\\n]|\\.)*\'|#[^\n]*', re.DOTALL
)


def render(binding: Binding, overrides: Path | None) -> dict[str, str]:
    """Returns the text of each file, keyed by its path in the package."""
    package = {python_name(bound.name): bound for bound in binding.bound}
    ops = [OpView(bound, package) for bound in binding.bound]
    sources = ", ".join(dict.fromkeys(op.file for op in ops if op.is_listed)) or "no entries"
    exported = [function.name for op in ops if op.is_listed for function in op.functions]
    exported += PACKAGE_NAMES
    renderer = _Renderer(overrides)
    shared = {"ops": ops, "format": spec.FORMAT, "exported": sorted(exported, key=_natural)}
    files = {
        "__init__.py": renderer.file("__init__.py", "api.py.j2", sources, **shared),
        "infer_meta.py": renderer.file("infer_meta.py", "infer_meta.py.j2", sources, **shared),
        "_specs.py": renderer.file("_specs.py", "specs.py.j2", sources, **shared),
        "REFERENCE.md": renderer.file("REFERENCE.md", "reference.md.j2", sources, **shared),
        "py.typed": f"# {MARKER}.\n",
    }
    for op in ops:
        wanted = {f"_ops/op_{op.name}.py": "op.py.j2"}
        if op.cases:
            wanted[f"formulas/{op.function_name}.py"] = "formulas.py.j2"
        if op.kernels:
            wanted |= {f"{each}/{op.name}.py": f"{each}_kernel.py.j2" for each in ("cpu", "cuda")}
        for path, template in wanted.items():
            files[path] = renderer.file(path, template, f"{op.file} ({op.name})", op=op)
    entries = schema.dump(bound.entry for bound in binding.bound)
    files[ENTRIES] = _comment(f"{MARKER} from {sources}.", ".yaml") + entries
    for file in binding.files:
        origin = f"{MARKER} from {literals.prose(file.path.name)}, of which it is a copy."
        files[f"_kernels/{file.copy_name}.py"] = _comment(origin, ".py") + file.text
    for folder in {path.partition("/")[0] for path in files if "/" in path}:
        files[f"{folder}/__init__.py"] = f"# {MARKER}.\n"
    return dict(sorted(files.items()))


def _natural(name: str) -> Any:
    """Returns a sort key that gives the order which linters want in `__all__` and in imports."""
    case = 0 if name.isupper() and len(name) > 1 else 1 if name[0].isupper() else 2
    parts = re.findall(r"\d+|\D", name)
    return case, [part.zfill(20) if part.isdigit() else part for part in parts]


def _comment(origin: str, suffix: str) -> str:
    lines = textwrap.wrap(origin, 90, break_long_words=False)
    form = "<!-- {} -->\n" if suffix == ".md" else "# {}\n"
    return "".join(map(form.format, [*lines, "Do not edit; run `opgen generate`."]))


def used(text: str, names: Iterable[str]) -> list[str]:
    """Returns the `names` that the Python source refers to, so that a template imports no more."""
    words = set(re.findall(r"(?<![\w.])[A-Za-z_]\w*", _PROSE.sub("", text)))
    return [name for name in names if name in words]


def import_from(module: str, names: Iterable[str]) -> str:
    names = sorted(names, key=_natural)
    flat = f"from {module} import {', '.join(names)}"
    if len(flat) <= literals.WIDTH:
        return flat if names else ""
    return literals.call(f"from {module} import ", names, beside=literals.WIDTH)


class _Renderer:
    def __init__(self, overrides: Path | None) -> None:
        self.is_overridden = overrides is not None
        if overrides:
            _check_overrides(overrides)
        own = jinja2.FileSystemLoader([*filter(None, [overrides]), TEMPLATES], encoding="utf-8-sig")
        # An override reaches the template that it replaces as "opgen/NAME".
        built_in = jinja2.PrefixLoader({"opgen": jinja2.FileSystemLoader(TEMPLATES)})
        self.environment = jinja2.Environment(
            loader=jinja2.ChoiceLoader([own, built_in]),
            undefined=jinja2.StrictUndefined,
            auto_reload=False,
            bytecode_cache=CompiledTemplates(_SYNTAX),
            **_SYNTAX,
        )
        self.environment.globals |= {
            "call": literals.call,
            "literal": literals.literal,
            "enclose": literals.enclose,
            "unpack": unpack,
            "kernel_names": KERNEL_NAMES,
            "used": used,
            "import_from": import_from,
        }
        self.environment.filters["split_lines"] = str.splitlines
        self.environment.filters["labelled"] = lambda items: [("", item) for item in items]

    def file(self, path: str, template: str, sources: str, **context: Any) -> str:
        try:
            text = self.environment.get_template(template).render(context)
        except Exception as error:
            raise InputError(_diagnose(error, template)) from None
        if self.is_overridden and path.endswith(".py"):
            try:
                compile(text, path, "exec")
            except SyntaxError as error:
                reason = f"what it gives for {path} is not Python: {error.msg}"
                raise InputError(f"{template}: {reason}, in {error.text!r}") from None
            if missing := ", ".join(_undefined_names(text)):
                raise InputError(
                    f"{template}: what it gives for {path} uses {missing} and does not import "
                    "that; if it was copied from an earlier opgen, compare it with today's"
                )
        return _comment(f"{MARKER} from {sources} and {template}.", Path(path).suffix) + text


def _undefined_names(text: str) -> list[str]:
    """Returns the names that a module's top level uses and never defines."""
    symbols = symtable.symtable(text, "", "exec").get_symbols()
    names = (each.get_name() for each in symbols if not each.is_local())
    found = [name for name in names if name not in vars(builtins) and not name.startswith("__")]
    return [] if "import *" in text else found


def _check_overrides(folder: Path) -> None:
    known = [path.name for path in TEMPLATES.glob("*.j2")]
    for path in sorted(folder.glob("*.j2")):
        if path.name not in known and not path.name.startswith("_"):
            raise InputError(f"{path}: no template has this name{did_you_mean(path.name, known)}")
        try:
            path.read_text(encoding="utf-8")
        except (OSError, ValueError) as error:
            raise InputError(f"{path}: cannot read as UTF-8: {error}") from None


def _diagnose(error: Exception, template: str) -> Diagnostic:
    if isinstance(error, jinja2.TemplateSyntaxError):
        return Diagnostic(Location(error.filename or template, error.lineno), error.message or "")
    location = Location(template)
    for frame in traceback.extract_tb(error.__traceback__):
        if frame.filename.endswith(".j2"):
            location = Location(frame.filename, frame.lineno or 1)
    return Diagnostic(location, f"{type(error).__name__}: {error}")
