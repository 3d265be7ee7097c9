"""Which tasks a timer will wake or cancel. Their waits end by themselves, and are no deadlock."""

from __future__ import annotations

import gc
from collections.abc import Iterator
from typing import Any

from .. import objects
from ..instances import instances
from ..objects import MISSING, loaded
from ..stacks import locals_of
from .asyncio_futures import Futures
from .asyncio_tasks import Task
from .fields import is_of, items, method_of, module_of, part

# Where the timeouts of asyncio, async_timeout and anyio keep their task.
_TASK_FIELDS = ("_task", "_host_task")


def timed_tasks(tasks: dict[int, Task], futures: Futures) -> set[int]:
    """Their ids. Call it after the tasks were read: one that sets a timer later has run since."""
    targets = {id(each): each for each in _targets_of_timers()}
    woken = {x.stack.id for x in tasks.values() if id(x.future) in targets}
    cancelled = [x for each in targets.values() for x in futures.tasks_behind(each)]
    for task in tasks.values():
        if part(task.future, "_state") == "CANCELLED" or part(task.task, "_must_cancel"):
            cancelled.append(task)
        if (limited := in_wait_for(task)) is not None and _has_a_limit(task):
            woken.add(task.stack.id)
            cancelled += futures.tasks_behind(limited)
    seen: set[int] = set()
    for task in cancelled:
        if task.stack.id not in seen:
            seen.add(task.stack.id)
            cancelled += (x for each in _cancelled_with(task) for x in futures.tasks_behind(each))
    return woken | seen


def in_wait_for(task: Task) -> Any:
    """Before 3.12, `wait_for` awaits a future of its own. This is the one that it was given."""
    for frame in task.stack.frames[:1]:
        if frame.f_code.co_name == "wait_for" and module_of(frame) == "asyncio.tasks":
            return locals_of(frame).get("fut")
    return None


def group_members(manager: Any) -> list[Any]:
    is_a_group = is_of(manager, "asyncio.taskgroups", "TaskGroup") or is_of(
        manager, "anyio._backends._asyncio", "TaskGroup"
    )
    return items(part(manager, "_tasks")) if is_a_group else []


def _has_a_limit(task: Task) -> bool:
    return "timeout_handle" in locals_of(task.stack.frames[0])


def _cancelled_with(task: Task) -> list[Any]:
    managers = [each for each, _frame in task.managers]
    leaving = (x for x in task.stack.frames[:2] if x.f_code.co_name in ("__aexit__", "_aexit"))
    managers += (locals_of(each).get("self") for each in leaving)
    return [task.future, in_wait_for(task), *(x for each in managers for x in group_members(each))]


def _targets_of_timers() -> Iterator[Any]:
    """The objects and arguments of the callbacks, of which a cancelled timer has none."""
    for timer in instances(
        loaded("asyncio.events", "TimerHandle"), loaded("uvloop.loop", "TimerHandle")
    ):
        if is_of(timer, "asyncio.events", "TimerHandle"):
            parts = [part(timer, "_callback"), part(timer, "_args")]
        else:
            parts = gc.get_referents(timer)
        for each in parts:
            owner = method_of(each)[0]
            for target in each if type(each) is tuple else () if owner is MISSING else (owner,):
                yield target
                if not objects.is_exactly(target, objects.SCALARS):
                    yield from filter(_exists, (part(target, name) for name in _TASK_FIELDS))
                    yield from _of_aiohttp(target)


def _of_aiohttp(target: Any) -> Iterator[Any]:
    if is_of(target, "aiohttp.helpers", "TimeoutHandle"):
        for each in items(part(target, "_callbacks")):
            yield from items(part(method_of(each[0])[0], "_tasks"))


def _exists(item: object) -> bool:
    return item is not None
