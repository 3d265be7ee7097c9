"""The waits for `sync.Mutex`, `sync.RWMutex` and `sync.Once`."""

import dataclasses
import os
from collections import defaultdict
from collections.abc import Iterable
from functools import cache

from invivo.formats.go_globals import GoGlobals
from invivo.formats.go_locking import Held
from invivo.formats.go_tables import Call
from invivo.targets.api.model import Wait, WaitKind
from invivo.targets.runtimes.go.goroutines.blocking import LOCKS, On, address_of, blocked_on
from invivo.targets.runtimes.go.goroutines.code import Code, waiting_call
from invivo.targets.runtimes.go.goroutines.holders import MAX_LOOK_UPS, Claim, Holders, Locate
from invivo.targets.runtimes.go.goroutines.references import References
from invivo.targets.runtimes.go.goroutines.snapshot import Goroutine, Snapshot, Stack

MAX_OWNERS = 64
_MAX_NOTES = 3

_ONCE = "sync.(*Once).doSlow"
_MUTEX_BYTES, _RW_MUTEX_BYTES = 8, 24
_LOCKED = 1


class LockWaits:
    """The edges of the goroutines that wait for a mutex."""

    def __init__(
        self, snapshot: Snapshot, code: Code, variables: GoGlobals, users: set[Call]
    ) -> None:
        self.waits: dict[int, Wait] = {}
        self.notes: list[str] = []
        self._snapshot = snapshot
        self._code = code
        self._variables = variables
        self._users = users
        self._expression = cache(self._read_expression)
        self._waiters: dict[int, list[Goroutine]] = defaultdict(list)
        self._claims: dict[int, list[Claim]] = {}
        for each in snapshot.goroutines:
            if (on := blocked_on(each)) and on in LOCKS:
                self._waiters[address_of(each, on)].append(each)

    async def find(self, references: References, locate: Locate) -> None:
        if not self._waiters:
            return
        waiters = {
            address: {x: self._written(address, x) for x in {each.stack for each in goroutines}}
            for address, goroutines in self._waiters.items()
        }
        holders = Holders(self._snapshot, self._code, references, locate, waiters)
        await holders.find()
        if holders.is_cut:
            self.notes.append(f"only {MAX_LOOK_UPS} frames were searched for holders of mutexes")
        for address, goroutines in self._waiters.items():
            self._add(address, goroutines, holders.claims.get(address, []))

    def open_those_handed_over(self, goroutines: Iterable[int]) -> bool:
        """Any goroutine may unlock a mutex. So one is no part of a deadlock if its package has
        code that unlocks it without having locked it. Returns whether any was."""
        was_any = False
        for number in goroutines:
            if any(map(self._may_be_handed_over, self._claims.get(number, ()))):
                self.waits[number] = dataclasses.replace(self.waits[number], is_open=True)
                self._claims[number], was_any = [], True
        return was_any

    def _add(self, address: int, waiters: list[Goroutine], claims: list[Claim]) -> None:
        state = self._snapshot.memory.read(address, 4)
        writer = next((each for each in waiters if blocked_on(each) is On.READERS), None)
        # A mutex counts its waiters. Readers have a count of their own.
        is_corrupt = state == bytes(4) and any(blocked_on(x) is not On.WRITER for x in waiters)
        is_locked = bool(state and state[0] & _LOCKED)
        writing = _best([x for x in claims if x.held is Held.LOCKED and is_locked and not writer])
        reading = _best([x for x in claims if x.held is Held.READ_LOCKED and is_locked])
        known: dict[tuple[Stack, bool], Wait] = {}
        for each in waiters:
            own = reading if each is writer else writing
            if (key := (each.stack, each is writer)) not in known:
                wait = Wait(WaitKind.LOCK, self._name(address, each.stack))
                if writer and each is not writer and not is_corrupt:
                    wait = dataclasses.replace(wait, owner=writer.id, held_as=_turn(wait.what))
                known[key] = self._owned(wait, address, own) if own else wait
            self.waits[each.id], self._claims[each.id] = known[key], own
        if len(self.notes) < _MAX_NOTES and (is_corrupt or is_locked):
            waiter = writer or waiters[0]
            if is_corrupt:
                name = self.waits[waiter.id].what
                self.notes.append(f"{name} has no known holder: it was overwritten while locked")
            elif not any(each.is_sure for each in self._claims[waiter.id]):
                self.notes.append(self._without_a_holder(waiter))

    def _owned(self, wait: Wait, address: int, claims: list[Claim]) -> Wait:
        first = claims[0]
        is_shared = first.held is Held.READ_LOCKED
        # Of two that seem to hold it alone, one does not.
        is_open = not first.is_sure or (len(claims) > 1 and not is_shared)
        sizes = _MUTEX_BYTES, _RW_MUTEX_BYTES
        is_global = any(self._variables.name_at(address, each) == wait.what for each in sizes)
        call = first.goroutine.stack.calls[first.frame]
        is_named = first.mutex and call in self._users and not is_global
        held_as = self._code.name_of(call, first.mutex) if is_named else ""
        if is_shared:
            held_as = f"a read lock on {held_as or wait.what}"
        elif held_as == wait.what:
            held_as = ""
        wait = dataclasses.replace(wait, is_open=is_open, inferred=first.inferred, held_as=held_as)
        # Each reader is needed, so any of them will do. A rare stack is the likelier to be stuck.
        ranked = sorted(claims, key=lambda x: (x.goroutine.stack.count, x.goroutine.id))
        return wait.with_owners([each.goroutine.id for each in ranked[:MAX_OWNERS]])

    def _name(self, address: int, stack: Stack) -> str:
        is_rw = any(each.startswith("sync.(*RWMutex)") for each in stack.functions)
        size = _RW_MUTEX_BYTES if is_rw else _MUTEX_BYTES
        expression, call = self._expression(stack), waiting_call(stack)
        own = self._variables.name_at(address, size)
        if own and not expression.startswith(f"{own}."):
            return own
        if not expression:
            return f"the mutex at {address:#x}"
        if _ONCE not in stack.functions:
            expression = self._code.name_of(call, expression)
        return expression if call in self._users else f"{expression} of {_short(call)}"

    def _written(self, address: int, stack: Stack) -> str:
        """On a line that locks several, only a global's name tells which this is."""
        return self._expression(stack) or self._name(address, stack)

    def _read_expression(self, stack: Stack) -> str:
        call = waiting_call(stack)
        inside = [each.function for each in stack.calls[: stack.calls.index(call)]]
        if _ONCE in inside:
            return self._code.receiver(call, "Do")
        if cond := "sync.(*Cond).Wait" in inside and self._code.receiver(call, "Wait"):
            return f"{cond}.L"
        return self._code.receiver(call, "Lock", "RLock")

    def _may_be_handed_over(self, claim: Claim) -> bool:
        call = claim.goroutine.stack.calls[claim.frame]
        if call.function == _ONCE:
            return False
        own = claim.mention(self._code)
        package = self._code.package(os.path.dirname(call.file))
        return any(package.may_be_one(each, own) for each in package.given_up)

    def _without_a_holder(self, waiter: Goroutine) -> str:
        call, name = waiting_call(waiter.stack), self.waits[waiter.id].what
        if not self._code.has_source(call):
            return f"who holds {name} is not certain without {call.file} as it was built"
        own = self._code.mention(call, self._expression(waiter.stack))
        package = self._code.package(os.path.dirname(call.file))
        leaks = (each for each in package.leaks if package.may_be_one(each.mutex, own))
        places = [f"{os.path.basename(x.file)}:{x.line}" for x in leaks]
        if places:
            return (
                f"{name} may never have been unlocked: {' or '.join(places[:3])} leaves it locked"
            )
        if self._claims[waiter.id]:
            return f"who holds {name} is only a guess from the source"
        return f"no stack shows who locked {name}: that function may have returned"


def _best(claims: list[Claim]) -> list[Claim]:
    """One for each goroutine, and only the sure ones if there are any."""
    sure = [each for each in claims if each.is_sure]
    return list({each.goroutine.id: each for each in sure or claims}.values())


def _turn(name: str) -> str:
    return f"the next turn at {name}"


def _short(call: Call) -> str:
    return call.function.rpartition("/")[2]
