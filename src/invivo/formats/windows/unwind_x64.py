"""Unwinds one x64 frame, by the module's own unwind information."""

import re
from collections.abc import Callable

from invivo.formats.binary import DamagedError, read_as, unpack
from invivo.formats.windows.pe import Pe
from invivo.formats.windows.registers import GENERAL, PRESERVED, PRESERVED_VECTORS, Registers

# Gives the number at an address, or raises.
Word = Callable[[int], int]

_PUSH, _LARGE, _SMALL, _FRAME, _SAVE, _SAVE_FAR, _, _, _VECTOR, _VECTOR_FAR, _MACHINE = range(11)
_SLOTS = {_SAVE: 2, _SAVE_FAR: 3, 7: 3, _VECTOR: 2, _VECTOR_FAR: 3}
_PLAIN_PROLOGUE = re.compile(rb"((?:A?[P-W])*)H(?:\x83\xec(.)|\x81\xec(.{4}))", re.DOTALL)
_POP = re.compile(rb"\x41?[\x58-\x5f]")
_CHAINED, _LONGEST_CHAIN = 4, 32


def caller(
    pe: Pe | None, offset: int, now: Registers, word: Word, is_top: bool
) -> tuple[Registers, bool]:
    """Return the caller's registers, and whether it was interrupted (so `rip` follows no call).

    `offset` is that of `rip` in the module. A function without an entry has no frame.
    """
    registers = {x: y for x, y in now.items() if x in PRESERVED or x in PRESERVED_VECTORS}
    entry = pe.function_entry(offset if is_top else offset - 1) if pe else None
    if pe and entry and not (is_top and _finish_epilogue(pe, entry, offset, registers, word)):
        reached = offset - entry[0]
        for _link in range(_LONGEST_CHAIN):
            if entry is None:
                break
            entry, was_interrupted = _undo(pe, entry[2], reached, registers, word)
            if was_interrupted:
                return registers, True
            reached = 1 << 32
    registers["rip"] = word(registers["rsp"])
    registers["rsp"] += 8
    return registers, False


def caller_by_prologue(code: bytes, now: Registers, word: Word) -> Registers:
    """Unwind a function that has made a call but has no entry, as when a linker dropped it."""
    if (found := _PLAIN_PROLOGUE.match(code)) is None:
        raise DamagedError("a function has no unwind information")
    registers = {x: y for x, y in now.items() if x in PRESERVED}
    registers["rsp"] += int.from_bytes(found[2] or found[3], "little")
    pushed = [_register_in(each) for each in re.findall(b"A?.", found[1])]
    for name in (*reversed(pushed), "rip"):
        registers[name] = word(registers["rsp"])
        registers["rsp"] += 8
    return registers


def settled(pe: Pe, offset: int, now: Registers, base: int) -> Registers:
    """Return the top frame's registers as its variables need them. `base` is the caller's `rsp`.

    Variables are counted from the stack pointer of the function's body, which differs in the
    prologue and the epilogue. The epilogue also gives the caller its registers back.
    """
    if (entry := pe.function_entry(offset)) is None:
        return now
    size, has_frame_pointer, prologue = 8, False, 0
    link: tuple[int, ...] | None = entry
    for _link in range(_LONGEST_CHAIN):
        if link is None:
            break
        steps, frame, link = _steps(pe, link[2])
        for end, operation, detail, operand in steps:
            size += _growth(operation, detail, operand)
            if link is None and operation in (_PUSH, _SMALL, _LARGE, _FRAME):
                prologue = max(prologue, end)
        has_frame_pointer |= bool(frame)
    registers = dict(now)
    to_pop = _rest_of_epilogue(pe, entry, offset)
    if to_pop is not None:
        registers = {x: y for x, y in now.items() if x not in PRESERVED or x in to_pop}
    is_in_prologue = offset - entry[0] < prologue and not _is_chained(pe, entry)
    if not has_frame_pointer:
        registers["rsp"] = base - size
    elif is_in_prologue:
        # The function may go on to align its stack, and has no frame pointer yet.
        registers = {x: y for x, y in registers.items() if x not in ("rsp", "rbp")}
    return registers


def _register_in(instruction: bytes) -> str:
    """Return the register of a `push` or `pop`. A prefix selects r8 to r15."""
    return GENERAL[8 * (len(instruction) - 1) + instruction[-1] % 8]


