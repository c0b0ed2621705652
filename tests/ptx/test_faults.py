"""Planted mistakes: in what a kernel does, in its text, and in how it is launched."""

import pickle
from ctypes import c_uint32, c_uint64

import numpy as np
import pytest

from opgen.runtime.emulator.ptx import EmulatedKernel, Fault, Region, UnsupportedInstruction

VARIABLES = """
.shared .align 8 .b8 tile[256];
.shared .align 4 .b8 next[256];
.const .align 4 .b8 table[8];
"""
# %r0 is the thread's index, %r1 the address of its word of `tile`, and %p0 is true for thread 0.
PROLOGUE = """
.local .align 4 .b8 depot[8];
mov.u32 %r0, %tid.x; mad.lo.u32 %r1, %r0, 4, tile; setp.eq.u32 %p0, %r0, 0;
"""
FILL = "st.shared.u32 [%r1], %r0;"


def test_a_fault_says_where(module, launch):
    ptx = module(
        """mov.u32 %r0, %ctaid.x; mov.u32 %r1, %tid.y; mad.lo.u32 %r0, %r0, 4, %r1;
        mad.wide.u32 %rd0, %r0, 4, %rd0;
        st.global.u32 [%rd0], 1;""",
        pointers=1,
    )
    backing = np.zeros(12, np.uint32)
    with pytest.raises(Fault) as caught:
        launch(EmulatedKernel(ptx), (3,), (1, 4), backing[:10])
    fault = caught.value
    assert (fault.block, fault.thread) == ((2, 0, 0), (0, 2, 0))
    assert fault.address == backing.ctypes.data + 40
    assert ptx.splitlines()[fault.line - 1].strip() == "st.global.u32 [%rd0], 1;"
    assert str(pickle.loads(pickle.dumps(fault))) == (
        f"global access out of bounds (address {fault.address:#x}) in block (2, 0, 0), "
        f"thread (0, 2, 0), PTX line {fault.line}: st.global.u32 [%rd0], 1;"
    )
    assert backing.tolist() == [1] * 10 + [0] * 2


@pytest.mark.parametrize(
    ("before", "culprit", "reason"),
    [
        ("", "ld.global.u32 %r2, [%rd0+2];", "misaligned global"),
        ("", "ld.global.v4.u32 {%r2, %r3, %r4, %r5}, [%rd0+8];", "misaligned global"),
        ("", "st.shared.v2.u32 [next], {0, 0};", "misaligned shared"),
        ("", "ld.global.v4.u32 {%r2, %r3, %r4, %r5}, [%rd0+16];", "global access out of bounds"),
        ("", "ld.global.nc.u8 %r2, [%rd0+-1];", "global access out of bounds"),
        ("", "ld.u32 %r2, [0];", "generic access out of bounds"),
        ("", "ld.u32 %r2, [-4];", "generic access out of bounds"),
        ("cvta.shared.u64 %rd2, tile;", "st.global.u32 [%rd2], 0;", "global access out of bounds"),
        ("st.shared.u8 [next], 0;", "st.shared.u32 [tile+256], 0;", "shared access out of bounds"),
        ("", "st.local.u32 [depot+8], 0;", "local access out of bounds"),
        ("", "ld.const.u32 %r2, [table+8];", "const access out of bounds"),
        ("", "st.global.u32 [%rd1], 0;", "read-only"),
        ("", "st.u32 [table], 0;", "read-only"),
        ("", "@!%p0 trap;", "trap"),
        ("", "@%p0 bar.sync 0;", "barrier that not all"),
        ("@%p0 exit;", "bar.sync 0;", "barrier that not all"),
        ("@!%p0 bar.sync 0;", "@%p0 bar.sync 0;", "barrier that not all"),
        ("@%p0 ret;", "shfl.sync.down.b32 %r2, %r0, 1, 31, -1;", "shuffle"),
        ("@%p0 bar.sync 0;", "shfl.sync.down.b32 %r2, %r0, 1, 31, -1;", "shuffle"),
        ("", "shfl.sync.down.b32 %r2, %r0, 1, 31, 1;", "shuffle"),
        ("", "ld.shared.u32 %r2, [%r1];", "no thread has written"),
        ("st.shared.u16 [%r1], 0;", "ld.shared.u32 %r2, [%r1];", "no thread has written"),
        (
            f"mov.u32 %r2, %ctaid.x; setp.eq.u32 %p1, %r2, 0; @%p1 {FILL} bar.sync 0;",
            "ld.shared.u32 %r2, [%r1];",
            "no thread has written",
        ),
        ("", "st.shared.u32 [tile], %r0;", "race"),
        (FILL, "ld.shared.u32 %r2, [tile];", "race"),
        (f"{FILL} bar.sync 0; ld.shared.u32 %r2, [tile+252];", FILL, "race"),
    ],
)
def test_faults(module, launch, before, culprit, reason):
    kernel = EmulatedKernel(module(f"{PROLOGUE}{before}\n{culprit}", 2, VARIABLES))
    output, input = np.zeros(6, np.uint32), np.zeros(6, np.uint32)
    input.flags.writeable = False
    with pytest.raises(Fault, match=reason) as caught:
        launch(kernel, (2,), (64,), output, input)
    assert caught.value.text == culprit


