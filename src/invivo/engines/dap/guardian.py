"""A process between invivo and a debug adapter, which detaches however invivo ends.

The first message on its input says which adapter to start or connect to. The rest is passed on.
When the input closes, it removes the breakpoints, resumes the program and disconnects. As a
`guardian` it leaves the server's tree first; as a `parent` it ends all that the adapter started.
"""

import json
import os
import select
import signal
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, suppress
from typing import Any

from invivo.core.ports import is_portable
from invivo.engines.forking import leave_the_tree
from invivo.engines.proc_status import has_signal, status_fields
from invivo.formats.framing import BadFrameError, Unframer, frame

Message = dict[str, Any]

# An adapter that is killed leaves its breakpoints behind, so a slow one is given a long time.
_DETACHING_S = 60
_STEP_S = 2
_SETTLING_S = 0.05
_MAX_DRAININGS = 20
_MAX_LAST_OUTPUT = 400
_FIRST_OWN_NUMBER = 1 << 30
_EMPTY: dict[str, Message] = {
    "setBreakpoints": {"breakpoints": []},
    "setFunctionBreakpoints": {"breakpoints": []},
    "setExceptionBreakpoints": {"filters": []},
}


class Relay:
    """Passes messages between the server and the adapter, and notes what a detach must undo."""

    def __init__(self, exits: ExitStack, mark: dict[str, str]) -> None:
        self._mark = mark
        self._exits = exits
        self._from_server, self._from_adapter = Unframer(), Unframer()
        self._process: subprocess.Popen[bytes] | None = None
        self._input = self._output = -1
        self._streams: dict[int, str] = {}
        self._last_output = ""
        self._to_undo: dict[str, Message] = {}
        self._is_running = False
        self._has_stepped = False
        self._thread = 1
        self._began = ""
        self._traced = 0
        self._number = _FIRST_OWN_NUMBER

    def serve(self) -> None:
        """Relay messages until either side has closed."""
        while True:
            watched = [0, *self._streams]
            if self._output >= 0:
                watched.append(self._output)
            for descriptor in select.select(watched, [], [])[0]:
                data = _read(descriptor)
                if descriptor in self._streams:
                    self._pass_output(descriptor, data)
                elif not data:
                    return
                elif descriptor == 0:
                    for message in self._from_server.feed(data):
                        self._pass_request(message)
                else:
                    for message in self._received(data):
                        _write(1, message)

    def detach(self) -> None:
        is_dead = self._traced and _is_dead(self._traced)
        if self._began == "attach" and not is_dead:
            # Some adapters take breakpoints away only from a program that is stopped.
            self._pause()
            for request in self._to_undo.values():
                self._request(request["command"], request["arguments"], _STEP_S)
            if self._traced:
                self._drain()
            else:
                # An adapter that others share can outlast this connection, and leave it stopped.
                self._resume()
        if self._began:
            ends = self._began == "launch"
            seconds = _STEP_S if ends else _DETACHING_S
            self._request("disconnect", {"terminateDebuggee": ends}, seconds)

    def close(self, problem: str) -> None:
        self._exits.close()
        if process := self._process:
            with suppress(subprocess.TimeoutExpired):
                problem = problem or f"it exited with status {process.wait(0.5)}"
            process.kill()
            for descriptor in select.select(list(self._streams), [], [], 0)[0]:
                self._pass_output(descriptor, _read(descriptor))
        words = "; ".join(filter(None, [problem, " ".join(self._last_output.split())]))
        _write(1, {"type": "event", "event": "invivo/gone", "body": {"words": words}})

    def _pause(self) -> None:
        if self._is_running and (self._to_undo or self._traced):
            self._request("pause", {"threadId": self._thread}, _STEP_S)
            if self._is_running:
                self._wait_for(lambda message: not self._is_running, _STEP_S)

    def _resume(self) -> None:
        if not self._is_running:
            self._is_running = True
            self._request("continue", {"threadId": self._thread}, _STEP_S)

    def _drain(self) -> None:
        """Let it run for a moment, until nothing is left that would kill it after the detach.

        Delve can leave a SIGTRAP pending, when a pause and a breakpoint meet. It also leaves the
        breakpoints of a step that was interrupted, unless a pause has cancelled that step.
        """
        for attempt in range(_MAX_DRAININGS):
            if (attempt or not self._has_stepped) and not _has_a_trap_pending(self._traced):
                return
            self._resume()
            self._wait_for(lambda message: not self._is_running, _SETTLING_S)
            self._pause()

    def _start(self, command: list[str], cwd: str, env: dict[str, str], traced: int) -> None:
        """Start the adapter. `{socket}` or `{port}` in the command is where it is to listen."""
        self._traced = traced
        folder = self._exits.enter_context(tempfile.TemporaryDirectory(prefix="invivo-"))
        with socket.create_server(("127.0.0.1", 0)) as spare:
            port = spare.getsockname()[1]
        path, whole = os.path.join(folder, "dap"), " ".join(command)
        filled = [x.replace("{socket}", path).replace("{port}", str(port)) for x in command]
        pipe = subprocess.PIPE
        process = self._process = subprocess.Popen(
            filled, cwd=cwd, env=env | self._mark, stdin=pipe, stdout=pipe, stderr=pipe
        )
        assert process.stdin
        assert process.stdout
        assert process.stderr
        self._exits.callback(process.stdin.close)
        self._streams[process.stderr.fileno()] = "stderr"
        if filled == command:
            self._input, self._output = process.stdin.fileno(), process.stdout.fileno()
            return
        self._streams[process.stdout.fileno()] = "stdout"
        # The server hangs up if this takes too long.
        poller = select.poll()
        poller.register(0, select.POLLHUP)
        while process.poll() is None and not poller.poll(3):
            with suppress(ConnectionRefusedError, FileNotFoundError):
                self._connect(path if "{socket}" in whole else ("127.0.0.1", port))
                return
        raise ConnectionRefusedError("it never listened")

    def _connect(self, address: str | tuple[str, int]) -> None:
        if isinstance(address, str):
            connection = self._exits.enter_context(socket.socket(socket.AF_UNIX))
            connection.connect(address)
        else:
            connection = self._exits.enter_context(socket.create_connection(address))
            connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self._input = self._output = connection.fileno()

    def _pass_request(self, message: Message) -> None:
        command = message.get("command", "")
        if "start" in message:
            self._start(**message["start"])
        elif "connect" in message:
            address = message["connect"]
            self._connect(address if isinstance(address, str) else tuple(address))
        else:
            _write(self._input, message)
        if command in _EMPTY:
            arguments = message["arguments"] | _EMPTY[command]
            self._to_undo[json.dumps([command, arguments])] = message | {"arguments": arguments}
        elif command in ("launch", "attach"):
            self._began = command
        elif command in ("configurationDone", "continue", "next", "stepIn", "stepOut"):
            self._is_running = True
            if command not in ("configurationDone", "continue"):
                self._has_stepped = True

    def _pass_output(self, descriptor: int, data: bytes) -> None:
        text = data.decode(errors="backslashreplace")
        self._last_output = (self._last_output + text)[-_MAX_LAST_OUTPUT:]
        if not data:
            del self._streams[descriptor]
        elif self._began == "launch":
            body = {"category": self._streams[descriptor], "output": text}
            _write(1, {"type": "event", "event": "output", "body": body})

    def _received(self, data: bytes) -> Iterator[Message]:
        for message in self._from_adapter.feed(data):
            if message.get("event") in ("stopped", "terminated"):
                self._is_running = False
                self._thread = (message.get("body") or {}).get("threadId", self._thread)
            yield message

    def _request(self, command: str, arguments: Message, seconds: float) -> None:
        self._number += 1
        request = {"type": "request", "command": command, "arguments": arguments}
        _write(self._input, {"seq": self._number, **request})
        self._wait_for(lambda message: message.get("request_seq") == self._number, seconds)

    def _wait_for(self, is_awaited: Callable[[Message], bool], seconds: float) -> None:
        deadline = time.monotonic() + seconds
        while (left := deadline - time.monotonic()) > 0:
            if not select.select([self._output], [], [], left)[0]:
                return
            data = _read(self._output)
            if not data or any(map(is_awaited, list(self._received(data)))):
                return


