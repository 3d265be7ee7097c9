"""The calls whose probes use `$return`, between their start and their end."""

from __future__ import annotations

from collections.abc import Iterator
from types import FrameType
from typing import Any, NamedTuple

from . import frames, instructions, objects
from .objects import RefusedError
from .probe import Data, Probe

_MAX_OPEN = 20_000


class _Begun(NamedTuple):
    probe: Probe
    # The values of the `show` without `$return`, and None for the others.
    shown: list[Data | None]
    names: dict[str, Any]


class Returns:
    """Keeps what each call began with. It holds no frame, which would keep objects alive."""

    def __init__(self) -> None:
        self._open: dict[int, list[_Begun]] = {}

    def forget(self, frame: FrameType) -> None:
        """A generator that was dropped can end without a word, and leave its frame's place."""
        self._open.pop(hash(frame), None)

    def begin(self, probe: Probe, frame: FrameType) -> bool:
        """Returns False if too many calls are open, and the oldest was forgotten."""
        pairs = zip(probe.data["show"], probe.data["show_at_return"], strict=True)
        shown = [None if later else probe.evaluated(tree, frame, {}) for tree, later in pairs]
        code, passed = frame.f_code, frame.f_locals
        names = {
            name: passed[name]
            if name in instructions.parameters(code)
            else RefusedError(f"`{name}` is a local; `$return` goes with parameters and globals")
            for name in probe.names & instructions.locals_of(code)
        }
        self._open.setdefault(hash(frame), []).append(_Begun(probe, shown, names))
        if has_no_room := len(self._open) > _MAX_OPEN:
            del self._open[next(iter(self._open))]
        return not has_no_room

    def end(
        self, frame: FrameType, result: object, error: BaseException | None
    ) -> Iterator[tuple[Probe, Data]]:
        """The hits of a call that returns, or that `error` leaves."""
        line = None
        if error is not None and hash(frame) in self._open:
            result = RefusedError(f"the call raised {objects.type_name(error)}")
            line = _line_of(frame, error)
        for probe, shown, passed in self._open.pop(hash(frame), ()):
            names, holds, problem = {**passed, "$return": result}, True, ""
            if probe.data["when_at_return"]:
                holds, problem = probe.condition(frame, names) if error is None else (False, "")
            number, acts = probe.decide(holds, problem)
            if acts:
                pairs = zip(shown, probe.data["show"], strict=True)
                found = [value or probe.evaluated(tree, frame, names) for value, tree in pairs]
                yield probe, probe.hit(number, problem, frame, line) | {"values": found}


def _line_of(frame: FrameType, error: BaseException) -> int | None:
    traceback = frames.traceback_of(error)
    return traceback.tb_lineno if traceback and traceback.tb_frame is frame else None
