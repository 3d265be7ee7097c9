"""What the rules for the waits of tasks and greenlets share during one look."""

from __future__ import annotations

from collections.abc import Iterable
from functools import cached_property
from typing import Any

from .. import failures, objects, values
from ..blocking import FROM_THE_CODE, MAX_OWNERS
from ..object_names import ObjectNames
from ..stacks import Stack
from ..thread_uses import Uses
from ..unpatched import time
from . import numbering

Data = dict[str, Any]

ITS_TURN = "its turn to run"
_LONGEST_MESSAGE = 300


class Look:
    """The threads, and the tasks of every library. All are added before any wait is worked out."""

    def __init__(self, threads: list[Stack]) -> None:
        self.threads = threads
        self.began = time.monotonic()
        self.tasks: list[Stack] = []
        # The task that each thread runs, and the one that it runs to completion, by its id.
        self.running: dict[int, Stack] = {}
        self.main_tasks: dict[int, list[Stack]] = {}
        # The threads whose event loop has nothing to do at the moment.
        self.resting: set[int] = set()
        self.by_ident = {each.ident: each for each in threads}
        self._thread_ids = {each.id for each in threads}
        self._names = ObjectNames()
        self._subjects: dict[int, tuple[int, tuple[str, ...]]] = {}
        self._owners: dict[tuple[object, ...], list[int]] = {}

    @cached_property
    def suspended(self) -> list[Stack]:
        running = set(map(id, self.running.values()))
        return [x for x in self.tasks if id(x) not in running and "died_of" not in x.details]

    @cached_property
    def uses(self) -> Uses:
        return Uses(self.threads, self.suspended)

    def add(self, task: object, stack: Stack) -> Stack:
        stack.id = numbering.number_of(task, self._thread_ids)
        self.tasks.append(stack)
        return stack

    def add_dead(self, task: object, name: str, kind: str, error: BaseException) -> Stack:
        places = failures.places(error)
        stack = Stack(0, name, [frame for frame, _line in places], kind=kind)
        stack.lines = [line for _frame, line in places]
        message = values.clean(failures.message_of(error, _LONGEST_MESSAGE))
        stack.details = {"died_of": objects.type_name(error), "message": message}
        return self.add(task, stack)

    def name(self, item: object, stack: Stack) -> str:
        return self._names.name(item, stack.frames).text

    def waits_for(self, stack: Stack, subject: object, *methods: str) -> None:
        """Those that wait for one thing cannot supply it to each other."""
        self._subjects[stack.id] = id(subject), methods

    def supplied_by(self, stack: Stack, what: str, item: object, *methods: str) -> Data:
        """A wait that ends when anyone calls one of these methods of the object."""
        self.waits_for(stack, item, *methods)
        what = what.format(self.name(item, stack))
        owners = self._owners.get(key := (id(item), methods))
        if owners is None:
            owners = self._owners[key] = self.uses.users(item, *methods)
        return wait("event", what, owners, is_open=True, inferred=FROM_THE_CODE if owners else "")

    def narrow_open_waits(self) -> None:
        narrowed: dict[tuple[object, int], tuple[list[int], list[int]]] = {}
        for each in self.tasks:
            if each.wait and each.wait.get("is_open") and each.id in self._subjects:
                subject, owners = self._subjects[each.id], each.wait["owners"]
                if (key := (subject, id(owners))) not in narrowed:
                    others = [x for x in owners if self._subjects.get(x) != subject]
                    narrowed[key] = owners, others[:MAX_OWNERS]
                each.wait["owners"] = narrowed[key][1]

    def its_turn(self, stack: Stack) -> Data:
        """The wait of a task that is ready, for whatever has its thread."""
        thread = self.by_ident.get(stack.ident)
        if thread is None or thread.id in self.resting:
            return wait("event", ITS_TURN, has_timeout=True)
        return wait("event", ITS_TURN, [self.running.get(thread.id, thread).id])


def wait(kind: str, what: str, owners: Iterable[int] = (), **fields: Any) -> Data:
    """The fields of a `Wait`. Many waits can share one list of owners."""
    owners = owners if type(owners) is list else list(owners)
    return {"kind": kind, "what": what, "owners": owners, **fields}


def without_edges(found: Data) -> Data:
    """For a task that has run during the look. Its edges and the others' may never have met."""
    return {**found, "owners": [], "inferred": "", "held_as": "", "has_timeout": True}
