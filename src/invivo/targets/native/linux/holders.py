"""Infers who holds the locks that record no owner: from guards, from drops and from the source."""

import re
from collections.abc import Collection, Sequence
from contextlib import suppress
from itertools import groupby
from typing import Any, NamedTuple

from invivo.core.errors import InvivoError
from invivo.core.expressions import nodes, parse
from invivo.formats.c_statements import ends_before, without_comments
from invivo.formats.landing_pads import landing_pad
from invivo.formats.lock_calls import Locking, locking_at
from invivo.targets.api.model import Frame, Thread
from invivo.targets.native.linux.primitives import (
    Primitive,
    library_calls,
    primitive_among,
    primitive_of,
)
from invivo.targets.native.symbols.gdb.stacks import Unwinder

EXCLUSIVE, SHARED = "exclusive", "shared"

_MAX_FRAMES = 64
_GUARD, _SOURCE = "a guard", "the source"
# A thread that was woken from a condition waits for the mutex.
_WITH_THE_USERS_LOCK = Primitive.CONDITION, Primitive.MUTEX
_LOCKING_GUARD = re.compile(r"(?:lock_guard|scoped_lock)\b.*::(?:lock_guard|scoped_lock)\b")


class Claim(NamedTuple):
    """Evidence that a thread holds the lock, or an end of the channel, at `start`."""

    thread: int
    start: int
    size: int
    role: str
    # False if the thread may have let go of it since.
    is_sure: bool
    inferred: str

    def covers(self, address: int) -> bool:
        return 0 <= address - self.start < self.size


