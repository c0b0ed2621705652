"""Hand-written kernels: memory spaces, calls, barriers, shuffles and the shape of a launch."""

import ctypes
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from opgen.runtime.emulator.ptx import EmulatedKernel, Region

# Leaves the thread's index in %r0, and moves %rd0 on to that element of a uint32 array.
OWN_ELEMENT = "mov.u32 %r0, %tid.x; mad.wide.u32 %rd0, %r0, 4, %rd0;"

# Swaps a value with the thread at the other end of a block of 64, through shared memory.
MIRROR = """
.shared .align 4 .b8 tile[256];
.func (.param .b32 theirs) mirror(.param .b32 mine)
{
    .reg .b32 own, other, x;
    mov.u32 x, %tid.x;
    mad.lo.s32 own, x, 4, tile;
    mad.lo.s32 other, x, -4, tile;
    ld.param.b32 x, [mine];
    st.shared.u32 [own], x;
    bar.sync 0;
    ld.shared.u32 x, [other+252];
    bar.sync 0;
    st.param.b32 [theirs+0], x;
    ret;
}
"""
CALL_MIRROR = """{
    .param .b32 argument; .param .b32 result;
    st.param.b32 [argument], %r1;
    call.uni (result), mirror, (argument);
    ld.param.b32 %r1, [result];
}"""


def test_threads_wait_inside_a_function_called_from_two_places(module, launch):
    body = f"""{OWN_ELEMENT}
        mul.lo.u32 %r1, %r0, 100; {CALL_MIRROR}
        add.u32 %r1, %r1, %r0; {CALL_MIRROR}
        st.global.u32 [%rd0], %r1;
    """
    out, i = np.zeros(64, np.uint32), np.arange(64)
    launch(EmulatedKernel(module(body, 1, MIRROR)), (2,), (64,), out)
    np.testing.assert_array_equal(out, 100 * i + 63 - i)


def test_one_kernel_is_launched_from_several_threads(module, launch):
    body = f"{OWN_ELEMENT} ld.global.u32 %r1, [%rd0]; {CALL_MIRROR} st.global.u32 [%rd0], %r1;"
    kernel = EmulatedKernel(module(body, 1, MIRROR))
    arrays = np.arange(8 * 64, dtype=np.uint32).reshape(8, 64)
    expected = arrays[:, ::-1].copy()
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda array: launch(kernel, (501,), (64,), array), arrays))
    np.testing.assert_array_equal(arrays, expected)


