"""Finds Delve, and attaches it to a process or has it start one."""

import asyncio
import dataclasses
import os
import re
import shutil
from contextlib import suppress
from pathlib import Path

import psutil

from invivo.core.errors import Code, InvivoError
from invivo.core.ports import is_portable
from invivo.core.tasks import uninterrupted
from invivo.engines.dap.client import DapClient, RefusedError
from invivo.targets.api.platform import Program
from invivo.targets.common.processes import liveness, tracer_of
from invivo.targets.runtimes.go.dialect import DelveDialect
from invivo.targets.runtimes.go.language import GO
from invivo.targets.runtimes.go.session import DelveSession

SETTINGS = {"hideSystemGoroutines": True, "stackTraceDepth": 256}

_IN_THE_BUILD_CACHE = re.compile(r"/[0-9a-f]{64}-d/[^/]+$")


def find() -> str:
    home = os.environ.get("GOPATH", "").partition(os.pathsep)[0] or os.path.expanduser("~/go")
    for folder in (None, os.environ.get("GOBIN") or os.path.join(home, "bin")):
        if found := shutil.which("dlv", path=folder):
            return found
    next_step = "Run `go install github.com/go-delve/delve/cmd/dlv@latest`"
    raise InvivoError(Code.ENGINE_MISSING, "Delve is missing", next_step)


async def attach(
    program: Program, timeout_s: float, *, outlives: bool, stays: bool = False
) -> DelveSession:
    """Attach Delve. The process stops until `configuration_done`, or with `stays` until `close`."""
    if tracer := tracer_of(program.pid):
        what = f"process {program.pid} is controlled by {tracer}"
        raise InvivoError(Code.BUSY, what, "Read it with runtime=native, or detach there first")
    command = [find(), "dap", "--check-go-version=false", "--listen=unix:{socket}"]
    client = await DapClient.start(
        "Delve", command, "/", timeout_s, outlives=outlives, traced=program.pid
    )
    arguments = {"mode": "local", "processId": program.pid, "stopOnEntry": stays, **SETTINGS}
    try:
        await client.begin("attach", arguments)
    except BaseException as error:
        await uninterrupted(client.close())
        if isinstance(error, RefusedError):
            next_step = "Use `launch`, or runtime=native"
            raise InvivoError(Code.UNSUPPORTED, error.what, next_step) from None
        raise
    return _session(client, program, stays)


def launcher_command(folder: Path) -> list[str]:
    """A Delve that waits for `launch`. The program will inherit its streams and its variables."""
    listening = [f"--listen=unix:{folder / 'dap'}", f"--log-dest={folder / 'log'}"]
    return [find(), "dap", "--check-go-version=false", *listening]


async def launch(program: Program, folder: Path, timeout_s: float) -> DelveSession:
    """Have the process `program.pid`, which runs `launcher_command`, start the program."""
    arguments = {"program": program.path, "args": program.command[1:], "cwd": program.cwd}
    client, is_alive = None, liveness(str(program.pid))
    try:
        async with asyncio.timeout(timeout_s):
            while is_alive() and not _is_listening(folder):  # noqa: ASYNC110 - only its log tells
                await asyncio.sleep(0.005)
        client = await DapClient.connect_to_file("Delve", str(folder / "dap"), timeout_s)
        await client.begin("launch", {"mode": "exec", **arguments, **SETTINGS})
        # On macOS, debugserver stands between the two.
        started = psutil.Process(program.pid).children(recursive=True)
        (pid,) = (each.pid for each in started if each.exe() == program.path)
    except BaseException as error:
        if client:
            await uninterrupted(client.close())
        if not isinstance(error, InvivoError | TimeoutError | psutil.Error | ValueError):
            raise
        reason = error.what if isinstance(error, InvivoError) else type(error).__name__
        what = f"Delve did not start the program: {reason}"
        raise InvivoError(Code.ENGINE_FAILED, what, "runtime=native runs it without") from None
    return _session(client, dataclasses.replace(program, pid=pid), stays=False)


def _is_listening(folder: Path) -> bool:
    with suppress(OSError):
        return b"listening" in (folder / "log").read_bytes()
    return False


def file_of(program: Program) -> tuple[str, float]:
    """Where its file can be read, and when that was made from the sources."""
    built, path = float("inf"), program.path if is_portable() else f"/proc/{program.pid}/exe"
    with suppress(OSError):
        built = os.stat(path).st_mtime
    if _IN_THE_BUILD_CACHE.search(program.path):
        # `go run` has just found that it is what these sources give.
        built = max(built, program.started)
    return path, built


def _session(client: DapClient, program: Program, stays: bool) -> DelveSession:
    path, built = file_of(program)
    info = program.info(GO.runtime)
    session = DelveSession(client, DelveDialect(GO), info, program.cwd, built, is_suspended=stays)
    session.read_locally(path, built)
    return session
