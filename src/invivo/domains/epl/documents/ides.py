"""Finds running IDEs. One keeps its project in memory, and would overwrite a change to the file."""

import os
from contextlib import closing, suppress
from pathlib import Path

import psutil

from invivo.core.errors import Code, InvivoError
from invivo.core.shared_services import SharedServices
from invivo.core.text import count, printable
from invivo.documents.rows import Row, Rows, page_of, row
from invivo.domains.epl.engine.frames import WINDOW_CLASS, Frame, frames
from invivo.domains.epl.engine.library_index import installed
from invivo.domains.epl.engine.toolchain import built
from invivo.engines.win32.process import Process

_ONLY_ON_WINDOWS = "an IDE is seen only by an invivo that runs on Windows"


def refuse_if_open(project: Path) -> None:
    for frame in frames():
        if is_the_same(frame.project, project):
            what = f"{printable(str(project))} is open in the IDE with pid {frame.pid}"
            advice = "Save and close it there first, or the IDE would write over the change"
            raise InvivoError(Code.BUSY, what, advice)


def is_the_same(titled: str, project: Path) -> bool:
    if os.path.normcase(titled) == os.path.normcase(project):
        return True
    with suppress(OSError):
        return not titled.startswith("\\") and project.samefile(titled)
    return False


def listing() -> Rows:
    rows = [_row(each) for each in frames()]
    return page_of(count(len(rows), "IDE"), rows, 0, "" if os.name == "nt" else _ONLY_ON_WINDOWS)


async def addin(shared: SharedServices) -> Rows:
    """Builds the add-in. The IDE's folder is outside the workspace, so the user copies it there."""
    file = await built("invivo.fne", shared.state_folder / "cache")
    folder = next(iter(installed()), "lib")
    steps = f"copy it to the IDE's {folder}, enable it under 工具 > 支持库配置, and restart the IDE"
    return Rows(f"built {printable(str(file))}", notes=(f"ask the user to {steps}",))


def chosen(pid: int | None, started: float | None) -> Frame:
    """Selects a running IDE. `started` guards against a reused pid."""
    found = [x for x in frames() if pid in (None, x.pid)]
    if started is not None:
        found = [x for x in found if abs((x.started or 0) - started) < 1]
    if len(found) != 1:
        what = "more than one IDE runs" if found else "no such IDE runs"
        next_step = "Give its `pid`, from action=list" if os.name == "nt" else _ONLY_ON_WINDOWS
        raise InvivoError(Code.BAD_ARGUMENTS if found else Code.NOT_FOUND, what, next_step)
    return found[0]


def debugged_by(frame: Frame) -> list[int]:
    found = []
    with suppress(psutil.Error):
        for child in psutil.Process(frame.pid).children():
            with suppress(OSError), closing(Process(child.pid)) as process:
                if process.is_alive and process.is_debugged:
                    found.append(child.pid)
    return found


def _row(frame: Frame) -> Row:
    started = frame.started and f"{frame.started:.0f}"
    children = ", ".join(map(str, debugged_by(frame)))
    name = f"pid {frame.pid}"
    return row(name, window=WINDOW_CLASS, started=started, project=frame.project, debugs=children)
