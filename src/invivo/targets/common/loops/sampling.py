"""Reads a busy thread a few times, while its program runs on."""

import asyncio
import time
from collections.abc import Sequence
from dataclasses import replace

from invivo.core.errors import Code, InvivoError
from invivo.core.expressions import Expression
from invivo.core.expressions.lexer import RefusedExpressionError
from invivo.core.values import Limits
from invivo.targets.api.model import Stacks, Thread
from invivo.targets.api.protocols import Evaluator, Sampled, Sampler, Scope, Threaded
from invivo.targets.common.loops.busy import has_run
from invivo.targets.common.loops.judging import Evidence
from invivo.targets.common.loops.samples import Call, Evaluated
from invivo.targets.common.loops.series import MIN_COMPARED
from invivo.targets.common.loops.statements import SourceLoops
from invivo.targets.common.serving import serves
from invivo.targets.common.source import Sources

SAMPLES, MAX_SAMPLES = 7, 16
# No sample begins after this, unless there are too few to compare. `_GIVE_UP_S` ends that too.
SAMPLING_S = 0.8
_GIVE_UP_S = 8
_INTERVAL_S, _SHORTEST_RUN_S = 0.1, 0.03
_DEPTH = 256
_LIMITS = Limits(depth=2, items=16, text=200, nested_items=8, nodes=100)
# A frame is named by its depth, which changes with each call that it makes.
_ATTEMPTS = 4
# A thread that is idle in this many samples is no longer busy.
_MISSES = 4


async def sample(
    target: Threaded, pid: int, scope: Scope, first: Thread | None, is_alone: bool
) -> Stacks:
    """The last sample of the thread of `scope`, with its loop. `first` was taken just before.

    It raises no error: a process that ends meanwhile gives what was seen of it, or no thread.
    """
    series = _Samples(replace(scope, frame=None, with_values=True), pid, first)
    try:
        if isinstance(target, Sampled):
            async with target.sampling(scope) as sampler:
                series.begin_with(sampler, is_another=sampler.target is not target)
                await series.take(sampler.target)
        else:
            await series.take(target)
    except InvivoError as error:
        found = await series.result(is_alone)
        # A server's tasks come and go.
        if error.code is not Code.NOT_FOUND and not any(each.loop for each in found.threads):
            return replace(found, notes=(f"the busy thread was not sampled: {error.what}",))
    return await series.result(is_alone)


class _Samples:
    def __init__(self, scope: Scope, pid: int, first: Thread | None) -> None:
        self._scope = scope
        self._source = SourceLoops(Sources((f"/proc/{pid}/root", "")))
        self._samples = [first] if first else []
        self._evaluated: Evaluated = {}
        self._refused: set[str] = set()
        self._can_evaluate = True
        self._notes: dict[str, None] = {}
        self._stops: list[float] = []
        self._times = [time.monotonic()] if first else []

    def begin_with(self, sampler: Sampler, is_another: bool) -> None:
        self._count_stop(sampler.stopped_ms)
        self._notes |= dict.fromkeys(sampler.notes)
        if is_another:
            # Another engine shows stacks and values in its own way, so they cannot be compared.
            self._samples, self._times = [], []

    async def take(self, target: Threaded) -> None:
        began, misses = 0.0, 0
        for taken in range(len(self._samples), MAX_SAMPLES):
            asked = time.monotonic()
            stacks = await target.stacks(self._scope, _DEPTH)
            self._count_stop(stacks.stopped_ms)
            if target.info().state == "stopped":
                return
            # If it has not run, its variables have had no chance to change.
            if has_run(stacks.threads[0]):
                self._samples.append(stacks.threads[0])
                self._times.append(time.monotonic())
            elif (misses := misses + 1) == _MISSES:
                return
            # A call that measures the load lets the program run meanwhile.
            run_s = 0 if stacks.usage else _SHORTEST_RUN_S
            evidence = await self._evidence()
            if self._can_evaluate and (unread := evidence.unread()):
                await asyncio.sleep(run_s)
                await self._evaluate(target, *unread)
            # The first sample may have had to wait for debug information and for the parser.
            began = began or time.monotonic() - _INTERVAL_S
            # A loop that spends most of its time in one call takes more samples to be seen.
            is_extra = taken + 1 >= SAMPLES
            counts = [len(self._samples) - 1, *map(len, self._evaluated.values())]
            has_enough = is_extra or min(counts) >= MIN_COMPARED
            is_late = time.monotonic() - began > (SAMPLING_S if has_enough else _GIVE_UP_S)
            if is_late or (is_extra and not evidence.is_at_one_line):
                return
            left = 0 if is_extra else asked + _INTERVAL_S - time.monotonic()
            await asyncio.sleep(max(left, run_s))

    async def result(self, is_alone: bool) -> Stacks:
        seconds = self._times[-1] - self._times[0] if self._times else 0
        loop = (await self._evidence()).loop(seconds, is_alone)
        notes = tuple(filter(None, (self._source.note, *self._notes))) if loop else ()
        threads = tuple(replace(each, loop=loop) for each in self._samples[-1:])
        return Stacks(threads, stopped_ms=sum(self._stops) if self._stops else None, notes=notes)

    async def _evidence(self) -> Evidence:
        return await asyncio.to_thread(Evidence, self._samples, self._evaluated, self._source)

    async def _evaluate(self, target: Threaded, call: Call, texts: Sequence[str]) -> None:
        """Read the globals and fields that the frame's variables leave out."""
        if not serves(target, Evaluator):
            return
        assert isinstance(target, Evaluator)
        # By default an expression is evaluated in the innermost frame of the user's.
        is_default = not (call.frame.library or call.calls_user_code)
        depths = [None if is_default else each.index for each in reversed(call.frames)]
        attempts = 0
        while (texts := [x for x in texts if x not in self._refused]) and attempts < _ATTEMPTS:
            scope = replace(self._scope, frame=depths[attempts % len(depths)])
            try:
                reading = await target.evaluate(list(map(Expression, texts)), scope, _LIMITS)
            except InvivoError as error:
                if isinstance(error, RefusedExpressionError) and error.source.strip() in texts:
                    self._refused.add(error.source.strip())
                    continue
                if error.code is Code.UNSUPPORTED:
                    self._can_evaluate = False
                    self._notes[f"{error.what}. {error.next_step}"] = None
                    return
                if error.code not in (Code.NOT_FOUND, Code.BAD_ARGUMENTS):
                    raise
                attempts += 1 if len(set(depths)) > 1 else _ATTEMPTS
                continue
            self._count_stop(reading.stopped_ms)
            if reading.frame and reading.frame.function == call.frame.function:
                for text, value in zip(texts, reading.values, strict=True):
                    self._evaluated.setdefault((call.frame.function, text), []).append(value)
                return
            attempts += 1

    def _count_stop(self, milliseconds: float | None) -> None:
        if milliseconds is not None:
            self._stops.append(milliseconds)