@pytest.mark.parametrize("width", [32, 8])
@pytest.mark.parametrize("mode", ["up", "down", "bfly", "idx"])
def test_shuffles(module, launch, mode, width):
    bounds = (32 - width) << 8 | (0 if mode == "up" else 31)
    body = f"""{OWN_ELEMENT}
        shfl.sync.{mode}.b32 %r0|%p0, %r0, 3, {bounds}, -1;
        @!%p0 add.u32 %r0, %r0, 1000;
        st.global.u32 [%rd0], %r0;
    """
    out, i = np.zeros(64, np.uint32), np.arange(64)
    launch(EmulatedKernel(module(body, 1)), (1,), (64,), out)
    source = {"up": i - 3, "down": i + 3, "bfly": i ^ 3, "idx": i - i % width + 3}[mode]
    np.testing.assert_array_equal(out, np.where(source // width == i // width, source, i + 1000))


def test_halves_of_a_warp_shuffle_apart(module, launch):
    body = f"""{OWN_ELEMENT}
        setp.lt.u32 %p0, %laneid, 16;
        @%p0 shfl.sync.bfly.b32 %r1, %r0, 1, 31, 0x0000ffff;
        @!%p0 shfl.sync.up.b32 %r1, %r0, 1, 0, 0xffff0000;
        st.global.u32 [%rd0], %r1;
    """
    out = np.zeros(32, np.int32)
    launch(EmulatedKernel(module(body, 1)), (1,), (32,), out)
    from_outside_the_mask = -1
    assert out.tolist() == [*(i ^ 1 for i in range(16)), from_outside_the_mask, *range(16, 31)]


@pytest.mark.parametrize("space", ["shared", "local", "global"])
def test_generic_addresses_reach_each_space(module, launch, space):
    declaration = f".{space} .align 16 .b8 v[32];"
    body = f"""{declaration if space == "local" else ""}
        cvta.{space}.u64 %rd1, v;
        st.v4.u32 [%rd1+16], {{1, 2, 3, -4}};
        add.u64 %rd1, %rd1, 32;
        cvta.to.{space}.u64 %rd2, %rd1;
        ld.{space}.s8 %rd3, [%rd2+-4];
        ld.u64 %rd4, [v+16];
        st.global.cs.v2.u64 [%rd0], {{%rd3, %rd4}};
    """
    out = np.zeros(2, np.int64)
    launch(
        EmulatedKernel(module(body, 1, "" if space == "local" else declaration)), (1,), (1,), out
    )
    assert out.tolist() == [-4, 2 << 32 | 1]


def test_initialised_tables(module, launch):
    declarations = """
        .const .align 4 .f32 halves[3] = {0f3F000000, 1.5};
        .global .align 4 .b8 bytes[4] = {0, 0, 32, 65};
    """
    body = """
        ld.const.f32 %r0, [halves]; ld.const.f32 %r1, [halves+4]; ld.const.f32 %r2, [halves+8];
        ld.global.nc.L1::no_allocate.L2::128B.f32 %r3, [bytes];
        st.global.v4.f32 [%rd0], {%r0, %r1, %r2, %r3};
    """
    out = np.ones(4, np.float32)
    launch(EmulatedKernel(module(body, 1, declarations)), (1,), (1,), out)
    assert out.tolist() == [0.5, 1.5, 0, 10]


def test_scopes_keep_their_own_registers_and_labels(evaluate):
    doubling = """{ .reg .b32 a; mov.b32 a, 3; /* a comment
        over two lines */ again: add.u32 d, d, d; sub.u32 a, a, 1;
        .loc 1 2 3
        setp.ne.u32 %p0, a, 0; @%p0 bra again; }"""
    body = f"mov.u32 d, a; {doubling} {doubling} add.u32 d, d, a;"
    assert evaluate(body, np.uint32, np.uint32([5])) == 5 * 64 + 5


def test_three_dimensional_launch(module, launch):
    index = "".join(
        f"mov.u32 %r1, %{n}.{axis}; mov.u32 %r2, %{i}.{axis}; mad.lo.u32 %r0, %r0, %r1, %r2;"
        for n, i in (("nctaid", "ctaid"), ("ntid", "tid"))
        for axis in "zyx"
    )
    body = f"""mov.u32 %r0, 0; {index}
        mad.wide.u32 %rd0, %r0, 4, %rd0; mov.u32 %r1, %laneid; st.global.u32 [%rd0], %r1;"""
    out = np.zeros((2 * 3 * 4, 5 * 6 * 7), np.uint32)
    launch(EmulatedKernel(module(body, 1)), (2, 3, 4), (5, 6, 7), out)
    assert (out == np.arange(5 * 6 * 7) % 32).all()


def test_chosen_blocks_of_the_largest_grid(module, launch):
    body = """
        mov.u32 %r0, %ctaid.x; mov.u32 %r1, %ctaid.y; mov.u32 %r2, %ctaid.z;
        ld.global.u32 %r3, [%rd0+12]; add.u32 %r3, %r3, 1;
        st.global.v4.u32 [%rd0], {%r0, %r1, %r2, %r3};
    """
    kernel, grid, out = (
        EmulatedKernel(module(body, 1)),
        (2**31 - 1, 65535, 65535),
        np.zeros(4, np.uint32),
    )
    launch(kernel, grid, (1,), out, blocks=[])
    launch(kernel, grid, (1,), out, blocks=iter([(0, 0, 0), (2**31 - 2, 7, 65534)]))
    assert out.tolist() == [2**31 - 2, 7, 65534, 2]


def test_a_store_may_go_where_an_input_and_an_output_overlap(module):
    cell = ctypes.c_uint32()
    start = ctypes.addressof(cell)
    memory = [Region(start, start + 4, writable) for writable in (False, True)]
    EmulatedKernel(module("st.u32 [%rd0], 7;", 1)).launch(
        (1,), (1,), [ctypes.c_uint64(start)], memory
    )
    assert cell.value == 7


def test_the_emulator_runs_without_numba(module):
    script = f"""if True:
        import sys
        from opgen.runtime.emulator.ptx import EmulatedKernel as Kernel
        Kernel({module("ex2.approx.f32 %r0, %r1;")!r}).launch((1,), (1,), [], [])
        assert "numba" not in sys.modules
    """
    assert subprocess.run([sys.executable, "-c", script], check=False).returncode == 0
