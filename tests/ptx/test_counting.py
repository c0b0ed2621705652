"""The counts of instructions and sectors, on kernels whose cost is known."""

import ctypes

import numpy as np
import pytest

from opgen.runtime.emulator.ptx import EmulatedKernel, Region

# Three instructions, with the load of the parameter. %rd1 is the thread's own address.
ADDRESS = "mov.u32 %r0, %tid.x; mad.wide.u32 %rd1, %r0, {stride}, %rd0;"
RETURN = 1


@pytest.fixture
def count(module):
    def count(body, stride=4, threads=32, blocks=1, declarations=""):
        memory = np.zeros(1 << 16, np.uint8)
        start = memory.ctypes.data + -memory.ctypes.data % 256
        text = module(ADDRESS.format(stride=stride) + body, 1, declarations)
        arguments = [ctypes.c_uint64(start)], [Region(start, start + (1 << 15), True)]
        counts = EmulatedKernel(text, counts=True).launch((blocks,), (threads,), *arguments)
        return counts.instructions // 32 - 3 - RETURN, sum(map(len, counts.sectors))

    return count


@pytest.mark.parametrize(
    ("body", "stride", "sectors"),
    [
        ("ld.global.u32 %r1, [%rd1];", 4, 4),
        ("ld.global.v4.u32 {%r1, %r2, %r3, %r4}, [%rd1];", 16, 16),
        ("st.global.u16 [%rd1], 0;", 2, 2),
        ("ld.u32 %r1, [%rd1];", 4, 4),
        ("ld.global.u32 %r1, [%rd1];", 0, 1),
        # The wasteful ones: off a sector's boundary, every other element, and a stride of a row.
        ("ld.global.u32 %r1, [%rd1+4];", 4, 5),
        ("ld.global.u32 %r1, [%rd1];", 8, 8),
        ("ld.global.u32 %r1, [%rd1];", 512, 32),
    ],
)
def test_a_warps_access_counts_each_sector_once(count, body, stride, sectors):
    assert count(body, stride) == (1, sectors)


def test_a_second_read_of_the_same_memory_counts_again(count):
    assert count("ld.global.u32 %r1, [%rd1]; ld.global.u32 %r2, [%rd1];") == (2, 8)


def test_a_pack_that_is_read_by_elements_touches_its_sectors_four_times(count):
    body = "".join(f"ld.global.u32 %r1, [%rd1+{4 * k}];" for k in range(4))
    assert count(body, stride=16) == (4, 64)


def test_warps_and_blocks_count_apart(count):
    instructions, sectors = count("ld.global.u32 %r1, [%rd1];", stride=0, threads=96, blocks=5)
    assert (instructions + 4, sectors) == (15 * 5, 15)


def test_a_loop_counts_each_turn_and_code_that_is_skipped_counts_nothing(count):
    body = """
        mov.u32 %r1, 0;
        turn: ld.global.u32 %r2, [%rd1]; add.u32 %r1, %r1, 1;
        setp.lt.u32 %p0, %r1, 10; @%p0 bra turn;
        bra end; ld.global.u32 %r2, [%rd1]; add.u32 %r1, %r1, 1;
        end:
    """
    assert count(body) == (4 * 10 + 1, 4 * 10)


def test_a_warp_issues_both_sides_of_a_branch_and_what_is_predicated_off(count):
    body = """
        setp.eq.u32 %p0, %r0, 7; @%p0 bra other;
        @%p0 ld.global.u32 %r2, [%rd1]; bra end;
        other: ld.global.u32 %r2, [%rd1]; add.u32 %r2, %r2, 1;
        end:
    """
    assert count(body) == (6, 1)


def test_shared_memory_is_no_traffic_and_a_wait_counts_once(count):
    body = "mov.u64 %rd2, cell; st.shared.u32 [%rd2], %r0; bar.sync 0; ld.shared.u32 %r1, [cell];"
    assert count(body, threads=1, declarations=".shared .align 4 .b8 cell[4];") == (3, 0)
