"""Runs planned launches on a GPU: the driver, and the libraries that own its arrays."""
