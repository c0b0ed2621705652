"""Generated ops on Dask arrays: lazy, and run chunk by chunk with the CPU kernels."""
