"""Who would finish a future of asyncio's."""

from __future__ import annotations

from functools import cached_property
from typing import Any

from .. import objects, pool_waits
from ..blocking import Blocked
from ..namespaces import closure_of
from ..stacks import locals_of
from .asyncio_tasks import Task, callbacks_of, is_pending
from .fields import is_of, items, module_of, part
from .look import Data, Look, wait

_MAX_NESTING = 20


class Futures:
    """Follows `gather`, `shield` and the futures of executors down to tasks and threads."""

    def __init__(self, look: Look, tasks: dict[int, Task]) -> None:
        self._look, self._tasks = look, tasks

    def wait_for(self, task: Task, future: Any, depth: int = 0) -> Data:
        if other := self._tasks.get(id(future)):
            return wait("thread", "a task to end", [other.stack.id])
        if thread := self._anyio_workers.get(id(future)):
            return wait("event", "the result of a future", [thread])
        if depth < _MAX_NESTING:
            if children := _gathered(future):
                return self.wait_for_several(task, children, False, depth)
            if (inner := _in_callback(future, "_outer_done_callback", "inner")) is not None:
                return self.wait_for(task, inner, depth + 1)
            if (source := _in_callback(future, "_call_check_cancel", "source")) is not None:
                return self._wait_for_another_thread(task, source)
        return self._look.supplied_by(
            task.stack, "the result of {}", future, "set_result", "set_exception"
        )

    def wait_for_several(
        self, task: Task, futures: list[Any], any_one: bool, depth: int = 0
    ) -> Data:
        waits = [self.wait_for(task, each, depth + 1) for each in futures if is_pending(each)]
        if len(waits) == 1:
            return waits[0]
        exact = [x for x in waits if _is_exact(x, any_one)]
        # Where it takes them all, a wait for some of them holds too.
        chosen = exact if exact and not any_one else waits
        are_tasks = all(each["kind"] == "thread" for each in chosen)
        return wait(
            "thread" if are_tasks else "event",
            "tasks to end" if are_tasks else f"{len(waits)} unfinished futures",
            dict.fromkeys(x for each in chosen for x in each["owners"]),
            processes=[*dict.fromkeys(x for each in chosen for x in each.get("processes", ()))],
            any_one=any_one,
            is_open=len(chosen) > len(exact),
        )

    def tasks_behind(self, future: Any, depth: int = 0) -> list[Task]:
        """Those that are cancelled with this future."""
        if task := self._tasks.get(id(future)):
            return [task]
        if (source := _in_callback(future, "_call_check_cancel", "source")) is not None:
            return list(filter(None, [self.task_of(source)]))
        children = _gathered(future) if depth < _MAX_NESTING else ()
        return [x for each in children for x in self.tasks_behind(each, depth + 1)]

    def task_of(self, concurrent: Any) -> Task | None:
        """The task behind a future that `run_coroutine_threadsafe` has returned."""
        return self._by_destination.get(id(concurrent))

    @cached_property
    def _anyio_workers(self) -> dict[int, int]:
        """The ids of its threads, by the future that each works for."""
        found = {}
        for thread in self._look.threads:
            for frame in thread.frames:
                if module_of(frame).startswith("anyio.") and "future" in frame.f_code.co_varnames:
                    future = locals_of(frame).get("future")
                    if frame.f_code.co_name in ("run", "_run_job") and is_pending(future):
                        found[id(future)] = thread.id
        return found

    @cached_property
    def _by_destination(self) -> dict[int, Task]:
        pairs = (
            (_in_callback(each.task, "_call_set_state", "destination"), each)
            for each in self._tasks.values()
        )
        return {id(destination): each for destination, each in pairs if destination is not None}

    def _wait_for_another_thread(self, task: Task, source: Any) -> Data:
        if other := self.task_of(source):
            return wait("thread", "a task to end", [other.stack.id])
        blocked = Blocked(self._look.uses, task.stack.id, [], False)
        found = pool_waits.of_future(blocked, source).data
        return {name: each for name, each in found.items() if name != "has_timeout"}


def _gathered(future: Any) -> list[Any]:
    is_one = is_of(future, "asyncio.tasks", "_GatheringFuture")
    return items(part(future, "_children")) if is_one else []


def _in_callback(future: Any, function: str, variable: str) -> Any:
    """A variable of the function of asyncio's that has tied this future to another."""
    for each in callbacks_of(future):
        if type(each) is objects.FUNCTION and each.__name__ == function:
            return closure_of(each).get(variable)
    return None


def _is_exact(found: Data, any_one: bool) -> bool:
    """Whether its owners can stand for it in a wait for any one, or for all, of several."""
    count = len(found["owners"]) + len(found.get("processes", ()))
    if found.get("is_open") or not count:
        return False
    return count == 1 or any_one or not found.get("any_one")