class Holders:
    """Finds the claims of the threads of one snapshot. `awaited` has the locks that matter."""

    def __init__(self, unwinder: Unwinder, awaited: Collection[int]) -> None:
        self._unwinder = unwinder
        self._ask = unwinder.reader.ask
        self._awaited = list(awaited)
        self._lockings: dict[tuple[str, int, int], Locking] = {}
        self._pads: dict[int, int | None] = {}

    async def claims_of(self, thread: Thread) -> list[Claim]:
        self._unwinder.look_at(thread.id)
        frames = thread.frames[:_MAX_FRAMES]
        calls = library_calls(thread)
        waits = [each for each in calls if primitive_of(each.function) is Primitive.CONDITION]
        claims, cleaned = await self._dropped(thread.id, frames, waits)
        own = [x for x in frames if x.file and not x.library and x.address not in cleaned]
        found = await self._ask("held_guards", indexes=[each.index for each in own]) if own else []
        released: list[int | None] = []
        for frame, variables in zip(own, found, strict=True):
            if frame.file.endswith(".rs"):
                held = self._rust_guards(thread.id, frame, variables["guards"])
            else:
                held = await self._c_locks(thread, frame, variables, released)
            claims += [x for x in held if x.start not in released]
            if None in released:
                claims = _doubted(claims)
        # A condition's wait has let go of one lock. Landing pads say which, but not parking_lot's.
        is_known = any(released) or (
            cleaned and not any("parking_lot" in x.function for x in waits)
        )
        is_its_own = primitive_among(x.function for x in calls) in _WITH_THE_USERS_LOCK
        return _doubted(claims) if waits and is_its_own and not is_known else claims

    async def _dropped(
        self, tid: int, frames: Sequence[Frame], waits: Sequence[Frame]
    ) -> tuple[list[Claim], set[int | None]]:
        """The claims of the Rust frames that have a landing pad, and the addresses of those."""
        # The frames of inlined functions share their caller's address.
        real = [list(group)[-1] for _address, group in groupby(frames, key=lambda x: x.address)]
        pads = {each.index: pad for each in real[1:] if (pad := self._pad_of(each))}
        cleaned = {each.address for each in real if each.index in pads}
        if not pads:
            return [], cleaned
        found = await self._ask("dropped", pads=list(pads.items()), locks=self._awaited)
        # The guard that a wait has unlocked is in the wait's frames, or in their first caller.
        unlocked = -1
        if waits:
            unlocked = max(waits[-1].index, next((x for x in pads if x > waits[0].index), -1))
        claims = [
            Claim(tid, start, size, role, is_sure, _GUARD)
            for index, holds in zip(pads, found, strict=True)
            for (start, size, role), is_sure in holds
            if index > unlocked or role != EXCLUSIVE
        ]
        return claims, cleaned

    def _pad_of(self, frame: Frame) -> int | None:
        address, reader = frame.address or 0, self._unwinder.reader
        if address not in self._pads:
            module = reader.modules.at(address)
            self._pads[address] = None
            if module and module.binary and module.binary.is_rust:
                index = module.section(".eh_frame_hdr")
                self._pads[address] = landing_pad(module.stored, index.start, address)
        return self._pads[address]

    def _rust_guards(self, tid: int, frame: Frame, guards: list[dict[str, Any]]) -> list[Claim]:
        """A variable still shows after it was moved, so the source must show no such use."""
        lines, claims = self._lines(frame), []
        for guard in guards:
            text = without_comments("\n".join(lines[guard["line"] : frame.line]))
            name = re.escape(guard["name"])
            if not re.search(rf"\bdrop\({name}\)", text):
                moves = (
                    rf"(?<![*&.\w])(?<!&mut ){name}\b(?![.\[])|\b{name}\.(?:unwrap|expect|ok|into)"
                )
                is_sure = bool(lines) and not re.search(moves, text)
                claims += [Claim(tid, x, y, role, is_sure, _GUARD) for x, y, role in guard["holds"]]
        return claims

    async def _c_locks(
        self, thread: Thread, frame: Frame, variables: dict[str, Any], released: list[int | None]
    ) -> list[Claim]:
        """This adds to `released` the locks that the frame has unlocked for its callers."""
        at, lines, line = thread.frames.index(frame), self._lines(frame), frame.line or 0
        callees = [each.function for each in thread.frames[max(at - 2, 0) : at] if each.library]
        guards = [each for each in variables["guards"] if each["line"] < line]
        is_locking = len(guards) == len(variables["guards"]) and any(
            map(_LOCKING_GUARD.search, callees)
        )
        # The last one may be the one that is being constructed, over several lines.
        if guards and is_locking and not ends_before(lines, guards[-1]["line"], line):
            guards.pop()
        holds = (hold for each in guards for hold in each["holds"])
        claims = [Claim(thread.id, start, size, role, True, _GUARD) for start, size, role in holds]
        key = frame.file, variables["start"], line
        if key not in self._lockings:
            self._lockings[key] = locking_at(lines, *key[1:])
        locking = self._lockings[key]
        readable = {each["name"] for each in variables["guards"]}
        held = [each for each in locking.held if (each.guard or each.expression) not in readable]
        spans = await self._spans(frame, [*(x.expression for x in held), *locking.released])
        for each, span in zip(held, spans, strict=False):
            if span:
                start, size, is_a_lock = span
                role, is_sure = SHARED if each.is_shared else EXCLUSIVE, each.is_sure and is_a_lock
                claims.append(Claim(thread.id, start, size, role, is_sure, _SOURCE))
        released += [each and each[0] for each in spans[len(held) :]]
        # At the end of a block, the guards go one by one, and all stay in scope.
        return _doubted(claims) if at and "::~" in thread.frames[at - 1].function else claims

    async def _spans(self, frame: Frame, texts: Sequence[str]) -> list[Any]:
        trees = {}
        for each in texts:
            with suppress(InvivoError):
                trees[each] = nodes.to_data(parse(each).tree)
        if not trees:
            return [None] * len(texts)
        found = await self._ask("locks_named", frame=frame.index, trees=list(trees.values()))
        return list(map(dict(zip(trees, found, strict=True)).get, texts))

    def _lines(self, frame: Frame) -> Sequence[str]:
        return () if frame.stale else self._unwinder.sources.text(frame.file).lines


def _doubted(claims: list[Claim]) -> list[Claim]:
    return [each._replace(is_sure=False) for each in claims]
