"""A process that does all the debugging, and knows no symbols.

As a `parent` it starts a program, and ends its job when the input closes. As a `guardian` it
leaves the server's tree, and its job if that allows it, and lets go when the input closes.
"""

import base64
import json
import os
import queue
import subprocess
import sys
import threading
import time
from contextlib import ExitStack, closing, suppress

from invivo.engines.win32 import api, calls
from invivo.engines.win32.claims import claim
from invivo.engines.win32.debuggee import Message
from invivo.engines.win32.debugger import Debugger
from invivo.engines.win32.job import Job
from invivo.engines.win32.process import Process, Thread

_LOOK_UP_MS = 20
_BREAK_IN_S = 5
_BREAK_AWAY, _NO_WINDOW, _NEW_GROUP = 0x1000000, 0x8000000, 0x200
# Windows takes these only from the thread that waits for events.
_OF_THE_DEBUGGER = "start", "attach", "call", "release_all", "end"


class Supervisor:
    """Each public method is a request of the server's. A second thread reads them."""

    def __init__(self) -> None:
        self._sending = threading.Lock()
        self._working = threading.Lock()
        self._debugger = Debugger(self._emit)
        self._requests: queue.Queue[Message] = queue.Queue()
        self._job: Job | None = None
        self._is_traced = self._has_sent_exit = self._has_sent_end = False

    def serve(self) -> None:
        threading.Thread(target=self._listen, daemon=True).start()
        debugger = self._debugger
        while True:
            event = debugger.next_event(_LOOK_UP_MS) if self._is_traced else None
            with self._working:
                if event:
                    debugger.handle(event)
                else:
                    self._check_job()
            with suppress(queue.Empty):
                request = self._requests.get(not self._is_traced, _LOOK_UP_MS / 1000)
                self._dispatch(request)
                if request["request"] == "end":
                    return

    def identify(self) -> Message:
        in_a_job = api.flag("IsProcessInJob", api.raw("GetCurrentProcess"), 0)
        return {"pid": os.getpid(), "in_a_job": in_a_job}

    def start(self, **request: object) -> int:
        self._job, self._is_traced = Job(request, self._emit), bool(request["traced"])
        claim(self._job.root.pid, int(sys.argv[2]))
        return self._job.root.pid

    def attach(self, pid: int) -> list[object]:
        """Returns its modules, and leaves it suspended.

        A break-in that came after the detach would end the process, so it is waited for.
        """
        api.checked("DebugActiveProcess", pid)
        api.number("DebugSetProcessKillOnExit", False)
        claim(pid, int(sys.argv[2]))
        debugger, deadline, self._is_traced = self._debugger, time.monotonic() + _BREAK_IN_S, True
        events: list[Message] = []
        debugger.emit = events.append
        while pid not in debugger.settled and time.monotonic() < deadline:
            if event := debugger.next_event(_LOOK_UP_MS):
                debugger.handle(event)
            if pid in debugger.debuggees:
                debugger.debuggees[pid].goes_on_after_traps = True
                debugger.resume(pid, None, [])
        debugger.emit = self._emit
        modules = [each["module"] for each in events if "module" in each]
        if debuggee := debugger.debuggees.get(pid):
            debuggee.suspend()
        return modules

    def suspend(self, pid: int) -> bool:
        return self._debugger.debuggees[pid].suspend()

    def configure(
        self, pid: int, patches: list[list[str]], watches: list[list[int]], stops_at: list[str]
    ) -> list[tuple[int, str]]:
        """Returns what the patches cover."""
        debuggee = self._debugger.debuggees[pid]
        debuggee.stops_at = set(stops_at)
        debuggee.goes_on_after_traps = "trap" in stops_at
        debuggee.configure({int(x): bytes.fromhex(y) for x, y in patches}, watches)
        return [(address, data.hex()) for address, data in debuggee.originals.items()]

    def resume(self, pid: int, walk: list[int] | None, parked: list[int]) -> None:
        self._debugger.resume(pid, walk, parked)

    def call(
        self, pid: int, tid: int, registers: dict[str, int], ends: list[int], seconds: float
    ) -> Message:
        return calls.run(self._debugger, pid, tid, registers, ends, seconds)

    def first_throw(self, pid: int, tid: int) -> list[object] | None:
        return self._debugger.debuggees[pid].throws.origin(tid)

    def unpark(self, pid: int) -> None:
        self._debugger.debuggees[pid].park(())

    def members(self) -> list[int]:
        return self._job.members() if self._job else []

    def release_all(self) -> None:
        # A child can be born meanwhile.
        while self._debugger.debuggees:
            pid = next(iter(self._debugger.debuggees))
            with suppress(KeyError, OSError):
                self._debugger.release(pid)
            self._debugger.debuggees.pop(pid, None)

    def stop_briefly(self, pid: int, tids: list[int]) -> Message:
        """Whoever suspends a thread must live to resume it, which a server may not."""
        with closing(Process(pid)) as process, ExitStack() as threads:
            opened, found = [], []
            for tid in tids:
                with suppress(OSError):
                    opened.append(threads.enter_context(closing(Thread(process, tid))))
            began = time.perf_counter()
            with ExitStack() as suspensions:
                for thread in filter(Thread.suspend, opened):
                    suspensions.callback(thread.resume)
                for thread in opened:
                    if registers := thread.registers():
                        found.append((thread.id, registers, *thread.stack(registers)))
            seconds = time.perf_counter() - began
        copies = [(*each[:3], base64.b64encode(each[3]).decode()) for each in found]
        return {"threads": copies, "seconds": seconds}

    def end(self) -> None:
        dying = self._job.kill() if self._job else []
        self.release_all()
        if self._job:
            self._job.await_end(dying)

    def _check_job(self) -> None:
        if (job := self._job) is None or job.root.poll() is None:
            return
        # The debugger reports the exit of a process that it still has.
        if not (self._has_sent_exit or job.root.pid in self._debugger.debuggees):
            self._emit({"event": "exit", "pid": job.root.pid, "code": job.root.returncode})
        if not self._has_sent_end and job.is_silent and not self._debugger.debuggees:
            self._has_sent_end = True
            self._emit({"event": "empty"})

    def _listen(self) -> None:
        with suppress(OSError, ValueError):
            for line in sys.stdin.buffer:
                request = json.loads(line)
                is_last = self._debugger.is_dying(request["arguments"].get("pid"))
                if is_last or request["request"] in _OF_THE_DEBUGGER:
                    self._requests.put(request)
                else:
                    self._dispatch(request)
        self._requests.put({"id": 0, "request": "end", "arguments": {}})

    def _dispatch(self, request: Message) -> None:
        with self._working:
            try:
                result = getattr(self, request["request"])(**request["arguments"])
            except OSError as error:
                result = {"failed": api.code_of(error), "reason": error.strerror or str(error)}
            except (KeyError, ValueError) as error:
                result = {"failed": 0, "reason": f"the process has gone ({error})"}
        self._emit({"id": request["id"], "result": result})

    def _emit(self, message: Message) -> None:
        if self._job and message.get("event") == "exit":
            self._has_sent_exit |= message["pid"] == self._job.root.pid
        with self._sending, suppress(OSError):
            sys.stdout.buffer.write(json.dumps(message).encode() + b"\n")
            sys.stdout.buffer.flush()


def _leave_the_tree(server: str) -> None:
    """The process in between ends, and nothing leads from the server to the guardian."""
    command = [sys.executable, *sys.orig_argv[1:-2], "watchman", server]
    streams: Message = {"stdin": sys.stdin, "stdout": sys.stdout, "stderr": subprocess.DEVNULL}
    for flags in (_BREAK_AWAY, 0):
        with suppress(PermissionError):
            subprocess.Popen(command, creationflags=flags | _NO_WINDOW | _NEW_GROUP, **streams)
            return


if __name__ == "__main__":
    if sys.argv[1] == "guardian":
        _leave_the_tree(sys.argv[2])
    else:
        supervisor = Supervisor()
        try:
            supervisor.serve()
        except BaseException:
            supervisor.end()
            raise
    # Threads may be blocked on pipes.
    os._exit(0)
