"""Runs a compiled CUDA kernel on the CPU, by translating its PTX to LLVM IR.

    kernel = EmulatedKernel(ptx)
    kernel.launch((blocks,), (256,), [c_uint64(address), c_int64(n)], [Region(address, end, True)])

A launch that returns shows what the PTX computes by the rules of the PTX ISA, so it tests
everything upstream: typing, lowering, NVVM, libdevice, indexing and tails. It also shows that, for
these inputs, every access was aligned, in bounds and permitted; that every thread of a block
reached each barrier and every lane of a mask each shuffle; and that shared memory was written
before it was read and never raced on. This is stricter than a device, which excuses threads that
have exited and often aligns a variable better than its declaration asks.

It shows nothing about ptxas (which may fuse a `mul` and an `add` that stay apart here), the driver,
streams or speed. Threads run in one fixed order, so races on global memory go unseen. The last
bits of `.approx` instructions are not a device's, and the payload of a float64 NaN is the host's.
Atomics, votes, `bar.warp.sync`, half-precision arithmetic, dynamic shared memory and recursion are
refused. A kernel that loops forever does so here too.

`EmulatedKernel(ptx, counts=True)` also counts the instructions and memory traffic of a launch.

The stages run one way: `parse` builds a `model`, `translate` turns it into `ir` by the table in
`instructions`, `jit` links that against the `runtime`, and `kernel` launches it.
"""

from opgen.runtime.emulator.ptx.counting import SECTOR_BYTES, Counts
from opgen.runtime.emulator.ptx.errors import Fault, UnsupportedInstruction
from opgen.runtime.emulator.ptx.kernel import EmulatedKernel, Region

__all__ = ["SECTOR_BYTES", "Counts", "EmulatedKernel", "Fault", "Region", "UnsupportedInstruction"]
