"""What each goroutine waits for: the edges of the wait graph."""

import dataclasses
import re
from collections import defaultdict
from functools import cache

from invivo.formats.go_globals import GoGlobals
from invivo.formats.go_tables import Call
from invivo.targets.api.model import Wait, WaitKind
from invivo.targets.runtimes.go.goroutines import outside
from invivo.targets.runtimes.go.goroutines.blocking import LOCKS, WITHOUT_OWNERS, On, blocked_on
from invivo.targets.runtimes.go.goroutines.code import Code, waiting_call
from invivo.targets.runtimes.go.goroutines.events import EventWaits
from invivo.targets.runtimes.go.goroutines.holders import Locate
from invivo.targets.runtimes.go.goroutines.locks import LockWaits
from invivo.targets.runtimes.go.goroutines.snapshot import Goroutine, Snapshot, Stack, Status
from invivo.targets.runtimes.go.reader import MAIN

IDLE = Wait(WaitKind.IDLE, "")
_ACCEPT = "internal/poll.(*FD).Accept"
# Without the user's code below them, these only wait for a connection's next request or reply.
_KEEPS_A_CONNECTION = re.compile(
    r"net/http\.\(\*(?:conn\)\.serve|connReader\)\.backgroundRead|persistConn\)\.\w+Loop)$"
    r"|.*http2\w*\.?\(\*\w*(?:serverConn\)\.(?:serve|readFrames)|ClientConn\)\.readLoop)$"
)
_SERVES_A_REQUEST = "net/http.serverHandler.ServeHTTP"
_HOUSEKEEPING = "os/signal.loop", "context.(*cancelCtx).propagateCancel.func2"
_AWAITS_COPIES = "os/exec.(*Cmd).awaitGoroutines"


class Waits:
    """The waits of all the goroutines in a snapshot. `users` are the calls in the user's code."""

    def __init__(
        self, snapshot: Snapshot, code: Code, variables: GoGlobals, users: set[Call]
    ) -> None:
        self._snapshot = snapshot
        self._code = code
        self._users = users
        self._is_housekeeping = cache(self._read_is_housekeeping)
        self._is_a_worker = cache(self._read_is_a_worker)
        self._events = EventWaits(snapshot, code, variables)
        self._deadlines = outside.Deadlines(snapshot)
        self._copiers: dict[int, list[int]] = defaultdict(list)
        self.locks = LockWaits(snapshot, code, variables, users)

    async def find(self, locate: Locate) -> dict[int, Wait | None]:
        await self.locks.find(self._events.references, locate)
        goroutines = self._snapshot.goroutines
        for each in goroutines:
            if "os/exec.(*Cmd).Start.func2" in each.stack.functions:
                parent = self._snapshot.memory.field(each.address, "g.parentGoid")
                self._copiers[parent].append(each.id)
        waits = {each.id: self._of(each) for each in goroutines}
        workers = {x.id for x in goroutines if x.id != MAIN and self._waits_for_work(x)}
        return waits | dict.fromkeys(workers - _awaited(waits, workers), IDLE)

    def _of(self, goroutine: Goroutine) -> Wait | None:
        on, functions = blocked_on(goroutine), goroutine.stack.functions
        if on in LOCKS:
            return self.locks.waits[goroutine.id]
        if self._is_housekeeping(goroutine.stack) and goroutine.id != MAIN:
            return IDLE
        if goroutine.status is Status.SYSCALL:
            return outside.in_a_system_call(self._snapshot.pid, goroutine)
        if on is None or on in WITHOUT_OWNERS:
            return on and WITHOUT_OWNERS[on]
        if on is On.POLL:
            if _ACCEPT in functions:
                return Wait(WaitKind.IDLE, "accept")
            return outside.in_the_poller(self._snapshot, goroutine)
        if self._events.is_for_a_signal(goroutine):
            return Wait(WaitKind.IDLE, "a signal")
        if _AWAITS_COPIES in functions:
            wait = Wait(WaitKind.EVENT, "the end of the command's input and output", is_open=True)
            return wait.with_owners(self._copiers[goroutine.id])
        wait = self._events.of(goroutine, on)
        if "Done()" in wait.what and not wait.has_timeout:
            ends = self._deadlines.ends_one_of(goroutine, self._events.channels_of(goroutine))
            return dataclasses.replace(wait, has_timeout=True) if ends else wait
        return wait

    def _waits_for_work(self, goroutine: Goroutine) -> bool:
        on = blocked_on(goroutine)
        if on not in (On.RECEIVE, On.SELECT, On.COND) or not self._is_a_worker(goroutine.stack):
            return False
        is_a_librarys = self._users.isdisjoint(goroutine.stack.calls)
        return on is On.COND or is_a_librarys or self._events.only_receives(goroutine)

    def _read_is_a_worker(self, stack: Stack) -> bool:
        """Whether it waits at the top of the loop that is all that it does, or in a library's."""
        call = waiting_call(stack)
        if self._users.isdisjoint(stack.calls):
            return _SERVES_A_REQUEST not in stack.functions
        is_called = _SERVES_A_REQUEST in stack.functions or "testing.tRunner" in stack.functions
        return call in self._users and not is_called and self._code.is_head_of_a_loop(call)

    def _read_is_housekeeping(self, stack: Stack) -> bool:
        if not (self._users.isdisjoint(stack.calls) and stack.is_whole):
            return False
        if _SERVES_A_REQUEST in stack.functions:
            return False
        outermost = [each.function for each in stack.calls[-4:]]
        if all(each.startswith(("runtime.", "unique.")) for each in stack.functions):
            return True
        return any(x in _HOUSEKEEPING or _KEEPS_A_CONNECTION.match(x) for x in outermost)


def _awaited(waits: dict[int, Wait | None], workers: set[int]) -> set[int]:
    """The goroutines that any but these workers wait for, directly or not."""
    found: set[int] = set()
    waiting = [each for number, each in waits.items() if number not in workers]
    while waiting:
        wait = waiting.pop()
        owners = set(wait.owners if wait else ()) - found
        found |= owners
        waiting += (waits.get(each) for each in owners & workers)
    return found
