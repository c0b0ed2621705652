"""Runs planned launches on a GPU, through the driver and the libraries that own its arrays."""
