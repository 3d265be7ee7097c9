"""The shared run and control logic, against a scripted port that reports no forks."""

import asyncio
from contextlib import asynccontextmanager
from types import SimpleNamespace

import pytest

from invivo.core.config import Config
from invivo.core.errors import Code, InvivoError
from invivo.targets.api.control import Action, Probe, Reason
from invivo.targets.api.model import Failure, FailureKind, Frame, Thread
from invivo.targets.api.output import Output
from invivo.targets.api.platform import Program
from invivo.targets.api.protocols import DETACHED, Launch
from invivo.targets.api.report import Dump, Invocation, Outcome
from invivo.targets.api.run_result import Severity
from invivo.targets.control.report import build_report
from invivo.targets.native import failures
from invivo.targets.native.arch import X86, X86_64
from invivo.targets.native.events import (
    AllExited,
    Executed,
    Exited,
    Faulted,
    ModulesChanged,
    Stopped,
    Suspended,
    Trapped,
)
from invivo.targets.native.platform import NativePlatform
from invivo.targets.native.port import CodeLocations, ProcessControl, RunnerSummary

ROOT, ADDRESS = 10, 0x1000
INVOCATION = Invocation(("app",), "/", {})


def executes(pid, path, *ancestors):
    return Executed(Program(pid, path, (path,), "/", {}, 0, lineage=ancestors))


def faults(pid, *ancestors, severity=Severity.FATAL, name="SIGSEGV", **details):
    bare = Failure(FailureKind.SIGNAL, name, name, pid=pid)
    return Faulted(pid, pid, ancestors, severity, bare, **details)


class ScriptedProcess:
    """It is the failed process, the debuggee and its one thread."""

    arch, notes, name, binaries = X86_64, (), "main", ()

    def __init__(self, pid, fault=None, is_readable=True):
        self.pid, self.fault, self.is_readable = pid, fault, is_readable
        self.thread_ids = [pid]

    async def unwind(self, *arguments):
        thread = Thread(self.pid, frames=(Frame(0, "work"),))
        return [thread for _tid in arguments[0]] if self.fault else thread

    async def explain(self, threads):
        return self.fault.bare

    async def write_dump(self, dump, max_bytes):
        dump.image.write_text(self.fault.bare.summary)

    async def update_modules(self, with_symbols):
        return []

    async def resolve(self, probe):
        return CodeLocations([Frame(0, probe.where, address=ADDRESS)])

    async def set_breakpoints(self, wanted):
        assert set(wanted.code) == {ADDRESS}
        return ()

    async def stop_other_threads(self):
        pass

    async def set_watchpoints(self, spans):
        return not spans

    async def select(self, tid, after_write=False):
        if not self.is_readable:
            raise InvivoError(Code.ENGINE_FAILED, "gdb died", "Call again")
        return self

    async def frame(self, index):
        return Frame(index, "work")

    async def user_frame(self):
        return Frame(0, "work"), "call"

    async def with_variables(self, thread, frames, limits):
        return thread


class ScriptedPort:
    """Each cause of the script suspends its process, which has no event until it is resumed."""

    is_ready, paused_s = True, 0

    def __init__(self, script, is_readable):
        self.lock = asyncio.Lock()
        self.debuggees, self.suspended = {}, set()
        self.ignores_handled = False
        self._script, self._is_readable = [*script, AllExited()], is_readable
        self._resumed = asyncio.Event()

    def __getattr__(self, name):
        if name not in vars(ProcessControl) and name not in vars(ProcessControl.__base__):
            raise AttributeError(name)
        return lambda *arguments: pytest.fail(f"`{name}` is not in the script")

    async def start(self, invocation, output, wanted):
        return ROOT

    async def next_event(self):
        event = self._script[0]
        pid = event.program.pid if isinstance(event, Executed) else getattr(event, "pid", 0)
        while pid in self.suspended or (not pid and self.suspended):
            self._resumed.clear()
            await self._resumed.wait()
        self._cause = self._script.pop(0)
        if isinstance(event, Exited | AllExited):
            return event
        self.suspended.add(pid)
        return Suspended(pid, pid, at_breakpoint=isinstance(event, Stopped))

    async def explain(self, event):
        assert self.lock.locked()
        yield self._cause

    async def set_up(self, program, override, has_probes):
        return program

    async def resume(self, pid):
        assert self.lock.locked()
        self.suspended.remove(pid)
        self._resumed.set()

    def open(self, pid):
        return self.debuggees.setdefault(pid, ScriptedProcess(pid, None, self._is_readable))

    async def read_fault(self, fault):
        assert fault.pid in self.suspended
        return ScriptedProcess(fault.pid, fault)

    async def living(self):
        return []

    async def test_in(self, pid, tid):
        return ""

    def ignore_handled_faults(self):
        self.ignores_handled = True

    def summary(self):
        return RunnerSummary()

    is_following = is_alive = staticmethod(lambda pid: True)

    async def forget(self, pid=None):
        self.debuggees.pop(pid, None)

    end = close = forget


