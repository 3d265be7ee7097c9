"""Follows a future down its awaits, through the wrappers between them, to its leaves."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import lru_cache
from typing import NamedTuple

from invivo.formats.rust_types import AWAITEE, Type, Variant
from invivo.targets.native.linux.tokio.leaves import Awaited, Leaf, Leaves
from invivo.targets.native.linux.tokio.objects import (
    MAX_ITEMS,
    Object,
    Search,
    UnknownLayoutError,
    UnreadableError,
    is_trait_object,
)
from invivo.targets.native.symbols.libraries import is_library_code

MAX_DEPTH = 100

_LOCAL_SET = "tokio::task::local::LocalSet"
_UNORDERED = "futures_util::stream::futures_unordered::FuturesUnordered"
# These wait for nothing but the futures in them. Any other type may wait for more.
_PLAIN_WRAPPER = re.compile(
    r"[(&]|$|(?:core|alloc|std|tokio|tracing|tracing_futures)::"
    r"|futures_util::(?:future|stream::(?:stream|try_stream|futures_\w+))::(?!.*shared)"
)
# Around a handler these wait for nothing else but a timer, which is found.
_MIDDLEWARE = re.compile(r"(?:axum|tower|tonic|actix)(?:_\w+)?::")
# What the closures of `select!` and `join!` capture, in tokio and in the futures crate.
_OF_A_MACRO = re.compile(r"(?:_ref__)?(?:futures|_fut\d+)")
_POLLED_POINTER = re.compile(r"&mut |alloc::boxed::Box<")
_POLLED_TRAIT = re.compile(r"dyn [\w:]*(?:Future|Stream|AsyncRead|AsyncWrite)\b")

_is_library = lru_cache(maxsize=4096)(is_library_code)


class Suspension(NamedTuple):
    """The future of an async function or block, and the await at which it is."""

    future: Type
    address: int
    state: Variant

    @property
    def is_library(self) -> bool:
        return _is_library((self.future.start or self.state).file, self.future.template)


@dataclass
class Branch:
    """A chain of awaits, the outermost first.

    It ends in leaves, or in several `children` that the user wrote, as at a `join!`, or in both.
    """

    frames: list[Suspension] = field(default_factory=list)
    leaves: list[Leaf] = field(default_factory=list)
    children: list["Branch"] = field(default_factory=list)
    # It leads through a hand-written future, which may also wait for something else.
    is_unsure: bool = False
    problem: str = ""

    @property
    def is_users(self) -> bool:
        return bool(self.children) or any(not each.is_library for each in self.frames)


def polled_search(leaves: Leaves) -> Search:
    """Its `may_find_in` tells the types that can have a future in them."""

    def wants(kind: Type) -> bool:
        return kind.is_coroutine or leaves.knows(kind) or kind.template in (_LOCAL_SET, _UNORDERED)

    def follows(kind: Type) -> bool:
        is_a_future = not is_trait_object(kind) or _POLLED_TRAIT.search(kind.name)
        return bool(_POLLED_POINTER.match(kind.name) and is_a_future)

    return Search(wants, follows)


class Walk:
    """One read of one task's future. It collects the `LocalSet`s that it meets."""

    def __init__(self, leaves: Leaves, polled: Search) -> None:
        self._leaves = leaves
        self._polled = polled
        self._callers: list[Object] = []
        self._seen: set[tuple[Type, int]] = set()
        self.local_sets: list[Object] = []

    def follow(self, future: Object, is_sure: bool = True, depth: int = 0) -> Branch:
        """A future that is known to be polled. One that has ended, or not begun, is empty."""
        try:
            found = self._inside(future, is_sure, depth)
        except (UnreadableError, UnknownLayoutError) as error:
            return Branch(leaves=[Leaf(Awaited.UNKNOWN)], problem=str(error))
        return found or Branch(leaves=[Leaf(Awaited.UNKNOWN, name=_name_of(future.type))])

    def _inside(self, future: Object, is_sure: bool, depth: int) -> Branch | None:
        kind = future.type
        if not self._polled.may_find_in(kind) or (kind, future.address) in self._seen:
            return None
        if depth > 4 * MAX_DEPTH or len(self._callers) >= MAX_DEPTH:
            raise UnreadableError(f"only {MAX_DEPTH} nested awaits are read")
        if kind.size:
            self._seen.add((kind, future.address))
        if kind.is_coroutine:
            return self._coroutine(future, is_sure, depth)
        if self._leaves.knows(kind):
            leaves = self._leaves.read(future, self._callers)
            leaves = [each for each in leaves if is_sure or (each.waker and not each.is_ready)]
            return Branch(leaves=leaves) if leaves else None
        if kind.template == _LOCAL_SET:
            self.local_sets.append(future)
            return None
        if kind.template == "tokio::task::local::RunUntil":
            self.local_sets.append(future["local_set"].target)
            return self.follow(future["future"], is_sure, depth + 1)
        return self._wrapper(future, is_sure, depth + 1)

    def _coroutine(self, future: Object, is_sure: bool, depth: int) -> Branch:
        state = future.variant
        if not state.type.short_name.startswith("Suspend"):
            return Branch()
        start = future.type.start
        if start and start.file != state.file and not _is_library(start.file, ""):
            state = future.type.types.at_macro_call(future.type, state)
        awaited = [each for each in state.type.fields if each.name == AWAITEE]
        self._callers.append(future)
        if awaited:
            branch = self.follow(future.part(*awaited[-1][1:]), True, depth + 1)
        else:
            branch = Branch(leaves=[Leaf(Awaited.UNKNOWN)])
        self._callers.pop()
        branch.frames.insert(0, Suspension(future.type, future.address, state))
        return branch

    def _wrapper(self, future: Object, is_sure: bool, depth: int) -> Branch | None:
        kind = future.type
        if kind.template.endswith("MaybeDone") and future.variant.type.short_name != "Future":
            return Branch()
        of_a_macro = [x for x in kind.fields if _OF_A_MACRO.fullmatch(x.name)]
        if is_macro := bool(of_a_macro) and "{closure_env#" in kind.short_name:
            parts = [future.part(each.offset, each.type) for each in of_a_macro]
        elif kind.template == _UNORDERED:
            parts = list(_unordered(future))
        else:
            parts = [each for _name, each in future.parts()]
        is_plain = is_macro or bool(_PLAIN_WRAPPER.match(kind.template))
        # Each part of these is a future, so one that is not known still counts.
        has_only_futures = kind.template.endswith(("::Timeout", "MaybeDone", "::select::Select"))
        has_only_futures |= kind.template == _UNORDERED or kind.name.startswith("(")
        is_sure &= is_plain
        step = self.follow if is_sure and has_only_futures else self._inside
        found = []
        for each in parts:
            if branch := step(each, is_sure, depth):
                found.append(branch)
        if not found:
            return None
        has_users = any(each.is_users for each in found)
        if has_users and (self._callers or not is_sure) and not self._has_a_users_caller():
            # A library that runs the user's future can only drop it, as `abort` can any task.
            return _combined([each if each.is_users else _only_timers(each) for each in found])
        branch = _combined(found)
        branch.is_unsure |= not (is_plain or (has_users and _MIDDLEWARE.match(kind.template)))
        return branch

    def _has_a_users_caller(self) -> bool:
        starts = (each.type.start for each in self._callers)
        return any(each and not _is_library(each.file, "") for each in starts)


