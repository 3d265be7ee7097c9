"""What each thread waits for and who could end that, read from its frames and their objects.

A thread that is about to wait, or has just woken, looks like one that sleeps. So the server keeps a
wait only if the system saw its thread asleep.
"""

from __future__ import annotations

import re
import sys
from contextlib import suppress
from itertools import takewhile
from types import FrameType
from typing import Any

from . import objects, values
from .blocking import FROM_THE_CODE, MAX_OWNERS, Blocked, Found, Rule
from .call_sites import Expression, Site
from .namespaces import bound, class_of, field, members
from .objects import MISSING
from .pool_waits import POOL_RULES, of_shared_semaphore, workers_of
from .stacks import Stack
from .thread_uses import LOCKS, Holder, Uses, own_frames, place_of

_TAKES = ("acquire", "acquire_lock", "__enter__", "_acquire_restore")
_OWNER = re.compile(r"owner=(\d+)")
_PUTS, _GETS = ("put", "put_nowait"), ("get", "get_nowait")


def add_waits(threads: list[Stack], tasks: list[Stack]) -> None:
    """Set the `wait` of each thread that is known to be in one.

    `tasks` are the suspended tasks and greenlets, which can hold a thread's lock too.
    """
    uses = Uses(threads, tasks)
    found: dict[int, Found] = {}
    for thread in (each for each in threads if each.frames):
        # With objects that change meanwhile, or unknown bytecode, the system's word must do.
        with suppress(LookupError, RuntimeError, TypeError, ValueError):
            if wait := _wait_of(uses, thread.id):
                found[thread.id] = wait
    by_id = {each.id: each for each in tasks}
    for thread in (each for each in threads if each.id in found):
        thread.wait, subject = found[thread.id]
        owners = thread.wait["owners"]
        if thread.wait.get("is_open"):
            if thread.wait["kind"] != "lock":
                owners = [x for x in owners if x not in found or found[x].subject is not subject]
            thread.wait["owners"] = owners[:MAX_OWNERS]
        for task in filter(None, map(by_id.get, owners)):
            if task.ident == thread.ident and thread.wait["kind"] == "lock":
                # Whatever it awaits, it cannot go on before its thread does.
                task.wait = {"kind": "event", "what": "its turn to run", "owners": [thread.id]}


def _wait_of(uses: Uses, thread: int) -> Found | None:
    stack = own_frames(uses.stacks[thread])
    site = uses.site(stack[0])
    callee = uses.namespace(stack[0]).value_of(site.callee) if site else MISSING
    owner, method = bound(callee)
    standard = list(takewhile(place_of, stack))
    is_taking = method in _TAKES and bool(class_of(owner, *LOCKS))
    has_timeout = bool(site and is_taking and _may_give_up(uses, stack[0], site, owner))
    blocked = Blocked(uses, thread, standard, has_timeout)
    is_a_signal = site is not None and site.receiver in _SIGNALS.get(place_of(stack[0]), ())
    if site and is_taking and class_of(owner, "_multiprocessing.SemLock"):
        return of_shared_semaphore(blocked, owner, site, _holders(blocked, owner))
    if site and is_taking and not is_a_signal:
        return _of_lock(blocked, owner, site)
    if site and method == "get" and class_of(owner, "_queue.SimpleQueue"):
        blocked = blocked._replace(has_timeout=_is_given(uses, stack[0], site, 1))
        return blocked.supplied_by("an item in {}", owner, "a queue", *_PUTS)
    # The outermost function says best what the wait is for.
    for frame in reversed(standard):
        if (rule := _RULES.get(place_of(frame))) and (found := rule(blocked, frame)):
            return found
    if site and callee is MISSING and site.method in _TAKES:
        return blocked.wait("lock", uses.name_in(stack[0], site.receiver), MISSING)
    return None


def _may_give_up(uses: Uses, frame: FrameType, site: Site, lock: Any) -> bool:
    if site.method == "_acquire_restore":
        return False
    keyword = "block" if class_of(lock, "_multiprocessing.SemLock") else "blocking"
    blocks = uses.namespace(frame).value_of(site.argument(0, keyword) or ("constant", True))
    return not (type(blocks) in (bool, int) and blocks) or _is_given(uses, frame, site, 1)


def _is_given(uses: Uses, frame: FrameType, site: Site, position: int) -> bool:
    """Whether a call has a timeout. One that cannot be read counts as one."""
    timeout = uses.namespace(frame).value_of(site.argument(position, "timeout") or ("constant", -1))
    return not (timeout is None or (type(timeout) in (int, float) and timeout == -1))


def _holders(blocked: Blocked, lock: Any) -> list[Holder]:
    return [each for each in blocked.uses.holders(lock) if not each.is_inherited]


def _of_lock(blocked: Blocked, lock: Any, site: Site) -> Found:
    uses, name = blocked.uses, blocked.lock_name(lock, site)
    if class_of(lock, "_thread.RLock"):
        kind = next(x for x in objects.bases(type(lock)) if objects.module_name(x) == "_thread")
        recorded = _OWNER.search(kind.__repr__(lock))  # type: ignore[call-arg]
        return _with_recorded_owner(blocked, name, lock, int(recorded[1]) if recorded else 0)
    if uses.is_released_by_a_handler(lock):
        return blocked.wait("event", f"a signal, whose handler releases {name}", lock, is_open=True)
    holders = uses.holders(lock)
    threads = [*dict.fromkeys(each.thread for each in holders)]
    releasers = [each for each in uses.releasers(lock) if each != blocked.thread]
    if not holders or holders[0].is_inherited:
        name += " (held since before the fork)" if holders else ""
        return blocked.wait("lock", name, lock, releasers, is_open=True, inferred=FROM_THE_CODE)
    return blocked.wait(
        "lock",
        name,
        lock,
        releasers or threads,
        is_open=bool(releasers) or len(threads) > 1 or not blocked.is_paired(holders[0]),
        inferred=FROM_THE_CODE,
        held_as="" if releasers else blocked.held_as(name, holders),
    )


