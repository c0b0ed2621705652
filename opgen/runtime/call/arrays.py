"""What opgen needs to know about a kind of array: how to recognise, allocate and copy one."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from opgen.language import dtypes
from opgen.language.dtypes import is_number
from opgen.language.meta import Meta
from opgen.runtime.call.arguments import each, map_tensors, number_converter
from opgen.runtime.call.package import BaseOp
from opgen.runtime.call.resolve import Call

Outs = tuple[Any, ...] | None
# This says for each output whether it is wanted. None stands for all of them.
Needs = tuple[bool, ...] | None
# A plan takes an op's arguments and any arrays to write to, and returns all of the op's outputs.
Run = Callable[[tuple[Any, ...], Outs], Sequence[Any]]


class Arrays(ABC):
    @abstractmethod
    def owns(self, array: Any) -> bool:
        """Returns whether `array` belongs to this back end."""

    @abstractmethod
    def empty(self, meta: Meta, like: Any) -> Any:
        """Returns a new array on the device of `like`, which is one of the call's arrays."""

    @abstractmethod
    def from_numpy(self, array: NDArray[Any], like: Any = None) -> Any:
        """Returns a copy of `array` on the device of `like`, or on a default device."""

    @abstractmethod
    def to_numpy(self, array: Any) -> NDArray[Any]:
        """Returns the values of `array` on the host."""

    @abstractmethod
    def copy(self, target: Any, source: Any) -> None:
        """Writes `source` to `target`, which has the same shape and may have another dtype."""

    def meta(self, array: Any) -> Meta:
        """Returns the shape and dtype, or raises TypeError if the back end refuses the array."""
        return Meta(array.shape, array.dtype)

    def may_overlap(self, first: Any, second: Any) -> bool:
        """Returns whether two arrays may share memory. Override this if arrays have views."""
        return first is second

    def same_start(self, first: Any, second: Any) -> bool:
        """Returns whether two arrays are known to have their first elements at one address."""
        return first is second

    def why_read_only(self, array: Any) -> str | None:
        """Returns why `array` cannot be written, such as "is read-only", or None if it can be."""
        return None

    def as_array(self, array: Any) -> Any:
        """Returns the plain form of an array, such as an ndarray for a NumPy scalar."""
        return array

    def check_targets(self, op: BaseOp, targets: Sequence[Any]) -> None:
        """Raises ValueError if a target is read-only or two overlap. A plan's key hides that."""
        for position, target in enumerate(targets):
            if reason := self.why_read_only(target):
                raise ValueError(f"{op.name}: an array to be written {reason}")
            if any(self.overlap(target, other) for other in targets[:position]):
                raise ValueError(f"{op.name}: two of the arrays to be written overlap")

    def overlap(self, first: Any, second: Any) -> bool:
        """Returns whether two arrays share memory. It may cost more than `may_overlap`."""
        return self.may_overlap(first, second)

    def together(self, calls: Sequence[Callable[[], Any]]) -> list[Any]:
        """Runs calls and returns their results. No call may read what another one writes."""
        return [call() for call in calls]

    def clone(self, array: Any) -> Any:
        copied = self.empty(self.meta(array), array)
        self.copy(copied, array)
        return copied

    def first_array(self, values: Sequence[Any]) -> Any:
        return next((item for value in values for item in each(value) if self.owns(item)), None)

    def materialize(self, call: Call, args: Sequence[Any], like: Any) -> tuple[Any, ...]:
        """Returns the checked arguments, with a 0-d array for each number passed as a tensor."""
        op = call.op

        def to_array(name: str, item: Any) -> Any:
            if not is_number(item):
                return item
            dtype = call.promoted.get(name) or dtypes.WEAK.get(dtypes.type_of_number(item), "bool")
            return self.full(Meta((), dtype), number_converter(op.name, name, dtype)(item), like)

        return tuple(
            map_tensors(partial(to_array, arg.name), value) if arg.is_tensor else value
            for arg, value in zip(op.args, op.check(args), strict=True)
        )

    def full(self, meta: Meta, number: Any, like: Any) -> Any:
        return self.from_numpy(np.full(meta.shape, number, meta.dtype), like)
