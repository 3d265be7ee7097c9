"""What a Rust frame holds, by what it would drop if the call that it is in panicked.

Debug information still shows a guard that was moved or dropped, and never a temporary one. The
frame's landing pad drops just what is alive, also in optimised code. It is followed here without
running anything.
"""

from __future__ import annotations

import re
from collections.abc import Iterator
from contextlib import suppress

import gdb

from . import frames, memory, symbols
from .guards import RUST_LOCK_SIZE, Hold, holds_in
from .instructions import CALLEE_SAVED, Instruction, callee_of, decode, number, register
from .reach import UNREADABLE

# For the landing pad, for a function that it calls, and so on.
_MAX_STEPS = (3000, 200, 100)
_KEPT = ("rsp", *CALLEE_SAVED)
_ENDS = {"ret", "ud2", "int3", "hlt"}
_LEAVES = re.compile(r"_Unwind_Resume|panicking::(?!panic_count)|abort")
_GUARD = re.compile(
    r"drop_in_place(?:::)?<(?P<result>[\w:\[\]]*Result<)?[\w:\[\]]*(?:Mutex|RwLock)\w*Guard<"
)
_SIZES = {"BYTE": 1, "WORD": 2, "DWORD": 4, "QWORD": 8}
_MEMORY = re.compile(r"(?:(\w+) PTR )?\[(\w+)([-+]0x[0-9a-f]+)?\]")


def _register_parts() -> dict[str, tuple[str, int]]:
    """The whole register and the size for each name."""
    names = [(f"r{x}x", f"e{x}x", f"{x}x", f"{x}l") for x in "abcd"]
    names += [(f"r{x}", f"e{x}", x, f"{x}l") for x in ("si", "di", "bp", "sp")]
    names += [(f"r{x}", f"r{x}d", f"r{x}w", f"r{x}b") for x in range(8, 16)]
    return {name: (each[0], size) for each in names for name, size in zip(each, (8, 4, 2, 1))}


_PARTS = _register_parts()


class _Path:
    """One way through a landing pad. A value that is None is not known."""

    def __init__(self, pc: int, registers: dict[str, int | None]) -> None:
        self.pc = pc
        self.registers = registers
        self.depth = 0
        self.written: dict[int, int | None] = {}
        self.is_zero: bool | None = None
        self.visited: set[int] = set()
        self.holds: dict[Hold, bool] = {}

    def fork(self, pc: int) -> _Path:
        other = _Path(pc, dict(self.registers))
        other.written, other.holds = dict(self.written), dict(self.holds)
        other.visited, other.depth = set(self.visited), self.depth
        return other

    def address(self, instruction: Instruction, operand: str) -> int | None:
        if not (found := _MEMORY.fullmatch(operand)):
            return None
        base = instruction.end if found[2] == "rip" else self.registers.get(found[2])
        return base and (base + int(found[3] or "0", 16)) % (1 << 64)

    def read(self, instruction: Instruction, operand: str) -> int | None:
        if operand in _PARTS:
            whole, size = _PARTS[operand]
            value = self.registers.get(whole)
            return value and value % (1 << 8 * size)
        if not (address := self.address(instruction, operand)):
            return number(operand)
        if address in self.written:
            return self.written[address]
        with suppress(gdb.error, KeyError):
            return memory.word(address, _SIZES[operand.partition(" ")[0]])
        return None

    def write(self, instruction: Instruction, operand: str, value: int | None) -> None:
        if operand in _PARTS:
            self.registers[_PARTS[operand][0]] = value
        elif address := self.address(instruction, operand):
            self.written[address] = value


def dropped(pads: list[tuple[int, int]], locks: list[int]) -> list[list[tuple[Hold, bool]]]:
    """For each frame's index and landing pad: what it holds, and whether that is sure.

    Without debug information, only the `locks` that someone waits for are recognised.
    """
    found = []
    for index, pad in pads:
        frame = frames.frame_at(index)
        start = _Path(pad, {name: register(frame, name) for name in _KEPT})
        found.append(_follow(start, set(locks)))
    return found


def _follow(start: _Path, locks: set[int]) -> list[tuple[Hold, bool]]:
    """What is dropped on every way from here is sure."""
    waiting = [start]
    ended: list[_Path] = []
    for _ in range(_MAX_STEPS[start.depth]):
        if not waiting:
            break
        path = waiting.pop()
        # A loop's further rounds add nothing to the path that leaves it.
        if path.pc not in path.visited:
            path.visited.add(path.pc)
            following = _step(path, decode(path.pc), locks)
            waiting += following
            ended += [] if following else [path]
    found = {hold: None for each in ended + waiting for hold in each.holds}
    return [(x, all(each.holds.get(x) for each in ended or waiting)) for x in found]


