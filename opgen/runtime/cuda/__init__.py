"""The CUDA back end: kernels compiled by numba-cuda, and launched through cuda.core."""

from opgen.runtime.call import registry

registry.add_device("cuda", f"{__name__}.backend:Cuda")
