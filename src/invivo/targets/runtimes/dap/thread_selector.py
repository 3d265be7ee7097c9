"""Which threads of a held program matter, and what is shown of them."""

from invivo.targets.api.control import AT_A_STOP, Hit, Reason, Stop
from invivo.targets.api.model import MAX_THREADS, Frame, Stacks, Thread
from invivo.targets.api.protocols import Scope
from invivo.targets.common.selection import choose_frame, choose_thread
from invivo.targets.runtimes.base.decoding import IN_A_REPORT
from invivo.targets.runtimes.base.session import StopRecord
from invivo.targets.runtimes.dap.dialect import Message
from invivo.targets.runtimes.dap.reader import Reader

DEPTH = 32
_DEPTH_OF_A_FAILURE = 128
_FRAMES_WITH_VALUES = 5
_THREADS_WITH_VALUES = 4


class ThreadSelector:
    def __init__(self, reader: Reader) -> None:
        self._reader = reader

    async def stacks(self, scope: Scope, depth: int, first: int | None) -> Stacks:
        listed = (
            await self._listed(first) if scope.thread is None else [await self.choose(scope.thread)]
        )
        threads = [await self._reader.thread(each, depth) for each in listed[:MAX_THREADS]]
        if scope.with_values:
            chosen = [each for each in threads if _is_users(each)][:_THREADS_WITH_VALUES]
            threads = [await self._filled(x) if x in chosen else x for x in threads]
        notes = (f"only {MAX_THREADS} of {len(listed)} threads were read",)
        return Stacks(tuple(threads), notes=notes * (len(listed) > MAX_THREADS))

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

    async def most_telling(self, first: int | None) -> int:
        """A pause stops them all, and the adapter may name one of its runtime's."""
        for each in (await self._listed(first))[:DEPTH]:
            if _is_users(await self._reader.thread(each, DEPTH)):
                return int(each["id"])
        return first or int((await self.choose(None))["id"])

    async def enter(self, scope: Scope, standing: int | None) -> tuple[Thread, Frame]:
        if scope.thread is not None:
            chosen = await self.choose(scope.thread)
        else:
            chosen = {"id": standing if standing is not None else await self.most_telling(None)}
        thread = await self._reader.thread(chosen, max(DEPTH, (scope.frame or 0) + 1))
        return thread, choose_frame(thread, scope.frame)

    async def halt(
        self, number: int, reason: Reason, pid: int, hit: Hit | None = None
    ) -> StopRecord:
        named = [each for each in await self._reader.threads() if each["id"] == number]
        thread = await self._reader.thread(next(iter(named), {"id": number}), DEPTH)
        return await self.halt_at(thread, reason, pid, hit)

    async def halt_at(
        self, thread: Thread, reason: Reason, pid: int, hit: Hit | None = None
    ) -> StopRecord:
        thread = await self._reader.with_variables(thread, 1, AT_A_STOP)
        call = (thread.id, *call_of(thread, thread.user_frames[0])) if thread.frames else None
        return StopRecord(Stop(0, reason, pid, thread, hit), call)

    async def _listed(self, first: int | None) -> list[Message]:
        return sorted(await self._reader.threads(), key=lambda each: each["id"] != first)

    async def _filled(self, thread: Thread) -> Thread:
        return await self._reader.with_variables(thread, _FRAMES_WITH_VALUES, IN_A_REPORT)


def call_of(thread: Thread, frame: Frame) -> list[object]:
    """The protocol has no identity for a call. The lines of its callers come closest."""
    callers = thread.frames[frame.index + 1 : frame.index + 5]
    return [frame.function, *(each.line for each in callers)]


def _is_users(thread: Thread) -> bool:
    return any(not each.library for each in thread.frames)
