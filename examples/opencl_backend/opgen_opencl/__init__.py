"""An opgen back end for PyOpenCL arrays.

opgen imports every plug-in when it meets an array of a kind that it does not know, so this module
leaves the import of PyOpenCL until the back end is used.
"""

import sys
from functools import cached_property
from typing import Any

import numpy as np

import opgen
from opgen import Meta
from opgen_opencl import kernels


class OpenCL(opgen.Backend):
    def __init__(self) -> None:
        self.kernels = {
            kernel.__name__: dict.fromkeys(kernels.DTYPES, kernel)
            for kernel in (kernels.abs, kernels.abs_grad, kernels.multiply, kernels.sign)
        }

    @cached_property
    def default_queue(self) -> Any:
        import pyopencl as cl

        return cl.CommandQueue(cl.create_some_context(interactive=False))

    def why_unavailable(self) -> str | None:
        import pyopencl as cl

        try:
            self.default_queue.finish()
        except cl.Error as error:
            return f"no OpenCL device ({error}); conda-forge's pocl-cpu package adds one"
        return None

    def owns(self, array: Any) -> bool:
        module = sys.modules.get("pyopencl.array")
        return module is not None and isinstance(array, module.Array)

    def meta(self, array: Any) -> Meta:
        if not array.flags.c_contiguous:
            raise TypeError("the opencl back end takes C-contiguous arrays")
        return Meta(array.shape, array.dtype)

    def may_overlap(self, first: Any, second: Any) -> bool:
        return (
            first.base_data == second.base_data
            and first.offset < second.offset + second.nbytes
            and second.offset < first.offset + first.nbytes
        )

    def empty(self, meta: Meta, like: Any) -> Any:
        from pyopencl.array import Array

        return Array(self.default_queue if like is None else like.queue, meta.shape, meta.dtype)

    def from_numpy(self, array: np.ndarray, like: Any = None) -> Any:
        result = self.empty(Meta(array.shape, array.dtype), like)
        kernels.upload(array, result)
        return result

    def to_numpy(self, array: Any) -> np.ndarray:
        return array.get()

    def copy(self, target: Any, source: Any) -> None:
        if target.dtype == source.dtype:
            kernels.copy(source, target)
        else:
            kernels.upload(source.get(), target)
