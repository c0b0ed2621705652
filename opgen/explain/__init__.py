"""Describes an op's formula and the plan of a call, for `opgen explain`."""
