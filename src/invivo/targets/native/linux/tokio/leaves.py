"""The futures at the end of a chain of awaits: what each waits for, and whether it has come."""

from collections.abc import Callable, Iterator
from enum import Enum, auto
from typing import NamedTuple

from invivo.formats.rust_types import Type
from invivo.targets.native.linux.tokio.cells import COMPLETE, Cells
from invivo.targets.native.linux.tokio.objects import MAX_ITEMS, Object, Search

_RX_TASK_SET, _VALUE_SENT, _CLOSED = 1, 2, 4
_READABLE = 1
POLL_EVENTED = "tokio::io::poll_evented::PollEvented"


class Awaited(Enum):
    """What a leaf waits for. Of several leaves, the one that comes first here is shown."""

    MUTEX = auto()
    READ_LOCK = auto()
    WRITE_LOCK = auto()
    PERMIT = auto()
    ROOM = auto()
    TASK = auto()
    REPLY = auto()
    MESSAGE = auto()
    WRITE = auto()
    READ = auto()
    CHILD = auto()
    BARRIER = auto()
    BROADCAST = auto()
    CHANGE = auto()
    NOTIFICATION = auto()
    UNKNOWN = auto()
    TIMER = auto()
    NOTHING = auto()


class Leaf(NamedTuple):
    """A future that awaits no other. Two reads of it are equal unless it has moved on."""

    awaited: Awaited
    # The address of a semaphore, a channel or tasks; or a descriptor or a pid.
    objects: tuple[int, ...] = ()
    address: int = 0
    is_ready: bool = False
    # The data of the waker that it has left. Without one, nobody is polling it.
    waker: int = 0
    has_permits: bool = False  # Some of those that it needs.
    senders: int = 1
    sent: int = 0
    name: str = ""


# The async functions that tell what a semaphore or a `Notify` is part of.
_PURPOSES = {
    Awaited.PERMIT: {"tokio::sync::mutex::": Awaited.MUTEX, "tokio::sync::mpsc::": Awaited.ROOM},
    Awaited.NOTIFICATION: {
        "tokio::sync::barrier::": Awaited.BARRIER,
        "tokio::sync::watch::": Awaited.CHANGE,
    },
}


