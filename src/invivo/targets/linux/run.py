"""One run of a program under a supervisor, from its start to its report."""

import asyncio
import dataclasses
import errno
import os
import time
from contextlib import closing, suppress

from invivo.core.errors import Code, InvivoError
from invivo.core.text import count, printable
from invivo.engines.ptrace.client import Message, Supervised
from invivo.engines.ptrace.family import descendants
from invivo.formats import last_words, linux
from invivo.targets.linux import procfs, traps, verdict
from invivo.targets.linux.binaries import INHERITED_OPEN_FILES, open_each
from invivo.targets.linux.family import Family, Program
from invivo.targets.linux.faults import signal_name
from invivo.targets.linux.hangs import Hang, find_hang
from invivo.targets.linux.modules import Modules
from invivo.targets.linux.process import LiveProcess
from invivo.targets.linux.streams import Streams
from invivo.targets.linux.traps import Trap
from invivo.targets.linux.witness import Moment, Sighting, Witness, bare_failure
from invivo.targets.model import Failure, FailureKind
from invivo.targets.output import Output
from invivo.targets.report import Invocation, Outcome, Report

# Fatal failures and those that a process survives are counted apart, so that a suite with many
# expected panics cannot crowd out its crash.
MOST_FATAL = 8
MOST_SURVIVED = 64
MOST_REPORTED = 16
# For what the program left behind, such as a `tee`, to finish.
GRACE_S = 0.5
_TAIL_LINES = 200