def _only_timers(branch: Branch) -> Branch:
    return Branch(leaves=[each for each in branch.leaves if each.awaited is Awaited.TIMER])


def _combined(parts: list[Branch]) -> Branch:
    """The user's one branch goes on with the others' leaves. Several become children."""
    if len(parts) == 1:
        return parts[0]
    users = [each for each in parts if each.is_users]
    others = sorted((x for x in parts if x.leaves and not x.is_users), key=_rank)
    if len(users) > 1:
        # A wrapper around several futures has no frame to show.
        others += [each for each in users if not each.frames]
        children = [x for each in users for x in ([each] if each.frames else each.children)]
        whole = Branch(children=children)
    else:
        whole = users[0] if users else others.pop(0) if others else Branch()
    for each in others:
        whole.leaves += each.leaves
        whole.is_unsure |= each.is_unsure
        whole.problem = whole.problem or each.problem
    return whole


def _rank(branch: Branch) -> int:
    return int(branch.leaves[0].awaited.value)


def _unordered(futures: Object) -> Iterator[Object]:
    """The futures in a `FuturesUnordered`."""
    task = futures["head_all"].target
    for _count in range(MAX_ITEMS):
        if not task.address:
            return
        if future := task["future"]["::Option"].content():
            yield future
        task = task["next_all"].target


def _name_of(kind: Type) -> str:
    """The name of a future's type, without the pointers to it."""
    name = re.sub(r"core::pin::Pin<|alloc::boxed::Box<|&mut |\(?dyn ", "", kind.name)
    return re.split(r"[<>,]", name)[0].rpartition("::")[2]
