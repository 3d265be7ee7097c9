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
_UNLOCKED = re.compile(r"<?lock_api::.*::(?:unlocked|bump)")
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
        described = list(zip(own, found, strict=True))
        if not claims and not any(self._may_hold(*each) for each in described):
            return []
        released: list[int | None] = []
        for frame, variables in described:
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
        is_lent = any(_UNLOCKED.match(each.function) for each in frames)
        return _doubted(claims) if is_lent or (waits and is_its_own and not is_known) else claims

    def _may_hold(self, frame: Frame, variables: dict[str, Any]) -> bool:
        spans = (hold[:2] for each in variables["guards"] for hold in each["holds"])
        if any(0 <= each - start < size for start, size in spans for each in self._awaited):
            return True
        return not frame.file.endswith(".rs") and bool(
            self._locking(frame, variables["start"]).held
        )

    def _locking(self, frame: Frame, start: int) -> Locking:
        if (key := (frame.file, start, frame.line or 0)) not in self._lockings:
            self._lockings[key] = locking_at(self._lines(frame), *key[1:])
        return self._lockings[key]

    async def _dropped(
        self, tid: int, frames: Sequence[Frame], waits: Sequence[Frame]
    ) -> tuple[list[Claim], set[int | None]]:
        """The claims of the Rust frames that have a landing pad, and the addresses of those."""
        # The frames of inlined functions share their caller's address.
        real = [list(group)[-1] for _address, group in groupby(frames, key=lambda x: x.address)]
        # The frames that start a thread hold nothing of the user's.
        own = [each.address for each in frames if not each.library]
        while own and real[-1].address != own[-1]:
            real.pop()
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
            text = without_comments("\n".join(lines[guard["line"] - 1 : frame.line]))
            uses, name = re.split("[;{]", text, maxsplit=1)[-1], re.escape(guard["name"])
            if re.search(rf"\bdrop\({name}\)", uses):
                continue
            if guard["is_bare"] and not re.search(r"\bmove\b", uses):
                # These only reach through the guard.
                uses = re.sub(rf"(?:\*|&(?:mut )?){name}\b|\b{name}(?:\.(?!into)|\[)", "", uses)
            is_sure = bool(lines) and not re.search(rf"(?<![.\w]){name}\b", uses)
            claims += [Claim(tid, x, y, role, is_sure, _GUARD) for x, y, role in guard["holds"]]
        return claims

    async def _c_locks(
        self, thread: Thread, frame: Frame, variables: dict[str, Any], released: list[int | None]
    ) -> list[Claim]:
        """This adds to `released` the locks that the frame has unlocked for its callers."""
        locking = self._locking(frame, variables["start"])
        claims = self._cpp_guards(thread, frame, variables["guards"], locking)
        readable = {each["name"] for each in variables["guards"]}
        held = [each for each in locking.held if each.name not in readable]
        spans = await self._spans(frame, [*(x.expression for x in held), *locking.released])
        for each, span in zip(held, spans, strict=False):
            if span:
                start, size, is_a_lock = span
                role, is_sure = SHARED if each.is_shared else EXCLUSIVE, each.is_sure and is_a_lock
                claims.append(Claim(thread.id, start, size, role, is_sure, _SOURCE))
        released += [each and each[0] for each in spans[len(held) :]]
        # At the end of a block, the guards go one by one, and all stay in scope.
        is_leaving = any("::~" in each.function for each in _callees(thread, frame)[-1:])
        return _doubted(claims) if is_leaving else claims

    def _cpp_guards(
        self, thread: Thread, frame: Frame, variables: list[dict[str, Any]], locking: Locking
    ) -> list[Claim]:
        lines, line = self._lines(frame), frame.line or 0
        guards = [each for each in variables if each["line"] < line]
        is_locking = any(_LOCKING_GUARD.search(x.function) for x in _callees(thread, frame)[-2:])
        # The last one may be the one that is being constructed, over several lines.
        if is_locking and guards and guards == variables:
            guards = guards if ends_before(lines, guards[-1]["line"], line) else guards[:-1]
        confirmed, claims = {each.name for each in locking.held if each.is_sure}, []
        for each in guards:
            # The optimiser need not store that a guard was unlocked.
            uses = "\n".join(lines[each["line"] : line])
            is_used = (
                re.search(rf"\b{re.escape(each['name'])}\b", uses) if lines else frame.optimised
            )
            is_sure = each["name"] in confirmed or not is_used
            claims += [
                Claim(thread.id, x, y, role, is_sure, _GUARD) for x, y, role in each["holds"]
            ]
        return claims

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


def _callees(thread: Thread, frame: Frame) -> Sequence[Frame]:
    return thread.frames[: thread.frames.index(frame)]
