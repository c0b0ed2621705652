"""PyTorch, Paddle and Dask as back ends. Each is imported when its first array arrives."""
