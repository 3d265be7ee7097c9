"""Finds asyncio's tasks, and the threads that run their loops."""

from __future__ import annotations

import sys
from types import FrameType
from typing import Any

from .. import frames, namespaces, objects
from ..instances import instances
from ..objects import loaded
from ..stacks import Stack
from ..thread_uses import Uses
from . import coroutines
from .fields import is_of, items, method_of, module_of, part
from .look import Look

_RUNS_A_LOOP = ("run_forever", "run_until_complete")
_POLLS = ("selectors", "asyncio.windows_events")


class Task:
    """A task that is not done. While it awaits the same `future`, it has not run."""

    def __init__(self, task: Any, name: str) -> None:
        self.task, self.loop = task, part(task, "_loop")
        self.future = part(task, "_fut_waiter")
        self.chain = coroutines.chain_from(part(task, "_coro"))
        self.stack = Stack(0, name, [each.frame for each in self.chain], kind="task")
        self.is_running = bool(self.chain) and coroutines.is_running(self.chain[-1])
        self.managers = [] if self.is_running else coroutines.entered(self.chain)
        self.is_ready = not is_pending(self.future)

    @property
    def has_run(self) -> bool:
        return part(self.task, "_fut_waiter") is not self.future or not is_pending(self.future)


def is_pending(future: Any) -> bool:
    return bool(part(future, "_state") == "PENDING")


def callbacks_of(future: Any) -> list[Any]:
    return [x for each in items(part(future, "_callbacks")) for x in items(each)[:1]]


def is_loop_running(loop: Any) -> bool:
    if objects.is_a(loop, compiled := loaded("uvloop.loop", "Loop")):
        return bool(compiled.is_running(loop))
    return not is_of(loop, "asyncio.base_events", "BaseEventLoop") or bool(part(loop, "_thread_id"))


def add_tasks(look: Look) -> dict[int, Task]:
    """Returns those that are not done, by the `id` of their object."""
    tasks = {}
    # The default names count up, and this puts them in that order.
    named = sorted(((_name_of(x), x) for x in _all_tasks()), key=lambda x: (len(x[0]), x[0]))
    for name, each in named:
        if is_pending(each):
            tasks[id(each)] = Task(each, name)
        elif (error := _unretrieved(each)) is not None:
            look.add_dead(each, name, "task", error)
    drivers = _drivers(look, {id(x.loop): x.loop for x in tasks.values()})
    for task in tasks.values():
        look.add(task.task, task.stack)
        if driver := drivers.get(id(task.loop)):
            task.stack.ident = driver.ident
            if _is_run_to_completion(task.task):
                look.main_tasks.setdefault(driver.id, []).append(task.stack)
    _place_the_running(look, [each for each in tasks.values() if each.is_running])
    return tasks


def _all_tasks() -> list[Any]:
    """asyncio's own lists lack those that are done, and the collector's those that were frozen."""
    module = sys.modules["asyncio.tasks"]
    found = instances(loaded("_asyncio", "Task"), loaded("asyncio.tasks", "_PyTask"))
    for name in ("_all_tasks", "_scheduled_tasks"):
        found += (each() for each in items(part(module, name, "data")))
    if sys.version_info >= (3, 14):
        for loop in {id(x): x for x in (part(each, "_loop") for each in found)}.values():
            found += module.all_tasks(loop) if _is_a_known_loop(loop) else ()
    return [x for x in {id(x): x for x in found}.values() if part(x, "_loop") is not None]


def _is_a_known_loop(loop: Any) -> bool:
    return is_of(loop, "asyncio.base_events", "BaseEventLoop") or is_of(loop, "uvloop.loop", "Loop")


def _name_of(task: Any) -> str:
    compiled = loaded("_asyncio", "Task")
    name = compiled.get_name(task) if objects.is_a(task, compiled) else part(task, "_name")
    if type(name) is str and ".<locals>." in name:
        # anyio names a task after its function, with the module and every function around it.
        return ".".join(name.replace(".<locals>", "").split(".")[-2:])
    return name if type(name) is str else ""


def _unretrieved(task: Any) -> BaseException | None:
    """Its `exception()` would count as retrieving it."""
    is_unretrieved = part(task, "_log_traceback") or part(task, "_Future__log_traceback")
    error = part(task, "_exception")
    return error if is_unretrieved and objects.is_a(error, Exception) else None


def _is_run_to_completion(task: Any) -> bool:
    """`run_until_complete` has a callback on it, or on the `gather` that it is part of."""
    callbacks = callbacks_of(task)
    for each in list(callbacks):
        if type(each) is objects.FUNCTION and each.__qualname__.startswith("gather."):
            callbacks += callbacks_of(namespaces.closure_of(each).get("outer"))
    names = (part(each, "__qualname__") for each in callbacks)
    return any(type(each) is str and "run_until_complete" in each for each in names)


def _drivers(look: Look, loops: dict[int, Any]) -> dict[int, Stack]:
    """The thread that runs each loop. uvloop does not say, so the call that runs it is found."""
    found, unmatched, uses = {}, [], Uses(look.threads, [])
    for thread in look.threads:
        calls = ((each, _loop_run_by(each, uses)) for each in thread.frames)
        frame, loop = next((each for each in calls if each[1] is not None), (None, None))
        if frame is None:
            continue
        inner = thread.frames[: thread.frames.index(frame)]
        if not inner or (module_of(inner[0]) in _POLLS and not any(map(frames.is_users, inner))):
            look.resting.add(thread.id)
        if loop is objects.MISSING:
            unmatched.append(thread)
        else:
            found[id(loop)] = thread
    left = [key for key, each in loops.items() if key not in found and is_loop_running(each)]
    if len(left) == len(unmatched) == 1:
        found[left[0]] = unmatched[0]
    for key, loop in loops.items():
        if recorded := look.by_ident.get(part(loop, "_thread_id")):
            found[key] = recorded
    return found


def _loop_run_by(frame: FrameType, uses: Uses) -> Any:
    """None if the frame runs none, and `MISSING` if it runs one that its variables do not show."""
    place = module_of(frame), frame.f_code.co_name
    if place == ("asyncio.base_events", "run_forever"):
        return uses.local(frame, "self")
    if place == ("threading", "run"):
        loop, method = method_of(part(uses.local(frame, "self"), "_target"))
        return loop if method in _RUNS_A_LOOP else None
    if any(each in frame.f_code.co_names for each in _RUNS_A_LOOP):
        site = uses.site(frame)
        if site and site.method in _RUNS_A_LOOP:
            return uses.namespace(frame).value_of(site.receiver)
    return None


def _place_the_running(look: Look, running: list[Task]) -> None:
    """A task that runs has its thread's frames. An eager one runs inside the task that made it."""
    roots = {each.chain[-1].frame: each for each in running}
    for thread in look.threads if roots else ():
        start, inner = 0, None
        for end, frame in enumerate(thread.frames, 1):
            if (task := roots.get(frame)) is None:
                continue
            stack = task.stack
            stack.frames, stack.lines = thread.frames[start:end], thread.lines[start:end]
            stack.ident = thread.ident
            if inner is None:
                look.running[thread.id] = stack
                look.resting.discard(thread.id)
            start, inner = end, stack
