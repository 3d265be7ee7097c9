"""The processes of a run that have no tracer, only the preloaded library.

A thread asks to be traced just before it fails, or executes a program that the server has to see.
The tracer then reports that as for any process.
"""

import os
import signal
import time
from _thread import start_new_thread
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from typing import Any, NamedTuple

from invivo.engines.preload import run_memory
from invivo.engines.preload.run_memory import FileKey, Flags, Reason, Request, RunMemory
from invivo.engines.proc_status import status_fields
from invivo.engines.ptrace import exec_setup, signals
from invivo.engines.ptrace.patches import peek
from invivo.engines.ptrace.process_tree import descendants
from invivo.engines.ptrace.signals import Fault
from invivo.engines.ptrace.tracer import Tracer

_HEARTBEAT_S = 0.02
# A thread is at its trap within microseconds, unless the processor has no breakpoints.
_TRAP_PATIENCE_S = 1
_MAX_REMEMBERED = 4096
_TRAPS = {Reason.PANIC: "panic", Reason.REPORT: "report", Reason.FAILED_CHECK: "check"}


class _Caller(NamedTuple):
    """The thread that has made a request. `ancestors` has the nearest first."""

    pid: int
    tid: int
    ancestors: list[int]


class UntracedProcesses:
    """Lets processes go with the library in them, and serves their requests."""

    def __init__(
        self, tracer: Tracer, send: Callable[[dict[str, Any]], None], library: str
    ) -> None:
        self._tracer = tracer
        self._send = send
        self._library = library
        self._memory = RunMemory(tracer.root, library)
        # By pid: the file that is being executed, and the thread that is on its way to a trap.
        self._executing: dict[int, FileKey] = {}
        self._trapping: dict[int, tuple[int, float]] = {}
        self._reported_exits: dict[int, None] = {}
        start_new_thread(self._listen, ())

    def poll(self) -> None:
        self._send_exits()
        for request in self._memory.requests():
            caller = self._caller_of(request)
            if caller and self._must_wait(caller):
                continue
            # Another tracer has it, or it may not be traced. It then goes on as it would alone.
            with suppress(OSError):
                if caller:
                    self._serve(caller, request)
            self._memory.answer(request)

    def before_event(self, event: dict[str, Any]) -> None:
        """The tracer is about to send this. A parent's exit must come after its children's."""
        if event["event"] == "exit":
            for table in (self._executing, self._trapping):
                table.pop(event["pid"], None)
            self._reported_exits[event["pid"]] = None
            if len(self._reported_exits) > _MAX_REMEMBERED:
                del self._reported_exits[next(iter(self._reported_exits))]
        self._send_exits()

    def preload(
        self,
        pid: int,
        first: Sequence[str],
        has_library: bool,
        panics: bool,
        is_sanitized: bool,
        hooks: tuple[int, str],
        announces_file: bool,
        announces_all: bool,
    ) -> None:
        """Let a process go that is at its exec.

        The libraries in `first` are preloaded before ours. With `has_library`, its variables name
        ours already. The last two say whether the server has to see later execs: of this file,
        and of any.
        """
        unwinding_call, reporter = hooks
        flags = Flags.PANICS if panics else Flags(0)
        key = self._executing.pop(pid, None)
        if announces_all:
            self._memory.announce_every_exec()
        if is_sanitized:
            flags |= Flags.SANITIZED
        elif key and not (announces_file or reporter):
            self._memory.remember(key, flags, unwinding_call)
        flags |= Flags.ANNOUNCED
        if (process := self._tracer.tracee(pid)) and process.tracers_below:
            flags |= Flags.ADMITTING
        if self._tracer.tracee(int(status_fields(pid).get("PPid", 0))):
            flags |= Flags.LOGS_EXIT
        variables = _variables([*first, self._library], flags, self._memory.path, hooks)
        exec_setup.add_variables(pid, variables, in_place_of=len(variables) if has_library else 0)
        self._memory.await_exit(pid)
        self._tracer.release(pid)

    def _listen(self) -> None:
        """No descriptor can stand for a futex, so a thread waits, and wakes the main one."""
        while True:
            if self._memory.wait(_HEARTBEAT_S):
                os.kill(os.getpid(), signal.SIGCHLD)

    def _send_exits(self) -> None:
        for child in self._memory.exits():
            if child.pid in self._reported_exits:
                del self._reported_exits[child.pid]
                continue
            # The tracer is about to report it.
            if (process := self._tracer.tracee(child.pid)) and child.pid in process.threads:
                continue
            with suppress(ValueError):
                code = os.waitstatus_to_exitcode(child.status & 0xFFFF)
                known = {"pid": child.pid, "parent": child.parent, "command": child.command}
                self._send({"event": "exit", "code": code, **known})

    def _must_wait(self, caller: _Caller) -> bool:
        """Letting a process go after one thread's trap would lose another's."""
        tid, since = self._trapping.get(caller.pid, (caller.tid, 0))
        process = self._tracer.tracee(caller.pid)
        if process is None or process.leaving:
            self._trapping.pop(caller.pid, None)
            return False
        is_busy = process.is_held or time.monotonic() - since < _TRAP_PATIENCE_S
        return tid != caller.tid and is_busy

    def _serve(self, caller: _Caller, request: Request) -> None:
        pid, tid, reason = caller.pid, caller.tid, request.reason
        if reason == Reason.EXEC_FAILED:
            if self._executing.pop(pid, None):
                self._tracer.release(pid, everyone=False)
            return
        fault = _open_fault(tid, request)
        if reason == Reason.EXIT and fault is None:
            return
        settings: dict[str, Any] = {"watch_exit": reason == Reason.SANITIZER_EXIT, "traps": []}
        event = {"event": "request", "pid": pid, "ancestors": caller.ancestors, "traps": []}
        if trap := _TRAPS.get(Reason(reason)):
            settings["traps"], event["traps"] = [request.pc], [(request.pc, trap)]
            self._trapping[pid] = tid, time.monotonic()
        for each in (pid, *caller.ancestors[:1]):
            self._memory.await_exit(each)
        self._send({**event, "is_exec": reason == Reason.EXEC})
        self._tracer.take(pid, tid, fault, **settings)
        if reason == Reason.EXEC:
            self._executing[pid] = request.file

    def _caller_of(self, request: Request) -> _Caller | None:
        """Only a thread of the run that shows its ticket counts."""
        if request.reason > max(Reason):
            return None
        ticket = request.ticket.to_bytes(4, "little")
        for tid in _threads_known_as(request.tid):
            pid = int(status_fields(tid).get("Tgid", 0))
            ancestors = self._ancestors(pid)
            if ancestors is not None and peek(tid, request.proof, len(ticket)) == ticket:
                return _Caller(pid, tid, ancestors)
        return None

    def _ancestors(self, pid: int) -> list[int] | None:
        """None for a process outside the run. An orphan counts as a child of the root."""
        root, chain = self._tracer.root, [pid]
        while (parent := int(status_fields(chain[-1]).get("PPid", 0))) != os.getpid():
            if not parent:
                return None
            chain.append(parent)
        return chain[1:] if chain[-1] == root else [*chain[1:], root]


