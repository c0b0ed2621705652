"""An entry whose kernel is its graph, evaluated by NumPy, so that a mutant compiles nothing."""

from functools import cached_property
from typing import Any

import numpy as np

from opgen.formula.evaluate import Evaluation
from opgen.formula.graph import Node
from opgen.language import dtypes
from opgen.language.dtypes import is_number
from opgen.testing.verify import Subject, oracle
from opgen.testing.verify.numbers import convert, is_inexact, wide, widen


class Unbuildable(BaseException):
    """NumPy cannot evaluate the graph. This passes through verify, which would count it a fault."""


class _Rounded(Evaluation):
    """Rounds the result of each operation once, as a kernel with ideal primitives would."""

    is_single = False

    def compute(self, node: Node, args: tuple[Any, ...]) -> Any:
        if not all(map(is_number, args)):
            args = tuple(self._rounded(a).item() if type(a) is float else a for a in args)
        if node.is_total and np.asarray(args[0]).dtype.kind in "fc":
            args = (args[0] + np.longdouble(0),)
        value = super().compute(node, args)
        return value if is_number(value) and node.op is None else self._rounded(value, args)

    def _rounded(self, value: Any, args: tuple[Any, ...] = ()) -> Any:
        if args and all(type(arg) in (bool, int, float) for arg in args):
            return value
        array = widen(value)
        narrow = {"f": np.float32, "c": np.complex64}.get(array.dtype.kind)
        return widen(array.astype(narrow)) if narrow and self.is_single else array


class _EvaluatedOp:
    def __init__(self, subject: Subject) -> None:
        self.subject, self.real = subject, subject.package._specs.package.ops[subject.name]

    def __getattr__(self, name: str) -> Any:
        return getattr(self.real, name)

    def run(self, values: tuple[Any, ...]) -> tuple[Any, ...]:
        subject = self.subject
        args = dict(zip(subject.bound.arg_names, values, strict=True))
        call = subject.infer(args)
        tensors = {name: convert(args[name], wide(dtype)) for name, dtype in call.promoted.items()}
        evaluation = oracle.evaluation(_Rounded, subject, call, call.args | tensors)
        inexact = filter(is_inexact, map(dtypes.computed_as, call.promoted.values()))
        evaluation.is_single = any(dtype != wide(dtype) for dtype in inexact)
        try:
            results = oracle.formula_values(subject, call, evaluation)
        except (TypeError, ValueError, OverflowError) as error:
            raise Unbuildable from error
        return tuple(
            None if meta is None else convert(results[name], meta.dtype_name)
            for name, meta in call.outputs.items()
        )


class Evaluated(Subject):
    @cached_property
    def op(self) -> Any:
        return _EvaluatedOp(self)
