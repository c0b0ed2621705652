"""What a generated CPU kernel imports. `opgen.runtime.jit.staging` explains how they work.

A kernel covers one block of its space: `rows(frame)` rows, each of `packs(frame)` SIMD vectors,
the last of which may be partial. In a pass that gives one result per row, a row has
`row_results(frame)` packs.
"""

from opgen.runtime.jit.staging import counter, finish, formula, load, operands, position, store

rows, packs, row_results = map(counter, ("rows", "packs", "row_results"))

__all__ = [
    "finish",
    "formula",
    "load",
    "operands",
    "packs",
    "position",
    "row_results",
    "rows",
    "store",
]
