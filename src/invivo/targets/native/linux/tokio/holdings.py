"""The guards, permits and ends of channels that variables hold. tokio records no owners."""

import re
from collections.abc import Iterator
from contextlib import suppress
from enum import Enum, auto
from typing import NamedTuple

from invivo.formats.rust_moves import Ownership
from invivo.formats.rust_types import AWAITEE, Type
from invivo.targets.native.linux.tokio.futures import Suspension
from invivo.targets.native.linux.tokio.leaves import handles_in
from invivo.targets.native.linux.tokio.objects import (
    Memory,
    Object,
    Search,
    UnknownLayoutError,
    UnreadableError,
    is_trait_object,
)
from invivo.targets.native.linux.tokio.source import (
    Place,
    Source,
    Variable,
    kept_variables,
    place_of,
)

_GUARD = re.compile(r"tokio::sync::(?:mutex|rwlock|semaphore)::.*(?:Guard|Permit)$")
_STD_GUARD = re.compile(r"std::sync::.*::(?:Mutex|RwLockRead|RwLockWrite)Guard$")
_SEMAPHORE = "::batch_semaphore::Semaphore"
_ACQUIRE = "tokio::sync::batch_semaphore::Acquire"
_ONESHOT = "tokio::sync::oneshot::Sender"
_SENDER, _RECEIVER = "tokio::sync::mpsc::chan::Tx", "tokio::sync::mpsc::chan::Rx"
_HANDLE, _JOIN_SET = "tokio::runtime::task::join::JoinHandle", "tokio::task::join_set::JoinSet"
_DEEPEST = 32


class Held(Enum):
    """What a claim is to."""

    GUARD = auto()  # All permits of a semaphore.
    SHARE = auto()  # Some of them, as a reader has.
    SENDER = auto()
    RECEIVER = auto()
    STD_GUARD = auto()


class Claim(NamedTuple):
    """A variable at `address` holds something of the semaphore, channel, lock or task `object`."""

    held: Held
    object: int
    address: int
    is_sure: bool = True
    # The variable, and the function that it is in.
    name: str = ""
    place: Place | None = None


def held_search() -> Search:
    def wants(kind: Type) -> bool:
        name = kind.template
        is_held = name in (_ACQUIRE, _ONESHOT, _SENDER, _RECEIVER, _HANDLE, _JOIN_SET)
        return is_held or kind.is_coroutine or bool(_GUARD.match(name) or _STD_GUARD.match(name))

    def follows(kind: Type) -> bool:
        is_owned = kind.name.startswith("alloc::boxed::Box<")
        return is_owned and (not is_trait_object(kind) or "::Future<" in kind.name)

    return Search(wants, follows)


class Holdings:
    """The claims of one task or thread. Each future counts once, where it is first met."""

    def __init__(self, search: Search, source: Source) -> None:
        self._search = search
        self._source = source
        self._seen: set[tuple[Type, int]] = set()
        self.handles: list[Object] = []

    def of_frame(self, memory: Memory, frame: Suspension, depth: int = 0) -> Iterator[Claim]:
        if (frame.future, frame.address) in self._seen or depth > _DEEPEST:
            return
        self._seen.add((frame.future, frame.address))
        state = frame.state.type
        if state.short_name in ("Returned", "Panicked"):
            return
        # Nothing has been moved out of a future that has not begun.
        place = None if state.short_name == "Unresumed" else place_of(frame)
        if any(self._search.may_find_in(each.type) for each in state.fields):
            for each in kept_variables(frame):
                value = Object(memory, each.field.type, frame.address + each.field.offset)
                yield from self.of_variable(value, each, place, depth)

    def of_variable(
        self, value: Object, variable: Variable, place: Place | None, depth: int = 0
    ) -> Iterator[Claim]:
        for found, path in self._search.find(value):
            with suppress(UnreadableError, UnknownLayoutError):
                if found.type.is_coroutine and (found.type, found.address) in self._seen:
                    continue
                ownership = self._ownership(value, variable, place, path)
                if ownership >= Ownership.MOVED:
                    continue
                for claim in self._claims(found, depth):
                    is_sure = claim.is_sure and ownership is Ownership.KEPT
                    if not claim.name:
                        claim = claim._replace(name=variable.name, place=place)
                    yield claim._replace(is_sure=is_sure)

    def _ownership(
        self, value: Object, variable: Variable, place: Place | None, path: tuple[str, ...]
    ) -> Ownership:
        if place is None or variable.name == AWAITEE:
            return Ownership.KEPT
        is_whole = not path or value.type.template.startswith("tokio::")
        if re.fullmatch(r"__\d+", variable.name):
            # A temporary. A pattern may have taken a part out of it.
            return Ownership.KEPT if is_whole else Ownership.UNSURE
        is_a_field = not is_whole and value.type.enum is None and not value.type.is_pointer
        member = None if is_whole else path[0].removeprefix("__") if is_a_field else ""
        return self._source.ownership(place, variable, member)

    def _claims(self, found: Object, depth: int) -> Iterator[Claim]:
        name, at = found.type.template, found.address
        if found.type.is_coroutine:
            frame = Suspension(found.type, at, found.variant)
            yield from self.of_frame(found.memory, frame, depth + 1)
        elif name in (_HANDLE, _JOIN_SET):
            self.handles += handles_in(found) if name == _JOIN_SET else [found]
        elif name == _ACQUIRE:
            # Permits go to the first in the queue, whether or not anybody still polls it.
            if found["queued"].number and found["state"].number < found["num_permits"].number:
                yield Claim(Held.GUARD, found["semaphore"].number, at)
        elif name == _ONESHOT:
            if inner := found["inner"].content():
                yield Claim(Held.SENDER, inner.target.address, at)
        elif name == _SENDER:
            yield Claim(Held.SENDER, found["inner"].target.address, at)
        elif name == _RECEIVER:
            if bound := found["inner"].target["semaphore"].get(_SEMAPHORE):
                yield Claim(Held.RECEIVER, bound.address, at)
        elif name.startswith("std::"):
            lock = (found.get("lock") or found["inner_lock"]).target
            inner = lock.get("inner") or lock
            futexes = inner, inner.get("writer_notify")
            yield from (Claim(Held.STD_GUARD, each.address, at) for each in futexes if each)
        else:
            lock = found.get("lock") or found.get("sem") or found["s"]
            held = Held.SHARE if name.endswith(("ReadGuard", "Permit")) else Held.GUARD
            yield Claim(held, lock.target[_SEMAPHORE].address, at)
