"""The probes of a run or a controlled target, over all of its debuggers."""

import dataclasses
import itertools
from collections.abc import Iterable, Mapping, Sequence

from invivo.core.errors import Code, InvivoError
from invivo.core.expressions import parse
from invivo.core.ports import is_portable
from invivo.targets.api.control import MAX_PROBES, BoundProbe, Hit, Probe, ProbeLog, keep_row
from invivo.targets.api.runtime import Language
from invivo.targets.control import hits, routing


class ProbeTable:
    """Numbers the probes, sums their places and counts, and keeps the hits of a plain run."""

    def __init__(self, languages: Iterable[Language]) -> None:
        self._languages = list(languages)
        self.probes: dict[int, Probe] = {}
        self._rejections: dict[int, str] = {}
        self._numbers = itertools.count(1)
        self._of_the_ended: dict[int, BoundProbe] = {}
        self._rows: dict[int, list[Hit]] = {}
        self._disabled: set[int] = set()

    def number(
        self, add: Sequence[Probe], remove: Sequence[int] = (), only: Language | None = None
    ) -> dict[int, Probe]:
        """Check a change, and number its new probes. `only` is the program's runtime, if known."""
        if unknown := set(remove) - self.probes.keys():
            what = f"there is no probe {min(unknown)}"
            raise InvivoError(Code.NOT_FOUND, what, "`breakpoints` with no changes lists them")
        if len(self.probes) - len(set(remove)) + len(add) > MAX_PROBES:
            raise InvivoError(Code.TOO_LARGE, f"a target takes {MAX_PROBES} probes", "Remove some")
        for probe in add:
            routing.require_valid(probe, self._languages, only)
        return {next(self._numbers): each for each in add}

    def change(self, add: Mapping[int, Probe], remove: Sequence[int] = ()) -> None:
        kept = {n: x for n, x in self.probes.items() if n not in remove}
        self.probes = dict(sorted((kept | dict(add)).items()))

    @property
    def enabled(self) -> dict[int, Probe]:
        return {n: x for n, x in self.probes.items() if n not in self._disabled}

    def for_machine_code(self, probes: Mapping[int, Probe]) -> dict[int, Probe]:
        return {n: x for n, x in probes.items() if routing.is_for_machine_code(x, self._languages)}

    def reject(self, number: int, reason: str) -> None:
        """A runtime cannot take the probe. That is why it is pending, unless another binds it."""
        self._rejections[number] = reason

    def add_row(self, hit: Hit) -> bool:
        """Keep a hit for the report. Returns whether the probe is now to be disabled."""
        if hit.probe in self._disabled:
            return False
        keep_row(self._rows.setdefault(hit.probe, []), hit)
        if hits.is_last_row(self.probes[hit.probe], hit.number, hit.problem):
            self._disabled.add(hit.probe)
        return hit.probe in self._disabled

    def disable_all(self) -> None:
        self._disabled |= self.probes.keys()

    def remember(self, bound: Iterable[BoundProbe]) -> None:
        """Keep the places and counts of a debugger that has ended."""
        self._of_the_ended = _summed([*bound, *self._of_the_ended.values()])

    def merge(
        self, in_runtimes: Iterable[BoundProbe], native: Iterable[BoundProbe], problem: str
    ) -> list[BoundProbe]:
        """List every probe. `problem` says why a runtime's process has no debugger."""
        taken = _summed([*in_runtimes, *self._of_the_ended.values()])
        found = _summed([*taken.values(), *native])
        merged = []
        for number, probe in self.probes.items():
            bound = found.get(number) or BoundProbe(number, probe, pending=_why_pending(probe))
            if bound.pending and number not in taken:
                reason = self._rejections.get(number) or problem or bound.pending
                bound = dataclasses.replace(bound, pending=reason)
            merged.append(bound)
        return merged

    def logs(
        self, merged: Iterable[BoundProbe], native: Iterable[ProbeLog]
    ) -> tuple[ProbeLog, ...]:
        by_number = {each.probe.id: each for each in native}
        logs = []
        for bound in merged:
            theirs = by_number.get(bound.id, ProbeLog(bound, ()))
            rows = (*theirs.hits, *self._rows.get(bound.id, ()))
            logs.append(ProbeLog(bound, rows, theirs.retired or bound.id in self._disabled))
        return tuple(logs)


def _summed(probes: Iterable[BoundProbe]) -> dict[int, BoundProbe]:
    """Merge each probe's places and counts. If all are pending, the first reason is kept."""
    found: dict[int, BoundProbe] = {}
    for bound in probes:
        if (known := found.get(bound.id)) is None:
            found[bound.id] = bound
            continue
        found[bound.id] = dataclasses.replace(
            known,
            places=tuple(dict.fromkeys((*known.places, *bound.places))),
            watching=known.watching or bound.watching,
            pending=bound.pending and known.pending,
            count=known.count + bound.count,
        )
    return found


def _why_pending(probe: Probe) -> str:
    error = None if probe.file_and_line else routing.expression_error(parse, probe)
    if error:
        return error.what
    if is_portable():
        return "no debugger has seen such code; on this system, machine code needs a debug adapter"
    return "no process has run such code"
