"""Builds the model of a PTX module, resolving each name in its scope."""

import re
from collections.abc import Iterator

from opgen.runtime.emulator.ptx.errors import (
    Refusal,
    StatementText,
    UnsupportedInstruction,
    blaming,
)
from opgen.runtime.emulator.ptx.literals import encode, parse_literal
from opgen.runtime.emulator.ptx.model import (
    TYPES,
    Address,
    Declared,
    Function,
    Identifier,
    Instruction,
    Label,
    Module,
    Negated,
    OperandList,
    Pair,
    PtxOperand,
    PtxType,
    PtxVariable,
    Register,
    StateSpace,
)
from opgen.runtime.emulator.ptx.scan import IDENTIFIER, Braces, scan

_LINKAGE = r"(?:\.(?:visible|weak|common) )?"
_WITHOUT_EFFECT = re.compile(
    r'\.version \d+\.\d+|\.target sm_\d+[af]?(?:, debug)?|\.address_size 64|\.pragma "[^"]*" ?;'
)
_PROTOTYPE = re.compile(r"(?:\.\w+ )?\.func\b.*;")
_HEADER = re.compile(
    rf"{_LINKAGE}\.(?P<kind>entry|func) ?(?:\((?P<results>[^)]*)\) ?)?(?P<name>{IDENTIFIER})"
    r" ?(?:\((?P<parameters>[^)]*)\))?(?P<directives>.*)"
)
_TUNING = re.compile(r"(maxntid|reqntid|minnctapersm|maxnreg) (\d+(?: ?, ?\d+){0,2})")
_VARIABLE = re.compile(
    rf"{_LINKAGE}\.(?P<space>global|const|shared|local|param) (?:\.align (?P<alignment>[1-9]\d*) )?"
    r"\.(?P<type>\w+) (?:\.ptr (?:\.global )?(?:\.align \d+ )?)?"
    rf"(?P<name>{IDENTIFIER})(?:\[(?P<count>\d+)\])?(?: ?= ?(?P<initial>[^;]+))? ?;?"
)
_REGISTERS = re.compile(r"\.reg ?\.(\w+) (.+);")
_REGISTER = re.compile(rf"({IDENTIFIER})(?:<(\d+)>)?")
_INSTRUCTION = re.compile(r"(?:@(!?\S+) )?([a-z][\w.:]*) ?(.*);")
_OPERAND = re.compile(r"\{[^}]*\}|\([^)]*\)|[^,\s][^,]*")
_NAME = re.compile(rf"{IDENTIFIER}(?:\.[xyz])?")
_ADDRESS = re.compile(r"\[ ?([^\s+\]]+) ?(?:\+ ?([^\s\]]+) ?)?\]")


class _Scope:
    def __init__(self, outer: "_Scope | None" = None) -> None:
        self._outer = outer
        self._symbols: dict[str, Declared] = {}

    def declare(self, symbol: Declared) -> None:
        if self._symbols.setdefault(symbol.name, symbol) is not symbol:
            raise Refusal(f"{symbol.name} is declared twice")

    def find(self, name: str) -> Declared | None:
        return self._symbols.get(name) or (self._outer.find(name) if self._outer else None)


def parse(ptx: str) -> Module:
    module, scope = scan(ptx), _Scope()
    entry: Function | None = None
    functions = []
    items = iter(module.items)
    for item in items:
        if isinstance(item, Braces):
            raise UnsupportedInstruction("block outside a function", item.opening)
        with blaming(item):
            if _WITHOUT_EFFECT.fullmatch(item.text) or _PROTOTYPE.fullmatch(item.text):
                continue
            header = _HEADER.fullmatch(item.text)
            if header is None:
                scope.declare(_variable(item.text))
            elif not isinstance(body := next(items, None), Braces):
                raise Refusal("function without a body")
            elif header["kind"] == "func":
                functions.append(_function(header, body, _Scope(scope)))
            elif entry is None:
                entry = _function(header, body, _Scope(scope))
            else:
                raise Refusal("more than one .entry")
    if entry is None:
        raise UnsupportedInstruction("no .entry in the module", module.opening)
    return Module(entry, tuple(functions))


