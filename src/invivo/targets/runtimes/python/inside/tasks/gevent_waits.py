"""What each of gevent's greenlets waits for.

gevent is compiled, so the frames do not say. But whatever is to wake a greenlet refers to it.
"""

from __future__ import annotations

import gc
from collections import deque
from collections.abc import Iterator
from itertools import takewhile
from typing import Any, NamedTuple

from .. import objects
from ..instances import instances
from ..objects import MISSING, loaded
from ..stacks import Stack, locals_of
from .fields import is_of, items, method_of, module_of, part
from .locks import Locks
from .look import Data, Look, wait, without_edges

_CORES = ("gevent.libev.corecext", "gevent.libev.watcher", "gevent.libuv.watcher")
_WAKERS = (
    ("gevent._abstract_linkable", "AbstractLinkable"),
    ("gevent._hub_primitives", "_WaitIterator"),
    *(("gevent.queue", each) for each in ("SimpleQueue", "Queue", "Channel")),
    *((core, each) for core in _CORES for each in ("timer", "io", "callback")),
)
_WRAPPERS = ("gevent.", "threading", "queue")
_READABLE = 1
_MAX_DEPTH = 3


class _Link(NamedTuple):
    """An object that would wake a greenlet, and what it holds for that: a new one for each wait."""

    waker: Any
    link: Any


class GeventWaits:
    """Sets the `wait` of each greenlet that does not run."""

    def __init__(self, look: Look) -> None:
        """Make it before the frames are read. A greenlet that keeps its links has not run."""
        self._look, self._links = look, _links_by_greenlet()
        self._locks = Locks(look)
        self._stacks: dict[int, Stack] = {}

    def add(self, stacks: dict[int, Stack]) -> None:
        self._stacks = stacks
        running = set(map(id, self._look.running.values()))
        waiting = {key: each for key, each in stacks.items() if id(each) not in running}
        for key, stack in waiting.items():
            for each in self._links.get(key, ()):
                self._locks.add_acquiring(each.waker, stack.frames[: len(_wrapping(stack)) + 1])
        for key, stack in waiting.items():
            stack.wait = self._wait_of(stack, self._links.get(key, []))
        later = _links_by_greenlet()
        for key, stack in waiting.items():
            before, after = ({id(x.link) for x in y.get(key, ())} for y in (self._links, later))
            if stack.wait and before != after:
                stack.wait = without_edges(stack.wait)

    def _wait_of(self, stack: Stack, links: list[_Link]) -> Data:
        kinds = [objects.type_name(each.waker) for each in links]
        if "callback" in kinds:
            return self._look.its_turn(stack)
        others = [x for x, kind in zip(links, kinds, strict=True) if kind != "timer"]
        found = self._of_wrapper(stack) or self._of_join(stack)
        if found or others:
            found = found or self._of_link(stack, others[0])
            return {"has_timeout": "timer" in kinds, **found}
        return wait("other", "sleep" if links else "a switch to the hub", has_timeout=bool(links))

    def _of_join(self, stack: Stack) -> Data | None:
        """A greenlet that has begun hides its links from the collector, so the call must tell."""
        uses = self._look.uses
        for frame in stack.frames[:1]:
            if (site := uses.site(frame)) and site.method in ("join", "get"):
                joined = uses.namespace(frame).value_of(site.receiver)
                if is_of(joined, "gevent.greenlet", "Greenlet"):
                    return self._for_greenlets([joined], any_one=False)
        return None

    def _of_link(self, stack: Stack, link: _Link) -> Data:
        look, waker = self._look, link.waker
        if is_of(waker, "gevent._hub_primitives", "_WaitIterator"):
            return self._of_iterator(waker)
        if objects.type_name(waker) == "io":
            return _of_descriptor(waker, stack)
        if is_of(waker, "gevent._semaphore", "Semaphore"):
            is_a_lock = is_of(waker, "gevent.thread", "LockType")
            found = self._locks.wait_for(stack, waker, 1 if is_a_lock else None)
            # It has been released, and the hub is about to say so.
            return without_edges(found) if part(waker, "counter") else found
        if is_of(waker, "gevent.event", "Event"):
            return look.supplied_by(stack, "{} to be set", waker, "set")
        if is_of(waker, "gevent.event", "AsyncResult"):
            return look.supplied_by(stack, "the result of {}", waker, "set", "set_exception")
        if objects.type_name(link.link) in ("ItemWaiter", "tuple"):
            return look.supplied_by(stack, "room in {}", waker, "get", "get_nowait")
        return look.supplied_by(stack, "an item in {}", waker, "put", "put_nowait")

    def _of_wrapper(self, stack: Stack) -> Data | None:
        """The classes in Python that sleep on one of gevent's own."""
        look = self._look
        for frame in reversed(_wrapping(stack)):
            item, function = locals_of(frame).get("self"), frame.f_code.co_name
            if is_of(item, "threading", "_RLock") or is_of(item, "gevent.lock", "RLock"):
                owner = part(item, "_owner")
                found = self._stacks.get(owner if type(owner) is int else id(owner))
                others = [found.id] if found and found is not stack else []
                return wait("lock", look.name(item, stack), others)
            if is_of(item, "threading", "Thread") and function == "join":
                joined = self._stacks.get(part(item, "_ident"))
                return wait("thread", "a thread to end", [joined.id] if joined else [])
            if is_of(item, "gevent.pool", "Group") and function == "join":
                return self._for_greenlets(items(part(item, "greenlets")), any_one=False)
            if is_of(item, "gevent.pool", "Pool") and function in ("add", "wait_available"):
                members = self._for_greenlets(items(part(item, "greenlets")), any_one=True)
                return {**members, "kind": "event", "what": f"room in {look.name(item, stack)}"}
            if is_of(item, "gevent.baseserver", "BaseServer") and function == "serve_forever":
                return wait("idle", "")
            if is_of(item, "gevent.subprocess", "Popen") and function == "wait":
                return wait("child", "wait", processes=[part(item, "pid")])
            if is_of(item, "threading", "Semaphore") and function == "acquire":
                return self._locks.wait_for(stack, item, part(item, "_initial_value"))
            if is_of(item, "threading", "Event"):
                return look.supplied_by(stack, "{} to be set", item, "set")
            if is_of(item, "threading", "Condition") and function == "wait":
                return look.supplied_by(stack, "a notify of {}", item, "notify", "notify_all")
        return None

    def _of_iterator(self, iterator: Any) -> Data:
        """`joinall` and `wait`. How many it needs is not shown, so one may be enough."""
        lists = [x for x in gc.get_referents(iterator) if type(x) in (list, tuple, set)]
        awaited = [x for each in lists for x in each]
        pending = [each for each in awaited if id(each) in self._stacks]
        found = self._for_greenlets(pending, any_one=True)
        is_open = any(not is_of(each, "gevent.greenlet", "Greenlet") for each in awaited)
        return {**found, "is_open": is_open}

    def _for_greenlets(self, greenlets: list[Any], any_one: bool) -> Data:
        stacks = [self._stacks.get(id(each)) for each in greenlets]
        owners = sorted(each.id for each in stacks if each)
        is_open = any_one and len(owners) < len(stacks)
        return wait("thread", "a greenlet to end", owners, any_one=any_one, is_open=is_open)


