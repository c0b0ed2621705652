"""Binds entries to functions, renders the templates, and writes or compares the package."""
