"""Starts and ends the subprocesses that engines run in."""

import asyncio
import errno
import os
import signal
import subprocess
import sys
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

import invivo
from invivo.core.errors import Code, InvivoError
from invivo.core.tasks import uninterrupted
from invivo.core.text import decode

JVM_OPTION_VARIABLES = ("JAVA_TOOL_OPTIONS", "JDK_JAVA_OPTIONS", "_JAVA_OPTIONS")
_WINDOWS_PROGRAMS = ".exe", ".com", ".cmd", ".bat"
_LONGEST_LINE = 1 << 30

# Out of the reach of Ctrl-C, and of invivo's terminal.
APART: dict[str, Any]
if sys.platform == "win32":
    APART = {"creationflags": subprocess.CREATE_NEW_PROCESS_GROUP | subprocess.CREATE_NO_WINDOW}
else:
    APART = {"start_new_session": True}


def find_program(name: str, folders: Sequence[str] | None = None) -> str | None:
    """Search the PATH or `folders`. On Windows, `shutil.which` tries the current folder first."""
    endings = [""]
    if os.name == "nt" and not name.lower().endswith(_WINDOWS_PROGRAMS):
        endings = list(_WINDOWS_PROGRAMS)
    places = filter(None, os.get_exec_path() if folders is None else folders)
    paths = (os.path.join(place, name + ending) for place in places for ending in endings)
    return next((x for x in paths if os.path.isfile(x) and os.access(x, os.X_OK)), None)


def kill_with_children(process: asyncio.subprocess.Process) -> None:
    """Kill a process that was started `APART`, and its children."""
    if sys.platform == "win32":
        import psutil

        tree = []
        with suppress(psutil.Error):
            tree = [parent := psutil.Process(process.pid), *parent.children(recursive=True)]
        for each in tree:
            with suppress(psutil.Error):
                each.kill()
    else:
        with suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)


async def start_piped(
    name: str, command: Sequence[str | Path], next_step: str, **options: Any
) -> asyncio.subprocess.Process:
    """Start a process `APART`, with a pipe for each stream, unless `options` say otherwise."""
    pipe = asyncio.subprocess.PIPE
    usual = {"stdin": pipe, "stdout": pipe, "stderr": pipe, "env": own_environment(), **APART}
    try:
        return await asyncio.create_subprocess_exec(*command, **{**usual, **options})
    except OSError as error:
        is_missing = error.errno in (errno.ENOENT, errno.EACCES, errno.ENOEXEC)
        code = Code.ENGINE_MISSING if is_missing else Code.ENGINE_FAILED
        raise InvivoError(code, f"{name} did not start: {error.strerror}", next_step) from None


async def start_helper(
    module: str, role: str, descriptors: Sequence[int] = (), packages: Sequence[Path] = ()
) -> asyncio.subprocess.Process:
    """Start one of invivo's modules as a program. Its last argument is this server's pid."""
    path = os.pathsep.join(map(str, [Path(invivo.__file__).parent.parent, *packages]))
    # On Windows, the python.exe of a virtual environment is a launcher, with a job of its own.
    python = getattr(sys, "_base_executable", None) if sys.platform == "win32" else None
    # Without `site`, Python starts in a third of the time.
    return await start_piped(
        "a helper process",
        [python or sys.executable, "-S", "-P", "-m", module, role, str(os.getpid())],
        "Call again",
        env={**os.environ, "PYTHONPATH": path},
        stderr=None,
        pass_fds=descriptors,
        limit=_LONGEST_LINE,
    )


async def wait_until_gone(process: asyncio.subprocess.Process, reading: asyncio.Task[None]) -> None:
    """Wait for the exit and close the pipes, or Python prints a traceback when the loop ends."""
    assert process.stdin is not None
    process.stdin.close()
    await asyncio.wait([reading])
    await process.wait()
    with suppress(OSError):
        await process.stdin.wait_closed()
    await asyncio.sleep(0)


async def close_helper(
    process: asyncio.subprocess.Process, reading: asyncio.Task[None], seconds: float
) -> None:
    """Close a helper's input and wait up to `seconds`. A slower guardian goes on by itself."""
    try:
        await asyncio.wait_for(wait_until_gone(process, reading), seconds)
    except TimeoutError:
        if process.returncode is not None:
            # asyncio has no public way to close the pipes of a process whose fork lives on.
            process._transport.close()  # type: ignore[attr-defined]
            await asyncio.wait([reading])


async def output_of(command: Sequence[str], timeout_s: float) -> tuple[int, str, str]:
    status, out, err = await bytes_of(command, timeout_s)
    return status, decode(out), decode(err)


async def bytes_of(
    command: Sequence[str], timeout_s: float, given: bytes | None = None, cwd: Path | None = None
) -> tuple[int, bytes, bytes]:
    """Run a short command, which never outlives the call. Return status, stdout and stderr."""
    name = os.path.basename(command[0])
    stdin = asyncio.subprocess.DEVNULL if given is None else asyncio.subprocess.PIPE
    process = await start_piped(name, command, "`status` lists the engines", stdin=stdin, cwd=cwd)
    try:
        async with asyncio.timeout(timeout_s):
            out, err = await process.communicate(given)
    except TimeoutError:
        what = f"{name} did not finish in {timeout_s:g} s"
        raise InvivoError(Code.BUSY, what, "Call again, or raise limits.engine_timeout_s") from None
    finally:
        if process.returncode is None:
            kill_with_children(process)
            await uninterrupted(process.communicate())
    return process.returncode or 0, out, err


def own_environment() -> dict[str, str]:
    """Return the environment without the user's options for every JVM, which may add an agent."""
    return {name: value for name, value in os.environ.items() if name not in JVM_OPTION_VARIABLES}
