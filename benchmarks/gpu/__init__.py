"""The benchmark on a GPU, and the sweep of the launch constants."""
