"""Sets the emulator's count of instructions beside the machine code that ptxas makes for sm_90.

    python tools/compare_sass.py [NVDISASM]

It needs no GPU. `pip install nvidia-cuda-nvdisasm` brings the disassembler. Only kernels with no
loop and no rare path are compared, since a full thread then runs its whole listing once.
"""

import re
import subprocess
import sys
import tempfile

import numpy as np

import opgen_ops as ops
from opgen.language import dtypes
from opgen.runtime import backends
from opgen.runtime.emulator.backend import ARCH

SHAPE = (64, 1024)
CALLS = {
    "exp": ops.exp,
    "tanh": ops.tanh,
    "silu": ops.silu,
    "gelu": lambda x: ops.gelu(x, False),
    "silu_grad": lambda x: ops.silu_grad(x, x, x),
    "gelu_grad": lambda x: ops.gelu_grad(x, x, False),
    "softmax_grad": lambda x: ops.softmax_grad(x, x, -1),
}


def machine_instructions(cubin: bytes, disassembler: str) -> int:
    """Those before the last exit. What follows it is padding."""
    with tempfile.NamedTemporaryFile(suffix=".cubin") as file:
        file.write(cubin)
        file.flush()
        text = subprocess.check_output([disassembler, "--print-code", file.name], text=True)
    return len(re.findall(r"/\*[0-9a-f]{4}\*/", text.rpartition("EXIT")[0]))


def main(disassembler: str = "nvdisasm") -> None:
    gpu, launches = backends.get("cuda-emulated"), []
    run = gpu.run
    gpu.run = lambda launch, values: launches.append(launch) or run(launch, values)
    print(f"{'per element':<24}{'PTX':>8}{'SASS':>8}")
    for name, call in CALLS.items():
        for dtype in ("bfloat16", "float32"):
            x = gpu.from_numpy(np.ones(SHAPE, dtypes.numpy_dtype(dtype)))
            with gpu.counting() as counts:
                call(x)
            launch = launches.pop()
            listed = machine_instructions(launch.kernel.cubin(ARCH), disassembler)
            ptx, sass = counts[0].instructions, listed * launch.threads * launch.grid[0]
            print(f"{name + ' ' + dtype:<24}{ptx / x.size:8.1f}{sass / x.size:8.1f}")


if __name__ == "__main__":
    main(*sys.argv[1:])
