"""What each of asyncio's tasks waits for, from its innermost frames and their objects."""

from __future__ import annotations

from collections.abc import Callable
from functools import cached_property
from itertools import takewhile
from types import FrameType
from typing import Any

from .. import objects
from ..pool_waits import call_of
from ..stacks import locals_of
from . import asyncio_io
from .asyncio_futures import Futures
from .asyncio_tasks import Task, is_loop_running
from .asyncio_timeouts import group_members, in_wait_for, timed_tasks
from .fields import is_of, items, module_of, part
from .locks import Hold, Locks
from .look import Data, Look, wait, without_edges

_ANYIO = "anyio._backends._asyncio"
_LIBRARIES = ("asyncio.", "anyio.")
_PUTS, _GETS = ("put", "put_nowait"), ("get", "get_nowait")
_SENDS, _RECEIVES = ("send", "send_nowait"), ("receive", "receive_nowait")
# A wait that anyone can end, by its function: what it is for, and the methods that supply that.
_SUPPLIED = {
    ("asyncio.queues", "get"): ("an item in {}", *_PUTS),
    ("asyncio.queues", "put"): ("room in {}", *_GETS),
    ("asyncio.queues", "join"): ("the unfinished items of {}", "task_done"),
    ("anyio.streams.memory", "receive"): ("an item in {}", *_SENDS),
    ("anyio.streams.memory", "send"): ("room in {}", *_RECEIVES),
}
_SIGNALS = {
    "Event": ("{} to be set", "set"),
    "Condition": ("a notify of {}", "notify", "notify_all"),
    "Barrier": ("the other parties of {}", "wait"),
}
_TAKING = ("acquire", "__aenter__")
_OVERDUE_S = 0.1

Variables = dict[str, Any]


