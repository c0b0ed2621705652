"""Turns a job into launches: what each kernel computes, and how its threads share the work."""
