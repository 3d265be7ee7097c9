"""Joins a JVM's two kinds of thread dump with what the system sees of its threads."""

import functools
import re
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence

from invivo.formats.crash_output import PrintedFrame
from invivo.formats.thread_dump import DumpedThread
from invivo.targets.api.model import Frame, Thread
from invivo.targets.api.platform import Activity
from invivo.targets.runtimes.jvm.blocking import LOCKS, VIRTUAL, Blocked, JavaThread, On, blocked_in
from invivo.targets.runtimes.jvm.heap import Heap
from invivo.targets.runtimes.jvm.java_code import JavaFiles
from invivo.targets.runtimes.jvm.lock_waits import MAX_OWNERS
from invivo.targets.runtimes.jvm.sources import JavaSources, entering_a_monitor
from invivo.targets.runtimes.jvm.waits import AT_EXIT

_THE_JVMS_OWN = re.compile(
    r"Reference Handler|Finalizer|Common-Cleaner|Attach Listener|process reaper.*"
    r"|VirtualThread-un(parker|blocker).*|(Read|Write|Master)-?(Poller|Updater).*"
)
# A JVM prints no more frames, by default.
_DEEPEST = 1024
_IN_A_SYSTEM_CALL = (On.READ, On.WRITE, On.FILE_LOCK, On.CONNECTION)

_Holders = Mapping[str, Sequence[DumpedThread]]


