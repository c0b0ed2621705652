"""What can be read off the compiler's output for an H100."""

import inspect
import re

import numpy as np
import pytest

import opgen_ops as ops
from opgen.language import dtypes
from opgen.runtime.cuda.frame import TABLE_SIZES

ARCH = "sm_90"
BINARY = [
    *("add", "subtract", "multiply", "divide", "maximum", "minimum", "fmax", "fmin"),
    *("copysign", "remainder", "heaviside", "elementwise_pow"),
]
CORE = {
    **dict.fromkeys(("abs", "sign"), 1),
    **dict.fromkeys((*BINARY, "floor_divide", "trunc_divide", "nextafter", "grad_add"), 2),
}
DTYPES = [
    *("bool", "int8", "uint8", "int16", "int32", "int64"),
    *("float16", "bfloat16", "float32", "float64", "complex64", "complex128"),
]
MATRIX, ROW, COLUMN = (2048, 2048), (2048,), (2048, 1)


def accesses(launch):
    """The bits of each load and of each store of an array, in the order of the text."""
    found = re.findall(r"\b(ld|st)(?:\.global)?(?:\.nc)?(?:\.v(\d))?\.[a-z](\d+)\s", ptx(launch))
    return {
        kind: [int(count or 1) * int(bits) for name, count, bits in found if name == kind]
        for kind in ("ld", "st")
    }


def ptx(launch):
    return launch.kernel.ptx(ARCH)


def assert_links_with_no_spills(launch):
    cubin, log = launch.kernel.link(ARCH)
    assert cubin.startswith(b"\x7fELF")
    assert set(re.findall(r"(\d+) bytes spill", log)) == {"0"}


@pytest.mark.parametrize("dtype", DTYPES)
def test_contiguous_data_moves_128_bits_at_a_time(planned, own, dtype):
    (launch,) = planned(own.pick, MATRIX, MATRIX, dtype=dtypes.numpy_dtype(dtype))
    found = accesses(launch)
    assert set(found["ld"]) == {128}
    assert set(found["st"]) == {128}
    assert_links_with_no_spills(launch)


def has_loop(launch):
    text = ptx(launch)
    branches = re.finditer(r"\bbra(?:\.uni)?\s+(\S+);", text)
    return any(text.index(f"{branch[1]}:") < branch.start() for branch in branches)


@pytest.mark.parametrize(("function", "count"), [(ops.exp, 1), (ops.add, 2)])
def test_a_pointwise_kernel_issues_four_loads_before_any_use(planned, function, count):
    (launch,) = planned(function, *[MATRIX] * count)
    assert not has_loop(launch)
    assert accesses(launch)["ld"] == [128] * 4
    assert (
        ptx(launch).rindex("ld.global") < re.search(r"\b(add|max|fma)\S*\.f32", ptx(launch)).start()
    )


def test_a_ragged_array_has_scalar_edges_in_the_same_launch(planned):
    (launch,) = planned(ops.add, 1_000_003, 1_000_003)
    assert accesses(launch) == {"ld": [128] * 4 + [32] * 2, "st": [128, 128, 32]}


@pytest.mark.parametrize(("shape", "loads"), [(ROW, [128] * 8), (COLUMN, [32] + [128] * 4)])
def test_broadcasts_keep_vectors_and_divide_by_multiplying(planned, shape, loads):
    (launch,) = planned(ops.add, MATRIX, shape)
    assert sorted(accesses(launch)["ld"]) == loads
    assert set(accesses(launch)["st"]) == {128}
    assert not re.search(r"\b(div|rem)\.|\b(mul|mad)\.lo\.s64", ptx(launch))


@pytest.mark.parametrize("dtype", ["float32", "float16"])
@pytest.mark.parametrize("shape", [ROW, COLUMN])
def test_gradients_sum_with_shuffles_and_shared_memory(planned, shape, dtype):
    launches = planned(ops.multiply_grad, MATRIX, shape, MATRIX, dtype=dtype)
    assert accesses(launches[0])["ld"].count(128) >= 2
    assert "shfl.sync" in ptx(launches[0])
    assert "st.shared" in ptx(launches[0])
    for launch in launches:
        assert not re.search(r"\b(atom|red)\.|\.f64", ptx(launch))
        assert_links_with_no_spills(launch)


@pytest.mark.parametrize("dtype", ["float32", "bfloat16"])
def test_float_attributes_literals_and_numbers_bring_no_float64(planned, own, dtype):
    def call(x):
        own.axpy(x, x, 0.1), own.axpy(x, 0.2, 0.1)

    launches = planned(call, MATRIX, dtype=dtypes.numpy_dtype(dtype))
    assert [".f64" in ptx(launch) for launch in launches] == [False, False]


def test_a_row_is_one_fused_launch(planned, own):
    (launch,) = planned(own.centre, MATRIX)
    assert set(accesses(launch)["ld"]) == set(accesses(launch)["st"]) == {128}
    assert ".f64" not in ptx(launch)
    assert_links_with_no_spills(launch)


@pytest.mark.parametrize(("length", "threads"), [(128, 256), (4096, 256), (32768, 1024)])
def test_a_row_stays_in_registers(planned, length, threads):
    bfloat16 = dtypes.numpy_dtype("bfloat16")
    (launch,) = planned(lambda x: ops.softmax(x, -1), (64, length), dtype=bfloat16)
    assert launch.threads == threads
    assert accesses(launch) == {"ld": [128] * 4, "st": [128] * 4}
    assert not has_loop(launch)
    for instruction in ("max.NaN.f32", "ex2.approx", "rcp.approx", "cvt.rn.bf16x2.f32"):
        assert instruction in ptx(launch)
    # An exponential is kept for the last sweep, and not computed again.
    assert ptx(launch).count("ex2.approx") == 32
    assert_links_with_no_spills(launch)


def test_a_formula_that_would_spill_takes_a_smaller_block(planned):
    (launch,) = planned(lambda y, g: ops.softmax_grad(y, g, -1), (64, 32768), (64, 32768))
    assert has_loop(launch)
    assert_links_with_no_spills(launch)


@pytest.mark.parametrize(
    ("function", "classes"),
    [(ops.exp, 4), (lambda x: ops.softmax(x, -1), 12), (lambda x: ops.sum(x, (-1,)), 12)],
)
def test_many_sizes_share_a_few_kernels(planned, function, classes):
    lengths = [*range(200, 8192, 61), *range(256, 8192, 256)]
    shapes = [(rows, length) for rows in (9, 301) for length in lengths]
    assert (
        len({launch.kernel for shape in shapes for launch in planned(function, shape)}) <= classes
    )


@pytest.mark.parametrize("name", CORE)
def test_core_ops_and_gradients_link_in_float32(planned, name):
    function = getattr(ops, name)
    launches = planned(function, *[MATRIX] * CORE[name])
    if gradient := getattr(ops, f"{name}_grad", None):
        count = sum(p.default is p.empty for p in inspect.signature(gradient).parameters.values())
        launches += planned(gradient, *[MATRIX] * count)
    assert launches
    for launch in launches:
        assert ".f64" not in ptx(launch)
        assert_links_with_no_spills(launch)


@pytest.mark.parametrize("arch", ["sm_80", "sm_90", "sm_120"])
def test_the_largest_table_links_and_stays_among_the_parameters(gpu, launches, arch):
    inputs = [gpu.from_numpy(np.ones(9, "float32")) for _ in range(70)]
    ops.add_n_grad(inputs, inputs[0])
    (launch,) = launches
    assert launch.kernel.variant.table == TABLE_SIZES[-1]
    assert " 0 bytes stack frame" in launch.kernel.link(arch)[1]
