"""The suites. Each module has `cases()`."""
