"""The engine on this build of Python. `make test-pythons` runs this file on other builds too."""

import sys

import numpy as np
import pytest

import opgen_ops as ops
from opgen.runtime.cpu.engine import native, objects
from support import make_project


def test_the_engine_reads_each_field_that_it_needs():
    x = np.arange(24, dtype="float32").reshape(4, 6)
    for _ in range(2):
        for view in (x, x.T, x[::-1, ::2], x.astype(">f4"), x.astype("int16")):
            for other in (view, 2, 0.5):
                np.testing.assert_array_equal(ops.add(view, other), view + other)
    shifted = x.copy()
    ops.add(shifted[:3], 1.0, out=shifted[1:])
    np.testing.assert_array_equal(shifted[1:], x[:3] + 1)
    ops.add(x, x, out=shifted)
    shifted.flags.writeable = False
    assert native.fingerprint()((x, x, shifted), np.array([2, 2])) is None
    with pytest.raises(ValueError, match="read-only"):
        ops.add(x, x, out=shifted)


def test_calls_leak_no_reference():
    x = np.ones(3, "int32")
    ops.add(x, 1)
    before = sys.getrefcount(x), sys.getrefcount(np.empty(0))
    results = [sys.getrefcount(ops.add(x, 1)) for _ in range(100)]
    assert (sys.getrefcount(x), *{*results}) == before


def test_threads_share_large_calls(python):
    script = """
        from concurrent.futures import ThreadPoolExecutor
        def call(k):
            x = np.full(1 << 21, k, "float32")
            return all((ops.add(x, x) == 2 * k).all() for _ in range(10))
        with ThreadPoolExecutor(4) as pool:
            print(all(pool.map(call, range(8))))
    """
    assert python(script, OPGEN_NUM_THREADS=2) == "True"


def test_a_new_op_is_generated_and_differentiated(tmp_path):
    entry = """
        - op : energy
          args : (Tensor x, float k)
          output : Tensor(out)
          infer_meta : {func : ReduceInferMeta, param : [x, -1, false]}
          kernel : {func : energy}
          backward : energy_grad
    """
    gradient = """
        - backward_op : energy_grad
          forward : energy (Tensor x, float k) -> Tensor(out)
          args : (Tensor x, Tensor out_grad, float k)
          output : Tensor(x_grad)
          infer_meta : {func : UnchangedInferMeta, param : [x]}
          kernel : {func : energy_grad}
    """
    kernels = "@opgen.reduction(axes=-1)\ndef energy(x, k): return k * m.sum(x * x)"
    own = make_project(tmp_path, entry, gradient, kernels)
    out, pullback = own.vjp(own.energy, np.array([[1.0, 2.0], [3.0, 4.0]]), 0.5)
    assert out.tolist() == [2.5, 12.5]
    assert pullback(1.0)[0].tolist() == [[1, 2], [3, 4]]


def test_a_field_that_is_not_found_gives_an_error(python):
    script = """
        from opgen.runtime.cpu.engine import native, objects
        words = objects._words
        objects._words = lambda x: [0] * 9 if isinstance(x, np.ndarray) else words(x)
        try:
            ops.add(np.ones(2), np.ones(2))
        except RuntimeError as error:
            print(error)
    """
    assert "does not find an array's shape and strides in memory" in python(script)


def test_other_offsets_never_load_this_builds_engine(python):
    """Nothing is run here: the offsets are false."""
    script = """
        from opgen.runtime.cpu.engine import native
        from opgen.runtime.lower import cache
        def stop(key, build):
            raise LookupError(key)
        cache.fetch, found = stop, native.offsets()
        for items in (found.items, found.items + 1):
            native.offsets = lambda: found._replace(items=items)
            try:
                native.engine_function("calls", "execute")
            except LookupError as error:
                print(error)
    """
    assert len({*python(script).split()}) == 2


def test_the_offsets_agree_with_pythons_own_sizes():
    found = objects.offsets()
    assert 8 * (found.type + 1) == object.__basicsize__
    assert 8 * found.items == tuple.__basicsize__
