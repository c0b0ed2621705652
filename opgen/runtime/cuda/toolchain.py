"""Kernels to PTX and cubins, with no GPU. All contact with numba-cuda is here."""

import importlib.metadata
import re
from dataclasses import dataclass
from functools import cache
from typing import Any

import numpy as np

from opgen.runtime.cuda.frame import THREADS, Variant
from opgen.runtime.jit import cache as disk
from opgen.runtime.jit.source import KernelSource

# bfloat16 conversions need this compute capability.
OLDEST = 80


@cache
def _versions() -> tuple[str, ...] | None:
    try:
        return tuple(map(importlib.metadata.version, ("numba-cuda", "cuda-core")))
    except importlib.metadata.PackageNotFoundError:
        return None


def why_missing() -> str | None:
    if _versions():
        return None
    return "numba-cuda or cuda-core is missing: install both with `pip install 'opgen[cuda]'`"


def why_unsupported(arch: str) -> str | None:
    found = re.fullmatch(r"sm_(\d{2,3})", arch)
    if found and int(found[1]) >= OLDEST:
        return None
    return f"the architecture must be sm_{OLDEST} or later, as in sm_90, not {arch}"


@dataclass(frozen=True)
class Kernel:
    source: KernelSource
    function: str
    variant: Variant

    def _key(self, form: str, arch: str) -> str:
        if reason := why_missing() or why_unsupported(arch):
            raise RuntimeError(reason)
        return disk.key_of(
            "cuda", form, arch, _versions(), self.source.text, self.function, self.variant
        )

    def ptx(self, arch: str) -> str:
        """The one PTX text that is both linked for a GPU and run by the emulator."""
        return disk.fetch(self._key("ptx", arch), lambda: self._compile(arch).encode()).decode()

    def cubin(self, arch: str) -> bytes:
        return disk.fetch(self._key("cubin", arch), lambda: self.link(arch)[0])

    def symbol(self, arch: str) -> str:
        return re.findall(r"\.entry\s+([\w$]+)", self.ptx(arch))[0]

    def link(self, arch: str) -> tuple[bytes, str]:
        """The cubin, and what ptxas said of its registers and spills."""
        from cuda.core import Linker, LinkerOptions, ObjectCode

        # Left to itself, ptxas would fuse some products into sums, and round unlike the PTX.
        exact = ["--fmad=false"]
        options = LinkerOptions(arch=arch, ptxas_options=exact, verbose=True, no_cache=True)
        linker = Linker(ObjectCode.from_ptx(self.ptx(arch).encode()), options=options)
        return bytes(linker.link("cubin").code), linker.get_info_log()

    def _compile(self, arch: str) -> str:
        cuda = _numba_cuda()
        from opgen.runtime.cuda.loop import CudaLoop
        from opgen.runtime.jit.staging import Frame

        # Kernels call only intrinsics. Any other helper would ask the driver for a device.
        ptx, _ = cuda.compile_ptx(
            self.source.names[self.function],
            (Frame(CudaLoop, self.variant),),
            cc=divmod(int(arch.removeprefix("sm_")), 10),
            launch_bounds=THREADS,
        )
        return ptx


@cache
def _numba_cuda() -> Any:
    # numba-cuda 0.30 registers an overload for np.row_stack, which NumPy 2.5 removed.
    if not hasattr(np, "row_stack"):
        vars(np)["row_stack"] = np.vstack
    from numba import cuda

    return cuda
