"""The tasks of a native process beside its threads. Only a process that has tokio has any."""

from collections.abc import Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any
from weakref import WeakKeyDictionary

from invivo.core.values import Limits
from invivo.targets.api.model import Frame, Thread, WaitKind
from invivo.targets.native.symbols.gdb.modules import Loaded
from invivo.targets.native.symbols.gdb.stacks import Unwinder

if TYPE_CHECKING:
    from invivo.targets.native.linux.tokio.reader import TaskReader

# Linux gives no thread a higher id.
_LAST_THREAD = 1 << 22
_NO_HOLDER = "show who holds"

_has_tokio: WeakKeyDictionary[Loaded, bool] = WeakKeyDictionary()


def is_task(number: int | None) -> bool:
    return number is not None and number > _LAST_THREAD


class Tasks:
    """The tasks that go with one snapshot of all threads."""

    def __init__(self, unwinder: Unwinder) -> None:
        self._unwinder = unwinder
        self._readers: list[TaskReader] = []
        # Whether tasks hold all the locks that no thread was found to hold.
        self._holds_all = False

    @property
    def notes(self) -> tuple[str, ...]:
        """They include the unwinder's."""
        notes = (x for x in self._unwinder.notes if not (self._holds_all and _NO_HOLDER in x))
        return (*notes, *(note for each in self._readers for note in each.notes))

    async def add_to(self, threads: Sequence[Thread]) -> list[Thread]:
        found, tasks = list(threads), []
        for module in filter(_uses_tokio, self._unwinder.reader.modules.by_relevance()):
            from invivo.targets.native.linux.tokio.reader import TaskReader

            self._readers.append(TaskReader(self._unwinder, module))
            found = await self._readers[-1].add_to(found)
            found, tasks = found[: len(threads)], found[len(threads) :]
            # Each copy of tokio counts its tasks from 1, so only one copy's are shown.
            if tasks:
                break
        waits = (x.wait for x in (*found, *tasks) if x.wait and self._stack_of(x))
        self._holds_all = bool(tasks) and all(x.owners for x in waits if x.kind is WaitKind.LOCK)
        return found + tasks

    def enter(self, thread: Thread, frame: Frame) -> int | dict[str, Any] | None:
        """Select a frame in the reader, and return it as `evaluation.evaluate` takes it."""
        if (tid := self._stack_of(thread)) is not None:
            self._unwinder.look_at(tid)
            return frame.index
        return None if thread.died_of else self._readers[-1].enter(thread.id, frame)

    async def with_variables(
        self, thread: Thread, frames: Sequence[Frame], limits: Limits
    ) -> Thread:
        """Add the variables of some frames of a thread or a task."""
        if (tid := self._stack_of(thread)) is not None:
            filled = await self._unwinder.with_variables(replace(thread, id=tid), frames, limits)
            return replace(filled, id=thread.id)
        if thread.died_of:
            return thread
        return await self._readers[-1].with_variables(thread, frames, limits)

    def _stack_of(self, thread: Thread) -> int | None:
        """The thread that has its frames. A task has one while it is polled."""
        return self._readers[-1].thread_of(thread.id) if is_task(thread.id) else thread.id


def _uses_tokio(module: Loaded) -> bool:
    if module not in _has_tokio:
        binary = module.binary
        # Without symbols, the paths in the messages of its panics still tell.
        _has_tokio[module] = bool(binary and binary.is_rust) and any(
            each.mentions(b"5tokio7runtime")
            or (".symtab" not in each.elf.sections and each.has_constant(b"/src/runtime/task/"))
            for each in filter(None, (binary, module.debug))
        )
    return _has_tokio[module]
