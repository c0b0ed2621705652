"""Binds entries to functions, renders the templates, and writes or checks the tree."""
