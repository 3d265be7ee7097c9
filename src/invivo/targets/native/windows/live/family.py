"""The processes under one supervisor: their events, from the first to the report."""

import asyncio
import dataclasses
import os
import time
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import Protocol

from invivo.core.errors import InvivoError
from invivo.core.text import count, printable
from invivo.engines.channel import Message
from invivo.engines.win32.client import RequestError, SupervisorClient
from invivo.formats.windows import exceptions
from invivo.formats.windows.minidump import Raised, ThreadState
from invivo.targets.api.control import Hit
from invivo.targets.api.model import Failure, FailureKind
from invivo.targets.api.output import Output
from invivo.targets.api.platform import RuntimeHooks
from invivo.targets.api.report import Child, Invocation, Report, ending_of
from invivo.targets.api.run_result import OutputTail, RankedFailure, RunResult, Severity
from invivo.targets.common.aborts import unexplained
from invivo.targets.control.report import build_report
from invivo.targets.native.symbols.pdb.reader import Reader
from invivo.targets.native.symbols.pdb.target import in_a_thread
from invivo.targets.native.windows import faults
from invivo.targets.native.windows.live import binding, hangs, hits
from invivo.targets.native.windows.live.environment import Environments
from invivo.targets.native.windows.live.member import Debuggee
from invivo.targets.native.windows.live.probing import NativeProbes
from invivo.targets.native.windows.live.tracing.family import Tracing
from invivo.targets.native.windows.live.witness import FailureRecorder

# For what the program left behind to finish.
GRACE_S = 0.5
_MAX_NOTES, _MAX_REPORTED = 3, 8
_CONTROL_C_EXIT = 0xC000013A


class Controller(Protocol):
    """Whoever may keep a process held."""

    def is_stepping(self, member: Debuggee) -> bool: ...

    async def consider(
        self, member: Debuggee, state: ThreadState | None, found: list[Hit], is_a_throw: bool
    ) -> None:
        """It keeps the process, or resumes it. Without a `state`, no thread has stopped."""

    def forget(self, member: Debuggee) -> None: ...


