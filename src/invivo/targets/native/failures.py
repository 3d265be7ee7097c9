"""Captures the failures of a run while their processes are suspended, and ranks them."""

import dataclasses
import shutil
from collections import Counter
from collections.abc import Awaitable, Iterable

from invivo.core.errors import InvivoError
from invivo.core.text import printable
from invivo.targets.api.model import MAX_THREADS, Failure, FailureKind, Stacks
from invivo.targets.api.platform import RuntimeHooks
from invivo.targets.api.report import Dump
from invivo.targets.api.run_result import Severity
from invivo.targets.common.wait_graph import worth_values
from invivo.targets.native.busy_hangs import sample_hang, with_loop
from invivo.targets.native.captured import CapturedFailure
from invivo.targets.native.events import Exited, Faulted, Hang
from invivo.targets.native.failed_checks import FailedChecks
from invivo.targets.native.hung_processes import HungProcesses, bare_failure
from invivo.targets.native.image import translating_os_errors
from invivo.targets.native.port import FailedProcess, ProcessControl, ProcessRunner
from invivo.targets.native.printed import with_printed
from invivo.targets.native.process_tree import ProcessTree
from invivo.targets.native.symbols.failures import STORED_VALUES, frames_to_store

# Each severity has its own limit, and so have the panics of tests. A suite with many expected
# panics then cannot crowd out its crash, nor can the forks of its death tests.
MAX_CAPTURED = {Severity.FATAL: 8, Severity.REPORTED: 64, Severity.SURVIVED: 8}
# A test that catches panics in a loop must leave room for the others.
MAX_PANICS_OF_A_TEST = 4
MAX_REPORTED = 16
MAX_DUMPS = 8

_DEPTH = 256
_OTHER_DEPTH = 48
_TASKS_WITH_VALUES = 32


