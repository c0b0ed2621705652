"""Generated ops on Dask arrays: lazy, and run chunk by chunk with the CPU kernels."""

from opgen.runtime.call import registry

registry.add_framework("dask", f"{__name__}.backend:Dask")
