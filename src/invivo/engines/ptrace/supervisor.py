"""The process that traces for invivo. It speaks JSON lines on its own streams.

Its input closes however invivo ends, and it then cleans up. As a program's `parent`, it ends all
that it started. As the `guardian` of a process that was already running, it removes what it
inserted and detaches. The arguments are that role and the pid of the server, for others to see.
"""

import json
import os
import select
import signal
import sys
from contextlib import suppress
from functools import partial
from typing import Any

from invivo.engines.forking import leave_the_tree
from invivo.engines.proc_status import FINISHING_GUARDIAN
from invivo.engines.ptrace import exec_setup, injection, kernel, process_tree, traced_injection
from invivo.engines.ptrace.tracer import FOLLOW, Tracer
from invivo.engines.ptrace.untraced import UntracedProcesses, preload_traced


class Supervisor:
    """Answers the server's requests, and sends it the tracer's events."""

    def __init__(self, is_parent: bool) -> None:
        self._tracer = tracer = Tracer(self._emit, follows_children=is_parent)
        self._untraced: UntracedProcesses | None = None
        self._exec_errors = -1
        self._told_to_end = False
        self._commands: dict[str, Any] = {
            "pid": os.getpid,
            "start": self._start,
            "exec_error": lambda: int(os.read(self._exec_errors, 16) or 0),
            "attach": tracer.attach,
            "amend": self._amend,
            "replace": exec_setup.replace,
            "preload": self._preload,
            "preload_traced": preload_traced,
            "hand_over": self._hand_over,
            "run_script": partial(injection.run_script, tracer.calls, FOLLOW),
            "run_script_in_tracee": partial(traced_injection.run_script, tracer),
            "seize": tracer.seize,
            "suspend": tracer.suspend,
            "suspend_briefly": tracer.suspend_briefly,
            "end_brief_suspension": tracer.end_brief_suspension,
            "registers": tracer.registers,
            "configure": tracer.configure,
            "tap": tracer.tap,
            "thread_number": tracer.thread_number,
            "suppress_signal": tracer.suppress_signal,
            "call": tracer.call,
            "resume": tracer.resume,
            "lend": tracer.lend,
            "reclaim": tracer.reclaim,
            "set_free": tracer.set_free,
            "release": tracer.release,
            "release_all": tracer.release_all,
        }
        # Only a flag: an exception could land between two halves of a change to a tracee.
        for number in (signal.SIGTERM, signal.SIGINT, signal.SIGHUP):
            signal.signal(number, lambda number, frame: setattr(self, "_told_to_end", True))

    def serve(self) -> None:
        pending = b""
        has_sent_empty = False
        while not self._told_to_end:
            alive, busy = self._tracer.poll()
            if self._untraced:
                self._untraced.poll()
            if self._tracer.root and not (alive or busy or has_sent_empty or self._tracer.lent):
                _send({"event": "empty"})
                has_sent_empty = True
            due = self._tracer.tick()
            if 0 not in select.select([0, self._tracer.wakeup], [], [], 0 if busy else due)[0]:
                continue
            received = os.read(0, 1 << 16)
            if not received:
                return
            *lines, pending = (pending + received).split(b"\n")
            for line in lines:
                self._dispatch(json.loads(line))

    def detach_all(self) -> None:
        """Stay until the last thread has stopped once: its debug registers may still be armed."""
        is_awaited = True
        while self._tracer.release_all(exiting=True):
            if is_awaited and self._tracer.calls.threads:
                _stay_unawaited()
                is_awaited = False
            alive, busy = self._tracer.poll()
            if not alive:
                return
            due = self._tracer.tick()
            select.select([self._tracer.wakeup], [], [], 0 if busy else min(due or 0.05, 0.05))

    def _dispatch(self, message: dict[str, Any]) -> None:
        try:
            result = self._commands[message["request"]](**message["arguments"])
        except OSError as error:
            result = {"errno": error.errno, "reason": error.strerror}
        _send({"id": message["id"], "result": result})

    def _emit(self, event: dict[str, Any]) -> None:
        if self._untraced:
            self._untraced.before_event(event)
        _send(event)

    def _start(self, traced: bool, library: str | None, **request: Any) -> int:
        options = FOLLOW | kernel.KILL_ON_EXIT if traced else None
        self._tracer.root, self._exec_errors = process_tree.start(request, options)
        if library:
            self._untraced = UntracedProcesses(self._tracer, _send, library)
        return self._tracer.root

    def _amend(
        self, pid: int, command: list[str], environment: list[str], tracers_below: int
    ) -> None:
        exec_setup.admit_tracers(pid, tracers_below)
        if process := self._tracer.tracee(pid):
            process.tracers_below = tracers_below
        exec_setup.amend(pid, command, environment)

    def _preload(self, **request: Any) -> None:
        assert self._untraced is not None
        self._untraced.preload(**request)

    def _hand_over(self, pid: int) -> None:
        os.kill(pid, signal.SIGSTOP)
        self._tracer.release(pid)


def _stay_unawaited() -> None:
    """A transfer can block for ever, so nobody must wait for this process or for its streams."""
    kernel.rename_this_process(FINISHING_GUARDIAN)
    nothing = os.open(os.devnull, os.O_RDWR)
    for stream in range(3):
        os.dup2(nothing, stream)


def _send(message: dict[str, Any]) -> None:
    data = json.dumps(message).encode() + b"\n"
    # If invivo is gone, the end of the input is about to say so.
    with suppress(BrokenPipeError):
        while data:
            data = data[os.write(1, data) :]


def main(role: str) -> None:
    is_parent = role == "parent"
    if is_parent:
        kernel.adopt_orphans()
    else:
        leave_the_tree()
    supervisor = Supervisor(is_parent)
    try:
        supervisor.serve()
    finally:
        if is_parent:
            process_tree.end_descendants()
        else:
            supervisor.detach_all()
    os._exit(0)


if __name__ == "__main__":
    main(sys.argv[1])