def _is_dead(pid: int) -> bool:
    """Only Linux tells of a zombie."""
    if state := status_fields(pid).get("State"):
        return state[0] in "ZX"
    try:
        os.kill(pid, 0)
    except OSError as error:
        return isinstance(error, ProcessLookupError)
    return False


def _has_a_trap_pending(pid: int) -> bool:
    """Only Linux tells."""
    with suppress(OSError):
        threads = (status_fields(int(each)) for each in os.listdir(f"/proc/{pid}/task"))
        return any(has_signal(each, signal.SIGTRAP, "SigPnd", "ShdPnd") for each in threads)
    return False


def _read(descriptor: int) -> bytes:
    with suppress(OSError):
        return os.read(descriptor, 1 << 16)
    return b""


def _write(descriptor: int, message: Message) -> None:
    data = memoryview(frame(message))
    # Whichever side is gone, the end of its stream is about to say so.
    with suppress(OSError):
        while data:
            data = data[os.write(descriptor, data) :]


def _become_parent() -> tuple[dict[str, str], Callable[[], None]]:
    """Returns the variables for the adapter, and what ends all that it has started."""
    if is_portable():
        from invivo.engines.portable.processes import MARK, end_started_by

        mark = os.urandom(8).hex()
        return {MARK: mark}, lambda: end_started_by(os.getpid(), mark)
    from invivo.engines.ptrace import kernel, process_tree

    kernel.adopt_orphans()
    return {}, process_tree.end_descendants


def main(role: str) -> None:
    mark: dict[str, str] = {}
    end_all = None
    if role == "parent":
        mark, end_all = _become_parent()
    else:
        leave_the_tree()
    relay, problem = Relay(ExitStack(), mark), ""
    try:
        relay.serve()
        relay.detach()
    except BadFrameError as error:
        problem = f"it does not speak DAP: {error}"
    except OSError as error:
        problem = (error.strerror or str(error)).lower()
    finally:
        relay.close(problem)
        if end_all:
            end_all()
    os._exit(0)


if __name__ == "__main__":
    main(sys.argv[1])
