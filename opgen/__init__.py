"""Operators from Paddle YAML and a formula."""
