"""A code object's bytecode, in one form for every version of Python."""

from __future__ import annotations

import dis
import opcode
from collections.abc import Iterator
from types import CodeType
from typing import Any, NamedTuple

from . import exception_table

# From 3.14 on, `END_ASYNC_FOR` is listed as a jump, though it makes none.
JUMPS = frozenset(opcode.hasjrel + opcode.hasjabs) - {opcode.opmap["END_ASYNC_FOR"]}
# A module and the body of a class lack it.
IS_A_FUNCTION = 0x1
# Under the last constant of each copy.
originals: dict[str, CodeType] = {}


class Instruction(NamedTuple):
    """One instruction. Its `offset` is that of its first `EXTENDED_ARG`, if it has any."""

    offset: int
    name: str
    argument: Any
    line: int | None
    # Before 3.11 it is not known.
    column: int | None
    target: int | None


class Handler(NamedTuple):
    """A row of the exception table, in bytes. `stack` has the depth and the flag for `lasti`."""

    start: int
    end: int
    target: int
    stack: int


def decode(code: CodeType) -> list[Instruction]:
    """The instructions, without those that set a frame up."""
    lines = {at: line for start, end, line in code.co_lines() for at in range(start, end, 2)}
    found: list[Instruction] = []
    prefix = None
    for each in dis.get_instructions(code):
        offset = each.offset if prefix is None else prefix
        prefix = offset if each.opname == "EXTENDED_ARG" else None
        if prefix is None:
            column = getattr(getattr(each, "positions", None), "col_offset", None)
            target = each.argval if each.opcode in JUMPS else None
            line = lines.get(each.offset)
            found.append(Instruction(offset, each.opname, each.argval, line, column, target))
    setups = (at for at, each in enumerate(found) if each.name in ("RESUME", "GEN_START"))
    return found[next(setups, -1) + 1 :]


def handlers(code: CodeType) -> list[Handler]:
    return [Handler(*each) for each in exception_table.rows(code)]


def children(code: CodeType) -> list[CodeType]:
    return [each for each in code.co_consts if type(each) is CodeType]


def family(code: CodeType) -> Iterator[CodeType]:
    """The code and all that is nested in it, each before its own children."""
    yield code
    for each in children(code):
        yield from family(each)


def parameters(code: CodeType) -> tuple[str, ...]:
    count = code.co_argcount + code.co_kwonlyargcount + bin(code.co_flags & 0xC).count("1")
    return code.co_varnames[:count]


def locals_of(code: CodeType) -> set[str]:
    return {*code.co_varnames, *code.co_cellvars}


def original(code: CodeType) -> CodeType:
    """The code as the compiler made it. Before 3.12, a function may have a copy with hooks."""
    tag = code.co_consts[-1] if code.co_consts else None
    return originals.get(tag, code) if type(tag) is str else code
