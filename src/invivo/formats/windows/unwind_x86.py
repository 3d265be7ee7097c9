"""Unwinds one x86 frame, by its PDB's rule or by its frame pointer."""

import operator
import re
from collections.abc import Callable

from invivo.formats.binary import DamagedError
from invivo.formats.pdb.database import FrameRule
from invivo.formats.windows.registers import PRESERVED, Registers
from invivo.formats.windows.unwind_x64 import Word

_BY_FRAME_POINTER = "$T0 $ebp = $eip $T0 4 + ^ = $ebp $T0 ^ = $esp $T0 8 + ="
_BY_SIZES = "$T0 .raSearch = $eip $T0 ^ = $esp $T0 4 + ="
_PUSHES = b"\x53\x55\x56\x57"
_SETS_FRAME_POINTER = re.compile(rb"(?:\x8b\xff)?\x55.{0,8}?(?:\x89\xe5|\x8b\xec)", re.DOTALL)
_OPERATORS: dict[str, Callable[[int, int], int]] = {
    "+": operator.add,
    "-": operator.sub,
    "*": operator.mul,
    "@": lambda value, alignment: value & -alignment,
}
# Arguments that have been pushed, or not yet dropped, are in no rule.
_FARTHEST_SEARCH = 256


def caller(
    rule: FrameRule | None,
    now: Registers,
    word: Word,
    callee_parameters: int,
    is_return_address: Callable[[int], bool],
) -> tuple[Registers, int | None]:
    """Return the caller's registers, and the frame base that variables may be relative to."""
    program = _BY_FRAME_POINTER if rule is None else rule.program or _BY_SIZES
    names = {f"$e{name[1:]}": value for name, value in now.items() if name in PRESERVED}
    if rule:
        names |= {".cbLocals": rule.locals, ".cbParams": rule.parameters}
        names[".cbSavedRegs"] = rule.saved
    if rule and ".raSearch" in program:
        nearest = now["rsp"] + callee_parameters + rule.locals + rule.saved
        # Whoever aligns the stack has a frame pointer, and that finds the return address.
        start = now.get("rbp", 0) + 4 if "@" in program and "rbp" in now else nearest
        places = range(start, start + _FARTHEST_SEARCH, 4)
        if (found := next((x for x in places if is_return_address(word(x))), None)) is None:
            raise DamagedError("no return address is where one should be")
        names |= {".raSearch": found, ".raSearchStart": found}
    _run(program, names, word)
    wanted = (name for name in (*PRESERVED, "rip") if f"$e{name[1:]}" in names)
    registers = {name: names[f"$e{name[1:]}"] for name in wanted}
    if "rip" not in registers:
        raise DamagedError("the rule for its frame gives no return address")
    return registers, names.get("$T0") if rule and rule.program else None


def rule_from_prologue(code: bytes) -> FrameRule | None:
    """Derive a rule from the part of a prologue that has run. None if it sets up `ebp`."""
    if _SETS_FRAME_POINTER.match(code):
        return None
    pushes = code[: len(code) - len(code.lstrip(_PUSHES))]
    found = re.search(rb"\x83\xec([\0-\x7f])|\x81\xec(..\0\0)", code, re.DOTALL)
    size = int.from_bytes(found[1] or found[2], "little") if found else 0
    restoring = f" $ebp $T0 {4 + 4 * pushes.index(0x55)} - ^ =" if 0x55 in pushes else ""
    return FrameRule(size, 0, 4 * len(pushes), _BY_SIZES + restoring)


def _run(program: str, names: dict[str, int], word: Word) -> None:
    """Run a frame program: postfix assignments, in which `^` reads memory."""
    stack: list[str | int] = []

    def pop() -> int:
        top = stack.pop()
        if isinstance(top, int):
            return top
        return int(top) if top.isdecimal() else names[top]

    try:
        # MSVC leaves out some spaces.
        for token in program.replace("=", "= ").split():
            if token == "=":
                value = pop()
                names[str(stack.pop())] = value
            elif token == "^":
                stack.append(word(pop()))
            elif token in _OPERATORS:
                right = pop()
                stack.append(_OPERATORS[token](pop(), right) & 0xFFFFFFFF)
            else:
                stack.append(token)
    except LookupError:
        raise DamagedError("the rule for its frame cannot be followed") from None
