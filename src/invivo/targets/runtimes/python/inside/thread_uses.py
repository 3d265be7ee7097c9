"""What the threads' code does with objects: who holds a lock, and who would fill a queue."""

from __future__ import annotations

import _signal  # type: ignore[import-not-found]
import os
import sys
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterator
from functools import cached_property
from itertools import islice
from types import CodeType, FrameType
from typing import Any, NamedTuple, TypeVar

from . import frames, namespaces, objects, values
from .call_sites import Expression, Site, text_of
from .held_locks import Flow, Held
from .namespaces import Namespace, bound, class_of, field
from .object_names import ObjectNames, unnamed
from .objects import MISSING
from .stacks import Stack

T = TypeVar("T")

LOCKS = ("_thread.lock", "_thread.RLock", "_multiprocessing.SemLock")
_LOCKS_IN_PYTHON = ("threading.Semaphore", "threading._RLock")
# The modules with the locks of tasks and greenlets.
_OF_TASKS = (
    *("asyncio.locks", "anyio._backends._asyncio"),
    *("gevent.thread", "gevent._semaphore", "gevent._gevent_c_semaphore"),
)
# How deep calls are followed, and how much is looked at for the users of objects.
_MAX_DEPTH, _MAX_FRAMES, _MAX_SITES = 3, 4000, 20_000
_MAX_NAME = 80
_STANDARD = (os.path.dirname(os.__file__) + os.sep, "<frozen ")


class Holder(NamedTuple):
    """A frame that holds a lock."""

    thread: int
    frame: FrameType
    held: Held
    # The frame is the parent's, from before a fork, and this process never returns to it.
    is_inherited: bool


