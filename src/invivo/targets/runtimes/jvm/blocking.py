"""What a Java thread is blocked in, by the JDK's own methods at the top of its stack."""

import functools
import re
from collections.abc import Sequence
from dataclasses import dataclass
from enum import Enum, auto
from itertools import takewhile
from typing import NamedTuple

from invivo.targets.api.model import Thread, Wait


class On(Enum):
    """What a thread can be blocked on."""

    MONITOR = auto()
    LOCK = auto()
    READ_LOCK = auto()
    WRITE_LOCK = auto()
    CLASS = auto()
    JOIN = auto()
    EXIT = auto()
    EXECUTOR = auto()
    FUTURE = auto()
    ITEM = auto()
    ROOM = auto()
    LATCH = auto()
    PERMIT = auto()
    PARTIES = auto()
    SIGNAL = auto()
    CARRIER = auto()
    CHILD = auto()
    READ = auto()
    WRITE = auto()
    FILE_LOCK = auto()
    CONNECTION = auto()
    SLEEP = auto()
    PARK = auto()
    WORK = auto()


LOCKS = (On.MONITOR, On.LOCK, On.READ_LOCK, On.WRITE_LOCK)


class Blocked(NamedTuple):
    """A blocking call. `entry` is the depth of the outermost frame of the JDK's that made it."""

    on: On
    entry: int = 0
    is_timed: bool = False


@dataclass
class JavaThread:
    """A thread with what the JVM itself tells of its wait, by a dump or to a debugger."""

    thread: Thread  # It has no wait yet.
    calls: tuple[str, ...]  # The method of each frame, with its package.
    blocked: Blocked | None
    is_daemon: bool = True
    pool: str = ""  # The same for the threads of one executor.
    blocker: str = ""  # The same for the threads that wait for one object, where that is known.
    blocker_class: str = ""
    name: str = ""  # The static field that has that object.
    # Who can end the wait. None if the JVM does not tell, and empty if it is nobody.
    owners: tuple[int, ...] | None = None
    is_open: bool = False
    inferred: str = ""  # From what, if the JVM does not record those owners.
    held_at: int | None = None  # The owner's frame that took this monitor, and no other.
    is_queued: bool = False  # No thread has started the task whose result it waits for.
    ended_owner: int | None = None  # The thread that ended while it held the lock.
    system: Wait | None = None  # The call in which the system sees it, or its files and child.

    @property
    def id(self) -> int:
        return self.thread.id

    @property
    def on(self) -> On | None:
        return self.blocked.on if self.blocked else None

    @property
    def is_virtual(self) -> bool:
        return self.thread.kind == VIRTUAL


VIRTUAL = "virtual thread"