class Dumps:
    """`printed` is of one moment. `listed` has the virtual threads too, and other names for locks.

    `activity` has each thread under the id that the JVM has for it.
    """

    def __init__(
        self,
        printed: Sequence[DumpedThread],
        listed: Sequence[DumpedThread],
        activity: Activity,
        sources: JavaSources,
        read: Callable[[int, int], bytes],
    ) -> None:
        self._carriers = {each.carries: each for each in printed if each.carries is not None}
        self._mounted = {each.id: each for each in printed if each.id in self._carriers}
        self._platform = [each for each in printed if each.id not in self._mounted]
        self._listed = {each.id: each for each in listed}
        self._printed = {each.id for each in self._platform}
        self._virtual = [x for x in listed if x.id not in self._printed and _may_be_virtual(x)]
        self._holders = _holders_in(self._platform), _holders_in(listed)
        self._activity = activity
        self._sources = sources
        self._files = JavaFiles()
        self._heap = Heap(read, {x.handle: x.id for x in self._platform if x.handle})
        self._stack = functools.cache(self._decode)

    def threads(self) -> list[JavaThread]:
        """A virtual thread stands for the carrier on which it is mounted."""
        virtual = {each.id for each in self._virtual}
        platform = [
            each
            for each in self._platform
            if (each.frames or each.name == AT_EXIT)
            and each.carries not in virtual
            and not _THE_JVMS_OWN.fullmatch(each.name)
        ]
        found = [self._of_platform(each) for each in platform]
        return found + [self._of_virtual(x) for x in sorted(self._virtual, key=lambda x: x.id)]

    def _of_platform(self, dumped: DumpedThread) -> JavaThread:
        thread = self._thread(dumped, dumped, "thread")
        listed = self._listed.get(dumped.id)
        thread.is_daemon = dumped.is_daemon
        thread.pool = listed.container if listed else ""
        if thread.pool in ("", "<root>"):
            thread.pool = re.sub(r"\d+$", "", dumped.name)
        if not dumped.frames:
            thread.blocked = Blocked(On.EXIT)
        elif thread.on in LOCKS:
            self._add_owner(thread, dumped, self._holders[0])
            is_unchanged = listed and listed.state == dumped.state and listed.awaited
            if listed and is_unchanged and thread.owners is None and self._virtual:
                self._add_owner(thread, listed, self._holders[1])
            # The dump has all the owners of these, but for virtual threads.
            is_recorded = thread.on in (On.MONITOR, On.LOCK) and not self._virtual
            if thread.owners is None and is_recorded and dumped.awaited:
                thread.owners = ()
        elif dumped.awaited:
            self._add_from_heap(thread, int(dumped.awaited[0], 16))
        return thread

    def _of_virtual(self, dumped: DumpedThread) -> JavaThread:
        carrier, mounted = self._carriers.get(dumped.id), self._mounted.get(dumped.id)
        if mounted and mounted.frames[:1] == list(dumped.frames[:1]):
            dumped.awaited_class = mounted.awaited_class
        is_in_java = bool(dumped.frames) and dumped.frames[0].line is not None
        is_held_up = carrier and carrier.native_id in self._activity.on_a_lock and is_in_java
        if is_held_up and not dumped.state and not _blocked(dumped, _calls(dumped.frames)):
            # JDK 21 gives no state. Nothing else keeps a carrier asleep in Java code.
            if self._is_entering(dumped):
                dumped.state = "BLOCKED"
            else:
                dumped.awaited_class = ""
        thread = self._thread(dumped, carrier, VIRTUAL)
        thread.pool = dumped.container
        if thread.on in LOCKS:
            self._add_owner(thread, dumped, self._holders[1])
        is_ready = not dumped.frames or (dumped.state == "RUNNABLE" and _has_yielded(dumped))
        if carrier is None and is_ready:
            thread.blocked, thread.owners = Blocked(On.CARRIER), tuple(self._carriers)[:MAX_OWNERS]
        return thread

    def _thread(self, dumped: DumpedThread, native: DumpedThread | None, kind: str) -> JavaThread:
        frames, calls = self._stack(tuple(dumped.frames), dumped.state == "BLOCKED")
        tid = (native and native.native_id) or 0
        cpu = self._activity.cpu_percent.get(tid)
        node = Thread(dumped.id, dumped.name, frames, "", None, cpu, len(frames) >= _DEEPEST, kind)
        thread = JavaThread(node, calls, _blocked(dumped, calls))
        thread.blocker, thread.blocker_class = dumped.awaited or ("", dumped.awaited_class or "")
        if tid not in self._activity.on_a_lock:
            thread.system = self._activity.waits.get(tid)
        is_parked = dumped.state != "RUNNABLE" and _has_yielded(dumped)
        is_seen = bool(self._activity.marks)
        if thread.on in _IN_A_SYSTEM_CALL and is_seen and not thread.system and not is_parked:
            thread.blocked = None
        return thread

    def _add_owner(self, thread: JavaThread, dumped: DumpedThread, holders: _Holders) -> None:
        lock = dumped.awaited[0] if dumped.awaited else ""
        found = holders.get(lock, ())
        if dumped.owner is not None and dumped.owner != dumped.id:
            thread.owners = (dumped.owner,)
        elif len(found) == 1 and found[0].id != dumped.id:
            thread.owners, depth = (found[0].id,), found[0].held[lock]
            # The frames of the two dumps are not numbered alike.
            is_in_step = holders is self._holders[0] or found[0].id not in self._printed
            if is_in_step and list(found[0].held.values()).count(depth) == 1:
                thread.held_at = depth
        elif found or (thread.is_virtual and thread.on is On.MONITOR and lock):
            thread.owners = ()

    def _add_from_heap(self, thread: JavaThread, address: int) -> None:
        if thread.on is On.JOIN:
            joined = self._heap.thread_at(address)
            thread.owners = None if joined is None else (joined,)
        elif thread.on is On.FUTURE and "java.util.concurrent.FutureTask.get" in thread.calls:
            runners = self._heap.runners_of(address, self._waiting_for[thread.blocker])
            thread.owners = runners or None
            thread.is_queued = runners == () and "Scheduled" not in thread.blocker_class

    @functools.cached_property
    def _waiting_for(self) -> Mapping[str, set[int]]:
        waiting = defaultdict(set)
        for each in self._platform:
            waiting[each.awaited[0] if each.awaited else ""].add(each.id)
        return waiting

    def _is_entering(self, dumped: DumpedThread) -> bool:
        """Whether it waits for a monitor, and not for a class."""
        if not any(x.function.endswith(".<clinit>") for x in self._all_frames):
            return True
        top = self._stack(tuple(dumped.frames), True)[0][0]
        code = self._files.code_of(top)
        return code is None or "synchronized" in top.source or code.is_synchronized(top)

    @functools.cached_property
    def _all_frames(self) -> set[PrintedFrame]:
        return {frame for each in self._listed.values() for frame in each.frames}

    def _decode(
        self, printed: tuple[PrintedFrame, ...], is_blocked: bool
    ) -> tuple[tuple[Frame, ...], tuple[str, ...]]:
        data = [{"index": at, **self._sources.data_of(each)} for at, each in enumerate(printed)]
        frames = self._sources.decoder.frames(data)
        if is_blocked and frames:
            frames = (entering_a_monitor(frames[0]), *frames[1:])
        return frames, _calls(printed)


def _blocked(dumped: DumpedThread, calls: tuple[str, ...]) -> Blocked | None:
    if dumped.awaited_class is not None and not _has_yielded(dumped):
        return Blocked(On.CLASS)
    return blocked_in(calls, dumped.state, dumped.awaited[1] if dumped.awaited else "")


def _calls(frames: Sequence[PrintedFrame]) -> tuple[str, ...]:
    return tuple(each.function for each in frames)


def _has_yielded(thread: DumpedThread) -> bool:
    """Whether it is in `park` or `wait`."""
    return any(re.search(r"\.(park|wait|yield)\w*$", x.function) for x in thread.frames[:1])


def _may_be_virtual(thread: DumpedThread) -> bool:
    """JDK 21 does not say, and a platform thread can have started between the two dumps."""
    is_cut = len(thread.frames) >= _DEEPEST
    return not thread.frames or is_cut or thread.frames[-1].function.endswith("VirtualThread.run")


def _holders_in(threads: Sequence[DumpedThread]) -> _Holders:
    holders = defaultdict(list)
    for thread in threads:
        for lock in thread.held:
            holders[lock].append(thread)
    return holders
