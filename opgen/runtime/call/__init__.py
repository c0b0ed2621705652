"""Checks a call, infers its outputs, and finds and keeps the plan that runs it."""
