"""The names that a generated CPU kernel imports. `emit/staging.py` explains how they work.

A kernel covers one block of its space. The block has `lines(frame)` lines, and each line has
`packs(frame)` packs, the last of which may be partial. In a pass that gives one result per row, a
line has `row_results(frame)` packs. A variant that `goes_down` swaps the two loops.
"""

from opgen.runtime.cpu.emit.staging import counter, finish, load, operands, position, store
from opgen.runtime.format_1 import formula_mark as formula

lines, packs, row_results = map(counter, ("lines", "packs", "row_results"))
# An operand's access says how it combines values, so these names only inform the reader.
accumulate_max = accumulate_min = accumulate_prod = accumulate_sum = store_gradient = store
# Packages of format 1 use `rows` and `formula`.
rows = lines

__all__ = ["finish", "formula", "load", "operands", "position", "store"]