class ScriptedPlatform(NativePlatform):
    open = sources = engines = None

    def __init__(self, *script, is_readable=True):
        super().__init__(Config(), None)
        self.port = ScriptedPort([executes(ROOT, "app"), *script], is_readable)

    def new_runner(self, hooks):
        return self.port


async def _nothing(*arguments, **options):
    return False


def hooks_with(*probes):
    async def report(result):
        return build_report(result)

    return SimpleNamespace(
        native_probes=dict(enumerate(probes, 1)),
        trace_log=None,
        has_runtimes=False,
        is_native=lambda pid, probe: True,
        capture_stacks=_nothing,
        with_stacks=lambda hang, notes: (hang, notes),
        before_kill=_nothing,
        after_kill=_nothing,
        build_report=report,
    )


def run(*script, dump=None):
    platform = ScriptedPlatform(*script)
    return asyncio.run(platform.run(INVOCATION, Output(), dump, hooks_with()))


def summaries(report):
    return [each.summary.partition(",")[0] for each in report.failures]


def test_a_copy_of_its_parent_may_crash_on_purpose_though_its_fork_was_not_seen():
    report = run(faults(11, ROOT), Exited(11, -11, "SIGSEGV"), Exited(ROOT, 0))
    assert (report.outcome, report.tolerated) == (Outcome.EXITED, True)
    assert report.failures[0].command == ("app",)


@pytest.mark.parametrize(("program", "status"), [("app", 1), ("other", 0)])
def test_any_other_crash_of_a_child_is_the_outcome(program, status):
    child = executes(12, program, 11, ROOT), faults(12, 11, ROOT), Exited(12, -11, "SIGSEGV")
    report = run(executes(11, "app", ROOT), *child, Exited(ROOT, status))
    assert (report.outcome, report.tolerated) == (Outcome.CRASHED, False)


@pytest.mark.parametrize("status", [0, 3])
def test_a_handled_fault_explains_no_exit(status):
    report = run(faults(ROOT, severity=Severity.SURVIVED), Exited(ROOT, status))
    assert (report.outcome, report.tolerated) == (Outcome.EXITED, status == 0)
    assert report.failures[0].summary == "SIGSEGV, first chance: the program handled it"


def test_a_fault_is_one_failure_however_often_it_is_shown():
    first = faults(ROOT, severity=Severity.SURVIVED, key="it")
    report = run(first, faults(ROOT, key="it"), faults(ROOT, name="later"), Exited(ROOT, 5))
    assert (report.outcome, summaries(report)) == (Outcome.CRASHED, ["SIGSEGV"])


def test_the_exit_code_shows_that_a_fault_was_fatal():
    report = run(faults(ROOT, severity=Severity.SURVIVED, fatal_code=5), Exited(ROOT, 5))
    assert (report.outcome, report.failures[0].summary) == (Outcome.CRASHED, "SIGSEGV")


@pytest.mark.parametrize(("may_be_caught", "outcome"), [(True, "exited"), (False, "crashed")])
def test_a_success_undoes_only_a_fault_that_may_be_caught(may_be_caught, outcome):
    report = run(faults(ROOT, fatal_code=5, may_be_caught=may_be_caught), Exited(ROOT, 0))
    assert report.outcome == outcome


def test_a_pid_that_is_used_again_is_another_process():
    child = executes(11, "other", ROOT), faults(11, ROOT), Exited(11, -11, "SIGSEGV")
    assert summaries(run(*child, *child, Exited(ROOT, 0))) == ["SIGSEGV", "SIGSEGV"]


def test_a_crash_after_many_handled_faults_comes_first_and_has_the_dump(tmp_path):
    handled = [faults(ROOT, severity=Severity.SURVIVED, name=str(n)) for n in range(12)]
    platform = ScriptedPlatform(*handled, faults(ROOT), Exited(ROOT, -11, "SIGSEGV"))
    report = asyncio.run(platform.run(INVOCATION, Output(), Dump(tmp_path), hooks_with()))
    assert summaries(report) == ["SIGSEGV", *"76543210"]
    assert platform.port.ignores_handled
    assert report.notes == ("later exceptions that it handled were not recorded",)
    assert {each.name: each.read_text() for each in tmp_path.iterdir()} == {"image": "SIGSEGV"}


def test_a_report_holds_sixteen_failures():
    reported = [faults(ROOT, severity=Severity.REPORTED, name=str(n)) for n in range(20)]
    assert len(run(*reported, Exited(ROOT, 1)).failures) == failures.MAX_REPORTED == 16


@pytest.mark.parametrize(("interrupt", "blamed"), [(0, None), (15, ("worker",))])
def test_an_interrupted_child_counts_only_if_that_was_passed_on(interrupt, blamed):
    child = executes(11, "worker", ROOT), Exited(11, -15, "SIGTERM", 15)
    found = run(*child, Exited(ROOT, 1, interrupt=interrupt)).failed_child
    assert (found and found.command) == blamed


