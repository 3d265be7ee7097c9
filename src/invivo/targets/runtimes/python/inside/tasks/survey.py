"""One look at the tasks and greenlets of the program, and at the threads that run them."""

from __future__ import annotations

import sys
from collections.abc import Callable
from functools import partial

from .. import thread_waits
from ..stacks import Stack, locals_of
from ..thread_uses import place_of
from . import asyncio_tasks, gevent_greenlets, numbering
from .asyncio_futures import Futures
from .asyncio_waits import AsyncioWaits
from .fields import module_of
from .folding import folded
from .gevent_waits import GeventWaits
from .look import Look, wait

_WATCHES_A_CHILD = "asyncio.unix_events._do_waitpid"


class Survey:
    """Finds the tasks when it is made. `notes` say what could not be read."""

    def __init__(self, threads: list[Stack]) -> None:
        self.notes: list[str] = []
        self._look = Look(threads)
        self._steps: list[tuple[str, Callable[[], None]]] = []
        self._futures: Futures | None = None
        numbering.forget_the_ended()
        if "asyncio.tasks" in sys.modules:
            self._attempt("asyncio's tasks", self._find_tasks)
        if "gevent.hub" in sys.modules:
            self._attempt("gevent's greenlets", self._find_greenlets)
        self.tasks = sorted(self._look.tasks, key=lambda each: each.id)

    def add_waits(self) -> None:
        """Those of the threads too."""
        look = self._look
        for what, step in self._steps:
            self._attempt(f"the waits of {what}", step)
        look.narrow_open_waits()
        self._mark_idle_tasks()
        thread_waits.add_waits(look.threads, look.suspended)
        for thread in look.threads:
            self._follow_into_a_loop(thread)
        for thread in look.threads:
            self._link_to_its_tasks(thread)

    def listed(self, wanted: int | None) -> list[Stack]:
        """With a `wanted` one, only that and those that have their thread's wait."""
        if wanted is None:
            return folded(self._look.threads, self.tasks)
        owners = {x for each in self._look.threads if each.wait for x in each.wait["owners"]}
        return [x for x in self.tasks if x.id == wanted or x.id in owners or "runs_in" in x.details]

    def _attempt(self, what: str, step: Callable[[], None]) -> None:
        try:
            step()
        except Exception as error:
            why = type(error).__name__
            self.notes.append(f"{what} are missing or incomplete: reading them failed with {why}")
            for each in self._look.tasks:
                # Waits that were not checked a second time could form a false cycle.
                each.wait = each.wait and {**each.wait, "owners": []}

    def _find_tasks(self) -> None:
        waits = AsyncioWaits(self._look, asyncio_tasks.add_tasks(self._look))
        self._futures = waits.futures
        self._steps.append(("tasks", waits.add))

    def _find_greenlets(self) -> None:
        waits = GeventWaits(self._look)
        stacks = gevent_greenlets.add_greenlets(self._look, gevent_greenlets.find_greenlets())
        self._steps.append(("greenlets", partial(waits.add, stacks)))

    def _mark_idle_tasks(self) -> None:
        """A library's own task that waits for an item, and for whose end nobody waits."""
        waits = (x.wait for x in self.tasks if x.wait and x.wait["kind"] == "thread")
        awaited = {x for each in waits for x in each["owners"]}
        awaited.update(x.id for each in self._look.main_tasks.values() for x in each)
        for each in self.tasks:
            is_fed = each.wait and each.wait["what"].startswith("an item in")
            if is_fed and each.id not in awaited and not each.has_user_code:
                each.wait = wait("idle", "")

    def _follow_into_a_loop(self, thread: Stack) -> None:
        """A thread that waits for `run_coroutine_threadsafe` waits for that task."""
        for frame in thread.frames[:3] if thread.wait and self._futures else ():
            if module_of(frame) == "concurrent.futures._base" and self._futures:
                task = self._futures.task_of(locals_of(frame).get("self"))
                if task and thread.wait:
                    thread.wait |= {"owners": [task.stack.id], "is_open": False}
                    if task.stack.ident == thread.ident:
                        task.stack.wait = self._look.its_turn(task.stack)

    def _link_to_its_tasks(self, thread: Stack) -> None:
        look = self._look
        mains = [each.id for each in look.main_tasks.get(thread.id, ())]
        if running := look.running.get(thread.id):
            # Only the server knows whether the thread slept, so it hands the wait to the task.
            running.details["runs_in"] = thread.id
            thread.details["main_tasks"] = mains
        elif [place_of(each) for each in thread.frames[:1]] == [_WATCHES_A_CHILD]:
            thread.wait = wait("idle", "")
        elif thread.id in look.resting:
            # Any of its tasks may release a lock that is recorded as the thread's.
            is_open = any(
                x.wait and x.wait["kind"] == "lock" and thread.id in x.wait["owners"]
                for x in look.threads
            )
            thread.wait = wait("thread", "", mains, is_open=is_open) if mains else wait("idle", "")
