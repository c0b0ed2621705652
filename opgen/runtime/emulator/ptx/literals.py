"""Parses numeric literals, and finds the bits that they stand for in an operand of a given type."""

import re
import struct

import numpy as np

from opgen.runtime.emulator.ptx.errors import Refusal
from opgen.runtime.emulator.ptx.model import F32, F64, PRED, FloatBits, PtxType

_INTEGER = re.compile(r"(-?(?:0[xX][0-9a-fA-F]+|0[bB][01]+|[1-9]\d*|0))U?")
_HEX_FLOAT = re.compile(r"0(?:[fF][0-9a-fA-F]{8}|[dD][0-9a-fA-F]{16})")
_DECIMAL_FLOAT = re.compile(r"-?\d+(?:\.\d*(?:[eE][-+]?\d+)?|[eE][-+]?\d+)")


def parse_literal(text: str) -> int | FloatBits:
    if match := _INTEGER.fullmatch(text):
        return int(match[1], 0)
    if _HEX_FLOAT.fullmatch(text):
        return FloatBits(int(text[2:], 16), 4 * len(text[2:]))
    if _DECIMAL_FLOAT.fullmatch(text):
        return FloatBits(int.from_bytes(struct.pack(">d", float(text))), 64)
    raise Refusal(f"unknown operand {text!r}")


def encode(literal: int | FloatBits, type: PtxType) -> int:
    """Returns the bit pattern of `literal`, as an unsigned integer."""
    if isinstance(literal, int):
        if type is PRED:
            return int(literal != 0)
        if not type.is_float:
            return literal % (1 << type.bits)
    elif literal.bits == type.bits:
        return literal.pattern
    elif type is F32:
        with np.errstate(all="ignore"):
            return int(np.float32(np.uint64(literal.pattern).view(np.float64)).view(np.uint32))
    elif type is F64:
        return int(np.float64(np.uint32(literal.pattern).view(np.float32)).view(np.uint64))
    raise Refusal(f"literal is not of type .{type.name}")
