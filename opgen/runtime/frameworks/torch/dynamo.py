"""Gives `torch.compile` functions to trace in place of the call path, without importing PyTorch.

Dynamo reads two marks on functions. They are set by hand, since the decorators that set them would
import PyTorch, and the first call that a program ever makes may be inside a compiled function.
"""

from typing import Any

from opgen.runtime.call.op import Op


def call(self: Op, args: tuple[Any, ...], out: Any = None, needs: Any = None) -> Any:
    return _emit(self, args, out, needs, in_place=False)


def create(self: Op, args: tuple[Any, ...], out: Any = None, like: Any = None) -> Any:
    _import_for_real()
    from opgen.runtime.frameworks.torch.compiled import emit_creation

    return emit_creation(self.package.key, self.name, args, out, like)


def call_in_place(self: Op, args: tuple[Any, ...], needs: Any = None) -> Any:
    return _emit(self, args, None, needs, in_place=True)


def _emit(op: Op, args: tuple[Any, ...], out: Any, needs: Any, in_place: bool) -> Any:
    _import_for_real()
    from opgen.runtime.frameworks.torch.compiled import emit

    return emit(op.package.key, op.name, args, out, needs, in_place)


def _import_for_real() -> None:
    """Imports the module. Dynamo runs this function instead of tracing it."""
    import opgen.runtime.frameworks.torch.compiled  # noqa: F401


vars(_import_for_real)["_dynamo_marked_constant"] = True
# Dynamo traces these substitutes wherever the methods are called. Other callers pay nothing.
vars(Op.call)["_torchdynamo_inline"] = call
vars(Op.call_in_place)["_torchdynamo_inline"] = call_in_place
vars(Op.create)["_torchdynamo_inline"] = create
