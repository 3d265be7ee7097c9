"""The probes of a family of processes: their numbers, whose they are, and their sums."""

import dataclasses
import itertools
from collections.abc import Iterable, Mapping, Sequence

from invivo.core.errors import Code, InvivoError
from invivo.core.expressions import parse
from invivo.targets.api.control import MAX_PROBES, BoundProbe, Hit, Probe, ProbeLog, keep_row
from invivo.targets.api.runtime import Language
from invivo.targets.control import routing
from invivo.targets.control.hits import MAX_ROWS


class ProbeTable:
    def __init__(self, languages: Iterable[Language]) -> None:
        self.languages = list(languages)
        self.probes: dict[int, Probe] = {}
        # Why a session did not take a probe.
        self.refusals: dict[int, str] = {}
        self._numbers = itertools.count(1)
        self._of_the_ended: dict[int, BoundProbe] = {}
        self._rows: dict[int, list[Hit]] = {}
        self._retired: set[int] = set()

    def numbered(
        self, add: Sequence[Probe], remove: Sequence[int] = (), only: Language | None = None
    ) -> dict[int, Probe]:
        """Refuses a change that cannot be made. With `only`, the program is of that runtime."""
        if unknown := set(remove) - self.probes.keys():
            what = f"there is no probe {min(unknown)}"
            raise InvivoError(Code.NOT_FOUND, what, "`breakpoints` with no changes lists them")
        if len(self.probes) - len(set(remove)) + len(add) > MAX_PROBES:
            raise InvivoError(Code.TOO_LARGE, f"a target takes {MAX_PROBES} probes", "Remove some")
        for probe in add:
            routing.require_readable(probe, self.languages, only)
        return {next(self._numbers): each for each in add}

    def change(self, add: Mapping[int, Probe], remove: Sequence[int] = ()) -> None:
        kept = {n: x for n, x in self.probes.items() if n not in remove}
        self.probes = dict(sorted((kept | dict(add)).items()))

    @property
    def live(self) -> dict[int, Probe]:
        return {n: x for n, x in self.probes.items() if n not in self._retired}

    def for_machine_code(self, probes: Mapping[int, Probe]) -> dict[int, Probe]:
        return {n: x for n, x in probes.items() if routing.is_for_machine_code(x, self.languages)}

    def keep(self, hit: Hit) -> bool:
        """For a run's table. Returns whether the probe is now to be taken out."""
        if hit.probe in self._retired:
            return False
        keep_row(self._rows.setdefault(hit.probe, []), hit)
        if hit.problem or hit.number - self.probes[hit.probe].hits + 1 >= MAX_ROWS:
            self._retired.add(hit.probe)
        return hit.probe in self._retired

    def remember(self, held: Iterable[BoundProbe]) -> None:
        """What a session had when it ended."""
        self._of_the_ended = _summed([*held, *self._of_the_ended.values()])

    def listed(
        self, held: Iterable[BoundProbe], native: Iterable[BoundProbe], trouble: str
    ) -> list[BoundProbe]:
        """`trouble` says why a runtime's process has no session."""
        hosted = _summed([*held, *self._of_the_ended.values()])
        found, listed = _summed([*hosted.values(), *native]), []
        for number, probe in self.probes.items():
            bound = found.get(number) or BoundProbe(number, probe, pending=_why_untaken(probe))
            if bound.pending and number not in hosted:
                reason = self.refusals.get(number) or trouble or bound.pending
                bound = dataclasses.replace(bound, pending=reason)
            listed.append(bound)
        return listed

    def logs(
        self, listed: Iterable[BoundProbe], native: Iterable[ProbeLog]
    ) -> tuple[ProbeLog, ...]:
        by_number, logs = {each.probe.id: each for each in native}, []
        for bound in listed:
            theirs = by_number.get(bound.id, ProbeLog(bound, ()))
            hits = (*theirs.hits, *self._rows.get(bound.id, ()))
            logs.append(ProbeLog(bound, hits, theirs.retired or bound.id in self._retired))
        return tuple(logs)


def _summed(held: Iterable[BoundProbe]) -> dict[int, BoundProbe]:
    """Where all are pending, the first reason stands."""
    found: dict[int, BoundProbe] = {}
    for bound in held:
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


def _why_untaken(probe: Probe) -> str:
    error = None if probe.file_and_line else routing.refusal(parse, probe)
    return error.what if error else "no process has run such code"
