"""Where a variable is while a thread stands at one code address.

gdb's Python has no DWARF locations, so they are read from the listing of `info address`. That
leaves out the frame base and a module's addresses, which the model thread supplies.
"""

from __future__ import annotations

import re
from typing import NamedTuple

import gdb

from ..console import console
from ..names import PROGRAM, module_of_symbol
from ..records import REFERENCES, bare, pointer_to
from .operands import (
    Code,
    NotCompiledError,
    Operand,
    Piece,
    constant,
    known,
    number,
    plus,
    require,
    wrap,
)

_IDENTIFIER = re.compile(r"[A-Za-z_]\w*(?:::[A-Za-z_]\w*)*", re.ASCII)
_RANGE = re.compile(r"Range (0x[0-9a-f]+)-(0x[0-9a-f]+): ")
_OPERATION = re.compile(r"^ +\d+: DW_OP_(\w+)(.*)$", re.MULTILINE)
_REGISTERS = (
    *("rax", "rdx", "rcx", "rbx", "rsi", "rdi", "rbp", "rsp"),
    *(f"r{each}" for each in range(8, 16)),
    "rip",
    *(f"xmm{each}" for each in range(16)),
)
_BINARY = {"plus": "+", "minus": "-", "mul": "*", "and": "&", "or": "|", "xor": "^"}
_COMPARISONS = {"eq": "==", "ne": "!=", "lt": "<", "le": "<=", "gt": ">", "ge": ">="}
_SHIFTS = {"shl": "<<", "shr": ">>", "shra": ">>"}
_FRAME_RELATIVE = re.compile(r"fbreg(?: deref)?")
_THREAD_LOCAL = re.compile(r"const[48]u (?:form_tls_address|GNU_push_tls_address)")
_AN_ADDRESS = re.compile(r"(?:fbreg|addrx?) stack_value")
# If gdb cannot find what these stand for, it gives up the variable's other pieces too.
_FROM_THE_CALLER = re.compile(r"entry_value|parameter_ref")


