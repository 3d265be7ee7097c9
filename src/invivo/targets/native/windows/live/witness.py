"""Records a process while it is held, and ranks what was seen."""

import dataclasses
import re
import shutil
import sys
from collections.abc import Collection, Sequence
from dataclasses import dataclass

from invivo.core.text import size
from invivo.formats.windows import exceptions
from invivo.formats.windows.minidump import Raised
from invivo.formats.windows.minidump_writing import Contents, write_minidump
from invivo.targets.api.model import Failure, FailureKind, Thread, WaitKind
from invivo.targets.api.report import Dump
from invivo.targets.common.aborts import with_last_words
from invivo.targets.native.symbols.pdb.image import Snapshot
from invivo.targets.native.windows import faults
from invivo.targets.native.windows.live.binaries import never_loaded
from invivo.targets.native.windows.live.member import Debuggee

MAX_FATAL, MAX_HANDLED = 16, 8

_DEPTH, _OTHER_DEPTH = 256, 48
_WAITERS_WITH_VALUES = 4
_C_RUNTIME = re.compile(r"(?:msvcrt|msvcr\d+|ucrtbase)d?\.dll", re.IGNORECASE)
_SIGABRT = 22


@dataclass
class CapturedFailure:
    failure: Failure
    raised: Raised | None
    is_fatal: bool
    notes: tuple[str, ...]
    binaries: tuple[str, ...]
    has_dump: bool = False


