"""Single PTX instructions that NVVM has no other way to ask for."""

from llvmlite import ir

from opgen.runtime.lower.value import Value, element_type

# NVVM's names for the kinds of register.
_REGISTERS = {"uint16": "h", "uint32": "r", "int32": "r", "float32": "f"}


def instruction(name: str, *args: Value, result: str | None = None) -> Value:
    """Emits an instruction with no side effect. `result` defaults to the first argument's type."""
    x, result = args[0], result or args[0].type
    signature = ir.FunctionType(element_type(result), [arg.llvm.type for arg in args])
    text = f"{name} {', '.join(f'${number}' for number in range(len(args) + 1))};"
    kinds = "=" + ",".join(_REGISTERS[type] for type in (result, *(arg.type for arg in args)))
    llvm = x.builder.asm(signature, text, kinds, [arg.llvm for arg in args], side_effect=False)
    llvm.attributes.add("readnone")
    return x.like(llvm, result)
