"""Finds the goroutines that could end a wait for a channel, a wait group or a `Cond`."""

from collections import defaultdict
from collections.abc import Collection, Iterable
from functools import cache, cached_property

from invivo.formats.go_operands import Use
from invivo.targets.runtimes.go.goroutines.code import Code
from invivo.targets.runtimes.go.goroutines.memory import words
from invivo.targets.runtimes.go.goroutines.snapshot import Goroutine, Snapshot, Stack, Status

# With more goroutines than this to search, only one pointer is followed from their frames.
_MOST_SEARCHED_DEEPLY = 500
# How much is read of a struct or closure on the stack, whose size is not known.
_OBJECT_BYTES = 64


class References:
    """Who refers to what. As for the collector, only the pointers that are still needed count."""

    def __init__(self, snapshot: Snapshot, code: Code, wanted: set[int]) -> None:
        self._snapshot = snapshot
        self._memory = snapshot.memory
        self._code = code
        self._live_at = cache(snapshot.tables.live_pointers)
        self._slots = cache(self._read_slots)
        self._inside = cache(self._allocations_in)
        self._reached = cache(self._reached_by_users)
        self._in_frames: dict[int, list[Goroutine]] = defaultdict(list)
        for each in snapshot.goroutines if wanted else ():
            for address in wanted.intersection(self._own_words(each)):
                self._in_frames[address].append(each)

    def in_frames(self, address: int) -> list[Goroutine]:
        """Those that have one of the wanted addresses in a frame."""
        return self._in_frames.get(address, [])

    def users(self, address: int, uses: Collection[Use], is_global: bool) -> list[Goroutine]:
        """Those that are in a function with one of these uses, and can reach the address."""
        if is_global:
            return [x for use in uses for x in self._by_use.get(use, ())]
        start = self._memory.object_at(address).start or address
        return [x for use in uses for x in self._reached(use).get(start, ())]

    def does(self, goroutine: Goroutine, verbs: Collection[object]) -> bool:
        return any(x.verb in verbs for call in goroutine.stack.calls for x in self._code.uses(call))

    def words_of_frame(self, goroutine: Goroutine, frame: int) -> Iterable[int]:
        """Its arguments are saved in the frame of its caller."""
        extents = goroutine.stack.extents
        end = next((x.stop for x in extents if x.start == extents[frame].stop), extents[frame].stop)
        return words(goroutine.content[extents[frame].start : end])

    @cached_property
    def _by_use(self) -> dict[Use, list[Goroutine]]:
        of_a_stack = cache(lambda stack: {x for y in stack.calls for x in self._code.uses(y)})
        found = defaultdict(list)
        for each in self._snapshot.goroutines:
            for use in of_a_stack(each.stack):
                found[use].append(each)
        return found

    def _reached_by_users(self, use: Use) -> dict[int, list[Goroutine]]:
        """By the start of each allocation, the users that have a way to it."""
        users, found = self._by_use.get(use, ()), defaultdict(list)
        for each in users:
            reached = self._allocations(self._own_words(each))
            for _ in range(2 if len(users) <= _MOST_SEARCHED_DEEPLY else 1):
                reached |= {inner for outer in reached for inner in self._inside(outer)}
            for allocation in reached:
                found[allocation.start].append(each)
        return found

    def _allocations_in(self, allocation: range) -> set[range]:
        return self._allocations(self._memory.words_of(allocation))

    def _allocations(self, pointers: Iterable[int]) -> set[range]:
        return set(filter(None, map(self._memory.object_at, set(pointers))))

    def _own_words(self, goroutine: Goroutine) -> Iterable[int]:
        content = goroutine.content
        if goroutine.status not in (Status.WAITING, Status.SYSCALL):
            # It can be between the points for which the compiler has listed the pointers.
            return words(content)
        found = list(map(goroutine.word_at, self._slots(goroutine.stack)))
        for offset in [each - goroutine.sp for each in found]:
            if goroutine.has(offset):
                found += words(content[offset : offset + _OBJECT_BYTES])
        return found

    def _read_slots(self, stack: Stack) -> list[int]:
        calls = zip(stack.calls, stack.extents, stack.pcs, strict=True)
        frames = {(x.stop, pc) for call, x, pc in calls if not call.function.startswith("runtime.")}
        return [end + each for end, pc in frames for each in self._live_at(pc)]
