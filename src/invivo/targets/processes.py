"""The processes of this machine."""

import os
import re
from contextlib import suppress
from dataclasses import dataclass, field

import psutil

from invivo.core.redaction import COMMAND_LINE
from invivo.core.text import printable

_RUNTIMES = {"python": re.compile(r"(?:python|pypy)[\d.]*[dtw]?"), "jvm": re.compile(r"javaw?")}


@dataclass(frozen=True)
class ProcessEntry:
    """`controller` is whoever is debugging the process."""

    pid: int
    name: str
    runtime: str
    user: str
    command: tuple[str, ...] = field(metadata=COMMAND_LINE)
    controller: str = ""


def list_processes(name: str | None) -> list[ProcessEntry]:
    """Those whose name or command line contains `name`, the newest first."""
    wanted = (name or "").casefold()
    attributes = ["name", "exe", "cmdline", "username", "create_time"]
    found = []
    for process in psutil.process_iter(attributes):
        info = process.info
        command = tuple(map(printable, info["cmdline"] or ()))
        own_name = printable(info["name"] or "")
        # Kernel threads and zombies have no command line.
        if (
            command
            and process.pid != os.getpid()
            and wanted in " ".join((own_name, *command)).casefold()
        ):
            runtime = _runtime(info["exe"] or command[0])
            user = printable(info["username"] or "")
            entry = ProcessEntry(
                process.pid, own_name, runtime, user, command, _tracer(process.pid)
            )
            found.append((wanted in own_name.casefold(), info["create_time"] or 0, entry))
    return [entry for *_rank, entry in sorted(found, key=lambda each: each[:2], reverse=True)]


def _runtime(program: str) -> str:
    name = os.path.basename(program).lower().removesuffix(".exe")
    return next((each for each, pattern in _RUNTIMES.items() if pattern.fullmatch(name)), "native")


def _tracer(pid: int) -> str:
    with suppress(OSError, psutil.Error), open(f"/proc/{pid}/status", "rb") as status:
        if found := re.search(rb"^TracerPid:\s*([1-9]\d*)", status.read(), re.MULTILINE):
            tracer = psutil.Process(int(found[1]))
            return f"{printable(tracer.name())} (pid {tracer.pid})"
    return ""
