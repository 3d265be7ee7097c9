"""Works out who holds a mutex, which Go does not record.

A pending `defer mu.Unlock()` has the mutex's address in it. Otherwise the source tells what a frame
has locked before its line, and Delve where that is.
"""

from collections import defaultdict
from collections.abc import Awaitable, Callable, Iterable, Iterator
from functools import cache
from typing import NamedTuple

from invivo.formats.go_locking import Held
from invivo.formats.go_operands import last_name
from invivo.formats.go_tables import Function
from invivo.targets.runtimes.go.goroutines.blocking import COND_WAIT
from invivo.targets.runtimes.go.goroutines.code import Code, Mention, waiting_call
from invivo.targets.runtimes.go.goroutines.references import References
from invivo.targets.runtimes.go.goroutines.snapshot import Goroutine, Snapshot, Stack

# In one look. Each takes Delve about a millisecond.
MAX_LOOK_UPS = 500
_MOST_GUESSES = 8

BY_DEFER, BY_SOURCE = "its deferred Unlock", "the source"
# The address of the mutex that an expression names in a frame, or None if it is optimised out.
# The last argument is the pointer with which the expression begins, or 0 if that is not known.
Locate = Callable[[Goroutine, int, str, int], Awaitable[int | None]]

_UNLOCKS = {
    "sync.(*Mutex).Unlock": Held.LOCKED,
    "sync.(*Mutex).unlockSlow": Held.LOCKED,
    "internal/sync.(*Mutex).Unlock": Held.LOCKED,
    "internal/sync.(*Mutex).unlockSlow": Held.LOCKED,
    "sync.(*RWMutex).Unlock": Held.LOCKED,
    "sync.(*RWMutex).RUnlock": Held.READ_LOCKED,
    "sync.(*RWMutex).rUnlockSlow": Held.READ_LOCKED,
}
# In a `sync.Cond`: the value in the interface `L`, and a word that has its own address.
_LOCKER, _CHECKER = 8, 48
# The globals without pointers come after the others, and the heap is far away.
_LARGEST_BSS = 1 << 28


class Claim(NamedTuple):
    """A sign that a goroutine holds a mutex. `frame` is the index of the call that locked it."""

    goroutine: Goroutine
    frame: int
    mutex: str
    held: Held
    is_sure: bool
    inferred: str
    root: int = 0  # The `s` of `s.mu`, if a deferred closure has it.

    def mention(self, code: Code) -> Mention:
        return code.mention(self.goroutine.stack.calls[self.frame], self.mutex)


class _Locked(NamedTuple):
    frame: int
    mutex: str
    held: Held  # `RELEASED` if it is on any path.
    is_sure: bool
    deferred_at: frozenset[int]


