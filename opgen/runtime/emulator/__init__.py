"""Runs CUDA kernels on the CPU, by translating their PTX, so that no GPU is needed to test them."""

from opgen.runtime.call import registry

registry.add_device("cuda-emulated", f"{__name__}.backend:EmulatedCuda")
