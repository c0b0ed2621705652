"""What a generated CUDA kernel imports. `opgen.runtime.jit.staging` explains how they work.

A launch divides the axes into kept ones and summed ones. A group of threads shares one pack of the
kept axes, and each of them takes `steps(frame)` steps through the summed axes: exactly one, where
nothing is summed. `finish` combines the group's accumulators. In a pass that gives one result per
row, a thread takes `row_results(frame)` steps.
"""

from opgen.runtime.jit.staging import counter, finish, formula, load, operands, position, store

steps, row_results = map(counter, ("steps", "row_results"))

__all__ = ["finish", "formula", "load", "operands", "position", "row_results", "steps", "store"]
