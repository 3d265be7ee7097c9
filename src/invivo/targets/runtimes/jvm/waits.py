"""Makes the nodes and edges of the wait graph from a JVM's threads, however they were read."""

import dataclasses
import re
from collections import defaultdict
from collections.abc import Awaitable, Callable, Hashable, Sequence
from functools import cached_property

from invivo.core.errors import InvivoError
from invivo.targets.api.model import Frame, Stacks, Thread, Wait, WaitKind
from invivo.targets.common.selection import choose_thread
from invivo.targets.common.wait_graph import WaitGraph
from invivo.targets.runtimes.jvm.blocking import LOCKS, VIRTUAL, JavaThread, On
from invivo.targets.runtimes.jvm.java_code import JavaFiles, receiver
from invivo.targets.runtimes.jvm.lock_waits import FROM_THE_SOURCE, MAX_OWNERS, LockWaits
from invivo.targets.runtimes.jvm.pool_waits import FROM_THE_STACKS, PoolWaits, likely
from invivo.targets.runtimes.jvm.sources import short_name

AT_EXIT = "DestroyJavaVM"
# Of the virtual threads with one stack and one wait.
MAX_ALIKE = 8

# A library's thread that waits deeper than this is in the middle of some work.
_DEEPEST_IDLE = 20
_LONGEST_NAME = 40
# What it waits for, with and without a name, and the methods that supply that.
_EVENTS = {
    On.ITEM: ("an item in {}", "an item in a queue", r"put\w*|offer\w*|add\w*|transfer|push"),
    On.ROOM: ("room in {}", "room in a queue", r"take\w*|poll\w*|drainTo|remove\w*|clear"),
    On.LATCH: ("{} to reach zero", "a latch to reach zero", "countDown"),
    On.PERMIT: ("a permit of {}", "a permit of a semaphore", "release"),
    On.PARTIES: ("the other parties of {}", "the other parties", r"await|arrive\w*|exchange"),
    On.SIGNAL: ("a signal on {}", "a signal", r"notify\w*|signal\w*"),
    On.FUTURE: ("", "", r"complete\w*"),
}
_CALLS = {
    On.CHILD: (WaitKind.CHILD, "Process.waitFor"),
    On.READ: (WaitKind.READ, "read"),
    On.WRITE: (WaitKind.WRITE, "write"),
    On.FILE_LOCK: (WaitKind.FILE_LOCK, "FileChannel.lock"),
    On.CONNECTION: (WaitKind.OTHER, ""),
    On.SLEEP: (WaitKind.OTHER, "sleep"),
    On.PARK: (WaitKind.OTHER, "park"),
}
_HOUSEKEEPING = (On.ITEM, On.PERMIT, On.SIGNAL, On.LATCH, On.SLEEP, On.PARK, On.CONNECTION)


def with_waits(threads: Sequence[JavaThread], is_complete: bool) -> tuple[Thread, ...]:
    """The threads with their waits, the main one first. `is_complete`: there are no others."""
    waits = _Waits(threads, is_complete)
    found = (dataclasses.replace(x.thread, wait=waits.of(x), is_main=_is_main(x)) for x in threads)
    return tuple(sorted(found, key=lambda each: not each.is_main))


async def confirmed(look: Callable[[], Awaitable[Stacks]], is_one_moment: bool) -> Stacks:
    """Look again at a deadlock, unless the JVM itself has shown all of it at one moment.

    A dump of virtual threads is never of one moment, without `is_one_moment`.
    """

    def doubtful(threads: Sequence[Thread]) -> list[Thread]:
        return [
            thread
            for ring in WaitGraph(threads).deadlocks()
            if any(x.wait and x.wait.inferred for x in ring)
            or (not is_one_moment and any(x.kind == VIRTUAL for x in ring))
            for thread in ring
        ]

    first = await look()
    if not (unsure := {each.id for each in doubtful(first.threads)}):
        return first
    try:
        second = await look()
    except InvivoError as error:
        opened = tuple(_opened(x) if x.id in unsure else x for x in first.threads)
        note = f"a second look could not confirm the cycle: {error.what}"
        return dataclasses.replace(first, threads=opened, notes=(*first.notes, note))
    before = {each.id: _state(each) for each in first.threads}
    moved = {x.id for x in second.threads if before.get(x.id) != _state(x)}
    threads = second.threads
    if any(each.id in moved for each in doubtful(threads)):
        threads = tuple(_without_owners(x) if x.id in moved else x for x in threads)
    stopped_ms = second.stopped_ms and second.stopped_ms + (first.stopped_ms or 0)
    return dataclasses.replace(second, threads=threads, stopped_ms=stopped_ms)


