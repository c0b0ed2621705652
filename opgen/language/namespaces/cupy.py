"""CuPy's namespace."""

from collections.abc import Callable
from typing import Any

import cupyx
import cupyx.scipy.linalg

from opgen.language.namespaces.base import guarded
from opgen.language.namespaces.numpy import NumPy


class CuPy(NumPy):
    def __init__(self, standard: Any) -> None:
        super().__init__(standard)
        self.linalg = guarded(standard.linalg, _raising)

    def _solve_one(self, a: Any, b: Any, **options: bool) -> Any:
        if not (options["unit_diagonal"] or a.diagonal().all()):
            raise ValueError("the matrix is singular: its diagonal has a zero")
        return cupyx.scipy.linalg.solve_triangular(a, b, **options)


def _raising(function: Callable[..., Any]) -> Callable[..., Any]:
    """Asks for an error where CuPy would give NaN, for a matrix that it cannot factor."""

    def run(*args: Any, **options: Any) -> Any:
        with cupyx.errstate(linalg="raise"):
            return function(*args, **options)

    return run
