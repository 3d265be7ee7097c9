"""The parent of one program. When its input closes, it ends all that the program started.

It speaks JSON lines. The first request forks a child, which then waits. The second says what that
child executes, so the server knows the pid before it chooses the command.
"""

import json
import os
import sys
import threading
from contextlib import suppress
from typing import Any, NoReturn

from invivo.engines.forking import prepare_for_exec


def _send(**message: object) -> None:
    with suppress(OSError):
        os.write(1, json.dumps(message).encode() + b"\n")


def _become(streams: list[int], gate: int, report_error: int) -> NoReturn:
    try:
        prepare_for_exec(streams)
        os.write(report_error, b".")
        orders = json.load(os.fdopen(gate, "rb"))
        os.chdir(orders["cwd"])
        os.execve(orders["file"], orders["command"], orders["env"])
    except OSError as error:
        os.write(report_error, b"%d" % (error.errno or 0))
    finally:
        os._exit(127)


def _report_exit(pid: int) -> None:
    _send(event="exit", code=os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1]))


def _serve(fork: dict[str, Any]) -> None:
    streams = fork["arguments"]["streams"]
    (gate, open_gate), (errors, report_error) = os.pipe(), os.pipe()
    if (pid := os.fork()) == 0:
        os.close(open_gate)
        _become(streams, gate, report_error)
    for descriptor in (gate, report_error, *streams):
        os.close(descriptor)
    # The child has its streams now.
    os.read(errors, 1)
    _send(id=fork["id"], result=pid)
    threading.Thread(target=_report_exit, args=[pid], daemon=True).start()
    if line := sys.stdin.readline():
        execute = json.loads(line)
        with suppress(OSError), os.fdopen(open_gate, "w") as file:
            json.dump(execute["arguments"], file)
        _send(id=execute["id"], result=int(os.read(errors, 16) or 0))


def main(mark: str) -> None:
    if line := sys.stdin.readline():
        _serve(json.loads(line))
    # Imported late, so that the program does not wait for psutil.
    from invivo.engines.portable.processes import end_started_by

    sys.stdin.read()
    end_started_by(os.getpid(), mark)
    os._exit(0)


if __name__ == "__main__":
    main(sys.argv[1])