class FailureRecorder:
    """The dump is of the first fatal failure, or else of the last that was handled."""

    def __init__(self, dump: Dump | None, most_bytes: int) -> None:
        self._dump, self._most_bytes = dump, most_bytes
        self.sightings: list[CapturedFailure] = []
        self._raises: set[int] = set()

    @property
    def wants_faults(self) -> bool:
        return sum(not each.is_fatal for each in self.sightings) < MAX_HANDLED

    def arm(self, member: Debuggee, start: int) -> None:
        """`abort` raises no exception in most C runtimes."""
        if (module := member.reader.modules.at(start)) and _C_RUNTIME.fullmatch(module.name):
            found = {name: module.address_of(name) or 0 for name in ("abort", "raise")}
            member.breakpoints.setdefault("aborts", set()).update(filter(None, found.values()))
            self._raises.add(found["raise"])

    def is_an_abort(self, member: Debuggee, registers: dict[str, int]) -> bool:
        if (address := registers["rip"]) not in member.breakpoints.get("aborts", ()):
            return False
        return address not in self._raises or member.argument(registers, 0) & 0xFF == _SIGABRT

    def record(self, member: Debuggee, raised: Raised, is_fatal: bool) -> None:
        own = [each for each in self.sightings if each.failure.pid == member.pid]
        if own and own[-1].raised == raised:
            own[-1].is_fatal |= is_fatal
        elif own and _has_no_room_for_a_handler(member, own[-1].raised, raised):
            own[-1].is_fatal = True
        elif not any(x.is_fatal for x in own) and len(self.sightings) < MAX_FATAL + MAX_HANDLED:
            snapshot = dataclasses.replace(member.image.snapshot(None, False), raised=raised)
            unwinder, (first, *others) = member.reader.unwinder(snapshot), snapshot.threads
            thread, levels = unwinder.thread(first, _DEPTH)
            rest = [member.reader.thread(unwinder, each, _OTHER_DEPTH)[0] for each in others]
            failure = faults.explain(unwinder, raised, [thread, *rest], levels)
            self._add(member, snapshot, failure, is_fatal, unwinder.notes)

    def record_hang(self, member: Debuggee, summary: str, identity: str) -> None:
        snapshot = member.image.snapshot(None, False)
        unwinder, threads = member.reader.unwinder(snapshot), list[Thread]()
        for state in snapshot.threads:
            thread, levels = member.reader.thread(unwinder, state, _DEPTH)
            is_waiter = thread.wait is not None and thread.wait.kind is WaitKind.LOCK
            with_values = sum(any(x.variables for x in each.frames) for each in threads)
            is_wanted = not threads or (is_waiter and with_values <= _WAITERS_WITH_VALUES)
            threads.append(faults.with_values(unwinder, thread, levels) if is_wanted else thread)
        failure = Failure(
            FailureKind.HANG, summary, identity, pid=member.pid, threads=tuple(threads)
        )
        self._add(member, snapshot, failure, True, unwinder.notes)

    def record_bare(self, failure: Failure) -> None:
        self.sightings.append(CapturedFailure(failure, None, True, (), ()))

    def ended(self, pid: int, code: int, modules: Collection[str]) -> None:
        """An exit with an exception's code is a failure too, as when the loader gives up."""
        own = [each for each in self.sightings if each.failure.pid == pid]
        for each in own:
            if each.raised and each.raised.code in (code, exceptions.ABORT):
                each.is_fatal = code != 0
        if code >> 28 == 0xC and code in exceptions.NAMES and not any(x.is_fatal for x in own):
            name = faults.name_of(code)
            missing = never_loaded(modules)[:5] if code == exceptions.DLL_NOT_FOUND else []
            summary = name + f" (imported and not loaded: {', '.join(missing)})" * bool(missing)
            self.record_bare(Failure(FailureKind.SIGNAL, summary, name, pid=pid))

    def ranked(self, output: str) -> list[CapturedFailure]:
        fatal = [each for each in self.sightings if each.is_fatal]
        for each in fatal:
            if each.failure.kind is FailureKind.ABORT:
                each.failure = with_last_words(each.failure, output)
        handled = [each for each in reversed(self.sightings) if not each.is_fatal]
        for each in handled:
            summary = f"{each.failure.summary}, first chance: the program handled it"
            each.failure = dataclasses.replace(each.failure, summary=summary)
        return fatal + handled

    def _add(
        self,
        member: Debuggee,
        snapshot: Snapshot,
        failure: Failure,
        is_fatal: bool,
        notes: Sequence[str],
    ) -> None:
        binaries = tuple(each.loaded.path for each in member.reader.modules.all if each.is_users)
        sighting = CapturedFailure(failure, snapshot.raised, is_fatal, tuple(notes), binaries)
        if self._dump and not any(each.is_fatal for each in self.sightings):
            for each in self.sightings:
                each.has_dump = False
            try:
                self._write(member, snapshot, self._dump)
                sighting.has_dump = True
            except OSError as error:
                sighting.notes += (f"no dump: {error.strerror or error}",)
        self.sightings.append(sighting)

    def _write(self, member: Debuggee, snapshot: Snapshot, dump: Dump) -> None:
        image = member.image
        regions = list(image.process.regions())
        wanted = sum(each.size for each in regions if each.is_kept)
        if wanted > min(self._most_bytes, shutil.disk_usage(dump.folder).free):
            raise OSError(f"its {size(wanted)} are more than limits.state_mb or the disk allows")
        modules = [each.loaded._replace(pdb=each.link) for each in member.reader.modules.all]
        version = getattr(sys, "getwindowsversion")()[:3]  # noqa: B009 - only Windows has it
        contents = Contents(
            image.pointer_size,
            member.pid,
            modules,
            snapshot.threads,
            snapshot.raised,
            regions,
            version,
        )
        with dump.image.open("wb") as file:
            write_minidump(file, contents, image.read)


def _has_no_room_for_a_handler(member: Debuggee, earlier: Raised | None, raised: Raised) -> bool:
    """After a stack overflow, the thread has faulted at the very end of its stack."""
    if not (earlier and member.image.held and raised.parameters[1:]):
        return False
    distance = abs(member.image.held.threads[0].registers["rsp"] - raised.parameters[1])
    return earlier[:2] == (raised.thread, exceptions.STACK_OVERFLOW) and distance < 1 << 16
