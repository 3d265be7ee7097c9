"""Tells from a stack what kind of thing its goroutine is blocked on."""

from collections.abc import Sequence
from enum import Enum, auto
from functools import lru_cache

from invivo.targets.api.model import Wait, WaitKind
from invivo.targets.runtimes.go.goroutines.snapshot import Goroutine, Stack, Status

COND_WAIT = "sync.(*Cond).Wait"
POLL = "internal/poll.runtime_pollWait"

_SEMAPHORE = "runtime.semacquire1"


class On(Enum):
    """What a goroutine is parked on."""

    MUTEX = auto()  # Also the mutex with which the writers of a `RWMutex` take turns.
    READERS = auto()  # It is the next writer, and waits for those that are reading.
    WRITER = auto()  # It wants to read.
    WAIT_GROUP = auto()
    COND = auto()
    SEND = auto()
    RECEIVE = auto()
    SELECT = auto()
    NO_CASES = auto()
    SLEEP = auto()
    POLL = auto()
    UNKNOWN = auto()


LOCKS = On.MUTEX, On.READERS, On.WRITER
CHANNELS = On.SEND, On.RECEIVE, On.SELECT
WITHOUT_OWNERS = {
    On.NO_CASES: Wait(WaitKind.OTHER, "select {}"),
    On.SLEEP: Wait(WaitKind.OTHER, "time.Sleep", has_timeout=True),
    On.UNKNOWN: Wait(WaitKind.OTHER, "the scheduler", has_timeout=True),
}

_BY_FUNCTION = {
    "sync.(*Mutex).lockSlow": On.MUTEX,
    "internal/sync.(*Mutex).lockSlow": On.MUTEX,
    "sync.(*RWMutex).Lock": On.READERS,
    "sync.(*RWMutex).RLock": On.WRITER,
    "sync.(*WaitGroup).Wait": On.WAIT_GROUP,
    COND_WAIT: On.COND,
    "runtime.chansend": On.SEND,
    "runtime.chanrecv": On.RECEIVE,
    "runtime.selectgo": On.SELECT,
    "runtime.block": On.NO_CASES,
    "time.Sleep": On.SLEEP,
    POLL: On.POLL,
}
# Where each has its semaphore.
_OFFSETS = {On.MUTEX: 4, On.READERS: 8, On.WRITER: 12, On.WAIT_GROUP: 8}
# Any of those functions can also allocate, and then wait for the collector.
_PARKERS = (
    _SEMAPHORE,
    "sync.runtime_notifyListWait",
    "runtime.netpollblock",
    *(x for x in _BY_FUNCTION if x.startswith(("runtime.", "time."))),
)


def parked_on(functions: Sequence[str]) -> On | None:
    """`functions` are those of a stack, the innermost first. None if it is not parked."""
    if not functions or functions[0] != "runtime.gopark":
        return None
    parkers = (each for each in functions[1:3] if each != "runtime.goparkunlock")
    if next(parkers, "") not in _PARKERS or "runtime.mallocgc" in functions:
        return On.UNKNOWN
    return next((_BY_FUNCTION[x] for x in functions[:8] if x in _BY_FUNCTION), On.UNKNOWN)


def blocked_on(goroutine: Goroutine) -> On | None:
    """One that has been woken keeps its stack until it runs."""
    return _of_a_stack(goroutine.stack) if goroutine.status is Status.WAITING else None


def address_of(goroutine: Goroutine, on: On) -> int:
    """That of the lock or the wait group on whose semaphore it is parked."""
    return goroutine.argument_of(_SEMAPHORE) - _OFFSETS[on]


@lru_cache(maxsize=256)
def _of_a_stack(stack: Stack) -> On | None:
    return parked_on(tuple(stack.functions))