class ProcessTree:
    """No process is resumed without the `lock`."""

    def __init__(
        self,
        supervised: SupervisorClient,
        read: Callable[[int], Reader],
        witness: FailureRecorder,
        hooks: RuntimeHooks | None,
    ) -> None:
        self.supervised, self._read, self._witness, self._hooks = (
            supervised,
            read,
            witness,
            hooks,
        )
        self.lock, self.members = asyncio.Lock(), dict[int, Debuggee]()
        self.probing, self.tracing = NativeProbes(hooks), Tracing(hooks, self.lock)
        self._environments = Environments()
        self.controller: Controller | None = None
        self.root, self.is_ours = 0, True
        self.began = asyncio.Event()
        self._code: int | None = None
        self._started, self._held_s = time.time(), 0.0
        self._lineages: dict[int, tuple[int, ...]] = {}
        self._commands: dict[int, tuple[str, ...]] = {}
        self._programs: dict[str, None] = {}
        self._failed_child: Child | None = None
        self._interrupted_child: Child | None = None
        self._notes: list[str] = []

    def begin(self, root: int) -> None:
        self.root, self.probing.target = root, str(root)

    async def follow(self, timeout_s: float) -> float:
        """Until all is over, or the time is. Returns for how long the program ran."""
        began, allowed, seconds = time.monotonic(), timeout_s, None
        while (left := began + allowed + self._paused_s - time.monotonic()) > 0:
            try:
                event = await asyncio.wait_for(self.supervised.next_event(), left + 0.02)
            except TimeoutError:
                continue
            if event is None:
                raise self.supervised.lost()
            await self._hear(event)
            if self._code is not None and seconds is None:
                seconds = time.monotonic() - began - self._paused_s
                allowed = seconds + GRACE_S * self.is_ours
            if event["event"] == "empty":
                return seconds or 0
        if seconds is None:
            await self._record_hang()
        elif self.is_ours and (living := await self.supervised.order("members")):
            self._notes.append(
                f"{count(len(living), 'process', 'processes')} left behind had to be ended"
            )
        return timeout_s if seconds is None else seconds

    async def admit(self, pid: int, modules: list[list[object]]) -> Debuggee:
        member = self.members[pid] = Debuggee(
            await in_a_thread(partial(self._read, pid)), self.supervised
        )
        parent = member.image.process.parent
        lineage = self._lineages[pid] = (parent, *self._lineages.get(parent, ())) * (
            pid != self.root
        )
        program = member.image.program
        program = dataclasses.replace(
            program, path=program.path or str(modules[0][0]), lineage=lineage
        )
        member.image.program, self._commands[pid] = program, program.command
        self._programs[program.path] = None
        await self._loaded(member, modules)
        return member

    async def rebind(self, member: Debuggee) -> None:
        def bind() -> None:
            self.probing.bind(member)
            self.watch_for_throws(member)

        await self.tracing.follow(member)
        await in_a_thread(bind)

    def watch_for_throws(self, member: Debuggee) -> None:
        is_wanted = any(each.probe.throws for each in self.probing.live_in(member))
        is_wanted |= self.tracing.is_on(member) or bool(
            self.controller and self.controller.is_stepping(member)
        )
        member.breakpoints["throws"] = binding.gcc_throws(member) if is_wanted else set()
        member.holds_at = {*["throw"] * is_wanted, *["fault"] * self._witness.wants_faults}

    async def let_go(self) -> None:
        for member in list(self.members.values()):
            with suppress(RequestError, InvivoError):
                await self.supervised.order("release", pid=member.pid)
            self._part_with(member)

    async def close(self) -> None:
        if self._hooks and self.is_ours:
            await self._hooks.before_kill()
        await self.tracing.close()
        await self.supervised.close()
        async with self.lock:
            for member in list(self.members.values()):
                self._part_with(member)

    async def report(self, invocation: Invocation, output: Output, seconds: float) -> Report:
        output.close()
        ranked, code = self._witness.ranked(output.text()), self._code
        first = next(iter(ranked), None)
        failures = [self._placed(each.failure) for each in ranked[:_MAX_REPORTED]]
        is_killed = (
            first and first.raised and first.raised.code == code and first.failure.pid == self.root
        )
        binaries = (*(first.binaries if first else ()), *self._programs)
        notes = [*(first.notes if first else ()), *self._notes]
        notes += ["later exceptions that it handled were not recorded"] * (
            not self._witness.wants_faults
        )
        result = RunResult(
            invocation,
            "native",
            self.root,
            self._started,
            seconds,
            OutputTail.of(unexplained(output.lines, failures), output.total),
            timed_out=code is None,
            exit_status=None if is_killed else code,
            signal=f"exception {code:#010x}" if is_killed and code else None,
            failures=[
                RankedFailure(failure, Severity.FATAL)
                if seen.is_fatal
                else RankedFailure(failure, Severity.SURVIVED, may_be_deliberate=True)
                for seen, failure in zip(ranked, failures, strict=False)
            ],
            failed_child=self._blamed(code) if code else None,
            probes=() if self.controller else [each.log for each in self.probing.active],
            binaries=binaries,
            notes=notes,
            has_dump=bool(first and first.has_dump),
        )
        return await self._hooks.build_report(result) if self._hooks else build_report(result)

    @property
    def _paused_s(self) -> float:
        return self._held_s + self.tracing.parked_s

    async def _hear(self, event: Message) -> None:
        kind = event["event"]
        async with self.lock:
            if kind == "over":
                self._code = event["code"]
            elif kind == "exit":
                self._on_exit(event["pid"], event["code"])
            elif kind != "empty":
                await self._on_hold(event)
        if kind != "birth" or event["pid"] == self.root:
            self.began.set()

    def _on_exit(self, pid: int, code: int) -> None:
        member = self.members.get(pid)
        self._witness.ended(pid, code, member.ever_loaded if member else ())
        if pid == self.root:
            self._code = code
        elif code:
            command = tuple(map(printable, self._commands.get(pid, ())))
            child = Child(command, ending_of(code, None))
            if code == _CONTROL_C_EXIT:
                self._interrupted_child = child
            else:
                self._failed_child = self._failed_child or child
        if member:
            self._part_with(member)

    def _blamed(self, code: int) -> Child | None:
        """A child that was interrupted counts only if the command passed that ending on."""
        return self._failed_child or (self._interrupted_child if code == _CONTROL_C_EXIT else None)

    async def _on_hold(self, event: Message) -> None:
        pid, kind, began = event["pid"], event["event"], time.monotonic()
        try:
            state, found, is_a_throw = await self._examine(event)
            member = self.members[pid]
            if self.controller:
                await self.controller.consider(member, state, found, is_a_throw)
            else:
                await self._keep(member, found)
                await member.resume()
        except (InvivoError, RequestError, KeyError, OSError) as error:
            # A process that is killed while it is held is no failure of ours.
            known = self.members.get(pid)
            if known and known.image.process.is_alive and len(self._notes) < _MAX_NOTES:
                self._notes.append(f"something may have been missed in process {pid}: {error}")
            if known:
                known.image.held = None
            with suppress(RequestError):
                await self.supervised.order("resume", pid=pid, walk=None, parked=[])
        self._held_s += (time.monotonic() - began) * (
            kind != "stop" and not self.tracing.is_starting
        )

    async def _examine(self, event: Message) -> tuple[ThreadState | None, list[Hit], bool]:
        kind, pid = event["event"], event["pid"]
        if kind == "birth":
            member = await self.admit(pid, [event["module"]])
            if self._hooks and self._hooks.has_runtimes:
                self._environments.amend(
                    member, await self._hooks.before_exec(member.image.program)
                )
                await self.rebind(member)
            self.tracing.born(member)
        elif kind == "load":
            await self._loaded(self.members[pid], [event["module"]])
        elif kind == "unload":
            self.members[pid].unloaded(event["start"])
            await self.rebind(self.members[pid])
        else:
            member, told = self.members[pid], event.get("raised")
            raised = Raised(told[0], told[1], told[2], tuple(told[3])) if told else None
            state = member.enter(event["tid"], event.get("registers"))
            if kind == "stop" and self._environments.divert(member, state):
                return None, [], False
            if kind == "stop" and self._witness.is_an_abort(member, state.registers):
                kind, raised = (
                    "crash",
                    Raised(state.id, exceptions.ABORT, state.registers["rip"], ()),
                )
            if raised is None or kind == "throw":
                return state, *await self._on_stop(member, state, raised)
            self.tracing.catch_up(member)
            if kind == "crash" and self._hooks:
                await self._hooks.capture_stacks(pid, hung=False)
            await in_a_thread(partial(self._witness.record, member, raised, kind == "crash"))
            self.watch_for_throws(member)
        return None, [], False

    async def _on_stop(
        self, member: Debuggee, state: ThreadState, raised: Raised | None
    ) -> tuple[list[Hit], bool]:
        address, thrown = state.registers["rip"], None
        if raised:
            thrown = faults.thrown_by_msvc(member.unwinder().program, raised)
        elif address in member.breakpoints.get("throws", ()):
            arguments = (member.argument(state.registers, each) for each in range(2))
            thrown = faults.thrown_by_gcc(member.unwinder().program, *arguments)
        self.tracing.on_stop(member, state, thrown)

        def look() -> list[Hit | None]:
            if thrown is None:
                return list(hits.at_a_stop(member, state, self.probing.target))
            return [
                hits.at_a_throw(member, state, x, *thrown) for x in self.probing.live_in(member)
            ]

        is_probed = thrown or member.watches or address in member.places
        return list(filter(None, await in_a_thread(look))) if is_probed else [], thrown is not None

    async def _keep(self, member: Debuggee, found: list[Hit]) -> None:
        for hit in found:
            (active := self.probing.of(hit)).keep(hit)
            if active.retired:
                await self.rebind(member)

    async def _loaded(self, member: Debuggee, modules: list[list[object]]) -> None:
        member.loaded(modules)
        for _path, start, *_rest in modules:
            assert isinstance(start, int)
            self._witness.arm(member, start)
        await self.rebind(member)

    async def _record_hang(self) -> None:
        members, worst = list(self.members.values()), []
        loads = await asyncio.gather(*(asyncio.to_thread(each.image.load) for each in members))
        async with self.lock:
            for member, (_usage, load) in zip(members, loads, strict=True):
                with suppress(RequestError):
                    await member.hold()
                    member.enter(next(iter(member.image.thread_ids()), 0))
                    if hang := await in_a_thread(partial(hangs.worst_thread, member, load)):
                        worst.append((hang, member))
            if worst:
                # Children come later, and win ties.
                hang, member = max(reversed(worst), key=lambda each: each[0].rank)
                member.enter(hang.tid)
                if self._hooks and await self._hooks.capture_stacks(member.pid, hung=True):
                    self._witness.record_bare(
                        Failure(FailureKind.HANG, hang.summary, hang.identity, pid=member.pid)
                    )
                else:
                    await in_a_thread(
                        partial(self._witness.record_hang, member, hang.summary, hang.identity)
                    )

    def _placed(self, failure: Failure) -> Failure:
        command = self._commands.get(failure.pid or 0, ()) * (failure.pid != self.root)
        short = (os.path.basename(command[0]), *command[1:]) if command else ()
        return dataclasses.replace(failure, command=tuple(map(printable, short)))

    def _part_with(self, member: Debuggee) -> None:
        del self.members[member.pid]
        self.tracing.part_with(member)
        self._environments.forget(member)
        if self.controller:
            self.controller.forget(member)
        member.image.close()
