"""The argument types of the schema, and the values of its enumerations."""

from opgen.schema.model import Arg, Kind, Signature, Type

_SPELLINGS = {
    Kind.TENSOR: "Tensor Tensor[]",
    Kind.BOOL: "bool bool[]",
    Kind.INT: "int int32_t int64_t long size_t int[] int64_t[] IntArray",
    Kind.FLOAT: "float double float[] double[]",
    Kind.STR: "str str[]",
    Kind.SCALAR: "Scalar Scalar[] Scalar(bool) Scalar(int) Scalar(int64_t) Scalar(float) "
    "Scalar(double)",
    Kind.DATA_TYPE: "DataType",
    Kind.DATA_LAYOUT: "DataLayout",
    Kind.PLACE: "Place",
}
TYPES = {
    spelling: Type(spelling, kind, spelling.endswith("[]") or spelling == "IntArray")
    for kind, spellings in _SPELLINGS.items()
    for spelling in spellings.split()
}
# This replaces a type that was reported as unknown, so that later checks do not report it again.
UNKNOWN = Type("?", Kind.SCALAR)

_DTYPES = (
    "bool int8 int16 int32 int64 uint8 uint16 uint32 uint64 "
    "float8_e4m3fn float8_e5m2 float16 bfloat16 float32 float64 complex64 complex128"
)
_LAYOUTS = "NCHW NHWC NCDHW NDHWC STRIDED ALL_LAYOUT"
ENUMERATIONS: dict[Kind, dict[str, str | None]] = {
    Kind.DATA_TYPE: {f"DataType::{name.upper()}": name for name in _DTYPES.split()}
    | {"DataType::UNDEFINED": None},
    Kind.DATA_LAYOUT: {f"DataLayout::{name}": name for name in _LAYOUTS.split()}
    | {"DataLayout::UNDEFINED": None},
    Kind.PLACE: {"CPUPlace()": "cpu", "GPUPlace()": "gpu", "{}": None},
}


def possible_inputs(signature: Signature) -> dict[str, Arg]:
    """Returns, by name, the arguments that are tensors or whose type is unknown."""
    return {arg.name: arg for arg in signature.args if arg.is_tensor or arg.type is UNKNOWN}


def integer_range(type_: Type) -> range:
    if type_.spelling in ("int", "int32_t", "int[]"):
        return range(-(2**31), 2**31)
    return range(2**64) if type_.spelling == "size_t" else range(-(2**63), 2**63)


def agree(first: Type, second: Type) -> bool:
    """Returns whether two declarations of one argument match, ignoring the `T` of `Scalar(T)`."""
    if first is UNKNOWN or second is UNKNOWN:
        return True
    return first.spelling.partition("(")[0] == second.spelling.partition("(")[0]
