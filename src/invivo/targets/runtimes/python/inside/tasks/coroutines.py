"""The chain of awaits below a coroutine, and the `with` blocks that it is inside."""

from __future__ import annotations

import gc
from types import AsyncGeneratorType, CoroutineType, FrameType, GeneratorType
from typing import Any, NamedTuple

from .. import objects
from ..stacks import locals_of
from .fields import is_of, items, part

MAX_DEPTH = 1000
_EXITS = ("__aexit__", "__exit__")
# These have no frame, and show only the collector what they stand for.
_WRAPPERS = (
    *("async_generator_asend", "async_generator_athrow", "coroutine_wrapper", "anext_awaitable"),
)


class Link(NamedTuple):
    """A coroutine or generator, with its frame."""

    coroutine: Any
    frame: FrameType


def chain_from(awaitable: Any) -> list[Link]:
    """The innermost first. One that runs is alone, since it awaits nothing."""
    chain = []
    for _depth in range(MAX_DEPTH):
        kind = type(awaitable)
        if kind is CoroutineType:
            frame, inner = awaitable.cr_frame, awaitable.cr_await
        elif kind is GeneratorType:
            frame, inner = awaitable.gi_frame, awaitable.gi_yieldfrom
        elif kind is AsyncGeneratorType:
            frame, inner = awaitable.ag_frame, awaitable.ag_await
        else:
            frame, inner = None, _behind(awaitable)
        if frame is not None:
            chain.append(Link(awaitable, frame))
        if inner is None:
            break
        awaitable = inner
    return chain[::-1]


def is_running(link: Link) -> bool:
    return bool(part(link.coroutine, "cr_running") or part(link.coroutine, "gi_running"))


def entered(chain: list[Link]) -> list[tuple[Any, FrameType]]:
    """The context managers of a suspended chain, each with the frame whose block it guards.

    That includes those inside an `@asynccontextmanager` or an `AsyncExitStack`.
    """
    found: list[tuple[Any, FrameType]] = []
    seen = {id(each.coroutine) for each in chain}
    callee = None
    for link in chain:
        managers = _managers_of(link)
        if managers and callee and _is_entering(callee, managers[-1]):
            managers.pop()
        found += ((each, link.frame) for each in managers)
        callee = link.frame
    for manager, frame in found:
        if id(manager) in seen:
            continue
        seen.add(id(manager))
        if is_of(manager, "contextlib", "_GeneratorContextManagerBase"):
            if id(generator := part(manager, "gen")) not in seen:
                found += ((x, y.frame) for y in chain_from(generator) for x in _managers_of(y))
        elif is_of(manager, "contextlib", "_BaseExitStack"):
            exits = (x for each in items(part(manager, "_exit_callbacks")) for x in items(each))
            found += ((each.__self__, frame) for each in exits if type(each) is objects.METHOD)
    return found


def _is_entering(frame: FrameType, manager: Any) -> bool:
    """Python looks up `__aexit__` before it calls `__aenter__`."""
    return frame.f_code.co_name == "__aenter__" and locals_of(frame).get("self") is manager


def _behind(awaitable: Any) -> Any:
    if awaitable is None or (name := objects.type_name(awaitable)) == "FutureIter":
        return None
    if name in _WRAPPERS:
        parts = gc.get_referents(awaitable)
        return next((each for each in parts if not objects.is_a(each, type)), None)
    if objects.module_name(type(awaitable)).startswith("_cython"):
        return part(awaitable, "cr_await")
    # An object with `send` and `throw` of its own, around a coroutine.
    inner = [x for x in objects.fields(awaitable).values() if type(x) is CoroutineType]
    return inner[0] if len(inner) == 1 else None


def _managers_of(link: Link) -> list[Any]:
    """A `with` keeps the exit method among the frame's operands, which the collector sees.

    From 3.14 on, it keeps the function and then the object.
    """
    operands = gc.get_referents(link.coroutine)
    if any(each is link.frame for each in operands):
        # Before 3.11, the frame has them.
        operands += gc.get_referents(link.frame)
    found = []
    for at, each in enumerate(operands):
        if type(each) is objects.METHOD:
            function, manager = each.__func__, each.__self__
        elif type(each) is objects.FUNCTION and each.__name__ in _EXITS and operands[at + 1 :]:
            function, manager = each, operands[at + 1]
            if each.__code__ is link.frame.f_code:
                continue
        else:
            continue
        if any(objects.class_attribute(type(manager), x) is function for x in _EXITS):
            found.append(manager)
    return found
