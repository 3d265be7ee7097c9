"""What a thread waits for, and who holds it."""

import dataclasses
import re
import struct
from collections.abc import Iterator, Sequence
from contextlib import suppress

from invivo.formats.cpp_types import TypeKind
from invivo.formats.windows.minidump import ThreadState
from invivo.targets.api.model import Thread, Wait, WaitKind
from invivo.targets.native.symbols.pdb.search import variable_at
from invivo.targets.native.symbols.pdb.stacks import StackFrame, Unwinder
from invivo.targets.native.symbols.pdb.typed import records
from invivo.targets.native.symbols.pdb.typed.objects import BadValueError, Object, followed

_ENTERING = re.compile(r"Rtl(?:Enter|pWaitFor|pWaitOn)CriticalSection")
_ACQUIRING = re.compile(r"RtlAcquireSRWLock")
_BLOCKING = re.compile(
    r"(?:Nt|Zw)(?:User)?(\w*(?:Wait|Delay|Read|Write|Remove|GetMessage|Control)\w*)"
)
_FARTHEST_SEARCH = 4096
_FRAMES_NAMING_A_LOCK = 4


def unwind_thread(
    unwinder: Unwinder, state: ThreadState, depth: int
) -> tuple[Thread, list[StackFrame]]:
    """Unwind one thread, with what it waits for."""
    thread, frames = unwinder.thread(state, depth)
    return dataclasses.replace(thread, wait=_wait_of(unwinder, state, thread, frames)), frames


def _wait_of(
    unwinder: Unwinder, state: ThreadState, thread: Thread, frames: Sequence[StackFrame]
) -> Wait | None:
    count = next((n for n, x in enumerate(thread.frames) if not x.library), len(thread.frames))
    names = [each.function for each in thread.frames[:count]]
    if not names or not (call := _BLOCKING.fullmatch(names[0])):
        return None
    if any(map(_ACQUIRING.match, names)):
        return Wait(WaitKind.LOCK, "an SRW lock")
    entering = [n for n, name in enumerate(names) if _ENTERING.match(name)]
    if not entering:
        return Wait(WaitKind.OTHER, call[1])
    found = set(_held_sections(unwinder, state, frames[: entering[-1] + 1]))
    tids = {each.id for each in unwinder.snapshot.threads}
    # The stack also has leftovers of sections that it entered earlier.
    found = {each for each in found if each[1] in tids} or found
    if len(found) != 1:
        return Wait(WaitKind.LOCK, "a critical section")
    address, owner = found.pop()
    return Wait(WaitKind.LOCK, _name(unwinder, address, frames[count:]), owner)


def _held_sections(
    unwinder: Unwinder, state: ThreadState, frames: Sequence[StackFrame]
) -> Iterator[tuple[int, int]]:
    """The contended critical sections that the frames point to, each with the thread owning it."""
    size, read = unwinder.image.pointer_size, unwinder.program.read
    word = "I" if size == 4 else "Q"
    start = unwinder.arch.sp(state.registers)
    stop = frames[-1].physical.base or start
    if size == 4:
        # The argument is just above the frame.
        stop += 4
    stack = read(start, min(stop - start, _FARTHEST_SEARCH))
    words = set(struct.unpack(f"<{len(stack) // size}{word}", stack[: len(stack) // size * size]))
    for address in words.union(*(each.physical.registers.values() for each in frames)):
        if address % size == 0 and len(data := read(address, 8 + 2 * size)) == 8 + 2 * size:
            debug, count, recursion, owner = struct.unpack(f"<{word}ii{word}", data)
            # Wine and old Windows count waiters up from 0, and Windows counts them down in fours.
            has_waiter = recursion <= count < 1 << 16 or (-1 << 18 < count < -4 and not count & 1)
            has_debug = debug in (0, (1 << 8 * size) - 1) or bool(read(debug, 1))
            is_owned = 0 < recursion < 1 << 16 and 0 < owner < 1 << 24 and owner % 4 == 0
            if has_waiter and has_debug and is_owned and owner != state.id:
                yield address, owner


def _name(unwinder: Unwinder, address: int, frames: Sequence[StackFrame]) -> str:
    if found := variable_at(unwinder.modules, address):
        return found[0] + _path_to_section(found[1], address)
    for frame in frames[:_FRAMES_NAMING_A_LOCK]:
        for name, fetch in unwinder.interpreter(frame).variables.items():
            with suppress(BadValueError):
                item = fetch()
                is_pointer = item.type.kind is TypeKind.POINTER
                if is_pointer or item.type.kind is TypeKind.REFERENCE:
                    item = followed(unwinder.program, item)
                if item.address and 0 <= address - item.address < item.type.size:
                    path = _path_to_section(item, address)
                    return name + (path.replace(".", "->", 1) if is_pointer else path)
    return f"the critical section at {address:#x}"


def _path_to_section(item: Object, address: int) -> str:
    """The path of fields to the outermost object that is nothing but the lock."""
    offset = address - (item.address or 0)
    return records.path_to(item.type, offset, lambda kind: kind.size <= 40)