class FailureRecorder:
    """The failures of one run. Its coroutines need the runner's lock.

    Each failure gets a dump in a folder below `dump`. That of the first in the report is kept.
    """

    def __init__(
        self,
        runner: ProcessRunner,
        tree: ProcessTree,
        hooks: RuntimeHooks | None,
        dump: Dump | None,
        max_dump_bytes: int,
    ) -> None:
        self.notes: dict[str, None] = {}
        self.checks = FailedChecks()
        self.has_dump = False
        self._runner = runner
        self._control = runner if isinstance(runner, ProcessControl) else None
        self._tree = tree
        self._hooks = hooks
        self._dump = dump
        self._max_dump_bytes = max_dump_bytes
        self._captured: list[CapturedFailure] = []
        # A pid can be used again, so these go when their process ends.
        self._of_the_living: dict[int, list[CapturedFailure]] = {}
        self._dumps: list[Dump] = []
        self._panics: Counter[tuple[int, int]] = Counter()

    async def on_fault(self, fault: Faulted) -> None:
        assert self._control is not None
        self._tree.add(fault.pid, fault.ancestors)
        if fault.test_number:
            await self.checks.add(fault, self._capture_check)
            self.notes |= self.checks.notes
            return
        earlier = self._of_the_living.setdefault(fault.pid, [])
        if any(each.is_fatal for each in earlier):
            return
        last = earlier[-1].fault if earlier else None
        is_repeat = last is not None and fault.key is not None and fault.key == last.key
        test = await self._control.test_in(fault.pid, fault.tid)
        if not (is_repeat or self._make_room(fault, test)):
            return
        if fault.severity is Severity.FATAL and self._hooks:
            await self._hooks.capture_stacks(fault.pid, hung=False)
        if is_repeat:
            earlier[-1].severity = fault.severity
            return
        captured = self._add(fault.bare, fault.severity, fault.pid, fault.tid)
        captured.fault = fault
        await self._capture(captured, self._control.read_fault(fault))
        if test:
            captured.mark_as_test(test)

    def on_exit(self, event: Exited) -> None:
        """How a process ends shows which of its faults were fatal."""
        own = self._of_the_living.get(event.pid, [])
        for each in own:
            if each.fault and event.code == each.fault.fatal_code:
                each.severity = Severity.FATAL
            elif each.fault and each.fault.may_be_caught and not event.code:
                each.severity = Severity.SURVIVED
        if event.failure and not any(each.is_fatal for each in own):
            self._add_unseen(event, event.failure)
        self._of_the_living.pop(event.pid, None)

    async def on_timeout(self) -> None:
        """Capture the thread that is the likeliest cause, and the others of its process."""
        if self._hooks is None or not (hangs := await self._runner.find_hangs()):
            return
        processes = HungProcesses(hangs, self._hooks, self._read_other)
        hang = processes.suspect
        await processes.sample()
        is_explained = await self._hooks.capture_stacks(hang.pid, hung=True)
        sampled = Stacks(())
        if hang.identity == "busy":
            sampled = await sample_hang(hang, hangs, self._runner, self._hooks, not is_explained)
        captured = self._add(bare_failure(hang), Severity.FATAL, hang.pid)
        if hang.pid != self._tree.root:
            captured.command = captured.command or hang.command
        if self._control and not is_explained:
            captured.tid = hang.tid
            await self._capture(captured, self._control.read_hang(hang))
            if test := await self._control.test_in(hang.pid, hang.tid):
                captured.mark_as_test(test)
        failure, notes = self._hooks.with_stacks(captured.failure, captured.notes)
        failure = with_loop(failure, sampled)
        captured.failure, of_others = await processes.with_others(failure, self._tree.root)
        captured.notes = (*notes, *of_others, *sampled.notes)

    async def finish(self, output: str, cwd: str) -> list[CapturedFailure]:
        """The failures for the report, the one that explains the most first."""
        ending = self._tree.exit
        has_failed = bool(ending and ending.code)
        summary = self._runner.summary()
        found = await with_printed(self._captured, output, cwd, summary, has_failed)
        if ending and ending.signal and not any(each.is_fatal for each in found):
            unseen = Failure(FailureKind.SIGNAL, f"killed by {ending.signal}", ending.signal)
            found.append(CapturedFailure(unseen, Severity.FATAL))
        # Of those that the program handled, the last is the likeliest to matter.
        handled = [each for each in reversed(found) if each.severity is Severity.SURVIVED]
        ranked = [*sorted((each for each in found if each not in handled), key=_rank), *handled]
        self._keep_dump(next((x.dump for x in (*ranked, *self.checks.captured.values())), None))
        # Which panics of tests were failures is not known yet, so they all stay.
        tests = (each for each in ranked[MAX_REPORTED:] if each.failure.kind is FailureKind.TEST)
        return [*ranked[:MAX_REPORTED], *tests]

    def _make_room(self, fault: Faulted, test: str) -> bool:
        """Returns whether the fault is to be captured."""
        is_of_a_test = bool(test) and fault.severity is not Severity.FATAL
        if is_of_a_test:
            # Only a test's last panic can have failed it.
            self._captured = [x for x in self._captured if not (_is_test(x) and x.tid == fault.tid)]
            self._panics[fault.pid, fault.tid] += 1
            if self._panics[fault.pid, fault.tid] > MAX_PANICS_OF_A_TEST:
                return False
        as_severe = (each for each in self._captured if each.severity is fault.severity)
        alike = [each for each in as_severe if _is_test(each) == is_of_a_test]
        if not self._tree.runs_parents_program(fault.pid):
            alike = [each for each in alike if not each.is_provoked]
        if len(alike) < MAX_CAPTURED[fault.severity]:
            return True
        if self._control and fault.severity is Severity.SURVIVED:
            self._control.ignore_handled_faults()
            self.notes["later exceptions that it handled were not recorded"] = None
        else:
            self.notes["there were more failures than are recorded"] = None
        return False

    def _add(self, failure: Failure, severity: Severity, pid: int, tid: int = 0) -> CapturedFailure:
        captured = CapturedFailure(failure, severity, pid, tid)
        captured.is_provoked = self._tree.runs_parents_program(pid)
        if pid != self._tree.root:
            captured.command = self._tree.command(pid)
        self._captured.append(captured)
        self._of_the_living.setdefault(pid, []).append(captured)
        return captured

    def _add_unseen(self, event: Exited, failure: Failure) -> None:
        if sum(each.is_fatal for each in self._captured) >= MAX_REPORTED:
            return
        captured = self._add(failure, Severity.FATAL, event.pid)
        if event.parent:
            # It is not known whose copy it is, or what its own tracer meant it to do.
            captured.is_provoked = True
            captured.command = captured.command or tuple(map(printable, event.command))

    async def _read_other(self, hang: Hang) -> Stacks:
        other = CapturedFailure(bare_failure(hang), Severity.FATAL, hang.pid)
        if self._control:
            await self._capture(other, self._control.read_hang(hang), with_dump=False)
        return Stacks(other.failure.threads, notes=other.notes)

    async def _capture_check(self, check: CapturedFailure) -> None:
        assert self._control is not None
        assert check.fault is not None
        is_first = len(self.checks.captured) == 1
        await self._capture(check, self._control.read_fault(check.fault), with_dump=is_first)
        if not check.failure.threads:
            self.notes |= dict.fromkeys(check.notes)

    async def _capture(
        self,
        captured: CapturedFailure,
        reading: Awaitable[FailedProcess | None],
        with_dump: bool = True,
    ) -> None:
        """Add the stacks and a dump. If they cannot be read, the bare failure stands."""
        try:
            with translating_os_errors():
                if (process := await reading) is None:
                    return
                captured.failure = await _read_stacks(process, captured)
        except InvivoError as error:
            captured.notes = (f"no native stacks, because {error}",)
            return
        captured.notes, captured.binaries = tuple(process.notes), tuple(process.binaries)
        if (threads := len(process.thread_ids)) > MAX_THREADS:
            captured.notes += (f"only {MAX_THREADS} of {threads} threads were recorded",)
        if with_dump:
            await self._write_dump(process, captured)

    async def _write_dump(self, process: FailedProcess, captured: CapturedFailure) -> None:
        if self._dump is None:
            return
        dumped = [each for each in self._captured if each.dump]
        if len(dumped) == MAX_DUMPS:
            # A crash comes before all that a process survived, so it takes the place of one.
            lesser = next((each for each in dumped if not each.is_fatal), None)
            if lesser is None or not captured.is_fatal or captured.is_provoked:
                captured.notes += (f"no dump: {MAX_DUMPS} earlier failures were dumped already",)
                return
            lesser.dump = None
        self._delete_dumps(kept=[*self._captured, *self.checks.captured.values()])
        dump = Dump(self._dump.folder / str(len(self._dumps)))
        self._dumps.append(dump)
        try:
            dump.folder.mkdir(0o700, exist_ok=True)
            await process.write_dump(dump, self._max_dump_bytes)
            captured.dump = dump
        except OSError as error:
            captured.notes += (f"no dump: {error.strerror or error}",)

    def _keep_dump(self, chosen: Dump | None) -> None:
        """That dump becomes the report's, and the others are deleted."""
        if chosen and self._dump:
            for path in chosen.folder.iterdir():
                path.rename(self._dump.folder / path.name)
            self.has_dump = True
        self._delete_dumps(kept=())

    def _delete_dumps(self, kept: Iterable[CapturedFailure]) -> None:
        for dump in set(self._dumps) - {each.dump for each in kept}:
            shutil.rmtree(dump.folder, ignore_errors=True)


