"""Adds to each thread's stack what it waits for, and which threads could end that."""

import dataclasses
from collections.abc import Sequence

from invivo.core.errors import Code, InvivoError
from invivo.formats.lock_calls import awaited_in
from invivo.targets.api.model import Thread, Wait, WaitKind
from invivo.targets.native.linux import procfs
from invivo.targets.native.linux.owners import Owners, OwnerSearch, static_declared_in
from invivo.targets.native.linux.primitives import LOCKS, Primitive
from invivo.targets.native.linux.process import LiveProcess
from invivo.targets.native.linux.syscalls import blocked_call
from invivo.targets.native.linux.waiters import Waiter, Waiters, needs_a_holder
from invivo.targets.native.symbols.gdb.image import ThreadState
from invivo.targets.native.symbols.gdb.stacks import Unwinder

_FRAMES_NAMING_A_LOCK = 4
# Looking for a name can take milliseconds. Further locks go by the source, or by their address.
_MAX_NAMES = 256
# The kind of each wait, and its subject with a name and without one.
_WORDS = {
    Primitive.ONCE: (WaitKind.LOCK, "the initialisation of {}", "a one-time initialisation"),
    Primitive.STATIC: (WaitKind.LOCK, "the initialisation of {}", "a static's initialisation"),
    Primitive.FUTURE: (WaitKind.EVENT, "the result of {}", "the result of a future"),
    Primitive.RECEIVE: (WaitKind.EVENT, "a message from {}", "a message from a channel"),
    Primitive.SEND: (WaitKind.EVENT, "room in {}", "room in a channel"),
    Primitive.CONDITION: (WaitKind.EVENT, "condition {}", "a condition variable"),
    Primitive.SEMAPHORE: (WaitKind.EVENT, "semaphore {}", "a semaphore"),
    Primitive.BARRIER: (WaitKind.EVENT, "the others at barrier {}", "the others at a barrier"),
    Primitive.LATCH: (WaitKind.EVENT, "latch {}", "a latch"),
    Primitive.ATOMIC: (WaitKind.EVENT, "a change of {}", "a change of an atomic"),
}
# Both ends lead to a channel or a result, which is named by the one that the thread waits on.
_OTHER_END = {
    Primitive.RECEIVE: r".*Sender$",
    Primitive.SEND: r".*Receiver$",
    Primitive.FUTURE: r"std::.*(?:promise|packaged_task)$",
}
_NAMELESS = {
    Primitive.JOIN: (WaitKind.THREAD, "a thread"),
    Primitive.SCOPE: (WaitKind.THREAD, "the threads of its scope"),
    Primitive.STREAM: (WaitKind.LOCK, "the lock of a stdio stream"),
    Primitive.PARK: (WaitKind.EVENT, "an unpark"),
    Primitive.POOL: (WaitKind.EVENT, "the other threads of its pool"),
}


async def unwind_thread(unwinder: Unwinder, state: ThreadState, depth: int) -> Thread:
    """Unwind one thread, with the system call that it is blocked in."""
    thread = await unwinder.thread(state, depth)
    thread = dataclasses.replace(thread, is_main=state.id == unwinder.reader.image.pid)
    if call := blocked_call(state.registers, unwinder.snapshot.read):
        tid = state.id if isinstance(unwinder.reader.image, LiveProcess) else None
        return dataclasses.replace(thread, wait=call.wait(unwinder.snapshot.read, tid))
    return thread


async def unwind_threads(
    unwinder: Unwinder, states: Sequence[ThreadState], depth: int
) -> list[Thread]:
    """Unwind several threads, with the locks and the threads that they wait for."""
    threads, waiters, decoder = [], [], Waiters(unwinder)
    for state in states:
        threads.append(await unwind_thread(unwinder, state, depth))
        if waiter := await decoder.of(state, threads[-1]):
            waiters.append(waiter)
    waits = await _Edges(unwinder, threads, waiters).waits()
    return [dataclasses.replace(x, wait=waits[x.id]) if x.id in waits else x for x in threads]


