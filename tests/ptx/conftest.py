"""Ways to make a kernel, from a few lines of PTX or from Python, and to launch it on arrays."""

import ctypes
from unittest import mock

import numpy as np
import pytest

from opgen.runtime.emulator.ptx import EmulatedKernel, Region

MODULE = """.version 9.0
.target sm_90
.address_size 64
{declarations}
.visible .entry test({parameters}) {directives}
{{
.reg .pred %p<4>;
.reg .b16 %h<4>;
.reg .b32 %r<8>;
.reg .b64 %rd<8>;
{prologue}
{body}
ret;
}}
"""


@pytest.fixture
def module():
    """PTX around a body, which finds its pointer arguments in %rd0, %rd1 and so on."""

    def module(body, pointers=0, declarations="", directives=""):
        return MODULE.format(
            declarations=declarations,
            parameters=", ".join(f".param .u64 p{i}" for i in range(pointers)),
            directives=directives,
            prologue="\n".join(f"ld.param.u64 %rd{i}, [p{i}];" for i in range(pointers)),
            body=body,
        )

    return module


@pytest.fixture
def launch():
    """Launches with each array as a pointer and a region, writable if the array is."""

    def launch(kernel, grid, block, *args, blocks=None):
        arrays = [arg for arg in args if isinstance(arg, np.ndarray)]
        memory = [
            Region(a.ctypes.data, a.ctypes.data + a.nbytes, a.flags.writeable) for a in arrays
        ]
        args = [ctypes.c_void_p(a.ctypes.data) if isinstance(a, np.ndarray) else a for a in args]
        kernel.launch(grid, block, args, memory, blocks)

    return launch


@pytest.fixture
def evaluate(module, launch):
    """Maps PTX over arrays: it reads the registers a, b, c and e, and leaves its result in d."""

    def evaluate(body, dtype, *inputs):
        inputs = [np.ascontiguousarray(array) for array in np.broadcast_arrays(*inputs)]
        out = np.zeros(inputs[0].shape, dtype)
        lines = ["mov.u32 %r0, %ctaid.x;"]
        for i, (name, array) in enumerate(zip("dabce", [out, *inputs], strict=False)):
            lines += [
                f".reg .b{8 * array.itemsize} {name};",
                f"mad.wide.u32 %rd{i}, %r0, {array.itemsize}, %rd{i};",
                f"ld.global.b{8 * array.itemsize} {name}, [%rd{i}];",
            ]
        lines += [body, f"st.global.b{8 * out.itemsize} [%rd0], d;"]
        launch(
            EmulatedKernel(module("\n".join(lines), 1 + len(inputs))),
            (out.size,),
            (1,),
            out,
            *inputs,
        )
        return out

    return evaluate


@pytest.fixture
def assert_same():
    """Equality of floats that tells the zeros apart, but not the NaNs."""

    def assert_same(actual, expected):
        expected = np.asarray(expected, actual.dtype)
        np.testing.assert_array_equal(actual, expected)
        numbers = ~np.isnan(expected)
        np.testing.assert_array_equal(np.signbit(actual)[numbers], np.signbit(expected)[numbers])

    return assert_same


@pytest.fixture(scope="session")
def cuda():
    pytest.importorskip("numba_cuda")
    from numba import cuda

    # The first compilation looks up a name that NumPy 2.5 removed.
    with mock.patch.object(np, "row_stack", np.vstack, create=True):
        cuda.compile_ptx(lambda: None, (), cc=(9, 0))
    return cuda


@pytest.fixture
def compile_ptx(cuda):
    """Compiles a Python function for a signature such as "float32* int64"."""
    from numba import types

    def parse(word):
        scalar = getattr(types, word.rstrip("*"))
        return types.CPointer(scalar) if word.endswith("*") else scalar

    def compile_ptx(function, signature, **options):
        signature = tuple(map(parse, signature.split()))
        return cuda.compile_ptx(function, signature, cc=(9, 0), **options)[0]

    return compile_ptx