class Run:
    """Without a `witness`, the program is not traced."""

    def __init__(self, invocation: Invocation, output: Output, witness: Witness | None) -> None:
        self._invocation = invocation
        self._output = output
        self._witness = witness
        self._family = Family()
        self._sightings: list[Sighting] = []
        self._commands: dict[int, tuple[str, ...]] = {}
        self._provoked: set[int] = set()
        self._notes: list[str] = []
        self._started = time.time()
        self._held_s = 0.0
        self._seconds = 0.0

    async def to_the_end(self) -> Report:
        kept = None
        try:
            with closing(Streams(self._invocation.stdin, self._output)) as streams:
                supervised = await Supervised.start(streams.theirs)
                try:
                    await self._start(supervised, streams)
                    await self._follow(supervised, streams)
                finally:
                    await supervised.close()
            report, first = self._report()
            kept = first.dump if first else None
            return report
        finally:
            if self._witness:
                await self._witness.close(keep=kept)

    async def _start(self, supervised: Supervised, streams: Streams) -> None:
        invocation = self._invocation
        request = {"command": invocation.command, "cwd": invocation.cwd, "env": invocation.env}
        try:
            self._family.root = await supervised.order(
                "start",
                traced=self._witness is not None,
                streams=streams.theirs,
                open_files=INHERITED_OPEN_FILES,
                **request,
            )
        except OSError as error:
            raise InvivoError(
                Code.PERMISSION_DENIED,
                f"the program cannot be started under ptrace: {error.strerror}",
                "In Docker, add --cap-add SYS_PTRACE; kernel.yama.ptrace_scope must be below 2",
            ) from None
        streams.handed_over()
        self._started = time.time()
        if number := await supervised.order("exec_error"):
            raise _did_not_start(invocation, number)
        self._output.started(self._family.root)

    async def _follow(self, supervised: Supervised, streams: Streams) -> None:
        began = time.monotonic()
        allowed = self._invocation.timeout_s
        # The time for which invivo holds a process is not the program's.
        while (left := began + allowed + self._held_s - time.monotonic()) > 0:
            try:
                event = await asyncio.wait_for(supervised.next_event(), left)
            except TimeoutError:
                break
            if event["event"] == "empty":
                return
            running = self._family.root_code is None
            await self._hear(supervised, event)
            if running and self._family.root_code is not None:
                self._seconds = time.monotonic() - began - self._held_s
                allowed = self._seconds + GRACE_S
        living = descendants(supervised.pid)
        if self._family.root_code is None:
            self._seconds = allowed
            if self._witness and (hang := await find_hang(living, streams.pipes)):
                await self._record_hang(supervised, hang)
        elif living:
            self._notes.append(
                f"{count(len(living), 'process', 'processes')} left behind had to be ended"
            )

    async def _hear(self, supervised: Supervised, event: Message) -> None:
        kind, pid = event["event"], event["pid"]
        if kind == "birth":
            self._family.born(pid, event["parent"])
        elif kind == "exit":
            self._family.ended(pid, event["code"])
        else:
            held = time.monotonic()
            follow = True
            if kind == "exec":
                follow = await self._on_exec(supervised, pid)
            elif kind == "trap":
                follow = await self._on_trap(supervised, event)
            else:
                await self._record(supervised, event, fatal=True)
            await supervised.order("resume" if follow else "release", pid=pid)
            self._held_s += time.monotonic() - held if kind != "exec" else 0

    async def _on_exec(self, supervised: Supervised, pid: int) -> bool:
        traits = traps.Traits()
        for _path, binary in open_each([f"/proc/{pid}/exe"]):
            with closing(binary):
                traits = traps.traits_of(binary, procfs.read(pid, "environ"))
        auxv = procfs.read(pid, "auxv") if traits.sanitized or traits.panics else b""
        program = Program(procfs.executable(pid), procfs.command(pid), traits)
        self._family.executes(pid, program)
        return await self._arm(supervised, pid, traps.at_exec(auxv)) if auxv else True

    async def _arm(self, supervised: Supervised, pid: int, wanted: dict[int, Trap] | None) -> bool:
        """Returns whether the process can stay traced."""
        program = self._family.program(pid)
        self._family.executes(pid, dataclasses.replace(program, traps=wanted or {}))
        armed = wanted is not None and await supervised.order(
            "set_traps", pid=pid, addresses=list(wanted), watch_exit=program.traits.sanitized
        )
        return armed or not program.traits.checks_leaks

    async def _on_trap(self, supervised: Supervised, event: Message) -> bool:
        pid = event["pid"]
        program = self._family.program(pid)
        trap = program.traps.get(event["address"])
        if trap is Trap.ENTRY:
            with suppress(InvivoError), closing(LiveProcess(pid)) as process:
                with closing(Modules(process, ())) as modules:
                    modules.update()
                    wanted = traps.at_entry(modules, program.traits)
                return await self._arm(supervised, pid, wanted)
        elif trap in (Trap.PANIC, Trap.REPORT):
            await self._record(supervised, event, fatal=False)
        return trap is not Trap.LEAK_CHECK

    async def _record(self, supervised: Supervised, event: Message, fatal: bool) -> None:
        pid, tid = event["pid"], event["tid"]
        if sum(each.moment.fatal == fatal for each in self._sightings) >= (
            MOST_FATAL if fatal else MOST_SURVIVED
        ):
            self._notes.append("there were more failures than are recorded")
            return
        threads = dict(await supervised.order("registers", pid=pid))
        # If a handler took the fault first, these are the registers from before it ran.
        first = event.get("registers") or threads.get(tid)
        signal = linux.parse_siginfo(bytes.fromhex(event["signal"])) if "signal" in event else None
        if first:
            await self._add(Moment(pid, {tid: first} | threads | {tid: first}, signal, fatal=fatal))

    async def _record_hang(self, supervised: Supervised, hang: Hang) -> None:
        threads = {}
        with suppress(OSError):
            await supervised.order("hold", pid=hang.pid)
            threads = dict(await supervised.order("registers", pid=hang.pid))
        first = {hang.tid: threads[hang.tid]} if hang.tid in threads else {}
        await self._add(Moment(hang.pid, first | threads, hang=hang, fatal=True))

    async def _add(self, moment: Moment) -> None:
        assert self._witness is not None
        self._commands[moment.pid] = self._family.program(moment.pid).command
        if self._family.runs_parents_program(moment.pid):
            self._provoked.add(moment.pid)
        if moment.threads:
            self._sightings.append(await self._witness.record(moment))
        else:
            self._sightings.append(Sighting(bare_failure(moment), moment))

    def _report(self) -> tuple[Report, Sighting | None]:
        family, code = self._family, self._family.root_code
        signal = signal_name(-code) if code is not None and code < 0 else None
        ranked = self._ranked(signal)
        first = next(iter(ranked), None)
        ended_a_process = [
            each for each in ranked if each.moment.fatal and each.moment.pid not in self._provoked
        ]
        if code is None:
            outcome = Outcome.HUNG
        else:
            outcome = Outcome.CRASHED if ended_a_process or (code and ranked) else Outcome.EXITED
        lines = (
            [each for each in self._output.lines if each.text.strip()]
            if ranked
            else self._output.lines
        )
        if ranked:
            said = {part for each in ranked for part in each.failure.message.split("; ")}
            lines = [
                each
                for each in lines
                if each.text.strip() not in said and not last_words.is_part_of_a_report(each.text)
            ]
        binaries = [*(first.binaries if first else ()), *family.paths]
        report = Report(
            outcome=outcome,
            command=tuple(map(printable, self._invocation.command)),
            cwd=printable(self._invocation.cwd),
            runtime="native",
            pid=family.root,
            started=self._started,
            seconds=round(self._seconds, 3),
            exit_status=None if signal else code,
            signal=signal,
            failures=tuple(self._placed(each.failure) for each in ranked[:MOST_REPORTED]),
            tolerated=bool(ranked)
            and outcome is Outcome.EXITED
            and all(each.moment.fatal or each.failure.kind is FailureKind.PANIC for each in ranked),
            failed_child=None if ranked else family.failed_child,
            output_tail=tuple(lines[-_TAIL_LINES:]),
            output_bytes=self._output.total,
            output_cut=len(lines) > _TAIL_LINES,
            binaries=tuple(dict.fromkeys(map(printable, filter(None, binaries)))),
            notes=tuple(dict.fromkeys([*(first.notes if first else ()), *self._notes])),
            has_dump=bool(first and first.dump),
        )
        return report, first

    def _ranked(self, signal: str | None) -> list[Sighting]:
        family = self._family
        ranked = verdict.rank(
            self._sightings,
            self._output.text(),
            self._invocation.cwd,
            sanitized=family.sanitized,
            failed=bool(family.root_code),
        )
        if signal and not any(each.moment.fatal for each in ranked):
            unseen = Failure(FailureKind.SIGNAL, f"killed by {signal}", signal)
            ranked.append(Sighting(unseen, Moment(family.root, {}, fatal=True)))
        # A hang is the outcome. A fork that died may be a test of a crash, so it comes last.
        return sorted(
            ranked, key=lambda each: (not each.moment.hang, each.moment.pid in self._provoked)
        )

    def _placed(self, failure: Failure) -> Failure:
        in_a_child = failure.pid is not None and failure.pid != self._family.root
        command = self._commands.get(failure.pid or 0, ()) if in_a_child else ()
        return dataclasses.replace(failure, command=command)


def _did_not_start(invocation: Invocation, number: int) -> InvivoError:
    program = printable(invocation.command[0])
    what = f"`{program}` did not start: {os.strerror(number).lower()}"
    if number != errno.ENOENT:
        code = Code.PERMISSION_DENIED if number == errno.EACCES else Code.BAD_FILE
        return InvivoError(
            code, what, "It must be an executable program, or a script with a #! line"
        )
    if os.path.exists(os.path.join(invocation.cwd, invocation.command[0])):
        missing = "Its interpreter is missing, or its #! line ends in CRLF"
        return InvivoError(
            Code.NOT_FOUND, what, missing if "/" in program else f"Write ./{program}"
        )
    if " " in program:
        return InvivoError(
            Code.NOT_FOUND, what, 'Give each argument as an item, or use ["sh", "-c", ...]'
        )
    return InvivoError(
        Code.NOT_FOUND, what, f"Check the name; it runs in {printable(invocation.cwd)}"
    )