def _with_recorded_owner(blocked: Blocked, name: str, lock: Any, ident: Any) -> Found:
    owner = blocked.uses.ids.get(ident) if type(ident) is int else None
    if owner is None and type(ident) is int and ident and ident not in sys._current_frames():
        name += ", whose owner has ended or was left behind by a fork"
    # The lock is re-entrant, so its owner does not wait for it.
    owners = [] if owner in (None, blocked.thread) else [owner or 0]
    held_as = blocked.held_as(name, blocked.uses.holders(lock))
    return blocked.wait("lock", name, lock, owners, held_as=held_as)


def _of_python_rlock(blocked: Blocked, frame: FrameType) -> Found | None:
    lock = blocked.uses.local(frame, "self")
    if not class_of(lock, "threading._RLock"):
        return _of_semaphore(blocked, lock)
    return _with_recorded_owner(blocked, blocked.name(lock, "a lock"), lock, field(lock, "_owner"))


def _of_semaphore(blocked: Blocked, semaphore: Any) -> Found:
    uses, holders = blocked.uses, _holders(blocked, semaphore)
    owners = [*dict.fromkeys([*(x.thread for x in holders), *uses.releasers(semaphore)])]
    # Only a bounded one says how many permits there are, and so whether all are accounted for.
    permits = field(semaphore, "_initial_value")
    is_closed = type(permits) is int and permits == sum(x.held.is_released for x in holders)
    name = blocked.name(semaphore, "a semaphore")
    return blocked.wait(
        "lock",
        name,
        semaphore,
        owners,
        any_one=True,
        is_open=not is_closed,
        inferred=FROM_THE_CODE,
        held_as=blocked.held_as(name, holders),
    )


def _of_import(blocked: Blocked, frame: FrameType) -> Found:
    lock = blocked.uses.local(frame, "self")
    name = field(lock, "name")
    what = f"the import of {values.clean(name) if type(name) is str else 'a module'}"
    return _with_recorded_owner(blocked, what, lock, field(lock, "owner"))


def _of_wait(blocked: Blocked, frame: FrameType) -> Found:
    item = blocked.uses.local(frame, "self")
    if class_of(item, "threading.Event"):
        return blocked.supplied_by("{} to be set", item, "an event", "set")
    if class_of(item, "threading.Barrier"):
        return blocked.supplied_by("the other parties of {}", item, "a barrier", "wait")
    return blocked.supplied_by("a notify of {}", item, "a condition", "notify", "notify_all")


def _of_queue(what: str, *methods: str) -> Rule:
    def rule(blocked: Blocked, frame: FrameType) -> Found:
        return blocked.supplied_by(what, blocked.uses.local(frame, "self"), "a queue", *methods)

    return rule


def _of_join(blocked: Blocked, frame: FrameType) -> Found:
    thread = blocked.uses.local(frame, "self")
    blocked = blocked._replace(has_timeout=blocked.uses.local(frame, "timeout") is not None)
    if workers := workers_of(thread):
        return blocked.wait("event", "the end of a pool's workers", thread, processes=workers)
    owner = blocked.uses.thread_id(thread)
    return blocked.wait("thread", "a thread to end", thread, [owner] if owner else [])


def _of_exit(blocked: Blocked, frame: FrameType) -> Found | None:
    """The executors' threads are joined first, and then all others that are no daemons."""
    joins = [each for each in blocked.standard if place_of(each) == "threading.join"]
    if not joins and frame is not blocked.standard[0]:
        return None
    joined = _of_join(blocked, joins[0]).data if joins else {"owners": []}
    if joined.get("processes"):
        return None
    threads = members(dict.get(frame.f_globals, "_active"))
    ids = (blocked.uses.thread_id(x) for x in threads if field(x, "_daemonic") is False)
    owners = [*dict.fromkeys([*joined["owners"], *(x for x in ids if x and x != blocked.thread)])]
    return blocked.wait("thread", "the threads that are no daemons to end", frame, owners)


_RULES: dict[str, Rule] = {
    "threading.wait": _of_wait,
    "threading.acquire": _of_python_rlock,
    "threading.join": _of_join,
    "threading._shutdown": _of_exit,
    "queue.get": _of_queue("an item in {}", *_PUTS),
    "queue.put": _of_queue("room in {}", *_GETS),
    "queue.join": _of_queue("the unfinished tasks of {}", "task_done"),
    "importlib._bootstrap.acquire": _of_import,
    "_frozen_importlib.acquire": _of_import,
    **POOL_RULES,
}
# The locks on which the standard library sleeps until it is woken. Nobody holds them.
_OF_SELF = ("attribute", ("name", "self"))
_SIGNALS: dict[str, list[Expression]] = {
    "threading.wait": [("name", "waiter")],
    "threading.acquire": [(*_OF_SELF, "_block")],
    "threading._wait_for_tstate_lock": [("name", "lock")],
    "threading._shutdown": [("name", "lock")],
    "importlib._bootstrap.acquire": [(*_OF_SELF, "wakeup")],
    "_frozen_importlib.acquire": [(*_OF_SELF, "wakeup")],
}
