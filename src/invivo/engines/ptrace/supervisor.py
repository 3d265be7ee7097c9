"""The process between invivo and a program that it runs. It speaks JSON lines on its own streams.

When its input closes, however invivo ended, it ends all that it started.
"""

import json
import os
import select
import signal
import sys
from contextlib import suppress
from typing import Any

from invivo.engines.ptrace import family, kernel
from invivo.engines.ptrace.tracer import FOLLOW, Tracer


class Supervisor:
    def __init__(self) -> None:
        self._tracer = Tracer(_send)
        self._exec_errors = -1
        self._commands: dict[str, Any] = {
            "start": self._start,
            "exec_error": lambda: int(os.read(self._exec_errors, 16) or 0),
            "hold": self._tracer.hold,
            "registers": self._tracer.registers,
            "set_traps": self._tracer.set_traps,
            "resume": self._tracer.resume,
            "release": self._tracer.release,
        }

    def serve(self) -> None:
        pending = b""
        had_children = False
        while True:
            has_children = self._tracer.poll()
            if had_children and not has_children:
                _send({"event": "empty"})
            had_children = has_children
            if 0 not in select.select([0, self._tracer.wakeup], [], [])[0]:
                continue
            received = os.read(0, 1 << 16)
            if not received:
                return
            *lines, pending = (pending + received).split(b"\n")
            for line in lines:
                self._obey(**json.loads(line))
                had_children |= bool(self._tracer.root)

    def _obey(self, order: str, **arguments: Any) -> None:
        try:
            _send({"reply": self._commands[order](**arguments)})
        except BrokenPipeError:
            raise
        except OSError as error:
            _send({"errno": error.errno})

    def _start(self, traced: bool, **request: Any) -> int:
        options = FOLLOW | kernel.KILL_ON_EXIT if traced else None
        self._tracer.root, self._exec_errors = family.start(request, options)
        return self._tracer.root


def _send(message: dict[str, Any]) -> None:
    sys.stdout.write(json.dumps(message) + "\n")
    sys.stdout.flush()


def main() -> None:
    kernel.adopt_orphans()
    for number in (signal.SIGTERM, signal.SIGINT, signal.SIGHUP):
        signal.signal(number, lambda number, frame: sys.exit())
    try:
        with suppress(BrokenPipeError):
            Supervisor().serve()
    finally:
        family.end_descendants()
    os._exit(0)


if __name__ == "__main__":
    main()