class AsyncioWaits:
    """Sets the `wait` of each task that does not run."""

    def __init__(self, look: Look, tasks: dict[int, Task]) -> None:
        self._look, self._tasks = look, tasks
        self._locks = Locks(look)
        self.futures = Futures(look, tasks)
        self._rules: dict[tuple[str, str], Callable[[Task, Variables], Data | None]] = {
            ("asyncio.locks", "acquire"): self._of_lock,
            ("asyncio.locks", "wait"): self._of_signal,
            ("asyncio.tasks", "sleep"): self._of_sleep,
            ("asyncio.tasks", "_wait"): self._of_several,
            ("asyncio.tasks", "_wait_for_one"): self._of_as_completed,
            ("asyncio.tasks", "_cancel_and_wait"): self._of_cancelling,
            ("asyncio.taskgroups", "__aexit__"): self._of_group,
            ("asyncio.threads", "to_thread"): self._of_to_thread,
            ("asyncio.subprocess", "wait"): lambda _task, x: asyncio_io.of_process(x.get("self")),
            ("asyncio.base_events", "serve_forever"): lambda _task, _variables: wait("idle", ""),
            (_ANYIO, "__aexit__"): self._of_group,
            (_ANYIO, "acquire"): self._of_lock,
            (_ANYIO, "acquire_on_behalf_of"): self._of_limiter,
            (_ANYIO, "wait"): self._of_signal,
            (_ANYIO, "run_sync_in_worker_thread"): self._of_to_thread,
        }

    def add(self) -> None:
        running = set(map(id, self._look.running.values()))
        tasks = [each for each in self._tasks.values() if id(each.stack) not in running]
        for task in tasks:
            self._note_holds(task)
        timed = timed_tasks(self._tasks, self.futures)
        loops = {id(each.loop): each.loop for each in tasks}
        stopped = {key for key, each in loops.items() if not is_loop_running(each)}
        for task in tasks:
            if id(task.loop) in stopped:
                task.stack.wait = wait("event", "its event loop, which does not run")
            elif task.is_ready:
                task.stack.wait = self._look.its_turn(task.stack)
            else:
                task.stack.wait = {"has_timeout": task.stack.id in timed, **self._wait_of(task)}
        # Each that has not run since it was read was as read when the last one was.
        for task in tasks:
            if task.stack.wait and not task.is_ready and task.has_run:
                task.stack.wait = without_edges(task.stack.wait)

    def _wait_of(self, task: Task) -> Data:
        # The outermost function says best what the wait is for: `Queue.join`, not `Event.wait`.
        for frame in reversed(_library_frames(task)):
            place = module_of(frame), frame.f_code.co_name
            found = None
            if rule := self._rules.get(place):
                found = rule(task, locals_of(frame))
            elif place in asyncio_io.CALLS:
                found = asyncio_io.of_call(*place, locals_of(frame))
            elif place in _SUPPLIED:
                what, *methods = _SUPPLIED[place]
                found = self._look.supplied_by(task.stack, what, _self_of(frame), *methods)
                found = found if found["owners"] else {**found, **self._its_group(task)}
            if found:
                return found
        limited = in_wait_for(task)
        return self.futures.wait_for(task, task.future if limited is None else limited)

    def _its_group(self, task: Task) -> Data:
        """The tasks that it has started in a group are the likeliest to feed it."""
        members = (x for each, _frame in task.managers for x in group_members(each))
        owners = _ids([self._tasks.get(id(each)) for each in members])
        return {"owners": owners, "inferred": "its task group"} if owners else {}

    def _note_holds(self, task: Task) -> None:
        inner = _library_frames(task)
        places = [(module_of(each), each.f_code.co_name) for each in inner]
        # A condition's lock is free for as long as the task waits for it.
        given_up = [
            part(_self_of(frame), "_lock")
            for frame, place in zip(inner, places, strict=True)
            if place in (("asyncio.locks", "wait"), ("anyio._core._synchronization", "wait"))
        ]
        if places and places[0][1] == "acquire":
            callers = task.stack.frames[1:]
            count = len([*takewhile(lambda x: x.f_code.co_name in _TAKING, callers)])
            self._locks.add_acquiring(_self_of(inner[0]), callers[: max(count, len(inner) - 1) + 1])
        for manager, frame in task.managers:
            lock = part(manager, "_lock") if is_of(manager, "asyncio", "Condition") else manager
            if _is_a_lock(lock) and not any(lock is each for each in given_up):
                is_sure = "release" not in frame.f_code.co_names
                self._locks.add_hold(lock, Hold(task.stack.id, frame, is_sure, ""))
            elif not _is_a_lock(lock):
                for each in _released_by(manager):
                    self._locks.add_hold(each, Hold(task.stack.id, frame, False))

    def _of_sleep(self, task: Task, variables: Variables) -> Data:
        """A sleep that should have ended long ago waits for whatever blocks its loop."""
        timer = variables.get("h")
        is_compiled = is_of(timer, "uvloop.loop", "TimerHandle")
        end = timer.when() if timer is not None and is_compiled else part(timer, "_when")
        if type(end) is float and 0 < end < self._look.began - _OVERDUE_S:
            turn = self._look.its_turn(task.stack)
            if turn["owners"]:
                return {**turn, "has_timeout": False}
        return wait("other", "sleep")

    def _of_lock(self, task: Task, variables: Variables) -> Data | None:
        lock = variables.get("self")
        if is_of(lock, _ANYIO, "Lock"):
            owner = self._tasks.get(id(part(lock, "_owner_task")))
            return wait("lock", self._look.name(lock, task.stack), _ids([owner]))
        if not _is_a_lock(lock):
            return None
        permits = 1 if is_of(lock, "asyncio", "Lock") else part(lock, "_bound_value")
        selves = (_self_of(each) for each in _library_frames(task))
        condition = next((x for x in selves if is_of(x, "asyncio", "Condition")), None)
        return self._locks.wait_for(task.stack, lock, permits, condition)

    def _of_limiter(self, task: Task, variables: Variables) -> Data:
        limiter = variables.get("self")
        is_for_threads = any(
            each.f_code.co_name == "run_sync_in_worker_thread" for each in _library_frames(task)
        )
        borrowers = items(part(limiter, "_borrowers"))
        owners = _ids([self._tasks.get(id(x)) or self._by_borrower.get(id(x)) for x in borrowers])
        self._look.waits_for(task.stack, limiter)
        name = "a worker thread" if is_for_threads else self._look.name(limiter, task.stack)
        is_open = len(owners) != part(limiter, "_total_tokens")
        return wait("lock", name, owners, any_one=True, is_open=is_open)

    @cached_property
    def _by_borrower(self) -> dict[int, Task]:
        """Some versions of anyio take a thread's token on behalf of an object of their own."""
        return {
            id(locals_of(frame).get("borrower")): task
            for task in self._tasks.values()
            for frame in _library_frames(task)
            if frame.f_code.co_name == "run_sync_in_worker_thread"
        }

    def _of_signal(self, task: Task, variables: Variables) -> Data | None:
        item = variables.get("self")
        kinds = (x for x in _SIGNALS if is_of(item, "asyncio", x) or is_of(item, _ANYIO, x))
        kind = next(kinds, "")
        # A condition that was notified takes its lock again.
        if not kind or task.stack.frames[0].f_code.co_name == "acquire":
            return None
        what, *methods = _SIGNALS[kind]
        return self._look.supplied_by(task.stack, what, item, *methods)

    def _of_several(self, task: Task, variables: Variables) -> Data:
        any_one = variables.get("return_when") != "ALL_COMPLETED"
        return self.futures.wait_for_several(task, items(variables.get("fs")), any_one)

    def _of_as_completed(self, task: Task, variables: Variables) -> Data:
        futures = variables.get("todo") or part(variables.get("self"), "_todo")
        return self.futures.wait_for_several(task, items(futures), any_one=True)

    def _of_cancelling(self, task: Task, variables: Variables) -> Data:
        return self.futures.wait_for(task, variables.get("fut"))

    def _of_group(self, task: Task, variables: Variables) -> Data | None:
        members = group_members(variables.get("self"))
        return self.futures.wait_for_several(task, members, any_one=False) if members else None

    def _of_to_thread(self, task: Task, variables: Variables) -> Data | None:
        future = variables.get("future", task.future)
        if any(each.f_code.co_name == "acquire_on_behalf_of" for each in _library_frames(task)):
            return None
        found = self.futures.wait_for(task, future)
        what = found["what"].replace("the result of a future", _result_of(variables))
        return {**found, "what": what}


def _result_of(variables: Variables) -> str:
    function = variables.get("func")
    while is_of(function, "functools", "partial"):
        function = part(function, "func")
    return f"the result of {call_of(function)}"


def _library_frames(task: Task) -> list[FrameType]:
    return list(takewhile(lambda x: module_of(x).startswith(_LIBRARIES), task.stack.frames))


def _self_of(frame: FrameType) -> Any:
    return locals_of(frame).get("self")


def _ids(tasks: list[Task | None]) -> list[int]:
    return sorted(each.stack.id for each in tasks if each)


def _is_a_lock(item: object) -> bool:
    return is_of(item, "asyncio", "Lock", "Semaphore") or is_of(item, _ANYIO, "Semaphore")


def _released_by(manager: Any) -> list[Any]:
    """The locks in a class of the program's whose `__aexit__` seems to release them."""
    leave = objects.class_attribute(type(manager), "__aexit__")
    if type(leave) is not objects.FUNCTION:
        return []
    names = leave.__code__.co_names
    if "release" not in names and "__aexit__" not in names:
        return []
    return [y for x, y in objects.fields(manager).items() if x in names and _is_a_lock(y)]