class Model(NamedTuple):
    """The thread that gdb sees. `targets/native/symbols/gdb/conditions.py` describes it."""

    markers: dict[str, int]
    spacing: int
    loaded: int
    # How far the program's thread-locals are from the thread pointer.
    thread_locals: int | None

    def explain(self, value: gdb.Value) -> tuple[str, int, int]:
        """The register, if any, the offset and the number of loads that give its address."""
        # For a reference, gdb gives the address of what it refers to.
        extra = self.loaded if bare(value).code in REFERENCES else 0
        return self.explain_address(int(pointer_to(value)) - extra)

    def explain_address(self, address: int) -> tuple[str, int, int]:
        require(address >= 0)
        loads, address = divmod(address, self.loaded)
        for name, marker in self.markers.items():
            if abs(address - marker) < 1 << 32:
                return name, address - marker, loads
        require(not loads and address < self.spacing // 2)
        return "", address, 0

    def placeholder(self, kind: gdb.Type) -> gdb.Value:
        """An object of this type, at the address that `rax` holds."""
        return gdb.Value(self.markers["rax"]).cast(kind.pointer()).dereference()


class _Operation(NamedTuple):
    name: str
    argument: str

    @property
    def numbers(self) -> list[int]:
        return [int(each) for each in self.argument.partition("[")[0].split() if each != "(bytes)"]


def locate(model: Model, symbol: gdb.Symbol, value: gdb.Value) -> Operand:
    """`value` is the symbol's value in the model thread."""
    kind = symbol.type
    assert kind is not None
    if symbol.addr_class in (gdb.SYMBOL_LOC_CONST, gdb.SYMBOL_LOC_CONST_BYTES):
        return constant(value)
    if symbol.addr_class in (gdb.SYMBOL_LOC_STATIC, gdb.SYMBOL_LOC_UNRESOLVED):
        return Operand(kind, global_address(model, value))
    require(symbol.addr_class == gdb.SYMBOL_LOC_COMPUTED)
    operations = _operations(symbol)
    names = " ".join(each.name for each in operations)
    is_of_the_program = module_of_symbol(symbol) == PROGRAM
    if _THREAD_LOCAL.fullmatch(names) and is_of_the_program and model.thread_locals is not None:
        # Newer versions of gdb would look in the thread's tables, which the model lacks.
        return Operand(kind, _sum("fs_base", model.thread_locals + operations[0].numbers[0]))
    if _THREAD_LOCAL.fullmatch(names) or names in ("addr", "addrx"):
        return Operand(kind, global_address(model, value))
    require(not _FROM_THE_CALLER.search(names))
    if _FRAME_RELATIVE.fullmatch(names):
        register, offset, loads = model.explain(value)
        require(register and loads == len(operations) - 1 and not (loads and offset % 8))
        address = _sum(register, offset)
        return Operand(kind, ["integer_at", address, 8, False] if loads else address)
    if _AN_ADDRESS.fullmatch(names):
        is_reference = bare(value).code in REFERENCES
        require(is_reference or bare(value).code == gdb.TYPE_CODE_PTR)
        register, offset, loads = model.explain_address(
            int(pointer_to(value) if is_reference else value)
        )
        require(not loads)
        return Operand(kind, pieces=(Piece(8, bits=_sum(register, offset)),))
    if operations[-1].name != "piece":
        whole = _piece(operations, kind.strip_typedefs().sizeof)
        return Operand(kind, whole.address, (whole,))
    return Operand(kind, pieces=_pieces(operations))


def global_address(model: Model, value: gdb.Value) -> Code:
    """The address of a global or a thread-local."""
    register, offset, loads = model.explain(value)
    require(register in ("", "fs_base") and not loads)
    return _sum(register, offset)


def _sum(register: str, offset: int) -> Code:
    return plus(["register", register], offset) if register else number(offset)


def _operations(symbol: gdb.Symbol) -> list[_Operation]:
    """The DWARF expression that holds at the model thread's address."""
    frame, name = gdb.newest_frame(), symbol.name
    require(_IDENTIFIER.fullmatch(name))
    found = gdb.lookup_symbol(name, frame.block())[0]
    require(found is not None and _identity(found) == _identity(symbol))
    frame.select()
    console("maintenance set dwarf always-disassemble on")
    try:
        listing = console(f"info address {name}")
    finally:
        console("maintenance set dwarf always-disassemble off")
    _head, *ranges = _RANGE.split(listing)
    if ranges:
        entries = zip(ranges[0::3], ranges[1::3], ranges[2::3])
        holding = (text for low, high, text in entries if _covers(int(low, 16), int(high, 16)))
        listing = next(holding, "")
    operations = [_Operation(*each) for each in _OPERATION.findall(listing)]
    require(operations)
    return operations


def _identity(symbol: gdb.Symbol) -> object:
    return symbol.name, symbol.line, symbol.is_argument, symbol.addr_class, symbol.type


def _covers(low: int, high: int) -> bool:
    frame = gdb.newest_frame()
    if not low == high == frame.pc():
        return low <= frame.pc() < high
    # gdb takes an empty range to hold at a function's first instruction.
    block = frame.block()
    while block.superblock is not None and not block.superblock.is_static:
        block = block.superblock
    return block.function is not None and int(pointer_to(block.function.value())) == low


def _pieces(operations: list[_Operation]) -> tuple[Piece, ...]:
    pieces, start = [], 0
    for position, operation in enumerate(operations):
        require(operation.name != "bit_piece")
        if operation.name == "piece":
            (size,) = operation.numbers
            try:
                pieces.append(_piece(operations[start:position], size))
            except NotCompiledError:
                pieces.append(Piece(size))
            start = position + 1
    return tuple(pieces)


def _piece(operations: list[_Operation], size: int) -> Piece:
    require(operations)
    *before, last = operations
    if not before and (register := re.fullmatch(r"reg(\d+|x)", last.name)):
        name = _register(last.numbers[0] if register[1] == "x" else int(register[1]))
        require(size <= (16 if name.startswith("xmm") else 8))
        return Piece(size, bits=["register", name])
    if not before and last.name == "implicit_value":
        octets = bytes(int(each, 16) for each in last.argument.partition(":")[2].split())
        require(size <= len(octets))
        return Piece(size, bits=number(int.from_bytes(octets, "little")))
    if last.name != "stack_value":
        return Piece(size, address=_calculate(operations))
    conversions = []
    while before and before[-1].name == "convert":
        conversions.append(before.pop().argument)
    bits, width = _calculate(before), 64
    for conversion in reversed(conversions):
        # These are the only conversions that LLVM makes.
        if (kind := re.match(r"<DW_ATE_(un)?signed_(8|16|32|64) ", conversion)) is None:
            raise NotCompiledError
        width = int(kind[2])
        bits = wrap(bits, width, not kind[1])
    require(8 * size <= width)
    return Piece(size, bits=bits)


def _register(index: int) -> str:
    require(index < len(_REGISTERS) and _REGISTERS[index] != "rip")
    return _REGISTERS[index]


def _calculate(operations: list[_Operation]) -> Code:
    """Translate operations on DWARF's stack, whose entries are kept as unsigned words."""
    stack: list[Code] = []
    for operation in operations:
        stack.append(wrap(known(_result(operation, stack)), 64))
    require(stack)
    return stack[-1]


def _result(operation: _Operation, stack: list[Code]) -> Code | None:
    """What an operation pushes, after it has popped its arguments."""
    name = operation.name
    if found := re.fullmatch(r"lit(\d+)", name):
        return number(int(found[1]))
    if re.fullmatch(r"const[1248]?[us]", name):
        return number(operation.numbers[0])
    if found := re.fullmatch(r"breg(\d+)", name):
        require(int(found[1]) < 16)
        return plus(["register", _register(int(found[1]))], operation.numbers[0])
    require(stack)
    top = stack.pop()
    if name == "plus_uconst":
        return plus(top, operation.numbers[0])
    if name in ("deref", "deref_size"):
        return ["integer_at", top, operation.numbers[0] if name == "deref_size" else 8, False]
    if name in ("neg", "not"):
        return ["-", number(0 if name == "neg" else -1), top]
    require(stack)
    if name in _COMPARISONS:
        return [_COMPARISONS[name], wrap(stack.pop(), 64, True), wrap(top, 64, True)]
    if name in _SHIFTS:
        left = wrap(stack.pop(), 64, signed=name == "shra")
        return [_SHIFTS[name], left, ["below", top, number(64)]]
    return [_BINARY[name], stack.pop(), top] if name in _BINARY else None
