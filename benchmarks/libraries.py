"""Moves arrays into each library, and gives them all the same number of threads."""

import os
from typing import Any

import ml_dtypes
import numpy as np

# These hold each library to AVX2 on a CPU that has AVX-512. Paddle's own kernels have no setting.
AVX2 = {
    "NUMBA_CPU_NAME": "znver3",
    "NUMBA_CPU_FEATURES": "+avx2,+fma,+f16c,+bmi2",
    "NPY_DISABLE_CPU_FEATURES": "X86_V4 AVX512_ICL AVX512_SPR",
    "ATEN_CPU_CAPABILITY": "avx2",
    "ONEDNN_MAX_CPU_ISA": "AVX2",
    "MKL_ENABLE_INSTRUCTIONS": "AVX2",
    "XLA_FLAGS": "--xla_cpu_max_isa=AVX2",
}


def environment(threads: int) -> dict[str, str]:
    """What a process must start with."""
    counts = ("OMP_NUM_THREADS", "MKL_NUM_THREADS", "OPENBLAS_NUM_THREADS", "OPGEN_NUM_THREADS")
    return {
        **os.environ,
        **dict.fromkeys(counts, str(threads)),
        # Without huge pages, PyTorch spends most of a large call on page faults.
        "THP_MEM_ALLOC_ENABLE": "1",
        "JAX_PLATFORMS": "cpu",
        "PYTHONWARNINGS": "ignore",
    }


def limit_threads(threads: int) -> None:
    # JAX has no setting, and sizes its pool by the cores that the process may use.
    os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[:threads])
    import paddle
    import torch

    torch.set_num_threads(threads)
    paddle.base.core.set_num_threads(threads)


def convert(label: str, array: Any) -> Any:
    """A copy in the library's own memory, with the same order of axes."""
    library = label.split()[0].partition(".")[0]
    if array.ndim == 2 and not array.flags.c_contiguous:
        return convert(label, array.T).T
    is_bfloat16 = array.dtype == ml_dtypes.bfloat16
    if library == "torch":
        import torch

        tensor = torch.from_numpy(array.view(np.int16) if is_bfloat16 else array).clone()
        return tensor.view(torch.bfloat16) if is_bfloat16 else tensor
    if library == "paddle":
        import paddle

        # Paddle reads uint16 as bfloat16.
        return paddle.to_tensor(array.view(np.uint16) if is_bfloat16 else array)
    if library == "jax":
        import jax.numpy as jnp

        return jnp.array(array)
    return array.copy()


def sample(result: Any, most: int = 1 << 14) -> list[Any]:
    """Evenly spaced elements of each array in a result, as NumPy's widest type."""
    if isinstance(result, tuple | list):
        return [values for item in result if item is not None for values in sample(item)]
    flat = result.reshape([-1])
    picked = flat[:: max(1, flat.shape[0] // most) | 1]
    library = type(picked).__module__.partition(".")[0]
    if library in ("torch", "paddle"):
        picked = picked.detach()
        if "bfloat16" in str(picked.dtype).lower():
            picked = picked.float() if library == "torch" else picked.astype("float32")
        picked = picked.numpy()
    picked = np.asarray(picked)
    return [picked.astype(np.complex128 if picked.dtype.kind == "c" else np.float64)]
