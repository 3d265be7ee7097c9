"""Displaced stepping: a thread passes a breakpoint by running a copy of the instruction under it.

The breakpoint stays inserted, so no other thread has to stop, and a hit takes one trap. A copy
jumps back by itself. A thread that stops inside one is moved to the program's own code at once.
"""

import signal
from typing import NamedTuple

from invivo.engines.proc_status import status_fields
from invivo.engines.ptrace import kernel
from invivo.engines.ptrace.padding import padding_for
from invivo.engines.ptrace.patches import Memory, Patches
from invivo.formats.x86_64 import Registers
from invivo.formats.x86_64_instructions import (
    LONGEST,
    Call,
    Instruction,
    Kind,
    decode,
    decode_call,
    relocate,
)

_FORK, _CLONE, _CLONE3, _CLONE_VM = 57, 56, 435, 0x100
_MAX_REPEATS = 1024
_USER_SPACE = 1 << 47
# Those that are the same when a signal handler has returned.
_STATE = (
    *("rip", "rsp", "rbp", "rax", "rbx", "rcx", "rdx", "rsi", "rdi"),
    *(f"r{number}" for number in range(8, 16)),
)


class _Copy(NamedTuple):
    """Relocated code at `start`, and the padding that it replaces."""

    start: int
    code: bytes
    origins: dict[int, int]
    padding: bytes


_Placed = dict[Instruction, _Copy]


class DisplacedSteps:
    """The copies in one process."""

    def __init__(self, memory: Memory, patches: Patches, parent: "DisplacedSteps | None") -> None:
        self._memory = memory
        self._patches = patches
        # Room is handed out for a process and its forks together: a child of vfork shares it.
        self._placed: dict[tuple[str, int, range], _Placed] = parent._placed if parent else {}
        # The copies that were written, by the address of each of their instructions.
        self._written: dict[int, _Copy] = dict(parent._written) if parent else {}
        # For each breakpoint: where a thread goes on, or the call that is made for it.
        self._passages: dict[int, int | Call | None] = {}
        self._repeats: dict[tuple[int, ...], None] = {}
        self._is_new = self._may_share_memory = parent is not None

    def move_past(self, tid: int, registers: Registers) -> bool:
        """Set a thread up to pass its breakpoint. Returns False if it must be stepped in place."""
        address = registers["rip"]
        if address not in self._passages:
            self._passages[address] = self._prepare(tid, address)
        if (passage := self._passages[address]) is None:
            return False
        if isinstance(passage, Call):
            return self._call(tid, passage, registers)
        kernel.set_register(tid, "rip", passage)
        return True

    def move_back(self, tid: int, number: int) -> None:
        """At any stop but a hit. `number` is the signal that the thread is about to get."""
        if self._is_new:
            self._is_new, self._may_share_memory = False, self._shares_memory(tid)
        if not self._written or (pc := kernel.register(tid, "rip")) not in self._written:
            return
        if not self._is_in_memory(copy := self._written[pc]):
            return
        kernel.set_register(tid, "rip", copy.origins[pc])
        if pc != copy.start:
            return
        self.expect_repeat(kernel.general_registers(tid))
        if number in (signal.SIGILL, signal.SIGFPE):
            kernel.replace_fault_address(tid, pc, copy.origins[pc])

    def expect_repeat(self, registers: Registers) -> None:
        """The thread has had its hit, but is still at the breakpoint and will trap again."""
        self._repeats[tuple(registers[name] for name in _STATE)] = None
        # A signal handler need not return.
        if len(self._repeats) > _MAX_REPEATS:
            del self._repeats[next(iter(self._repeats))]

    def takes_repeat(self, registers: Registers) -> bool:
        if not self._repeats or (state := tuple(registers[x] for x in _STATE)) not in self._repeats:
            return False
        del self._repeats[state]
        return True

    def keep_only(self, addresses: set[int]) -> None:
        """Where no breakpoint is any more, other code can come."""
        self._passages = {x: each for x, each in self._passages.items() if x in addresses}
        self._repeats = {state: None for state in self._repeats if state[0] in addresses}

    def forget_code(self) -> None:
        """Another engine may change it."""
        self._passages.clear()

    def remove(self) -> None:
        """Restore the padding. No thread of the process may be in a copy."""
        self._passages.clear()
        if self._may_share_memory:
            return
        for pc, copy in self._written.items():
            if pc == copy.start and self._is_in_memory(copy):
                self._memory.write(pc, copy.padding)
        self._written.clear()

    def _call(self, tid: int, call: Call, registers: Registers) -> bool:
        """A copy would push its own address. Where this fails, the program's call may fault."""
        target = (call.value + (registers[call.register] if call.register else 0)) % (1 << 64)
        if call.loads:
            if len(stored := self._memory.read(target, 8)) < 8:
                return False
            target = int.from_bytes(stored, "little")
        top = registers["rsp"] - 8
        if target >= _USER_SPACE or not self._memory.write(
            top, call.returns_to.to_bytes(8, "little")
        ):
            return False
        kernel.set_register(tid, "rsp", top)
        kernel.set_register(tid, "rip", target)
        return True

    def _prepare(self, tid: int, address: int) -> int | Call | None:
        code = self._patches.original_code(address, LONGEST)
        instruction, call = decode(code, address), decode_call(code, address)
        for mapping, padding in padding_for(tid, self._memory, address):
            if call:
                has_shadow_stack = "shstk" in status_fields(tid).get("x86_Thread_features", "")
                return None if has_shadow_stack else call
            if instruction is None:
                return None
            if instruction.kind is Kind.JUMP:
                return instruction.target
            placed = self._placed.setdefault((mapping.path, mapping.inode, padding), {})
            copy = self._place(instruction, placed, padding)
            if copy and self._memory.write(copy.start, copy.code):
                self._written |= dict.fromkeys(copy.origins, copy)
                return copy.start
        return None

    def _place(self, instruction: Instruction, placed: _Placed, padding: range) -> _Copy | None:
        """Room is never used for another instruction, since a thread may still be in it."""
        if instruction not in placed:
            last = next(reversed(placed.values()), None)
            start = last.start + len(last.code) if last else padding.start
            moved = relocate(instruction, start)
            if moved is None or start + len(moved.code) > padding.stop:
                return None
            placed[instruction] = _Copy(start, *moved, self._memory.read(start, len(moved.code)))
        return placed[instruction]

    def _is_in_memory(self, copy: _Copy) -> bool:
        """Its library may have been unloaded."""
        return self._memory.read(copy.start, len(copy.code)) == copy.code

    def _shares_memory(self, tid: int) -> bool:
        """At its first stop, a child's registers show the call that made it."""
        number, flags = kernel.register(tid, "orig_rax"), kernel.register(tid, "rdi")
        if number == _CLONE3:
            flags = int.from_bytes(self._memory.read(flags, 8), "little")
        return bool(flags & _CLONE_VM) if number in (_CLONE, _CLONE3) else number != _FORK