class Leaves:
    """Reads the leaves that it knows. `callers` are the async functions around one, inner last."""

    def __init__(self, cells: Cells) -> None:
        self._cells = cells
        self._wakers = Search(lambda x: x.template == "core::task::wake::Waker", lambda x: False)
        self._sockets = Search(lambda x: x.template == POLL_EVENTED, lambda x: x.name[:1] == "&")
        self._readers: dict[str, Callable[[Object, list[Object]], Iterator[Leaf]]] = {
            "tokio::sync::batch_semaphore::Acquire": self._acquire,
            "tokio::sync::oneshot::Receiver": self._oneshot,
            "tokio::sync::mpsc::chan::Rx": self._mpsc,
            "tokio::sync::notify::Notified": self._notified,
            "tokio::sync::notify::OwnedNotified": self._notified,
            "tokio::sync::broadcast::Recv": self._broadcast,
            "tokio::runtime::task::join::JoinHandle": self._join_handle,
            "tokio::task::join_set::JoinSet": self._join_set,
            "tokio::time::sleep::Sleep": self._sleep,
            "tokio::time::driver::sleep::Sleep": self._sleep,
            "tokio::runtime::io::scheduled_io::Readiness": self._readiness,
            "tokio::io::driver::scheduled_io::Readiness": self._readiness,
            POLL_EVENTED: self._poll_evented,
            "tokio::process::ChildDropGuard": self._child,
            "core::future::pending::Pending": self._pending,
            "futures_util::future::pending::Pending": self._pending,
        }

    def knows(self, kind: Type) -> bool:
        return kind.template in self._readers

    def read(self, future: Object, callers: list[Object]) -> list[Leaf]:
        return list(self._readers[future.type.template](future, callers))

    def _waker(self, place: Object) -> int:
        return next((each.object["data"].number for each in self._wakers.find(place)), 0)

    def _acquire(self, future: Object, callers: list[Object]) -> Iterator[Leaf]:
        awaited = _purpose(callers, Awaited.PERMIT)
        if any(each.type.template.startswith("tokio::sync::rwlock::") for each in callers[-3:]):
            awaited = Awaited.READ_LOCK if future["num_permits"].number == 1 else Awaited.WRITE_LOCK
        if future["queued"].number:
            lacking = future["node"]["state"].number
            has_permits = lacking < future["num_permits"].number
            leaf = Leaf(awaited, (future["semaphore"].number,), future.address, not lacking)
            yield leaf._replace(waker=self._waker(future["node"]), has_permits=has_permits)

    def _oneshot(self, receiver: Object, callers: list[Object]) -> Iterator[Leaf]:
        if inner := receiver["inner"].content():
            channel = inner.target
            state = channel["data"]["state"].number
            is_ready = bool(state & (_VALUE_SENT | _CLOSED))
            waker = channel["rx_task"]["::RawWaker"]["data"].number if state & _RX_TASK_SET else 0
            yield Leaf(Awaited.REPLY, (channel.address,), 0, is_ready, waker)

    def _mpsc(self, receiver: Object, callers: list[Object]) -> Iterator[Leaf]:
        shared = receiver["inner"].target
        channel = shared["data"]
        sent, senders = channel["tx"]["tail_position"].number, channel["tx_count"].number
        is_ready = sent != channel["rx_fields"]["index"].number or not senders
        # A weak sender can become a real one.
        senders += weak.number if (weak := channel.get("tx_weak_count")) else 0
        waker = self._waker(channel["rx_waker"])
        yield Leaf(
            Awaited.MESSAGE, (shared.address,), 0, is_ready, waker, senders=senders, sent=sent
        )

    def _notified(self, future: Object, callers: list[Object]) -> Iterator[Leaf]:
        awaited = _purpose(callers, Awaited.NOTIFICATION)
        yield Leaf(awaited, waker=self._waker(future["waiter"]))

    def _broadcast(self, future: Object, callers: list[Object]) -> Iterator[Leaf]:
        yield Leaf(Awaited.BROADCAST, waker=self._waker(future["waiter"]))

    def _join_handle(self, handle: Object, callers: list[Object]) -> Iterator[Leaf]:
        if cell := self._cells.of_handle(handle):
            waker = self._waker(cell.object["trailer"]["waker"])
            is_ready = bool(cell.state & COMPLETE)
            yield Leaf(Awaited.TASK, (cell.object.address,), 0, is_ready, waker)

    def _join_set(self, tasks: Object, callers: list[Object]) -> Iterator[Leaf]:
        cells = list(filter(None, map(self._cells.of_handle, handles_in(tasks))))
        addresses = tuple(sorted(each.object.address for each in cells))
        is_ready = not cells or any(each.state & COMPLETE for each in cells)
        waker = self._waker(_lists_of(tasks)["waker"])
        yield Leaf(Awaited.TASK, addresses, 0, is_ready, waker)

    def _sleep(self, future: Object, callers: list[Object]) -> Iterator[Leaf]:
        yield Leaf(Awaited.TIMER, waker=self._waker(future))

    def _readiness(self, future: Object, callers: list[Object]) -> Iterator[Leaf]:
        """It knows only its registration. The socket is a variable of one of its callers."""
        registration, waiter = future["scheduled_io"].number, future["waiter"]
        variables = (x for each in reversed(callers[-5:]) for _name, x in each.parts())
        sockets = (x.object for each in variables for x in self._sockets.find(each))
        own = next((x for x in sockets if _scheduled_io(x).address == registration), None)
        awaited = Awaited.READ if waiter["interest"].number & _READABLE else Awaited.WRITE
        yield Leaf(awaited, _descriptors(own), waker=self._waker(waiter))

    def _poll_evented(self, socket: Object, callers: list[Object]) -> Iterator[Leaf]:
        waiters = _scheduled_io(socket)["waiters"]
        for name, awaited in (("reader", Awaited.READ), ("writer", Awaited.WRITE)):
            if waker := self._waker(waiters[name]):
                yield Leaf(awaited, _descriptors(socket), waker=waker)

    def _child(self, child: Object, callers: list[Object]) -> Iterator[Leaf]:
        processes = Search(lambda x: x.template == "std::process::Child", lambda x: False)
        for found in processes.find(child["inner"]):
            yield Leaf(Awaited.CHILD, (found.object["pid"].number,))

    def _pending(self, future: Object, callers: list[Object]) -> Iterator[Leaf]:
        yield Leaf(Awaited.NOTHING)


def handles_in(tasks: Object) -> Iterator[Object]:
    """The `JoinHandle`s of a `JoinSet`."""
    lists = _lists_of(tasks)
    for name in ("notified", "idle"):
        link = lists[name]["head"].content()
        for _count in range(MAX_ITEMS):
            if link is None:
                break
            yield link.target["value"]["::JoinHandle"]
            link = link.target["pointers"]["next"].content()


def _lists_of(tasks: Object) -> Object:
    return tasks["lists"].target["::ListsInner"]


def _purpose(callers: list[Object], otherwise: Awaited) -> Awaited:
    """The outermost of tokio's own functions decides: a barrier is made of a `watch`."""
    purposes = _PURPOSES[otherwise]
    for each in reversed(callers):
        if not (name := each.type.template).startswith("tokio::"):
            break
        otherwise = next((x for start, x in purposes.items() if name.startswith(start)), otherwise)
    return otherwise


def _scheduled_io(socket: Object) -> Object:
    return socket["registration"]["shared"].target["::ScheduledIo"]


def _descriptors(socket: Object | None) -> tuple[int, ...]:
    source = socket and socket["io"].content()
    descriptor = source and source.get("fd")
    return (descriptor.number,) if descriptor else ()
