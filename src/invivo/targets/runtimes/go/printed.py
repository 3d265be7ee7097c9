"""Failures from what a Go program printed: its panics, and the reports of the race detector."""

import dataclasses
import re
from collections.abc import Iterable, Sequence

from invivo.formats.crash_output import PrintedFrame
from invivo.formats.go_races import Race
from invivo.formats.tracebacks import Printed
from invivo.targets.api.model import Failure, FailureKind, Frame, RelatedStack, Thread
from invivo.targets.common.source import Sources
from invivo.targets.runtimes.go.dialect import DelveDialect
from invivo.targets.runtimes.go.language import GO

# Of one output. The detector reports each pair of places once.
MAX_RACES = 16

_MAIN_GOROUTINE = 1


def panic_failure(panic: Printed) -> Failure:
    (frames,) = _stacks([panic.frames])
    failure = DelveDialect(GO).failure(panic.type, panic.message)
    return dataclasses.replace(failure, threads=(Thread(int(panic.thread), frames=frames),))


def race_failure(race: Race) -> Failure:
    stacks = _stacks([each.frames for each in race.stacks])
    titled = [RelatedStack(x.title, y) for x, y in zip(race.stacks, stacks, strict=True)]
    caught, *others = titled
    # Where a goroutine began matters if the access itself is all in a library's code.
    has_own_code = all(_is_users(each.frames) for each in titled[:2])
    origins = [] if has_own_code else [each for each in others[1:] if _is_users(each.frames)]
    goroutine = re.search(r"goroutine (\d{1,18})", caught.title)
    return Failure(
        FailureKind.SANITIZER,
        "race detector: data race",
        "race detector: data race",
        caught.title,
        threads=(Thread(int(goroutine[1]) if goroutine else _MAIN_GOROUTINE, "", caught.frames),),
        related=(*others[:1], *origins),
    )


def _is_users(frames: Iterable[Frame]) -> bool:
    return any(not each.library for each in frames)


def _stacks(stacks: Sequence[Sequence[PrintedFrame]]) -> list[tuple[Frame, ...]]:
    dialect, sources = DelveDialect(GO), Sources()

    def as_delve_would(frame: PrintedFrame) -> dict[str, object]:
        return {"name": frame.function, "source": {"path": frame.file}}

    def frame_of(index: int, printed: PrintedFrame) -> Frame:
        library = dialect.is_library(as_delve_would(printed))
        frame = Frame(index, printed.function, printed.file, printed.line, library=library)
        return frame if library else sources.with_line(frame)

    dialect.learn([as_delve_would(frame) for each in stacks for frame in each])
    return [tuple(frame_of(*numbered) for numbered in enumerate(each)) for each in stacks]