def _steps(pe: Pe, place: int) -> tuple[list[tuple[int, ...]], int, tuple[int, ...] | None]:
    """Read a prologue's steps, the last first, its frame register, and the entry it is chained to.

    A step has its end in the code, its operation, and that one's detail and operand.
    """
    if place & 1:
        return [], 0, read_as("III", pe.read, place - 1)
    flags, _, count, frame = read_as("4B", pe.read, place)
    codes, at = pe.read(place + 4, 2 * count + 14), 0
    steps: list[tuple[int, ...]] = []
    while at < 2 * count:
        end, both = unpack("BB", codes, at)
        operation, detail = both & 15, both >> 4
        slots = 2 + detail if operation == _LARGE else _SLOTS.get(operation, 1)
        operand = unpack("H" if slots == 2 else "I", codes, at + 2)[0] if slots > 1 else 0
        steps.append((end, operation, detail, operand))
        at += 2 * slots
    is_chained = flags >> 3 & _CHAINED
    return steps, frame, unpack("III", codes, 2 * (count + count % 2)) if is_chained else None


def _growth(operation: int, detail: int, operand: int) -> int:
    """By how many bytes a step of a prologue grows the stack."""
    if operation == _LARGE:
        return operand if detail else 8 * operand
    return {_PUSH: 8, _SMALL: 8 * detail + 8}.get(operation, 0)


def _undo(
    pe: Pe, place: int, reached: int, registers: Registers, word: Word
) -> tuple[tuple[int, ...] | None, bool]:
    """Undo the part of a prologue that has run. Return the entry that it is chained to."""
    every_step, frame, chained = _steps(pe, place)
    steps = [each[1:] for each in every_step if each[0] <= reached]
    base = registers["rsp"]
    if frame and (reached == 1 << 32 or any(step[0] == _FRAME for step in steps)):
        if GENERAL[frame & 15] not in registers:
            raise DamagedError("its frame pointer is not known")
        base = registers[GENERAL[frame & 15]] - 16 * (frame >> 4)
    for operation, detail, operand in steps:
        if operation == _PUSH:
            registers[GENERAL[detail]] = word(registers["rsp"])
            registers["rsp"] += 8
        elif operation in (_SMALL, _LARGE):
            registers["rsp"] += _growth(operation, detail, operand)
        elif operation == _FRAME:
            registers["rsp"] = base
        elif operation in (_SAVE, _SAVE_FAR):
            registers[GENERAL[detail]] = word(base + operand * (8 if operation == _SAVE else 1))
        elif operation in (_VECTOR, _VECTOR_FAR):
            low = base + operand * (16 if operation == _VECTOR else 1)
            registers[f"xmm{detail}"] = word(low) | word(low + 8) << 64
        elif operation == _MACHINE:
            pushed = registers["rsp"] + 8 * detail
            registers["rip"], registers["rsp"] = word(pushed), word(pushed + 24)
            return None, True
    return chained, False


def _finish_epilogue(
    pe: Pe, entry: tuple[int, ...], offset: int, registers: Registers, word: Word
) -> bool:
    """If `rip` is in an epilogue, simulate its remaining pops and return True."""
    popped = _rest_of_epilogue(pe, entry, offset)
    for name in popped or ():
        registers[name] = word(registers["rsp"])
        registers["rsp"] += 8
    return popped is not None


def _rest_of_epilogue(pe: Pe, entry: tuple[int, ...], offset: int) -> list[str] | None:
    """Return the registers that are still to be popped, or None if this is no epilogue."""
    code, at, popped = pe.read(offset, 40).ljust(48, b"\x90"), 0, []
    while at < 32 and (pop := _POP.match(code, at)):
        popped.append(_register_in(pop[0]))
        at = pop.end()
    rest = code[at:]
    leaves = rest.startswith((b"\xc3", b"\xc2", b"\xf3\xc3", b"\xff\x25", b"\x48\xff\x25"))
    leaves |= rest[0] in (0x48, 0x49) and rest[1] == 0xFF and rest[2] >> 3 == 0x1C
    if rest[0] == 0xE9:
        # A jump to its own cold part lands inside an entry, or on a chained one.
        target = offset + at + 5 + unpack("i", rest, 1)[0]
        other = pe.function_entry(target)
        is_start = other is None or (other[0] == target and not _is_chained(pe, other))
        leaves = is_start and not entry[0] <= target < entry[1]
    return popped if leaves else None


def _is_chained(pe: Pe, entry: tuple[int, ...]) -> bool:
    return bool(read_as("B", pe.read, entry[2] & ~1)[0] >> 3 & _CHAINED)
