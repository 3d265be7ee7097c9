"""Who could end a wait that records no owner."""

import re
from array import array
from collections import defaultdict
from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

from invivo.formats.c_statements import ends_before
from invivo.targets.api.model import Frame, Thread
from invivo.targets.native.image import read_word
from invivo.targets.native.linux.holders import EXCLUSIVE, SHARED, Claim, Holders
from invivo.targets.native.linux.primitives import LOCKS, Primitive, primitive_of
from invivo.targets.native.linux.waiters import Waiter, needs_a_holder
from invivo.targets.native.symbols.gdb.stacks import Unwinder

MAX_LIKELY = 64
_FRAMES_SEARCHED = 4
# The bytes before the value of an `Arc`.
_ARC_COUNTS = 16
_LARGEST_CLOSURE = 128
_SPAWN = re.compile(r"[^<]*spawn_unchecked")
_OTHER_END = {Primitive.RECEIVE: "sender", Primitive.SEND: "receiver"}


class Owners(NamedTuple):
    """Threads that could end a wait, and what that was inferred from."""

    ids: Sequence[int] = ()
    inferred: str = ""
    is_open: bool = False
    # They do not hold the lock, but are ahead in its queue.
    are_waiting: bool = False


class OwnerSearch:
    """Infers the owners for the waits of one snapshot."""

    def __init__(
        self, unwinder: Unwinder, threads: Sequence[Thread], waiters: Sequence[Waiter]
    ) -> None:
        self._unwinder = unwinder
        self._threads = threads
        self._waiters = waiters
        self._waiting = {each.thread.id: each for each in waiters}
        snapshot = unwinder.snapshot
        is_cut = any(unwinder.lacks_registers(x.id) or x.id in snapshot.restless for x in threads)
        self._sees_all = len(threads) >= len(snapshot.thread_ids) and not is_cut
        # Then doubts about an owner do not matter: the process is stuck for good, whoever it is.
        self._all_are_stuck = (
            self._sees_all
            and len(waiters) == len(threads)
            and not any(x.has_timeout or x.on is Primitive.SEMAPHORE for x in waiters)
            and all(x.is_private or x.on is Primitive.JOIN for x in waiters)
        )
        self._claims: list[Claim] | None = None
        self._known: dict[tuple[Primitive, int], Owners] = {}

    async def owners_of(self, waiter: Waiter) -> Owners:
        if waiter.thread.id in self._unwinder.snapshot.restless:
            return Owners()
        key = waiter.on, waiter.blocked.address
        if key not in self._known or not waiter.blocked.address:
            self._known[key] = await self._search(waiter)
        return self._known[key]

    async def _search(self, waiter: Waiter) -> Owners:
        address = waiter.blocked.address
        if needs_a_holder(waiter):
            claims = [each for each in await self._all_claims() if each.covers(address)]
            return (
                self._holders(waiter, claims) if waiter.on in LOCKS else self._ends(waiter, claims)
            )
        if waiter.on is Primitive.SCOPE:
            return await self._scoped(waiter)
        if waiter.on is Primitive.ONCE and address:
            return await self._running_once(address)
        if waiter.on is Primitive.STATIC:
            return await self._initialising(address)
        if waiter.on is Primitive.FUTURE and address:
            others = self._not_waiting_like(waiter)[:MAX_LIKELY]
            reaching = [x.id for x in others if await self._reaches(x, address, _own_frames(x))]
            return Owners(reaching, "its variables", is_open=True)
        return Owners()

    async def _all_claims(self) -> list[Claim]:
        if self._claims is None:
            wanted = {each.blocked.address for each in self._waiters if needs_a_holder(each)}
            holders = Holders(self._unwinder, wanted)
            self._claims = [x for each in self._threads for x in await holders.claims_of(each)]
        return self._claims

    def _holders(self, waiter: Waiter, claims: list[Claim]) -> Owners:
        is_sure = any(each.is_sure for each in claims)
        # The true holder could be a thread whose frames are not all known.
        claims = [x for x in claims if x.is_sure or (not is_sure and self._sees_all)]
        if not is_sure and not self._all_are_stuck:
            # A thread that waits for a lock has most likely let go of it.
            waiting = {x.thread.id for x in self._waiters if x.blocked[:2] == waiter.blocked[:2]}
            claims = [each for each in claims if each.thread not in waiting]
        by_role: dict[str, dict[int, None]] = defaultdict(dict)
        for each in claims:
            by_role[each.role][each.thread] = None
        holders, readers = list(by_role[EXCLUSIVE]), list(by_role[SHARED])
        # Claims that cannot all be true say nothing.
        if not claims or (holders and len({*holders, *readers}) > 1):
            return Owners()
        found = Owners(holders or readers, claims[0].inferred, not (is_sure or self._all_are_stuck))
        if holders or waiter.on is not Primitive.READ_LOCK:
            return found
        # Readers keep out another reader only if a writer waits for them.
        writers = (x for x in self._waiters if x.on is Primitive.WRITE_LOCK)
        ahead = [x.thread.id for x in writers if claims[0].covers(x.blocked.address)]
        return found._replace(ids=ahead[:1], are_waiting=True) if ahead else Owners()

    def _ends(self, waiter: Waiter, claims: list[Claim]) -> Owners:
        """The threads with the other end of a channel. The waiter's own counts last."""
        ids = {x.thread: None for x in claims if x.role == _OTHER_END[waiter.on]}
        others = [x.id for x in self._not_waiting_like(waiter) if x.id in ids]
        if not others and waiter.thread.id in ids and len(ids) == 1:
            others = [waiter.thread.id]
        return Owners(others[:MAX_LIKELY], "its variables", not self._all_are_stuck)

    async def _scoped(self, waiter: Waiter) -> Owners:
        """A scoped thread's first frames lead to its closure, its packet, and then its scope."""
        read, scope = self._unwinder.snapshot.read, waiter.blocked.address

        def words_at(address: int) -> Sequence[int]:
            data = read(address, _LARGEST_CLOSURE)
            return array("Q", data[: len(data) // 8 * 8])

        def is_its_packet(address: int) -> bool:
            # It is in an `Arc`, which the thread shares with its handle.
            counts, members = (words := words_at(address))[:2], words[2:6]
            return list(counts) in ([1, 1], [2, 1]) and scope - _ARC_COUNTS in members

        others = [x for x in self._threads if x is not waiter.thread and not x.is_main]
        ids = []
        for thread in others if scope else ():
            for frame in [x for x in thread.frames if _SPAWN.match(x.function)][-1:]:
                near = set(await self._words_in(thread, frame))
                if any(map(is_its_packet, near.union(*map(words_at, near)))):
                    ids.append(thread.id)
        # The scope counts its threads, in one of its first two words.
        if ids and len(ids) in (read_word(read, scope), read_word(read, scope + 8)):
            return Owners(ids)
        return Owners((ids or [x.id for x in others])[:MAX_LIKELY], "its stack", is_open=True)

    async def _running_once(self, address: int) -> Owners:
        """The one thread that is in an initialiser, and has this flag's address in that call."""
        ids = set()
        for thread in self._threads:
            waiter = self._waiting.get(thread.id)
            outer = thread.frames[len(waiter.calls) if waiter else 1 :]
            for callee, frame in pairwise((*thread.frames[:1], *outer)):
                is_nameless = frame.library and not frame.is_named and not callee.library
                may_be_it = is_nameless or primitive_of(frame.function) is Primitive.ONCE
                if may_be_it and address in await self._words_in(thread, frame):
                    ids.add(thread.id)
        return Owners(list(ids), "its stack") if len(ids) == 1 else Owners()

    async def _initialising(self, address: int) -> Owners:
        """The thread that is inside the declaration of the static variable at this address."""
        places = {
            (frame.file, frame.function)
            for each in self._waiters
            if each.on is Primitive.STATIC
            for frame in each.thread.user_frames[:1]
        }
        ids = set()
        for thread in self._threads:
            waiter = self._waiting.get(thread.id)
            frames = thread.user_frames[1 if waiter and waiter.on is Primitive.STATIC else 0 :]
            for frame in (x for x in frames if (x.file, x.function) in places):
                static = await static_declared_in(self._unwinder, thread, frame)
                if static and static[1] == address:
                    ids.add(thread.id)
        return Owners(list(ids), "its stack") if len(ids) == 1 else Owners()

    def _not_waiting_like(self, waiter: Waiter) -> list[Thread]:
        def waits_alike(thread: Thread) -> bool:
            other = self._waiting.get(thread.id)
            return other is not None and other.blocked[:2] == waiter.blocked[:2]

        return [each for each in self._threads if not waits_alike(each)]

    async def _words_in(self, thread: Thread, frame: Frame) -> list[int]:
        self._unwinder.look_at(thread.id)
        return list(await self._unwinder.reader.ask("frame_words", index=frame.index))

    async def _reaches(self, thread: Thread, address: int, frames: Sequence[Frame]) -> bool:
        if not frames:
            return False
        self._unwinder.look_at(thread.id)
        indexes = [each.index for each in frames]
        name, is_global = await self._unwinder.reader.ask(
            "name_object", address=address, indexes=indexes
        )
        return bool(name) and not is_global


async def static_declared_in(
    unwinder: Unwinder, thread: Thread, frame: Frame
) -> tuple[str, int] | None:
    """The name and the address of the static variable whose declaration a frame is in."""
    if not frame.file or not frame.line:
        return None
    unwinder.look_at(thread.id)
    statics = await unwinder.reader.ask("statics", index=frame.index)
    before = [each for each in statics if each[2] <= frame.line]
    if not before:
        return None
    name, address, line = max(before, key=lambda each: each[2])
    lines = () if frame.stale else unwinder.sources.text(frame.file).lines
    is_inside = line == frame.line or (lines and not ends_before(lines, line, frame.line))
    return (name, address) if is_inside else None


def _own_frames(thread: Thread) -> list[Frame]:
    return [each for each in thread.user_frames if each.file][:_FRAMES_SEARCHED]
