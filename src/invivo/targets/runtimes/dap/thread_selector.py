"""Chooses among the threads of a suspended program."""

from invivo.engines.channel import Message
from invivo.targets.api.model import MAX_THREADS, Frame, Stacks, Thread
from invivo.targets.api.protocols import Scope
from invivo.targets.common.selection import choose_frame, choose_thread
from invivo.targets.runtimes.base.decoding import IN_A_REPORT
from invivo.targets.runtimes.dap.reader import Reader

DEPTH = 32
_DEPTH_OF_A_FAILURE = 128
_FRAMES_WITH_VALUES = 5
_THREADS_WITH_VALUES = 4


class ThreadSelector:
    """Reads the threads that matter for a stop, a failure or a list of stacks."""

    def __init__(self, reader: Reader) -> None:
        self._reader = reader

    async def stacks(self, scope: Scope, depth: int, first: int | None) -> Stacks:
        if scope.thread is None:
            listed = await self._listed(first)
        else:
            listed = [await self.choose(scope.thread)]
        threads = [await self._reader.thread(each, depth) for each in listed[:MAX_THREADS]]
        if scope.with_values:
            chosen = [each for each in threads if _is_users(each)][:_THREADS_WITH_VALUES]
            threads = [await self._filled(x) if x in chosen else x for x in threads]
        notes = (f"only {MAX_THREADS} of {len(listed)} threads were read",)
        return Stacks(tuple(threads), notes=notes if len(listed) > MAX_THREADS else ())

    async def of_a_failure(self, number: int) -> tuple[Thread, ...]:
        first, *rest = await self._listed(number)
        threads = [await self._reader.thread(first, _DEPTH_OF_A_FAILURE)]
        threads += [await self._reader.thread(each, DEPTH) for each in rest[:MAX_THREADS]]
        # If the runtime found the fault, as with a deadlock, another thread has it.
        threads.sort(key=lambda each: not _is_users(each))
        return await self._filled(threads[0]), *threads[1:]

    async def choose(self, wanted: int | None) -> Message:
        listed = await self._reader.threads()
        chosen = choose_thread([Thread(each["id"]) for each in listed], wanted)
        return next(each for each in listed if each["id"] == chosen.id)

    async def most_relevant(self, first: int | None) -> int:
        """The first thread in the user's code. At a pause, the adapter may name any other."""
        for each in (await self._listed(first))[:DEPTH]:
            if _is_users(await self._reader.thread(each, DEPTH)):
                return int(each["id"])
        return first or int((await self.choose(None))["id"])

    async def enter(self, scope: Scope, stopped: int | None) -> tuple[Thread, Frame]:
        if scope.thread is not None:
            chosen = await self.choose(scope.thread)
        else:
            chosen = {"id": stopped if stopped is not None else await self.most_relevant(None)}
        thread = await self._reader.thread(chosen, max(DEPTH, (scope.frame or 0) + 1))
        return thread, choose_frame(thread, scope.frame)

    async def named(self, number: int) -> Thread:
        """A thread's stack with its name, which only the list of threads has."""
        listed = (each for each in await self._reader.threads() if each["id"] == number)
        return await self._reader.thread(next(listed, {"id": number}), DEPTH)

    async def _listed(self, first: int | None) -> list[Message]:
        return sorted(await self._reader.threads(), key=lambda each: each["id"] != first)

    async def _filled(self, thread: Thread) -> Thread:
        return await self._reader.with_variables(thread, _FRAMES_WITH_VALUES, IN_A_REPORT)


def call_of(thread: Thread, frame: Frame) -> list[object]:
    """Identify a call by the lines of its callers, since the protocol has no identity for it."""
    callers = thread.frames[frame.index + 1 : frame.index + 5]
    return [frame.function, *(each.line for each in callers)]


def _is_users(thread: Thread) -> bool:
    return any(not each.library for each in thread.frames)