def _wrapping(stack: Stack) -> list[Any]:
    return list(takewhile(lambda x: module_of(x).startswith(_WRAPPERS), stack.frames))


def _of_descriptor(watcher: Any, stack: Stack) -> Data:
    call = next((x.f_code.co_name for x in _wrapping(stack)[-1:]), "")
    if call in ("accept", "connect"):
        return wait("other", call)
    events, descriptor = (part(watcher, x) or part(watcher, f"_{x}") for x in ("events", "fd"))
    kind = "read" if type(events) is int and events & _READABLE else "write"
    return wait(kind, kind, descriptors=[descriptor] if type(descriptor) is int else [])


def _links_by_greenlet() -> dict[int, list[_Link]]:
    found: dict[int, list[_Link]] = {}
    for waker in instances(*(loaded(*each) for each in _WAKERS)):
        for link, greenlet in _woken_by(waker):
            found.setdefault(id(greenlet), []).append(_Link(waker, link))
    return found


def _woken_by(waker: Any) -> Iterator[tuple[Any, Any]]:
    kind = objects.type_name(waker)
    if kind in ("timer", "io", "callback"):
        callback = part(waker, "callback") or part(waker, "_callback")
        parts = [callback, *items(part(waker, "args") or part(waker, "_args"))[:1]]
        # A timeout's callback is `throw`, with the greenlet as its first argument.
        links = parts if callback is not None else []
        yield from ((callback, x) for each in links for x in [_greenlet_in(each)] if x is not None)
    elif kind == "_WaitIterator":
        links = [x for x in gc.get_referents(waker) if is_of(x, "gevent._waiter", "Waiter")]
        yield from ((each, x) for each in links if (x := part(each, "greenlet")) is not None)
    else:
        for container in gc.get_referents(waker):
            for link in items(container) if type(container) in (list, deque) else ():
                if _is_a_link(link) and (greenlet := _greenlet_in(link)) is not None:
                    yield link, greenlet


def _is_a_link(item: Any) -> bool:
    """A queue also has the program's items, and a greenlet the callbacks of `wait`."""
    if type(item) is tuple:
        return len(item) == 2 and is_of(item[1], "gevent._waiter", "Waiter")
    owner, method = method_of(item)
    is_a_switch = method == "switch" and not is_of(owner, "gevent._waiter", "MultipleWaiter")
    return is_a_switch or is_of(item, "gevent._waiter", "Waiter")


def _greenlet_in(link: Any) -> Any:
    """The greenlet behind a `Waiter`, a bound `switch`, or the pair that a `Channel` keeps."""
    for _depth in range(_MAX_DEPTH):
        if is_of(link, "greenlet", "greenlet"):
            return link
        if is_of(link, "gevent._waiter", "Waiter"):
            link = part(link, "greenlet")
        elif type(link) is tuple and link:
            link = link[-1]
        elif (link := method_of(link)[0]) is MISSING:
            break
    return None