class _Edges:
    """Gives each waiter its owners, and what it waits for a name."""

    def __init__(
        self, unwinder: Unwinder, threads: Sequence[Thread], waiters: Sequence[Waiter]
    ) -> None:
        self._unwinder = unwinder
        self._threads = {each.id: each for each in threads}
        self._waiters = waiters
        self._search = OwnerSearch(unwinder, threads, waiters)
        self._names: dict[tuple[object, ...], tuple[str, bool]] = {}

    async def waits(self) -> dict[int, Wait]:
        waits, ownerless = {}, []
        # Only so many get a name, and those of locks matter most.
        for each in sorted(self._waiters, key=lambda x: x.on not in LOCKS):
            try:
                wait = await self._wait_of(each)
            except InvivoError as error:
                # The stacks are still worth having, as of a process that has just exited.
                if error.code not in (Code.ENGINE_FAILED, Code.NOT_FOUND):
                    raise
                self._unwinder.add_note(f"not every wait is explained: {error.what}")
                continue
            # A thread that spins for nobody is only busy.
            if wait.owners or each.on is not Primitive.SPIN_LOCK:
                waits[each.thread.id] = wait
                if each.on in LOCKS and needs_a_holder(each) and not wait.owners:
                    ownerless.append(wait.what)
        if ownerless and len(self._threads) >= len(self._unwinder.snapshot.thread_ids):
            more = f" and {others} more" if (others := len(set(ownerless)) - 1) else ""
            note = f"no thread's guards or source show who holds {ownerless[0]}{more}"
            self._unwinder.add_note(note)
        return waits

    async def _wait_of(self, waiter: Waiter) -> Wait:
        thread, blocked = waiter.thread, waiter.blocked
        if waiter.on is Primitive.POOL and not thread.has_user_code:
            return Wait(WaitKind.IDLE, "")
        owners = await self._owners(waiter)
        wait = Wait(
            WaitKind.LOCK,
            "",
            any_one=waiter.on in _OTHER_END,
            is_open=owners.is_open,
            has_timeout=waiter.has_timeout,
            inferred=owners.inferred if owners.ids else "",
        ).with_owners(owners.ids)
        if waiter.on in _NAMELESS:
            kind, what = _NAMELESS[waiter.on]
            if kind is WaitKind.THREAD and len(wait.owners) == 1:
                what = f"thread {wait.owner}"
            return dataclasses.replace(wait, kind=kind, what=what)
        if waiter.on in LOCKS:
            return await self._for_a_lock(waiter, wait, owners)
        kind, named, nameless = _WORDS[waiter.on]
        options = {"avoided": _OTHER_END[waiter.on]} if waiter.on in _OTHER_END else {}
        name, _is_global = await self._name(thread, blocked.address, **options)
        name = name or _named_by_the_source(thread)
        if waiter.on is Primitive.STATIC:
            static = await static_declared_in(self._unwinder, thread, thread.user_frames[0])
            name = static[0] if static else name.removeprefix("guard variable for ")
        return dataclasses.replace(wait, kind=kind, what=named.format(name) if name else nameless)

    async def _owners(self, waiter: Waiter) -> Owners:
        if owner := waiter.blocked.owner:
            return Owners([self._unwinder.snapshot.thread_ids.get(owner, owner)])
        if waiter.on is Primitive.STATIC:
            frame = waiter.thread.user_frames[0]
            if not (static := await static_declared_in(self._unwinder, waiter.thread, frame)):
                return Owners()
            waiter = waiter._replace(blocked=waiter.blocked._replace(address=static[1]))
        return await self._search.owners_of(waiter)

    async def _for_a_lock(self, waiter: Waiter, wait: Wait, owners: Owners) -> Wait:
        address = waiter.blocked.address
        name, is_global = await self._name(waiter.thread, address)
        name = name or _named_by_the_source(waiter.thread)
        what = name if is_global else _at(name, address)
        if owners.are_waiting:
            return dataclasses.replace(wait, kind=WaitKind.EVENT, what=f"{what}, behind a writer")
        wait = dataclasses.replace(wait, what=what)
        if waiter.blocked.is_damaged:
            note = f"the lock {what} is overwritten or uninitialised, so its owner is not known"
            self._unwinder.add_note(note)
        elif (
            waiter.blocked.owner and waiter.blocked.owner not in self._unwinder.snapshot.thread_ids
        ):
            return self._with_a_foreign_owner(wait, waiter)
        elif not is_global and (owner := self._threads.get(wait.owner or 0)):
            held_as = _at((await self._name(owner, address, by_guards=True))[0], address)
            return dataclasses.replace(wait, held_as=held_as)
        return wait

    def _with_a_foreign_owner(self, wait: Wait, waiter: Waiter) -> Wait:
        """An owner that is no thread of the snapshot has usually ended."""
        image, ids = self._unwinder.reader.image, self._unwinder.snapshot.thread_ids
        has_our_ids = isinstance(image, LiveProcess) and all(inner == ids[inner] for inner in ids)
        fields = procfs.status_fields(wait.owner or 0) if has_our_ids else {}
        if not (pid := int(fields.get("Tgid", 0))):
            return wait
        if pid != image.pid and not waiter.is_private:
            return dataclasses.replace(wait, owner=None, processes=(pid,))
        if pid != image.pid:
            note = f"{wait.what} was locked by thread {wait.owner} of process {pid} at a fork"
            self._unwinder.add_note(f"{note}, so nobody in this copy will unlock it")
        return dataclasses.replace(wait, owner=None)

    async def _name(self, thread: Thread, address: int, **options: object) -> tuple[str, bool]:
        """A thread's name for an object, and whether that is a global's."""
        frames = [each for each in thread.user_frames if each.file][:_FRAMES_NAMING_A_LOCK]
        key = address, *options.items(), *(each.address for each in frames)
        if address and key not in self._names and len(self._names) < _MAX_NAMES:
            self._unwinder.look_at(thread.id)
            self._names[key] = await self._unwinder.reader.ask(
                "name_object", address=address, indexes=[x.index for x in frames], **options
            )
        return self._names.get(key, ("", False))


def _named_by_the_source(thread: Thread) -> str:
    return awaited_in(thread.user_frames[0].source) if thread.has_user_code else ""


def _at(name: str, address: int) -> str:
    """Another thread may know another lock by a local name."""
    if not address:
        return name or "a lock"
    return f"{name}@{address:#x}" if name else hex(address)