def test_a_full_mask_needs_a_whole_warp(module, launch):
    with pytest.raises(Fault, match="shuffle") as caught:
        launch(EmulatedKernel(module("shfl.sync.idx.b32 %r0, 0, 0, 31, -1;")), (1,), (48,))
    assert caught.value.thread[0] >= 32
    assert caught.value.address is None


@pytest.mark.parametrize(
    ("statement", "reason"),
    [
        ("atom.global.add.u32 %r0, [%rd0], 1;", "unknown instruction"),
        ("add.f16 %h0, %h1, %h2;", "unknown instruction"),
        ("add.ftz.f64 %rd1, %rd1, %rd1;", "unknown modifier .ftz"),
        ("add.rn.rz.f32 %r1, %r1, %r1;", "unknown modifier .rz"),
        ("cvt.rn.relu.f16.f32 %h0, %r0;", "unknown modifier .relu"),
        ("prmt.b32.f4e %r0, %r0, %r0, %r0;", "unknown modifier .f4e"),
        ("mul.u32 %r0, %r0, %r0;", "expected one of .lo"),
        ("cvt.s32.f32 %r0, %r0;", "expected one of .rni"),
        ("add.u32 %r0, %r0;", "expected 3 operands"),
        ("bar.sync 0, 64;", "expected 1 operands"),
        ("add.u32 %r0, %r0, %rd0;", "not of type .u32"),
        ("add.f32 %r0, %r0, 1;", "not of type .f32"),
        ("add.u32 %rd0, %r0, %r0;", "not a 32-bit register"),
        ("mov.u32 %r0, %clock;", "unknown name %clock"),
        ("mov.u32 %r0, 010;", "unknown operand"),
        ("bra nowhere;", "unknown label"),
        ("call.uni vprintf, ();", "does not define"),
        ("ld.param.u64 %rd0, [p0+8];", "outside the parameter"),
        ("st.param.u64 [p0], 0;", "store to a parameter"),
        (".extern .shared .align 4 .b8 dynamic[];", "unknown directive"),
        (".reg .b128 wide;", "unknown type"),
        (".reg .b32 %r0;", "declared twice"),
    ],
)
def test_unknown_statements_are_refused(module, statement, reason):
    ptx = module(statement, pointers=1)
    with pytest.raises(UnsupportedInstruction, match=reason) as caught:
        EmulatedKernel(ptx)
    line = ptx.splitlines().index(statement) + 1
    assert str(caught.value).endswith(f"PTX line {line}: {statement}")


@pytest.mark.parametrize(
    ("parts", "reason"),
    [
        ({"declarations": ".address_size 32"}, "unknown directive"),
        ({"declarations": ".entry other() { ret; }"}, "more than one .entry"),
        ({"declarations": ".func f() { call g; } .func g() { call f; }"}, "recursive"),
        ({"declarations": "}"}, "malformed"),
        ({"declarations": ".func f() {"}, "unclosed brace"),
        ({"directives": ".explicitcluster"}, "unknown directive"),
    ],
)
def test_unknown_modules_are_refused(module, parts, reason):
    with pytest.raises(UnsupportedInstruction, match=reason):
        EmulatedKernel(module("", **parts))


def test_a_module_needs_an_entry():
    with pytest.raises(UnsupportedInstruction, match=r"no \.entry"):
        EmulatedKernel(".version 9.0")


@pytest.mark.parametrize(
    ("directives", "change", "error", "message"),
    [
        ("", {"args": []}, TypeError, "takes 1 arguments, got 0"),
        ("", {"args": [c_uint32()]}, TypeError, "argument 0 has 4 bytes, expected 8"),
        ("", {"args": [8]}, TypeError, "not a ctypes value"),
        ("", {"grid": (0,)}, ValueError, "grid"),
        ("", {"grid": (2**31,)}, ValueError, "grid"),
        ("", {"grid": (1, 65536)}, ValueError, "grid"),
        ("", {"grid": (1, 1, 1, 1)}, ValueError, "1 to 3 dimensions"),
        ("", {"block": (1, 1, 65)}, ValueError, "block"),
        ("", {"block": (64, 32)}, ValueError, "more than 1024 threads"),
        ("", {"blocks": [(1, 0, 0)]}, ValueError, "outside the grid"),
        ("", {"memory": [Region(16, 8, True)]}, ValueError, "not a range"),
        (".maxntid 64, 1, 1\n.minnctapersm 2", {"block": (65,)}, ValueError, "maxntid"),
        (".reqntid 64", {"block": (32, 2)}, ValueError, "reqntid"),
    ],
)
def test_bad_launches_are_refused(module, directives, change, error, message):
    kernel = EmulatedKernel(module("", pointers=1, directives=directives))
    good = {"grid": (1,), "block": (64,), "args": [c_uint64()], "memory": []}
    kernel.launch(**good)
    with pytest.raises(error, match=message):
        kernel.launch(**good | change)


def test_more_shared_memory_than_a_device_has_is_refused(module):
    text = module("st.shared.u8 [cells], 0;", declarations=".shared .align 4 .b8 cells[49153];")
    with pytest.raises(ValueError, match="49152 bytes of static shared memory, not 49153"):
        EmulatedKernel(text)
