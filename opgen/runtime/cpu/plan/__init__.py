"""Turns a job into the steps of a call, and chooses their blocks, tasks and variants."""
