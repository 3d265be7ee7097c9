"""The waits for locks: their names, and their owners where the JVM records none."""

import dataclasses
import re
from collections import defaultdict
from collections.abc import Hashable, Sequence
from functools import cached_property
from itertools import islice
from typing import NamedTuple

from invivo.targets.api.model import Frame, Wait, WaitKind
from invivo.targets.runtimes.jvm.blocking import JavaThread, On, jdk_calls
from invivo.targets.runtimes.jvm.java_code import JavaFiles, Lock, monitor_of, receiver
from invivo.targets.runtimes.jvm.sources import short_name

MAX_OWNERS = 64
FROM_THE_SOURCE = "the source"

_EXCLUDES = {
    On.MONITOR: (On.MONITOR,),
    On.LOCK: (On.LOCK,),
    On.READ_LOCK: (On.WRITE_LOCK,),
    On.WRITE_LOCK: (On.READ_LOCK, On.WRITE_LOCK),
}
_VIEWS = {On.READ_LOCK: ".readLock()", On.WRITE_LOCK: ".writeLock()"}


class _Use(NamedTuple):
    """A lock that a frame holds or wants. `key` is empty unless it is a global."""

    lock: Lock
    frame: Frame
    key: str

    @property
    def field(self) -> str:
        """What the names of one lock have in common, as `from.lock` and `to.lock` do."""
        return self.key or ("" if self.lock.on is On.MONITOR else self.lock.base.split(".")[-1])


