"""Each kernel takes the op's arguments, then the arrays to write its outputs to."""

import threading
from functools import cache
from typing import Any

import numpy as np

# The C type of an element, and how to read and write one as a float. OpenCL can always convert
# halves, even on a device that cannot compute with them.
_ACCESS = {
    "float32": ("float", "(p)[i]", "(p)[i] = (value)"),
    "float16": ("half", "vload_half(i, p)", "vstore_half_rte(value, i, p)"),
}
DTYPES = tuple(_ACCESS)
_LAUNCHING = threading.Lock()

_SOURCE = """
#define LOAD(p) {load}
#define STORE(p, value) {store}
#define ARRAY(name) global {type} *name, ulong name##_at

kernel void absolute(ARRAY(x), ARRAY(out)) {{
    size_t i = get_global_id(0);
    STORE(out + out_at, fabs(LOAD(x + x_at)));
}}

kernel void signum(ARRAY(x), ARRAY(out)) {{
    size_t i = get_global_id(0);
    float value = LOAD(x + x_at);
    STORE(out + out_at, isnan(value) ? value : (float)((value > 0) - (value < 0)));
}}

kernel void multiply(ARRAY(x), ARRAY(y), ARRAY(out)) {{
    size_t i = get_global_id(0);
    STORE(out + out_at, LOAD(x + x_at) * LOAD(y + y_at));
}}
"""


def abs(x: Any, out: Any) -> None:
    _launch("absolute", x, out)


def sign(x: Any, out: Any) -> None:
    _launch("signum", x, out)


def multiply(x: Any, y: Any, out: Any) -> None:
    _launch("multiply", _broadcast(x, out), _broadcast(y, out), out)


def abs_grad(x: Any, out_grad: Any, x_grad: Any) -> None:
    sign(x, x_grad)
    multiply(out_grad, x_grad, x_grad)


def copy(source: Any, target: Any) -> None:
    import pyopencl as cl

    if target.size:
        offsets = {"src_offset": source.offset, "dst_offset": target.offset}
        event = cl.enqueue_copy(
            target.queue,
            target.base_data,
            source.base_data,
            byte_count=target.nbytes,
            wait_for=source.events + target.events,
            **offsets,
        )
        target.add_event(event)


def upload(values: np.ndarray, target: Any) -> None:
    """Writes values from the host, broadcast and converted to fit `target`."""
    if target.size:
        with np.errstate(all="ignore"):
            target.set(np.broadcast_to(values, target.shape).astype(target.dtype, order="C"))


def _broadcast(array: Any, like: Any) -> Any:
    from pyopencl.array import Array

    if array.shape == like.shape:
        return array
    expanded = Array(like.queue, like.shape, array.dtype)
    upload(array.get(), expanded)
    return expanded


def _launch(name: str, *arrays: Any) -> None:
    """Runs a kernel once per element of the last array, which is its output."""
    out = arrays[-1]
    args = [
        value
        for array in arrays
        for value in (array.base_data, np.uint64(array.offset // array.dtype.itemsize))
    ]
    kernel = _kernels(out.context, out.dtype.name)[name]
    pending = [event for array in arrays for event in array.events]
    # A kernel object holds its arguments between setting them and the launch.
    with _LAUNCHING:
        out.add_event(kernel(out.queue, (out.size,), None, *args, wait_for=pending))


@cache
def _kernels(context: Any, dtype: str) -> dict[str, Any]:
    import pyopencl as cl

    element, load, store = _ACCESS[dtype]
    program = cl.Program(context, _SOURCE.format(type=element, load=load, store=store)).build()
    return {kernel.function_name: kernel for kernel in program.all_kernels()}