class Holders:
    """Finds the claims on the mutexes that are waited for.

    `waiters` has, for each one's address, the stacks that wait for it and their expression for it.
    """

    def __init__(
        self,
        snapshot: Snapshot,
        code: Code,
        references: References,
        locate: Locate,
        waiters: dict[int, dict[Stack, str]],
    ) -> None:
        self.claims: dict[int, list[Claim]] = defaultdict(list)
        self.is_cut = False
        self._snapshot = snapshot
        self._code = code
        self._references = references
        self._locate = locate
        names = self._names = {x: set(map(last_name, y.values())) for x, y in waiters.items()}
        self._blocked_on = {stack: x for each in waiters.values() for stack, x in each.items()}
        self._look_ups = 0
        self._unresolved = set(names)
        self._in_source = cache(self._read_source)
        layout = snapshot.memory.layout
        self._globals = [x for x in names if layout.text < x < layout.data[-1].stop + _LARGEST_BSS]
        self._by_allocation: dict[range, list[int]] = defaultdict(list)
        for each in names:
            self._by_allocation[self._allocation(each)].append(each)

    async def find(self) -> None:
        unplaced: list[Claim] = []
        for goroutine in self._snapshot.goroutines:
            for address, claim in self._claims_of(goroutine):
                if address is None:
                    unplaced.append(claim)
                elif address in self._names:
                    await self._add(address, claim)
        if not self._unresolved:
            return
        near = [(each, self._near(each)) for each in unplaced]
        # Where thousands are at one line, the holder is seldom among them.
        near.sort(key=lambda x: (not x[0].is_sure, not x[1], x[0].goroutine.stack.count))
        lost: list[Claim] = []
        for claim, addresses in near:
            if not self._unresolved or self.is_cut:
                return
            address = await self._address(claim.goroutine, claim.frame, claim.mutex, claim.root)
            if address is None:
                lost.append(claim)
                await self._add_by_name(claim, {*addresses, *self._globals})
            elif address in self._names:
                await self._add(address, claim)
        # Optimised code drops its pointer to a mutex that it never unlocks.
        unclaimed = [each for each in self._names if not self.claims.get(each)]
        for claim in lost if len(lost) <= _MOST_GUESSES else ():
            await self._add_by_name(claim, unclaimed)

    async def _add_by_name(self, claim: Claim, addresses: Iterable[int]) -> None:
        for each in addresses:
            if last_name(claim.mutex) in self._names[each]:
                await self._add(each, claim._replace(is_sure=False))

    def _claims_of(self, goroutine: Goroutine) -> Iterator[tuple[int | None, Claim]]:
        locked, calls = self._in_source(goroutine.stack), goroutine.stack.calls
        other_defers: dict[tuple[int, int], tuple[Function, int]] = {}
        for frame, function, captured in self._snapshot.defers(goroutine):
            line = function.start_line
            if (held := _UNLOCKS.get(self._snapshot.wrapped_by(function))) is None:
                other_defers[frame, line] = function, captured
                continue
            own = next((x for x in locked if x.frame == frame and line in x.deferred_at), None)
            if own is None or own.held is not Held.RELEASED:
                # Only the source shows that it has not been unlocked for a while.
                is_sure = self._code.has_source(calls[frame])
                mutex = own.mutex if own else self._deferred_on(function)
                yield captured, Claim(goroutine, frame, mutex, held, is_sure, BY_DEFER)
        for frame, mutex, held, is_sure, lines in locked:
            pending = [other_defers[frame, x] for x in lines if (frame, x) in other_defers]
            if held is not Held.RELEASED and (pending or 0 in lines):
                is_sure = is_sure and (bool(pending) or lines == {0})
                root = self._root(mutex, *pending[0]) if pending else 0
                yield None, Claim(goroutine, frame, mutex, held, is_sure, BY_SOURCE, root)

    def _root(self, mutex: str, closure: Function, captured: int) -> int:
        call = self._snapshot.calls_at(closure.entry)[-1]
        return captured if self._code.first_word(call) == mutex.partition(".")[0] else 0

    async def _add(self, address: int, claim: Claim) -> None:
        if await self._is_released(address, claim):
            return
        self.claims[address].append(claim)
        if claim.is_sure and claim.held is Held.LOCKED:
            self._unresolved.discard(address)

    async def _is_released(self, address: int, claim: Claim) -> bool:
        """Whether a function that the claim's frame has called may have unlocked it."""
        goroutine, memory = claim.goroutine, self._snapshot.memory
        if COND_WAIT in goroutine.stack.functions:
            cond = goroutine.argument_of(COND_WAIT)
            is_a_cond = memory.word(cond + _CHECKER) == cond + _CHECKER
            if not is_a_cond or memory.word(cond + _LOCKER) == address:
                return True
        for each in self._in_source(goroutine.stack):
            is_inner = each.frame < claim.frame and each.held is Held.RELEASED
            if is_inner and await self._address(goroutine, each.frame, each.mutex) in (
                None,
                address,
            ):
                return True
        return False

    async def _address(
        self, goroutine: Goroutine, frame: int, mutex: str, root: int = 0
    ) -> int | None:
        self._look_ups += 1
        self.is_cut = self._look_ups > MAX_LOOK_UPS
        return None if self.is_cut else await self._locate(goroutine, frame, mutex, root)

    def _near(self, claim: Claim) -> list[int]:
        """The mutexes in the objects that the claim's frame points to."""
        pointers = self._references.words_of_frame(claim.goroutine, claim.frame)
        allocations = set(map(self._allocation, set(pointers)))
        return [x for each in allocations for x in self._by_allocation.get(each, ())]

    def _allocation(self, address: int) -> range:
        return self._snapshot.memory.object_at(address) or range(address, address + 1)

    def _read_source(self, stack: Stack) -> list[_Locked]:
        found, waiting = [], stack.calls.index(waiting_call(stack)) if stack.calls else 0
        for frame, call in enumerate(stack.calls):
            if call.function == COND_WAIT:
                continue
            blocked_on = self._blocked_on.get(stack, "") if frame == waiting else ""
            for mutex, facts in self._code.mutexes_at(call, blocked_on).items():
                kinds = {each.held for each in facts}
                if touched := kinds - {Held.NOT}:
                    held = max(touched, key=lambda each: each.value)
                    lines = frozenset(x.deferred_at for x in facts if x.held is not Held.NOT)
                    found.append(_Locked(frame, mutex, held, len(kinds) == 1, lines))
        return found

    def _deferred_on(self, function: Function) -> str:
        call = self._snapshot.calls_at(function.entry)[-1]
        return self._code.receiver(call, "Unlock", "RUnlock")
