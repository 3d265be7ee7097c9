"""Failures that a program printed: as a fallback, and to leave them out of the output."""

from collections.abc import Callable, Iterable, Sequence
from typing import Any

from invivo.formats.crash_output import PrintedFrame
from invivo.formats.tracebacks import Printed
from invivo.targets.api.report import Line

NO_VALUES = "this stack is from the program's output, so it has no values"


def as_record(
    printed: Printed, priority: str, describe: Callable[[PrintedFrame], dict[str, Any]]
) -> dict[str, Any]:
    """A printed traceback in the form that `Decoder.failure` takes."""

    def frames(of: Printed) -> list[dict[str, Any]]:
        return [{"index": at, "line": x.line, **describe(x)} for at, x in enumerate(of.frames)]

    causes = [
        {"relation": "caused by", "type": x.type, "message": x.message, "frames": frames(x)}
        for x in printed.causes
    ]
    return {
        "type": printed.type,
        "message": printed.message,
        "priority": priority,
        "thread": {"id": 0, "name": printed.thread, "frames": frames(printed)},
        "causes": causes,
    }


def errors_of(lines: Sequence[Line]) -> list[str]:
    return [each.text for each in lines if each.stream == "stderr"]


def without(lines: Sequence[Line], positions: Iterable[int]) -> list[Line]:
    """The output without blank lines, and without those at these positions in `errors_of`."""
    errors = [at for at, each in enumerate(lines) if each.stream == "stderr"]
    omitted = {errors[each] for each in positions}
    return [each for at, each in enumerate(lines) if at not in omitted and each.text.strip()]