def selected(stacks: Stacks, wanted: int | None, depth: int) -> Stacks:
    """The wanted thread, or all with a crowd of virtual ones folded, each cut to `depth`."""

    def cut(thread: Thread) -> Thread:
        if len(thread.frames) <= depth:
            return thread
        return dataclasses.replace(thread, frames=thread.frames[:depth], goes_deeper=True)

    threads = stacks.threads
    chosen = _folded(threads) if wanted is None else [choose_thread(threads, wanted)]
    return dataclasses.replace(stacks, threads=tuple(map(cut, chosen)))


class _Waits:
    def __init__(self, threads: Sequence[JavaThread], is_complete: bool) -> None:
        self._threads = threads
        self._is_complete = is_complete
        self._files = JavaFiles()
        self._locks = LockWaits(threads, self._files)
        self._pools = PoolWaits(threads, self._files, is_complete)
        self._suppliers: dict[tuple[str, On], list[JavaThread]] = {}
        self._events: dict[Hashable, Wait] = {}

    def of(self, thread: JavaThread) -> Wait | None:
        if thread.blocked is None:
            return thread.system
        wait = self._untimed(thread, thread.blocked.on)
        is_timed = thread.blocked.is_timed and wait.kind is not WaitKind.IDLE
        return dataclasses.replace(wait, has_timeout=True) if is_timed else wait

    def _untimed(self, thread: JavaThread, on: On) -> Wait:
        if on is On.WORK or (on in _HOUSEKEEPING and _is_a_librarys(thread)):
            return Wait(WaitKind.IDLE, "")
        if on in LOCKS:
            return self._locks.wait_of(thread)
        if on in _CALLS:
            return _call(thread, *_CALLS[on])
        if on is On.CLASS:
            return self._for_a_class(thread)
        if on is On.EXIT:
            return self._pools.at_exit(thread)
        if on is On.CARRIER:
            wait = Wait(WaitKind.EVENT, "a carrier thread", is_open=True)
            return wait.with_owners(thread.owners or ())
        if on is On.JOIN:
            return self._pools.join(thread, _name(thread))
        if on is On.EXECUTOR:
            return self._pools.executor(thread, _name(thread))
        if on is On.FUTURE:
            wait = self._pools.future(thread, name := _name(thread))
            suppliers = self._suppliers_of(name, on) if thread.owners is None else []
            return likely(wait, suppliers, FROM_THE_SOURCE) if suppliers else wait
        if (key := (id(thread.thread.frames), thread.name)) not in self._events:
            name, (named, nameless, _calls) = _name(thread), _EVENTS[on]
            wait = Wait(WaitKind.EVENT, named.format(name) if name else nameless)
            self._events[key] = likely(wait, self._suppliers_of(name, on), FROM_THE_SOURCE)
        return self._events[key]

    def _suppliers_of(self, name: str, on: On) -> list[JavaThread]:
        """The threads that are in a method which puts into that queue, or the like."""
        field = name.rpartition(".")[2]
        if not field.isidentifier():
            return []
        if (field, on) not in self._suppliers:
            supplies = re.compile(rf"\b{field}(?:\.|::)(?:{_EVENTS[on][2]})\b")
            self._suppliers[field, on] = [
                thread
                for code, alike in self._code_in_stacks
                if supplies.search(code)
                and not (alike[0].on is on and _name(alike[0]).rpartition(".")[2] == field)
                for thread in alike[:MAX_OWNERS]
            ]
        return self._suppliers[field, on]

    @cached_property
    def _code_in_stacks(self) -> list[tuple[str, list[JavaThread]]]:
        """The text of the methods in each distinct stack, and the threads that have it."""
        stacks: dict[int, list[JavaThread]] = defaultdict(list)
        for each in self._threads:
            stacks[id(each.thread.frames)].append(each)
        methods: dict[tuple[str, int | None, str], str] = {}

        def method(frame: Frame) -> str:
            if (key := (frame.file, frame.line, frame.function)) not in methods:
                code = self._files.code_of(frame)
                methods[key] = code.method(frame) if code else ""
            return methods[key]

        return [("\n".join(map(method, x[0].thread.frames)), x) for x in stacks.values()]

    def _for_a_class(self, waiter: JavaThread) -> Wait:
        name = waiter.blocker_class or self._class_in_the_line(waiter)
        what = f"the initialisation of {short_name(name) or 'a class'}"
        inferred = waiter.inferred if waiter.blocker_class else FROM_THE_SOURCE
        wait = Wait(WaitKind.LOCK, what, inferred=inferred)
        if waiter.owners is not None:
            return wait.with_owners(waiter.owners)
        others = [each for each in self._initialising if each is not waiter]
        if owners := [each.id for each in others if f"{name}.<clinit>" in each.calls]:
            # Several class loaders can each have a class of that name.
            return dataclasses.replace(wait.with_owners(owners), any_one=len(owners) > 1)
        # A thread claims a class before it initialises the superclass, or waits for that.
        others = [x for x in others if not name or x.blocker_class != name]
        others.sort(key=lambda x: f"{x.blocker_class}.<clinit>" not in waiter.calls)
        wait = likely(wait, others)
        is_sure = self._is_complete and 0 < len(others) <= MAX_OWNERS
        inferred = FROM_THE_STACKS if others else ""
        return dataclasses.replace(wait, any_one=True, is_open=not is_sure, inferred=inferred)

    def _class_in_the_line(self, waiter: JavaThread) -> str:
        """An older JVM does not name the class. Its line may name one that is being initialised."""
        top = waiter.thread.frames[0]
        words = set(re.findall(r"[\w$]+", "" if top.stale else top.source))
        calls = (x for each in self._initialising if each is not waiter for x in each.calls)
        classes = {x.removesuffix(".<clinit>") for x in calls if x.endswith(".<clinit>")}
        named = [each for each in classes if short_name(each).rpartition(".")[2] in words]
        return named[0] if len(named) == 1 else ""

    @cached_property
    def _initialising(self) -> list[JavaThread]:
        """The threads that can be initialising a class, those that surely are first."""
        inside = [x for x in self._threads if any(y.endswith(".<clinit>") for y in x.calls)]
        known = {each.id for each in inside}
        unsure = (x for x in self._threads if x.on is On.CLASS or x.thread.goes_deeper)
        return [*inside, *(each for each in unsure if each.id not in known)]