async def _read_stacks(process: FailedProcess, captured: CapturedFailure) -> Failure:
    first, *others = process.thread_ids[:MAX_THREADS]
    if captured.fault:
        # A process goes on after a panic or a sanitizer's report, so only that thread is read.
        others = [] if captured.severity is Severity.REPORTED else others
        rest = await process.unwind(others, _OTHER_DEPTH)
        return await process.explain([*await process.unwind([first], _DEPTH), *rest])
    threads = await process.with_tasks(await process.unwind([first, *others], _DEPTH))
    tasks = [each.id for each in threads if each.kind != "thread" and each.has_user_code]
    wanted = {first, *worth_values(threads), *tasks[:_TASKS_WITH_VALUES]}
    for at, thread in enumerate(threads):
        if thread.id in wanted:
            frames = frames_to_store(thread)
            threads[at] = await process.with_variables(thread, frames, STORED_VALUES)
    return dataclasses.replace(captured.failure, threads=tuple(threads))


def _is_test(captured: CapturedFailure) -> bool:
    return captured.failure.kind is FailureKind.TEST


def _rank(captured: CapturedFailure) -> tuple[bool, ...]:
    """A hang is the outcome. A copy of its parent may be a test of a crash, so it comes late."""
    is_hang = captured.failure.kind is FailureKind.HANG
    return not is_hang, captured.is_provoked, not captured.is_fatal