@asynccontextmanager
async def launched(*script, is_readable=True):
    """Gives the debugger, and a function that waits for its next stop or its end."""
    changed = asyncio.Event()

    async def finish_report(report, invocation):
        return report

    async def outcome():
        async with asyncio.timeout(5):
            while not (debugger.stop or debugger.ended):
                changed.clear()
                await changed.wait()
        return debugger.stop or debugger.ended

    listener = SimpleNamespace(on_change=changed.set, finish_report=finish_report)
    platform = ScriptedPlatform(ModulesChanged(ROOT), *script, is_readable=is_readable)
    launch = Launch(INVOCATION, Output(), (), None, None)
    debugger = await platform.launch(launch, listener, hooks_with(Probe("work")))
    try:
        yield debugger, outcome
    finally:
        await platform.close()


def test_a_stop_that_cannot_be_described_stays_stopped():
    async def scenario():
        script = Stopped(ROOT, ROOT, ADDRESS), Exited(ROOT, 0)
        async with launched(*script, is_readable=False) as (debugger, outcome):
            stop = await outcome()
            assert (stop.reason, stop.thread.partial) == (Reason.PROBE, "gdb died")
            await debugger.begin(Action.CONTINUE)
            assert (await outcome()).report.exit_status == 0

    asyncio.run(scenario())


def test_stops_of_two_processes_are_shown_one_at_a_time():
    async def scenario():
        stops = Stopped(ROOT, ROOT, ADDRESS), ModulesChanged(11), Stopped(11, 11, ADDRESS)
        async with launched(*stops, Exited(ROOT, 0)) as (debugger, outcome):
            seen = []
            for _turn in range(2):
                stop = await outcome()
                seen.append((stop.revision, stop.pid, stop.hit.number))
                await debugger.begin(Action.CONTINUE)
            assert seen == [(1, ROOT, 1), (2, 11, 2)]

    asyncio.run(scenario())


def test_the_programs_own_trap_is_a_stop_and_no_hit():
    async def scenario():
        async with launched(Trapped(ROOT, ROOT, ADDRESS), Exited(ROOT, 0)) as (debugger, outcome):
            stop = await outcome()
            assert (stop.reason, stop.hit) == (Reason.TRAP, None)
            await debugger.begin(Action.CONTINUE)
            assert (await outcome()).report.exit_status == 0

    asyncio.run(scenario())


def test_a_run_tells_once_of_the_traps_that_it_passed_over():
    trap = Trapped(ROOT, ROOT, ADDRESS)
    (note,) = run(trap, trap, Exited(ROOT, 0)).notes
    assert "passed over" in note


def raising(error):
    async def fail(*arguments, **options):
        raise error

    return fail


def run_with_broken(method, error, *script):
    platform = ScriptedPlatform(*script)
    setattr(platform.port, method, raising(error))
    return asyncio.run(platform.run(INVOCATION, Output(), None, hooks_with()))


def test_a_run_without_probes_tells_of_an_event_that_failed():
    error = InvivoError(Code.BAD_FILE, "a PDB is damaged", "Build it again")
    report = run_with_broken("set_up", error, Exited(ROOT, 0))
    assert report.notes == (f"something may have been missed in process {ROOT}: {error}",)


def test_a_failed_system_call_does_not_end_a_run():
    report = run_with_broken("set_up", OSError(5, "Access is denied"), Exited(ROOT, 0))
    assert report.exit_status == 0
    assert "Access is denied" in report.notes[0]


def test_a_crash_stands_though_a_system_call_fails_to_read_it():
    script = faults(ROOT), Exited(ROOT, -11, "SIGSEGV")
    report = run_with_broken("read_fault", OSError(5, "Access is denied"), *script)
    assert summaries(report) == ["SIGSEGV"]
    assert report.notes[0].startswith("no native stacks, because")


def test_a_failed_system_call_leaves_the_probes_as_they_were():
    async def scenario():
        async with launched(Stopped(ROOT, ROOT, ADDRESS), Exited(ROOT, 0)) as (debugger, outcome):
            await outcome()
            debugger._runner.open(ROOT).update_modules = raising(OSError(5, "Access is denied"))
            with pytest.raises(InvivoError, match="Access is denied"):
                await debugger.change_probes({2: Probe("other")}, [1])
            assert [each.id for each in await debugger.probes()] == [1]

    asyncio.run(scenario())


def test_a_detach_that_is_cancelled_is_still_finished():
    async def scenario():
        async with launched(Stopped(ROOT, ROOT, ADDRESS), Exited(ROOT, 0)) as (debugger, outcome):
            await outcome()

            async def detach():
                closing.cancel()
                await asyncio.sleep(0)

            debugger._runner.detach = detach
            closing = asyncio.create_task(debugger.close())
            await asyncio.wait([closing])
            assert (debugger.ended, debugger.stop) == (DETACHED, None)

    asyncio.run(scenario())


@pytest.mark.parametrize(
    ("arch", "address", "size", "spans"),
    [
        (X86_64, 8, 8, [(8, 8)]),
        (X86, 8, 8, [(8, 4), (12, 4)]),
        (X86_64, 3, 7, [(3, 1), (4, 4), (8, 2)]),
    ],
)
def test_a_watch_is_split_into_aligned_words(arch, address, size, spans):
    assert list(arch.watch_spans(address, size)) == spans