_THE_JDKS = ("java.", "jdk.", "sun.", "com.sun.")
_PARKED = re.compile(
    r"Unsafe\.park|VirtualThread\.(park|yieldCont).*|Continuation\.yield.*"
    r"|Object\.wait0?|Thread\.sleep.*"
)
_TIMED = re.compile(r".*\.(parkNanos|parkUntil|sleep.*|timed(Read|Accept))")
_TAKES = r"\.(lock|lockInterruptibly|tryLock)"
_OF_LOCKS = (
    (On.LOCK, rf"ReentrantLock{_TAKES}"),
    (On.READ_LOCK, rf"ReentrantReadWriteLock\$ReadLock{_TAKES}|StampedLock\.acquireRead"),
    (On.WRITE_LOCK, rf"ReentrantReadWriteLock\$WriteLock{_TAKES}|StampedLock\.acquireWrite"),
)
_STREAMS = r"(File|Socket)(Input|Output)Stream|NioSocketImpl|(Socket|Source|Sink|File)ChannelImpl"
# These block in a system call, or on a virtual thread by parking.
_OF_FILES = (
    (On.READ, rf"({_STREAMS})\.(read|readAllBytes)"),
    (On.WRITE, rf"({_STREAMS})\.write"),
    (On.FILE_LOCK, r"FileChannelImpl\.lock"),
    (On.CONNECTION, r"(ServerSocket|ServerSocketChannelImpl)\.accept|SelectorImpl\.select"),
)
_QUEUE = r"\w*(Queue|Deque)"
# One can be made of a later one, as `join` is of `wait`.
_OF_PARKS = (
    (On.WORK, r"ForkJoinPool\.awaitWork|TimerThread\.mainLoop|DelayScheduler\.loop"),
    (On.WORK, r"EventQueue\.getNextEvent"),
    (On.JOIN, r"Thread\.join"),
    (On.CHILD, r"Process(Impl)?\.waitFor"),
    (On.EXECUTOR, r"\w+\.awaitTermination|(ThreadFlock\.awaitAll|ForkJoinPool\.close)"),
    (On.FUTURE, r"(FutureTask|ForkJoinTask)\.\w*[aA]wait\w*|CompletableFuture\.(waiting|timed)Get"),
    (On.FUTURE, r"ForkJoinPool\.awaitJoin|ExecutorCompletionService\.(take|poll)"),
    (On.ITEM, rf"{_QUEUE}\.(take|poll)\w*|Piped(InputStream|Reader)\.read"),
    (On.ROOM, rf"{_QUEUE}\.(put|offer|transfer|tryTransfer)\w*"),
    *_OF_FILES,
    (On.LATCH, r"CountDownLatch\.await"),
    (On.PERMIT, r"Semaphore\.\w*[aA]cquire\w*"),
    (On.PARTIES, r"CyclicBarrier\.await|Phaser\.internalAwaitAdvance|Exchanger\.exchange"),
    (On.SLEEP, r"Thread\.sleep\w*"),
    (On.SIGNAL, r"Object\.wait|\w+\$ConditionObject\.await\w*"),
)


@functools.lru_cache(maxsize=1024)
def blocked_in(calls: tuple[str, ...], state: str, blocker_class: str) -> Blocked | None:
    """`state` is Java's, or empty. A call for input or output is named even if it is running."""
    inside = jdk_calls(calls)
    entry = len(inside) - 1
    if state == "BLOCKED":
        return Blocked(On.MONITOR, entry)
    if state == "RUNNABLE" or not inside or not _PARKED.fullmatch(inside[0]):
        on = _first_of(_OF_FILES, inside)
        return Blocked(on, entry, any(map(_TIMED.fullmatch, inside))) if on else None
    on = _first_of(_OF_LOCKS, inside)
    # At the end of `Condition.await` it takes the lock again.
    if on is None and "ReentrantLock$" in blocker_class:
        on = On.LOCK
    # Tomcat has a copy of the JDK's pool.
    if any(each.endswith(".ThreadPoolExecutor.getTask") for each in calls[: len(inside) + 4]):
        on = On.WORK
    on = on or _first_of(_OF_PARKS, inside) or On.PARK
    is_timed = state == "TIMED_WAITING" or any(map(_TIMED.fullmatch, inside))
    if not state and inside[0].startswith("Object.wait"):
        # The forms without a timeout call those with one.
        is_timed = inside.count("Thread.join" if on is On.JOIN else "Object.wait") < 2
    # `close` waits for a day, again and again.
    is_closing = on is On.EXECUTOR and inside[-1].endswith(".close")
    return Blocked(on, entry, is_timed and not is_closing)


def jdk_calls(calls: Sequence[str]) -> list[str]:
    """The JDK's methods at the top of a stack, without their packages."""
    inside = takewhile(lambda each: each.startswith(_THE_JDKS), calls)
    return [".".join(each.rsplit(".", 2)[-2:]) for each in inside]


def _first_of(table: Sequence[tuple[On, str]], calls: Sequence[str]) -> On | None:
    return next((on for on, call in table if any(re.fullmatch(call, x) for x in calls)), None)
