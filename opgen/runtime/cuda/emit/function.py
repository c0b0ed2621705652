"""Declares a kernel's function, and gives its body the parameters of the launch."""

from llvmlite import ir

from opgen import math as m
from opgen.runtime.cuda.emit.body import Body
from opgen.runtime.cuda.emit.walk import special_register
from opgen.runtime.cuda.frame import CudaVariant, parameters
from opgen.runtime.cuda.graph import Stores
from opgen.runtime.lower.casts import convert
from opgen.runtime.lower.value import I32, I64, Emitter, Target, Value


def define(module: ir.Module, name: str, stores: Stores, variant: CudaVariant) -> ir.Function:
    names = parameters(variant)
    table = ir.ArrayType(I64, variant.table).as_pointer()
    signature = ir.FunctionType(ir.VoidType(), [table] if variant.table else [I64] * len(names))
    function = ir.Function(module, signature, name)
    emitter = Emitter(ir.IRBuilder(function.append_basic_block()), Target(is_cuda=True))
    block = special_register(emitter, "ctaid.x")
    if variant.table:
        function.args[0].add_attribute("byval")
        block, words = _look_up(function.args[0], block, variant)
    else:
        words = [Value(emitter, "int64", arg) for arg in function.args]
    Body(stores, variant, dict(zip(names, words, strict=True)), block).emit()
    emitter.builder.ret_void()
    return function


def _look_up(table: ir.Value, block: Value, variant: CudaVariant) -> tuple[Value, list[Value]]:
    """Returns the block's number within its own call, and that call's parameters.

    The table has a record for each call, which holds its first block and then its parameters. A
    binary search finds the record.
    """
    fields = variant.fields
    builder, width = block.builder, max(fields) + 1
    records = (variant.table + min(0, *fields)) // width

    def word(record: Value, field: int) -> Value:
        index = block.constant(variant.table + field) if field < 0 else record * width + field
        return block.like(builder.load(builder.gep(table, [I32(0), index.llvm])), "int64")

    record = block.constant(0)
    for level in reversed(range((records - 1).bit_length())):
        middle = m.minimum(record + (1 << level), records - 1)
        record = m.where(convert(word(middle, 0), "int32") <= block, middle, record)
    return block - convert(word(record, 0), "int32"), [word(record, k) for k in fields]