def preload_traced(pid: int, libraries: Sequence[str], hooks: tuple[int, str]) -> None:
    """Give the library to a process at its exec that stays traced. It then only keeps records."""
    exec_setup.add_variables(pid, _variables(libraries, Flags.TRACED, "", hooks), in_place_of=0)


def _variables(
    libraries: Sequence[str], flags: Flags, memory: str, hooks: tuple[int, str]
) -> list[str]:
    unwinding_call, reporter = hooks
    return [
        f"{run_memory.PRELOAD}={':'.join(libraries)}",
        f"{run_memory.SETTINGS}={chr(ord('0') + flags)}{memory} {unwinding_call} {reporter}",
    ]


def _threads_known_as(own_id: int) -> Iterator[int]:
    """In another pid namespace, a thread knows itself by another id."""
    yield own_id
    for pid in descendants(os.getpid()):
        with suppress(OSError):
            for tid in map(int, os.listdir(f"/proc/{pid}/task")):
                if status_fields(tid).get("NSpid", "").split()[1:][-1:] == [str(own_id)]:
                    yield tid


def _open_fault(tid: int, request: Request) -> Fault | None:
    """The first fault whose handler the thread has not left."""
    data = peek(tid, request.faults, run_memory.HANDLED_FAULTS_SIZE) if request.faults else b""
    faults = (Fault(*each) for each in run_memory.handled_faults(data, request.tid))
    now = request.sp, request.pc
    return next((each for each in faults if signals.is_unresolved(tid, each, now)), None)