def _is_main(thread: JavaThread) -> bool:
    return thread.on is On.EXIT or (thread.thread.name == "main" and not thread.is_daemon)


def _is_a_librarys(thread: JavaThread) -> bool:
    is_shallow = len(thread.calls) <= _DEEPEST_IDLE
    return is_shallow and not thread.thread.has_user_code and not _is_main(thread)


def _name(thread: JavaThread) -> str:
    """The object whose method the user's code has called, as that names it."""
    frames = thread.thread.frames
    entry = thread.blocked.entry if thread.blocked else len(frames)
    if entry + 1 >= len(frames) or frames[entry + 1].library or frames[entry + 1].stale:
        return thread.name
    source, method = frames[entry + 1].source, frames[entry].function.rpartition(".")[2]
    name = receiver(source, method).removeprefix("this.")
    name = name if len(name) <= _LONGEST_NAME else ""
    # The JDK has made the future or the thread itself, as in `invokeAll` or `System.exit`.
    if thread.on is On.FUTURE and method not in ("get", "join"):
        return f"{name}.{method}()".lstrip(".")
    return "" if thread.on is On.JOIN and method != "join" else thread.name or name


def _call(thread: JavaThread, kind: WaitKind, what: str) -> Wait:
    """The system knows the files of a call, and whether it has a timeout."""
    entry = thread.blocked.entry if thread.blocked else 0
    what = what or thread.thread.frames[entry].function
    if thread.system is None or thread.on in (On.SLEEP, On.PARK, On.CONNECTION):
        return Wait(kind, what)
    if thread.system.kind is kind and thread.system.what:
        return thread.system
    return dataclasses.replace(thread.system, kind=kind, what=what)


def _state(thread: Thread) -> Hashable:
    return thread.wait, tuple((each.function, each.line) for each in thread.frames)


def _opened(thread: Thread) -> Thread:
    wait = thread.wait and dataclasses.replace(thread.wait, is_open=True)
    return dataclasses.replace(thread, wait=wait)


def _without_owners(thread: Thread) -> Thread:
    wait = thread.wait and dataclasses.replace(thread.wait.with_owners(()), inferred="")
    return dataclasses.replace(thread, wait=wait)


def _folded(threads: Sequence[Thread]) -> list[Thread]:
    """Count the virtual threads that are like listed ones, and that nobody waits for alone."""
    waits = {id(each.wait): each.wait for each in threads if each.wait}
    needed = {x for wait in waits.values() if not _takes_a_crowd(wait) for x in wait.owners}
    groups: dict[Hashable, list[Thread]] = defaultdict(list)
    for each in threads:
        if each.kind == VIRTUAL and each.id not in needed:
            groups[id(each.frames), each.wait].append(each)
    left_out = {x.id for group in groups.values() for x in group[MAX_ALIKE:]}
    counts = {x[0].id: len(x) - MAX_ALIKE for x in groups.values() if len(x) > MAX_ALIKE}

    def listed(thread: Thread) -> Thread:
        wait = thread.wait
        if wait and _takes_a_crowd(wait):
            wait = wait.with_owners(each for each in wait.owners if each not in left_out)
        return dataclasses.replace(thread, wait=wait, unlisted=counts.get(thread.id, 0))

    return [listed(each) for each in threads if each.id not in left_out]


def _takes_a_crowd(wait: Wait) -> bool:
    """Such a wait lasts as long with fewer owners, if they stand for the others."""
    return len(wait.owners) > MAX_ALIKE and (wait.is_open or not wait.any_one)
