"""Finds what each thread of a snapshot is blocked on, as far as its own stack and lock say."""

from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

from invivo.formats.x86_64 import SYSCALL_ARGUMENTS
from invivo.targets.api.model import Frame, Thread
from invivo.targets.native.arch import X86_64
from invivo.targets.native.linux import locks
from invivo.targets.native.linux.locks import Blocked, Futex
from invivo.targets.native.linux.primitives import (
    LOCKS,
    Primitive,
    library_calls,
    primitive_among,
    primitive_of,
)
from invivo.targets.native.linux.syscalls import blocked_call
from invivo.targets.native.symbols.gdb.image import ThreadState
from invivo.targets.native.symbols.gdb.stacks import Unwinder

# The types whose address stands for the wait, where the futex is only the thread's own.
_CHANNEL = r"(?:std::sync::mpmc|crossbeam_channel)::counter::Counter"
_SUBJECTS = {
    Primitive.RECEIVE: _CHANNEL,
    Primitive.SEND: _CHANNEL,
    Primitive.SCOPE: r"std::thread::scoped::ScopeData",
}
_LIBCXX_ONCE = r"std::\w+::once_flag"
_PARKING_LOT_LOCK = r".*::Raw(?:Mutex|RwLock)|parking_lot::\w+::Condvar"


class Waiter(NamedTuple):
    """A thread that waits for others. `calls` are the library's frames in which it does so."""

    thread: Thread
    blocked: Blocked
    calls: Sequence[Frame]
    has_timeout: bool = False
    is_private: bool = True

    @property
    def on(self) -> Primitive:
        return self.blocked.on


class Waiters:
    """Decodes the waits of the threads of one snapshot."""

    def __init__(self, unwinder: Unwinder) -> None:
        self._unwinder = unwinder
        snapshot = unwinder.snapshot
        inner_ids = {outer: inner for inner, outer in snapshot.thread_ids.items()}
        pointers = {
            inner_ids.get(each.id, each.id): pointer
            for each in snapshot.threads
            if (pointer := X86_64.thread_pointer(each.registers))
        }
        is_musl = any(each.is_musl for each in unwinder.reader.modules.loaded)
        self._process = locks.Process(
            snapshot.read_lock, snapshot.read, snapshot.thread_ids, pointers, is_musl
        )
        self._called: dict[int, str] = {}

    async def of(self, state: ThreadState, thread: Thread) -> Waiter | None:
        call, calls = blocked_call(state.registers), library_calls(thread)
        if (futex := Futex.of(call)) is None:
            top = next((each.function for each in calls if each.function), "")
            lock = state.registers.get(SYSCALL_ARGUMENTS[0])
            spins = call is None and lock and primitive_of(top) is Primitive.SPIN_LOCK
            return Waiter(thread, Blocked(Primitive.SPIN_LOCK, lock or 0), calls) if spins else None
        functions = await self._functions(thread, calls)
        named = primitive_among(functions)
        innermost = next((each for each in functions if primitive_of(each)), "")
        process = self._process
        if thread.id in self._unwinder.snapshot.restless:
            process = process._replace(read_lock=lambda address, size: b"")
        blocked: Blocked | None
        if named is None or "pthread_" in innermost or "mtx_" in innermost or "thrd_" in innermost:
            blocked = self._of_the_c_library(futex, named, primitive_of(innermost), process)
        else:
            # A writer waits on the second word of Rust's `RwLock`.
            blocked = Blocked(named, futex.address - (4 if "write_contended" in innermost else 0))
        if blocked is None and not any(functions):
            blocked = locks.nameless_mutex(futex, process)
        if blocked is None:
            return None
        subject = _SUBJECTS.get(blocked.on)
        if innermost.startswith(("parking_lot", "<parking_lot")):
            subject = _PARKING_LOT_LOCK
        elif blocked.on is Primitive.ONCE and primitive_of(innermost) is Primitive.CONDITION:
            subject = _LIBCXX_ONCE
        if subject:
            blocked = blocked._replace(address=await self._find(subject, thread, calls))
        # libc++ wakes every two seconds from a wait on an atomic, and then waits again.
        has_timeout = futex.has_timeout and not any("__libcpp_atomic_wait" in x for x in functions)
        return Waiter(thread, blocked, calls, has_timeout, futex.is_private)

    def _of_the_c_library(
        self, futex: Futex, named: Primitive | None, inner: Primitive | None, process: locks.Process
    ) -> Blocked | None:
        if named is not None and inner is Primitive.CONDITION:
            # With musl, the futex of a condition is on the waiter's stack.
            return Blocked(named, 0 if process.is_musl else futex.address)
        if named in (Primitive.READ_LOCK, Primitive.WRITE_LOCK) and not process.is_musl:
            return locks.glibc_rwlock(futex, named, process)
        return locks.decode(futex, named, process)

    async def _functions(self, thread: Thread, calls: Sequence[Frame]) -> list[str]:
        """A library without debug information has no names for the functions that do its work."""
        pairs = list(pairwise(thread.frames[: len(calls) + 1]))
        unnamed = {caller.address or 0 for callee, caller in pairs if not callee.is_named}
        if unknown := list(unnamed - self._called.keys()):
            names = await self._unwinder.reader.ask("called", return_addresses=unknown)
            self._called.update(zip(unknown, names, strict=True))
        return [x.function if x.is_named else self._called[y.address or 0] for x, y in pairs]

    async def _find(self, pattern: str, thread: Thread, calls: Sequence[Frame]) -> int:
        self._unwinder.look_at(thread.id)
        # The outer calls have the user's own object, and the inner ones only parts of it.
        indexes = [x.index for x in reversed(calls) if x.file and primitive_of(x.function)]
        for index in indexes:
            if found := await self._unwinder.reader.ask(
                "find_object", pattern=pattern, index=index
            ):
                return int(found)
        return 0


def needs_a_holder(waiter: Waiter) -> bool:
    is_open = waiter.blocked.owner is None and not waiter.blocked.is_damaged
    has_holders = waiter.on in (*LOCKS, Primitive.RECEIVE, Primitive.SEND)
    return is_open and has_holders and bool(waiter.blocked.address)