def _function(header: re.Match[str], body: Braces, scope: _Scope) -> Function:
    parameters, results = (
        tuple(_variable(text) for text in _split(header[group] or ""))
        for group in ("parameters", "results")
    )
    for variable in parameters + results:
        if variable.space is not StateSpace.PARAM:
            raise Refusal(f"{variable.name} is not a .param")
        scope.declare(variable)
    tuning = {}
    for directive in _split(header["directives"], "."):
        if not (match := _TUNING.fullmatch(directive)):
            raise Refusal(f"unknown directive .{directive}")
        tuning[match[1]] = tuple(map(int, match[2].split(",")))
    statements = tuple(_statements(body, _Scope(scope)))
    limits = map(tuning.get, ("maxntid", "reqntid"))
    return Function(header["name"], parameters, results, statements, *limits)


def _statements(block: Braces, scope: _Scope) -> Iterator[Instruction | Label]:
    """Yields the statements of a block and of the blocks within it, in order."""
    labels = {}
    for item in block.items:  # A branch may come before its label.
        if isinstance(item, StatementText) and item.text.endswith(":"):
            labels[item] = Label(item.text.rstrip(" :"))
            with blaming(item):
                scope.declare(labels[item])
    for item in block.items:
        if isinstance(item, Braces):
            yield from _statements(item, _Scope(scope))
        elif item in labels:
            yield labels[item]
        elif not _WITHOUT_EFFECT.fullmatch(item.text):
            with blaming(item):
                if not item.text.startswith("."):
                    yield _instruction(item, scope)
                elif match := _REGISTERS.fullmatch(item.text):
                    for register in _registers(_type(match[1]), match[2]):
                        scope.declare(register)
                else:
                    scope.declare(_variable(item.text))


def _registers(type: PtxType, names: str) -> Iterator[Register]:
    for text in _split(names):
        if not (match := _REGISTER.fullmatch(text)):
            raise Refusal(f"unknown register declaration {text!r}")
        suffixes = map(str, range(int(match[2]))) if match[2] else [""]
        yield from (Register(match[1] + suffix, type.bits) for suffix in suffixes)


def _variable(text: str) -> PtxVariable:
    if not (match := _VARIABLE.fullmatch(text)):
        raise Refusal("unknown directive")
    space, type = StateSpace[match["space"].upper()], _type(match["type"])
    size = type.size * int(match["count"] or 1)
    initial = b"".join(
        encode(parse_literal(element), type).to_bytes(type.size, "little")
        for element in _split((match["initial"] or "").strip("{} "))
    )
    if not size or len(initial) > (size if space in (StateSpace.GLOBAL, StateSpace.CONST) else 0):
        raise Refusal("variable of no size, or with an initialiser that it cannot hold")
    return PtxVariable(match["name"], space, size, int(match["alignment"] or type.size), initial)


def _instruction(source: StatementText, scope: _Scope) -> Instruction:
    if not (match := _INSTRUCTION.fullmatch(source.text)):
        raise Refusal("malformed instruction")
    guard, opcode, rest = match.groups()
    name, *modifiers = opcode.split(".")
    operands = tuple(_operand(text.strip(), scope) for text in _OPERAND.findall(rest))
    predicate = _operand(guard, scope) if guard else None
    return Instruction(name, tuple(modifiers), operands, predicate, source)


def _operand(text: str, scope: _Scope) -> PtxOperand:
    if symbol := scope.find(text):
        return symbol
    if match := _ADDRESS.fullmatch(text):
        offset = parse_literal(match[2] or "0")
        if not isinstance(offset, int):
            raise Refusal("offset is not an integer")
        return Address(_operand(match[1], scope), offset)
    if text[:1] + text[-1:] in ("{}", "()"):
        return OperandList(tuple(_operand(item, scope) for item in _split(text[1:-1])))
    if text.startswith("!"):
        return Negated(_operand(text[1:], scope))
    if "|" in text:
        first, _, second = text.partition("|")
        return Pair(_operand(first.strip(), scope), _operand(second.strip(), scope))
    return Identifier(text) if _NAME.fullmatch(text) else parse_literal(text)


def _type(name: str) -> PtxType:
    if name not in TYPES:
        raise Refusal(f"unknown type .{name}")
    return TYPES[name]


def _split(text: str, separator: str = ",") -> list[str]:
    return [item for item in map(str.strip, text.split(separator)) if item]
