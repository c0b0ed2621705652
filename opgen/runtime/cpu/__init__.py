"""The CPU back end: SIMD kernels for NumPy arrays, on a pool of threads."""

from opgen.runtime.call import registry

registry.add_device("cpu", f"{__name__}.backend:Cpu")
