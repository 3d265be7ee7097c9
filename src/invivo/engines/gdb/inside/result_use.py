"""What machine code proves of a function's result, where the debug information does not say."""

from __future__ import annotations

import re

import gdb

from . import symbols
from .console import console

_MOST_INSTRUCTIONS = 64
_LONGEST_FUNCTION = 16 << 10
_NAMES = {
    "rax": re.compile(r"\b(?:[re]ax|ax|al)\b"),
    "rdx": re.compile(r"\b(?:[re]dx|dx|dl)\b"),
    **{name: re.compile(rf"\b{name}\b") for name in ("xmm0", "xmm1")},
}
_INSTRUCTION = re.compile(r"(?:(?:bnd|notrack|lock|rep\w*) +)?(\S+) *([^#<]*)")
_READS_ITS_DESTINATION = re.compile(
    r"v?(?:add|sub|cmp|test|and|i?mul|i?div|sh[lr]|sar|neg|not|inc|dec|u?comis|cmov|min|max)"
)
_READS_RAX = re.compile(r"cdqe|cdq|cqo|cwde|cbw")


def is_used(function: int, returns_to: int, register: str) -> bool:
    """Whether the caller that continues at `returns_to` reads this function's result.

    That proves that the optimiser has not removed the result, as it does if no caller uses it.
    """
    # The files have the code without hooks, and after the process has gone.
    before = "on" if gdb.parameter("trust-readonly-sections") else "off"
    console("set trust-readonly-sections on")
    try:
        return _sets(function, register) and _reads(returns_to, register)
    finally:
        console(f"set trust-readonly-sections {before}")


def sets_rdx(function: int) -> bool:
    """Whether the last thing that the function does is to load `rdx`, as for a pair."""
    if (block := symbols.function_block(function)) is None:
        return False
    code = _body(function, block)
    for at in (at for at, (name, _operands) in enumerate(code) if name.startswith("ret")):
        for name, operands in reversed(code[:at]):
            destination = operands.partition(",")[0]
            if name.startswith("mov") and destination in ("rdx", "edx", "dx", "dl"):
                return True
            if not (name == "pop" or destination in ("rsp", "rax", "eax", "ax", "al")):
                break
            if re.search(r"\b[re]?d[xl]\b", operands):
                break
    return False


def _instructions(start: int, **bounds: int) -> list[tuple[str, str]]:
    listed = gdb.selected_inferior().architecture().disassemble(start, **bounds)
    found = (_INSTRUCTION.match(str(each["asm"])) for each in listed)
    return [(each[1], each[2].strip()) for each in found if each]


def _body(function: int, block: gdb.Block) -> list[tuple[str, str]]:
    return _instructions(function, end_pc=min(block.end, function + _LONGEST_FUNCTION) - 1)


def _sets(function: int, register: str) -> bool:
    """A caller may keep a value of its own in a register that its callee leaves alone."""
    if (block := symbols.function_block(function)) is None:
        return False
    for name, operands in _instructions(
        function, end_pc=min(block.end, function + _LONGEST_FUNCTION) - 1
    ):
        if name.startswith("call") or _NAMES[register].search(operands):
            return True
    return False


def _reads(start: int, register: str) -> bool:
    names, starts, room = _NAMES[register], [start], _MOST_INSTRUCTIONS
    while starts and room > 0:
        for name, operands in _instructions(starts.pop(), count=room):
            room -= 1
            destination, *sources = operands.split(",")
            if name.startswith("j") and destination.startswith("0x"):
                starts.append(int(destination, 16))
            if name.startswith(("call", "ret", "jmp", "ud2")):
                break
            if name.startswith(("nop", "push", "xchg")):
                continue
            is_written = bool(names.fullmatch(destination))
            # As in `xor eax,eax`, which only sets it.
            if is_written and sources[:1] == [destination] and re.match(r"v?p?xor|sub|sbb", name):
                break
            if any(map(names.search, sources)) or (names.search(destination) and not is_written):
                return True
            if register == "rax" and _READS_RAX.fullmatch(name):
                return True
            if is_written and _READS_ITS_DESTINATION.match(name) and len(sources) < 2:
                return True
            if is_written:
                break
    return False
