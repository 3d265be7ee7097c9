"""Finds gevent's greenlets, and the threads that run their hubs."""

from __future__ import annotations

import sys
from typing import Any

from .. import frames, objects
from ..instances import instances
from ..objects import loaded
from ..stacks import Stack
from .fields import is_of, part
from .look import Look


def compiled(greenlet: Any, name: str) -> Any:
    """gevent's subclass has attributes of its own under some of these names."""
    return vars(loaded("greenlet", "greenlet"))[name].__get__(greenlet)


def find_greenlets() -> list[Any]:
    found = instances(loaded("greenlet", "greenlet"))
    # The collector does not list a main greenlet, nor one that was frozen.
    for each in found:
        parent = compiled(each, "parent")
        found += [parent] if is_a_hub(each) and parent is not None else []
    return list({id(each): each for each in found}.values())


def is_a_hub(greenlet: Any) -> bool:
    return is_of(greenlet, "gevent.hub", "Hub")


def add_greenlets(look: Look, greenlets: list[Any]) -> dict[int, Stack]:
    """Returns those that have begun and not ended, by the `id` of their object."""
    hubs = [each for each in greenlets if is_a_hub(each)]
    threads = {id(x): look.by_ident.get(part(x, "thread_ident")) for x in hubs}
    mains = {id(compiled(each, "parent")): threads[id(each)] for each in hubs}
    is_active = loaded("greenlet", "greenlet").__bool__
    found = {}
    for each in sorted(greenlets, key=lambda x: id(x) not in mains):
        top, is_main = compiled(each, "gr_frame"), id(each) in mains
        thread = mains[id(each)] if is_main else threads.get(id(each)) or _thread_of(each, threads)
        if not is_active(each):
            _add_if_it_failed(look, each)
        elif thread is None or (is_main and top is None):
            continue
        elif is_a_hub(each):
            if top is None and not any(map(frames.is_users, thread.frames)):
                look.resting.add(thread.id)
        else:
            stack = Stack(0, "", frames.stack_from(top) or thread.frames, thread.ident, "greenlet")
            stack.name = "main" if is_main else _name_of(each, stack)
            found[id(each)] = look.add(each, stack)
            if top is None:
                stack.lines, look.running[thread.id] = thread.lines, stack
            elif is_main:
                look.main_tasks.setdefault(thread.id, []).append(stack)
    return found


def _thread_of(greenlet: Any, threads: dict[int, Stack | None]) -> Stack | None:
    while greenlet is not None and id(greenlet) not in threads:
        greenlet = compiled(greenlet, "parent")
    return threads.get(id(greenlet))


def _name_of(greenlet: Any, stack: Stack) -> str:
    """Its own, that of the `threading.Thread` that it stands for, or its first function's."""
    threads = part(sys.modules.get("threading"), "_active") or {}
    thread = dict.get(threads, id(greenlet))
    of_thread = None if is_of(thread, "threading", "_DummyThread") else part(thread, "_name")
    own = dict.get(objects.own_dict(greenlet) or {}, "name")
    users = [each.f_code.co_name for each in stack.frames if frames.is_users(each)]
    return next((x for x in (own, of_thread, *users[-1:]) if type(x) is str), "")


def _add_if_it_failed(look: Look, greenlet: Any) -> None:
    if not is_of(greenlet, "gevent.greenlet", "Greenlet"):
        return
    error = part(greenlet, "exception")
    traceback = frames.traceback_of(error) if objects.is_a(error, Exception) else None
    # `get` raises it again, and the traceback then begins in the caller.
    if traceback and traceback.tb_frame.f_code.co_filename.endswith("greenlet.py"):
        stack = look.add_dead(greenlet, "", "greenlet", error)
        stack.name = _name_of(greenlet, stack)