def _step(path: _Path, instruction: Instruction, locks: set[int]) -> list[_Path]:
    name, operands = instruction[:2]
    path.pc = instruction.end
    if name.startswith("j"):
        return _jump(path, name, number(operands[0]))
    if name == "call":
        return [path] if _call(path, instruction, locks) else []
    if name == "xchg" or instruction.is_locked:
        # An unlock that was inlined. Only a reader counts itself out by adding -1.
        for address in locks.intersection(path.address(instruction, x) for x in operands):
            is_a_reader = name == "dec" or path.read(instruction, operands[-1]) in (-1, 0xFFFFFFFF)
            role = "shared" if is_a_reader and name != "xchg" else "exclusive"
            path.holds[Hold(address, RUST_LOCK_SIZE, role)] = True
        for each in operands:
            path.write(instruction, each, None)
        path.is_zero = None
    else:
        _compute(path, instruction)
    return [] if name in _ENDS else [path]


def _jump(path: _Path, name: str, target: int | None) -> list[_Path]:
    if target is None:
        return []
    if name != "jmp" and (name not in ("je", "jne") or path.is_zero is None):
        return [path.fork(target), path]
    if name == "jmp" or path.is_zero == (name == "je"):
        path.pc = target
    return [path]


def _compute(path: _Path, instruction: Instruction) -> None:
    name, (first, *rest) = instruction[:2]
    left = path.read(instruction, first)
    right = path.read(instruction, rest[0]) if rest else None
    result = None
    if name in ("push", "pop") and (sp := path.registers.get("rsp")):
        path.registers["rsp"] = sp + (8 if name == "pop" else -8)
    elif name in ("mov", "movzx", "movabs"):
        result = right
    elif name == "lea":
        result = path.address(instruction, rest[0])
    elif name == "xor" and rest == [first]:
        result = 0
    elif left is not None and right is not None:
        results = {"add": left + right, "sub": left - right, "cmp": left - right}
        result = {**results, "and": left & right, "test": left & right}.get(name)
    if not name.startswith(("mov", "lea", "nop", "push", "pop")):
        path.is_zero = None if result is None else result % (1 << 64) == 0
    if name not in ("cmp", "test", "nop", "push"):
        path.write(instruction, first, result)


def _call(path: _Path, instruction: Instruction, locks: set[int]) -> bool:
    """Note what the callee drops, and say whether the cleaning up goes on after it."""
    entry = callee_of(instruction) or path.registers.get(instruction.operands[0])
    name = symbols.linker_symbol(entry)[0] if entry else ""
    if entry and "drop" in name:
        with suppress(*UNREADABLE):
            path.holds.update(list(_held_by(entry, name, path, locks)))
    path.registers = {x: value for x, value in path.registers.items() if x in _KEPT}
    path.is_zero = None
    return "drop_in_place" in name or not _LEAVES.search(name)


def _held_by(entry: int, name: str, path: _Path, locks: set[int]) -> Iterator[tuple[Hold, bool]]:
    role = "shared" if "ReadGuard" in name else "exclusive"
    function = symbols.function_at(entry)
    parameters = function.type.fields() if function and function.type else []
    kind = parameters[0].type if parameters else None
    arguments = [path.registers.get(each) or 0 for each in ("rdi", "rsi", "rdx")]
    # The optimiser can pass the members of a value in place of its address.
    if kind and kind.code == gdb.TYPE_CODE_PTR and locks.isdisjoint(arguments):
        yield from ((x, True) for x in holds_in(memory.object_at(arguments[0], kind.target())))
    elif guard := _GUARD.search(name):
        size = 24 if guard["result"] else 16
        words = arguments[:1] if arguments[0] in locks else _words(arguments[0], size)
        yield from ((Hold(x, RUST_LOCK_SIZE, role), True) for x in locks.intersection(words))
    elif path.depth + 1 < len(_MAX_STEPS):
        callee = path.fork(entry)
        callee.depth, callee.holds = path.depth + 1, {}
        callee.visited.clear()
        yield from _follow(callee, locks)


def _words(address: int, size: int) -> Iterator[int]:
    return map(memory.word, range(address, address + size, 8))
