"""The processes of this machine."""

import os
import re
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

from invivo.core.redaction import COMMAND_LINE
from invivo.core.text import printable

_SYSTEM_FOLDERS = ("/usr/bin/", "/usr/sbin/", "/usr/lib", "/bin/", "/sbin/", "/lib", "/nix/store/")
_TOOLCHAINS = ("/.rustup/", "/.cargo/bin/", "/go/bin/", "/pkg/tool/")
# A helper's last argument is the pid of the server that it works for.
_OUR_HELPER = re.compile(r" -m invivo\.[\w.]+ \w+ (\d+)$")
_FACTS = "name", "exe", "cmdline", "username", "create_time"


class Tracer(NamedTuple):
    """The debugger of a process. `server` is the pid of the invivo that it works for, if any."""

    pid: int
    name: str
    server: int | None

    def __str__(self) -> str:
        if self.server:
            return f"invivo (pid {self.server})"
        return f"{self.name} (pid {self.pid})" if self.pid else self.name


@dataclass(frozen=True)
class ProcessEntry:
    """One process in a listing. `controller` is whoever is debugging it."""

    pid: int
    name: str
    runtime: str
    user: str
    command: tuple[str, ...] = field(metadata=COMMAND_LINE)
    controller: str = ""


def list_processes(name: str | None, runtime_of: Callable[[str], str]) -> list[ProcessEntry]:
    """List the processes whose name or command line contains `name`, the newest first."""
    # Imported late: it would be a tenth of what invivo adds to the start of a server.
    import psutil

    wanted = (name or "").casefold()
    found = []
    for process in psutil.process_iter():
        info = {each: _fact(getattr(process, each)) for each in _FACTS}
        if os.name == "nt" and not info["cmdline"]:
            from invivo.engines.win32.command_lines import command_of

            info["cmdline"] = command_of(process.pid)
        command = tuple(map(printable, info["cmdline"] or ()))
        own_name = printable(info["name"] or os.path.basename("".join(command[:1])))
        # Kernel threads and zombies have no command line.
        if not command or process.pid == os.getpid():
            continue
        if wanted in " ".join((own_name, *command)).casefold():
            runtime = runtime_of(os.path.basename(info["exe"] or command[0]))
            user = printable(info["username"] or "")
            tracer = str(tracer_of(process.pid) or "")
            entry = ProcessEntry(process.pid, own_name, runtime, user, command, tracer)
            found.append((wanted in own_name.casefold(), info["create_time"] or 0, entry))
    return [entry for *_rank, entry in sorted(found, key=lambda each: each[:2], reverse=True)]


def _fact(ask: Callable[[], Any]) -> Any:
    """Ask psutil, or return None. Under Wine, some queries fail for every process."""
    import psutil

    with suppress(OSError, psutil.Error):
        return ask()
    return None


def tracer_of(pid: int) -> Tracer | None:
    import psutil

    if os.name == "nt":
        from invivo.engines.win32.claims import controller_of

        return Tracer(*found_there) if (found_there := controller_of(pid)) else None
    with suppress(OSError, psutil.Error), open(f"/proc/{pid}/status", "rb") as status:
        if found := re.search(rb"^TracerPid:\s*([1-9]\d*)", status.read(), re.MULTILINE):
            process = psutil.Process(int(found[1]))
            return Tracer(process.pid, printable(process.name()), server_of(process.cmdline()))
    return None


def server_of(command: Sequence[str]) -> int | None:
    """The pid of the invivo that a process works for, if the command is that of a helper."""
    ours = _OUR_HELPER.search(" ".join(command))
    return int(ours[1]) if ours else None


def ancestors_below(root: int, pid: int) -> tuple[int, ...]:
    """The ancestors of a process up to `root`, the nearest first. An orphan counts as its child."""
    import psutil

    if pid == root:
        return ()
    with suppress(psutil.Error, ValueError):
        ancestors = [each.pid for each in psutil.Process(pid).parents()]
        return tuple(ancestors[: ancestors.index(root) + 1])
    return (root,)


def is_below(root: int, pid: int) -> bool:
    import psutil

    with suppress(psutil.Error):
        return any(each.pid == root for each in psutil.Process(pid).parents())
    return False


def is_installed(program: str) -> bool:
    """Whether a program came with the system or a toolchain, and so is not the user's own."""
    if os.name == "nt":
        return bool(re.match(r"\w:\\(?:windows|program files[^\\]*)\\", program, re.IGNORECASE))
    return program.startswith(_SYSTEM_FOLDERS) or any(each in program for each in _TOOLCHAINS)


def written_files(address: str) -> list[Path]:
    """List the files that a process has open for writing."""
    import psutil

    with suppress(ValueError, psutil.Error):
        files = psutil.Process(int(address)).open_files()
        return [Path(each.path) for each in files if getattr(each, "mode", "w") != "r"]
    return []


def liveness(address: str) -> Callable[[], bool]:
    """Make a test of whether this very process still runs. For a non-pid it is always true."""
    import psutil

    if not address.isdecimal():
        return lambda: True
    try:
        process = psutil.Process(int(address))
    except psutil.Error:
        return lambda: False

    def is_alive() -> bool:
        with suppress(psutil.Error):
            return process.is_running() and process.status() != "zombie"
        return False

    return is_alive