class Uses:
    """One look at the stacks of all threads and tasks, which are known by their ids."""

    def __init__(self, threads: list[Stack], tasks: list[Stack]) -> None:
        self.stacks = {each.id: each.frames for each in (*threads, *tasks)}
        # The threads', by `threading.get_ident()`.
        self.ids = {each.ident: each.id for each in threads}
        self._names = ObjectNames()
        self._results: dict[tuple[object, object], Any] = {}
        self._flows: dict[int, Flow] = {}
        self._namespaces: dict[FrameType, Namespace] = {}

    def once(self, search: Callable[..., T], *arguments: Hashable) -> T:
        """Many threads can need the same search, which is given this object first.

        No result may refer to it: in a cycle, it would keep the program's objects alive.
        """
        if (search, arguments) not in self._results:
            self._results[search, arguments] = search(self, *arguments)
        result: T = self._results[search, arguments]
        return result

    def namespace(self, frame: FrameType) -> Namespace:
        if frame not in self._namespaces:
            self._namespaces[frame] = namespaces.of_frame(frame)
        return self._namespaces[frame]

    def local(self, frame: FrameType, name: str, *path: str) -> Any:
        return field(self.namespace(frame).own.get(name, MISSING), *path)

    def site(self, frame: FrameType) -> Site | None:
        """The call that a frame is in."""
        return self._flow(frame.f_code).sites.get(self._index(frame))

    def frames_in(self, place: str) -> list[tuple[int, FrameType]]:
        return self._frames_by_place.get(place, [])

    def thread_id(self, thread: Any) -> int | None:
        """That of a `threading.Thread`, if it still runs."""
        ident = field(thread, "_ident")
        return self.ids.get(ident) if type(ident) is int else None

    def holders(self, lock: object) -> list[Holder]:
        return self._holders.get(id(lock), [])

    def users(self, item: object, *methods: str) -> list[int]:
        """The threads whose code can still call one of these methods of the object."""
        return [
            *dict.fromkeys(x for each in methods for x in self._calls.get((id(item), each), ()))
        ]

    def releasers(self, lock: object) -> list[int]:
        """The threads that would release a lock which they have not taken."""
        return self.users(lock, "release first")

    def is_released_by_a_handler(self, lock: object) -> bool:
        """Whether the handler of a signal would release it."""
        handlers = (namespaces.of_call(_signal.getsignal(x), []) for x in range(1, _signal.NSIG))
        return any(
            each.value_of(released) is lock
            for each in filter(None, handlers)
            for released in self._flow(each.code).released_first
        )

    def name_of(self, item: object, thread: int) -> str:
        """What a thread's code calls an object, or "". For a lock, that can be its wrapper."""
        stack = own_frames(self.stacks[thread])
        frame = next((each for each in stack if not is_standard(each.f_code)), None)
        if frame and (site := self.site(frame)) and self._leads_to(site, item, frame):
            return self.name_in(frame, site.receiver)
        name = self._names.name(item, stack).text
        return "" if name == unnamed(item) else name

    def name_in(self, frame: FrameType, expression: Expression) -> str:
        """The expression, with the name of a global in the place of a local that is the same."""
        item = self.namespace(frame).value_of(expression)
        found = "" if item is MISSING else self._global_name(item, frame)
        if not found and expression[0] == "attribute":
            found = f"{self.name_in(frame, expression[1])}.{expression[2]}"
        elif not found and expression == ("name", "self") and not frames.is_users(frame):
            found = objects.type_name(item)
        return values.clean(found or text_of(expression))[:_MAX_NAME]

    def _leads_to(self, site: Site, item: object, frame: FrameType) -> bool:
        receiver = self.namespace(frame).value_of(site.receiver)
        parts = objects.fields(receiver).values() if is_standard_object(receiver) else ()
        return receiver is item or any(each is item for each in parts)

    def _global_name(self, item: object, frame: FrameType) -> str:
        main = objects.own_dict(sys.modules.get("__main__")) or {}
        return _name(item, frame.f_globals) or _name(item, main)

    def _flow(self, code: CodeType) -> Flow:
        if id(code) not in self._flows:
            self._flows[id(code)] = Flow(code)
        return self._flows[id(code)]

    def _index(self, frame: FrameType) -> int:
        return self._flow(frame.f_code).index_at(frame.f_lasti)

    @cached_property
    def _frames_by_place(self) -> dict[str, list[tuple[int, FrameType]]]:
        found = defaultdict(list)
        for thread in self.ids.values():
            for frame in own_frames(self.stacks[thread]):
                found[place_of(frame)].append((thread, frame))
        return found

    @cached_property
    def _holders(self) -> dict[int, list[Holder]]:
        found = defaultdict(list)
        for thread, stack in self.stacks.items():
            given_up: set[int] = set()
            own = len(own_frames(stack))
            for depth, frame in enumerate(stack):
                flow = self._flow(frame.f_code)
                for held in flow.held_at(self._index(frame)):
                    for lock in set(map(id, self._locks(self.namespace(frame), held))) - given_up:
                        found[lock].append(Holder(thread, frame, held, depth >= own))
                given_up.update(map(id, self._given_up_in(frame)))
        return found

    def _given_up_in(self, frame: FrameType) -> Iterator[Any]:
        """The locks of its callers that a frame may have released, as a condition's `wait` has."""
        if place_of(frame) in ("threading.wait", "multiprocessing.synchronize.wait"):
            lock = self.local(frame, "self", "_lock")
            yield from (lock, field(lock, "_semlock"))
        for each in self._flow(frame.f_code).released_first:
            yield from self._locks(self.namespace(frame), Held(each, "acquire", False, False))

    def _locks(self, namespace: Namespace, held: Held, depth: int = 0) -> Iterator[Any]:
        """The locks themselves, behind a wrapper or a function with `@contextmanager`."""
        is_generator = held.lock[0] == "call"
        if is_generator:
            inner = _generator_of(namespace, held.lock)
        else:
            if objects.module_name(type(lock := namespace.value_of(held.lock))) in _OF_TASKS:
                yield lock
                return
            callee = field(lock, held.method)
            if class_of(owner := bound(callee)[0], *LOCKS, *_LOCKS_IN_PYTHON):
                yield owner
                return
            inner = namespaces.of_call(callee, [])
        if inner and depth < _MAX_DEPTH:
            for each in self._flow(inner.code).held_for_the_caller(is_generator):
                yield from self._locks(inner, each, depth + 1)

    @cached_property
    def _calls(self) -> dict[tuple[int, str], list[int]]:
        """The threads by the objects and methods that they can call, the nearest first."""
        found = defaultdict(list)
        starts = (
            (thread, self.namespace(frame), self._index(frame), 0)
            for thread, stack in self.stacks.items()
            for frame in own_frames(stack)
            if not is_standard(frame.f_code)
        )
        waiting = list(islice(starts, _MAX_FRAMES))
        followed, room = set(), _MAX_SITES
        for thread, namespace, index, depth in waiting:
            flow = self._flow(namespace.code)
            for each in flow.released_first:
                found[id(namespace.value_of(each)), "release first"].append(thread)
            for site in flow.sites_ahead(index)[:room]:
                room -= 1
                callee = namespace.value_of(site.callee)
                owner, method = bound(callee)
                if owner is MISSING:
                    # Such as a method that Cython has compiled.
                    owner, method = namespace.value_of(site.receiver), site.method
                found[id(owner), method].append(thread)
                inner = namespaces.of_call(callee, list(map(namespace.value_of, site.arguments)))
                if inner and depth < _MAX_DEPTH and not frames.is_library(inner.code.co_filename):
                    key = thread, id(inner.code), *map(id, inner.own.values())
                    waiting += [] if key in followed else [(thread, inner, 0, depth + 1)]
                    followed.add(key)
        return found


def place_of(frame: FrameType) -> str:
    """Such as `queue.get`, for a function of the standard library. Otherwise it is ""."""
    module = dict.get(frame.f_globals, "__name__")
    is_known = type(module) is str and is_standard(frame.f_code)
    return f"{module}.{frame.f_code.co_name}" if is_known else ""


def is_standard(code: CodeType) -> bool:
    return code.co_filename.startswith(_STANDARD) and "-packages" not in code.co_filename


def is_standard_object(item: object) -> bool:
    return objects.module_name(type(item)).partition(".")[0] in sys.stdlib_module_names


def own_frames(stack: list[FrameType]) -> list[FrameType]:
    """Without those that a worker of `multiprocessing` has from its parent."""
    for depth, frame in enumerate(stack):
        if place_of(frame) == "multiprocessing.process._bootstrap":
            return stack[: depth + 1]
    return stack


def _name(item: object, variables: dict[str, Any]) -> str:
    names = (name for name, value in list(dict.items(variables)) if value is item)
    return values.clean(next((x for x in names if type(x) is str and x != "self"), ""))


def _generator_of(namespace: Namespace, call: Expression) -> Namespace | None:
    callee, arguments = namespace.value_of(call[1]), list(map(namespace.value_of, call[2]))
    helper = namespaces.of_call(callee, [])
    if not helper or dict.get(helper.module, "__name__") != "contextlib":
        return None
    owner = bound(callee)[0]
    arguments = arguments if owner is MISSING else [owner, *arguments]
    return namespaces.of_call(helper.own.get("func"), arguments)
