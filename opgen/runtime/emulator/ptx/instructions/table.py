"""Maps the name and the last type of an instruction to the function that translates it."""

from collections.abc import Callable
from itertools import product

from opgen.runtime.emulator.ptx.model import TYPES, UNTYPED, PtxType
from opgen.runtime.emulator.ptx.operation import Operation

Emitter = Callable[[Operation], None]

TABLE: dict[tuple[str, PtxType], Emitter] = {}

BITS = "b16 b32 b64"
SIGNED = "s16 s32 s64"
INTEGERS = f"{SIGNED} u16 u32 u64"
FLOATS = "f32 f64"
SCALARS = f"{BITS} {INTEGERS} {FLOATS}"


def instruction(names: str, types: str = "") -> Callable[[Emitter], Emitter]:
    """Enters a function for each of the space-separated names, with each of the types."""

    def enter(emit: Emitter) -> Emitter:
        for key in product(names.split(), [TYPES[name] for name in types.split()] or [UNTYPED]):
            assert key not in TABLE, key
            TABLE[key] = emit
        return emit

    return enter