class LockWaits:
    """The lock waits of one look. Each stack is read once, however many threads have it."""

    def __init__(self, threads: Sequence[JavaThread], files: JavaFiles) -> None:
        self._threads = {each.id: each for each in threads}
        self._files = files
        self._held: dict[int, list[_Use]] = {}
        self._wanted: dict[int, _Use | None] = {}
        self._inferred: dict[Hashable, Wait] = {}

    def wait_of(self, waiter: JavaThread) -> Wait:
        wanted = self._wanted_by(waiter)
        wait = Wait(WaitKind.LOCK, _name(waiter, wanted))
        if waiter.ended_owner is not None:
            what = f"{wait.what} (thread {waiter.ended_owner} held it when it ended)"
            return Wait(WaitKind.LOCK, what)
        if waiter.owners is not None:
            return self._with_held_name(wait.with_owners(waiter.owners), waiter, wanted)
        if wanted is None:
            return wait
        if own := self._held_by_itself(waiter, wanted):
            wait = Wait(wait.kind, wait.what, waiter.id, inferred=FROM_THE_SOURCE)
            return dataclasses.replace(wait, held_as=_spelt(own.lock))
        key = id(waiter.thread.frames), waiter.blocker
        if key not in self._inferred:
            self._inferred[key] = self._infer(wait, waiter, wanted)
        return self._inferred[key]

    def _infer(self, wait: Wait, waiter: JavaThread, wanted: _Use) -> Wait:
        others = (
            (thread, use)
            for on in _EXCLUDES[wanted.lock.on]
            for thread, use in self._holders.get((wanted.field, on), ())
            if not self._wants_the_same(thread, waiter, wanted)
        )
        found = list(islice(others, MAX_OWNERS))
        owners = dict.fromkeys(thread.id for thread, _use in found)
        is_sure = bool(wanted.key) and not any(use.lock.is_doubtful for _thread, use in found)
        if len(owners) > 1 and any(use.lock.on is not On.READ_LOCK for _thread, use in found):
            is_sure = False
        if not found and waiter.on is On.READ_LOCK:
            return self._behind_writers(wait, waiter, wanted)
        if not found:
            return wait
        names = {_spelt(use.lock) for _thread, use in found} - {wait.what}
        held_as = names.pop() if len(names) == 1 else ""
        wait = dataclasses.replace(wait.with_owners(owners), held_as=held_as)
        return dataclasses.replace(wait, is_open=not is_sure, inferred=FROM_THE_SOURCE)

    def _behind_writers(self, wait: Wait, waiter: JavaThread, wanted: _Use) -> Wait:
        """A reader lets a writer that is already waiting go first."""
        writers = self._writers.get(waiter.blocker or wanted.key, [])
        is_open = len(writers) > MAX_OWNERS or any(x.owners for x in writers)
        wait = wait.with_owners(each.id for each in writers[:MAX_OWNERS])
        inferred = "the waiting writers" if writers else ""
        return dataclasses.replace(wait, any_one=True, is_open=is_open, inferred=inferred)

    def _wants_the_same(self, other: JavaThread, waiter: JavaThread, wanted: _Use) -> bool:
        if other.on is not waiter.on:
            return False
        if other.blocker and waiter.blocker and other.is_virtual == waiter.is_virtual:
            return other.blocker == waiter.blocker
        theirs = self._wanted_by(other)
        return other is waiter or bool(wanted.key and theirs and theirs.key == wanted.key)

    def _held_by_itself(self, waiter: JavaThread, wanted: _Use) -> _Use | None:
        """The read lock that it cannot upgrade, or a `StampedLock`, which is not reentrant."""
        is_stamped = any("StampedLock" in each for each in jdk_calls(waiter.calls))
        blocking = [On.READ_LOCK] if waiter.on is On.WRITE_LOCK else []
        blocking += [On.WRITE_LOCK] if is_stamped else []
        for use in self._held_by(waiter):
            is_alike = use.lock.on in blocking and not use.lock.is_doubtful
            if is_alike and self._is_one_object(use, wanted, waiter.thread.frames):
                return use
        return None

    def _is_one_object(self, held: _Use, wanted: _Use, frames: Sequence[Frame]) -> bool:
        if held.key or wanted.key:
            return held.key == wanted.key
        code = self._files.code_of(held.frame)
        if code is None or held.lock.base != wanted.lock.base:
            return False
        inner, outer = wanted.frame.index, held.frame.index
        if inner == outer:
            return held.lock.base.isidentifier()
        # The same field is the same lock only while `this` stays the same.
        return code.is_a_field(held.lock.base) and all(
            _calls_its_own(frames[at + 1], frames[at]) for at in range(inner, outer)
        )

    def _with_held_name(self, wait: Wait, waiter: JavaThread, wanted: _Use | None) -> Wait:
        owner = self._threads.get(wait.owner) if wait.owner is not None else None
        if owner is None or waiter.on is None:
            return wait
        held = [x for x in self._held_by(owner) if x.lock.on in _EXCLUDES[waiter.on]]
        if waiter.on is On.MONITOR:
            held = [each for each in held if each.frame.index == waiter.held_at]
        elif wanted:
            held = [each for each in held if each.field == wanted.field]
        else:
            held = []
        is_global = bool(waiter.name or (wanted and wanted.key))
        if len(held) != 1 or held[0].lock.base == "this":
            return wait
        name = _spelt(held[0].lock)
        if held[0].lock.on is waiter.on and (is_global or held[0].key):
            return wait if is_global else dataclasses.replace(wait, what=name)
        return wait if name == wait.what else dataclasses.replace(wait, held_as=name)

    def _wanted_by(self, thread: JavaThread) -> _Use | None:
        if (key := id(thread.thread.frames)) not in self._wanted:
            self._wanted[key] = self._read_wanted(thread)
        return self._wanted[key]

    def _read_wanted(self, thread: JavaThread) -> _Use | None:
        frames, on = thread.thread.frames, thread.on
        if thread.blocked is None or on is None or thread.blocked.entry + 1 >= len(frames):
            return None
        frame = frames[thread.blocked.entry + 1]
        called = frames[thread.blocked.entry].function if frame.index else ""
        if frame.library or frame.stale:
            return None
        if on is On.MONITOR and not called:
            text = monitor_of(frame.source)
        elif called == "Object.wait" or (on is not On.MONITOR and "Lock." in called):
            text = receiver(frame.source, called.rpartition(".")[2])
        else:
            return None
        if not text:
            return None
        if (code := self._files.code_of(frame)) is None:
            return _Use(Lock(text, text, on), frame, "")
        lock = code.lock(text, on)
        return _Use(lock, frame, code.global_name(lock.base))

    def _held_by(self, thread: JavaThread) -> list[_Use]:
        if (key := id(thread.thread.frames)) not in self._held:
            self._held[key] = self._read_held(thread)
        return self._held[key]

    def _read_held(self, thread: JavaThread) -> list[_Use]:
        held: list[_Use] = []
        for frame in reversed(thread.thread.frames):
            if code := self._files.code_of(frame):
                held = [each for each in held if not code.may_have_released(frame, each.lock)]
                held += [_Use(x, frame, code.global_name(x.base)) for x in code.held(frame)]
        # It has released one of them for as long as it waits.
        inside = jdk_calls(thread.calls)
        if any("ConditionObject.await" in each for each in inside):
            if re.search("Queue|Deque|Process|Barrier", inside[-1].partition("$")[0]) and (
                "Synchronizer" not in inside[-1]
            ):
                return held
            return [each for each in held if each.lock.on in (On.MONITOR, On.READ_LOCK)]
        if inside[-1:] == ["Object.wait"] and len(inside) < len(thread.thread.frames):
            name = receiver(thread.thread.frames[len(inside)].source, "wait")
            return [x for x in held if x.lock.on is not On.MONITOR or name not in ("", x.lock.text)]
        return held

    @cached_property
    def _holders(self) -> dict[tuple[str, On], list[tuple[JavaThread, _Use]]]:
        holders = defaultdict(list)
        for thread in self._threads.values():
            for use in self._held_by(thread):
                holders[use.field, use.lock.on].append((thread, use))
        return holders

    @cached_property
    def _writers(self) -> dict[str, list[JavaThread]]:
        writers = defaultdict(list)
        for thread in self._threads.values():
            if thread.on is On.WRITE_LOCK:
                wanted = self._wanted_by(thread)
                for key in filter(None, (thread.blocker, wanted and wanted.key)):
                    writers[key].append(thread)
        return writers


def _name(waiter: JavaThread, wanted: _Use | None) -> str:
    view = _VIEWS.get(waiter.on or On.LOCK, "")
    if wanted and (wanted.key or not waiter.name) and wanted.lock.base != "this":
        return _spelt(wanted.lock)
    if waiter.name:
        return waiter.name + view
    # The JVM knows only its class.
    called = (x.partition("$")[0].partition(".")[0] for x in jdk_calls(waiter.calls))
    by_stack = next((each for each in called if each.endswith("Lock")), "a monitor")
    class_name, is_a_class, _ = waiter.blocker_class.partition(".class")
    name = short_name(re.sub(r"\$\w*Sync$", "", class_name)) + is_a_class
    return (name or by_stack) + view


def _spelt(lock: Lock) -> str:
    """With the side of a `StampedLock`, which its expression lacks."""
    is_bare = lock.text.removeprefix("this.") == lock.base
    return lock.text + _VIEWS.get(lock.on, "") if is_bare else lock.text


def _calls_its_own(caller: Frame, callee: Frame) -> bool:
    owner, _, method = callee.function.rpartition(".")
    receivers = re.findall(rf"(\bthis\.|\.\s*|\b){re.escape(method)}\(", caller.source)
    is_one_class = caller.function.rpartition(".")[0] == owner and caller.file == callee.file
    is_plain = bool(receivers) and set(receivers) <= {"", "this."}
    return is_one_class and is_plain
