"""What `torch.compile` traces in place of an op's call path. Importing this imports no PyTorch.

Dynamo reads two marks on functions. They are set by hand, since the decorators that set them would
import PyTorch, and the first call that a program ever makes may be inside a compiled function.
"""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any, TypeVar

if TYPE_CHECKING:
    from opgen.runtime.op import Op

_Function = TypeVar("_Function", bound=Callable[..., Any])


def traced_as(substitute: Callable[..., Any]) -> Callable[[_Function], _Function]:
    """Has Dynamo trace `substitute` wherever the function is called. Other callers pay nothing."""

    def mark(function: _Function) -> _Function:
        vars(function)["_torchdynamo_inline"] = substitute
        return function

    return mark


def call(self: "Op", args: tuple[Any, ...], out: Any = None, needs: Any = None) -> Any:
    return _emit(self, args, out, needs, in_place=False)


def call_in_place(self: "Op", args: tuple[Any, ...], needs: Any = None) -> Any:
    return _emit(self, args, None, needs, in_place=True)


def _emit(op: "Op", args: tuple[Any, ...], out: Any, needs: Any, in_place: bool) -> Any:
    _import_for_real()
    from opgen.runtime.frameworks.torch.compiled import emit

    return emit(op.package.key, op.name, args, out, needs, in_place)


def _import_for_real() -> None:
    """Dynamo runs this, and does not trace it."""
    import opgen.runtime.frameworks.torch.compiled  # noqa: F401


vars(_import_for_real)["_dynamo_marked_constant"] = True
