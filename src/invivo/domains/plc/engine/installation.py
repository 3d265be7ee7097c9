"""An installed IDE: its profiles and templates, and how it is started."""

import subprocess
import sys
from pathlib import Path
from typing import Any

from invivo.core.errors import Code, InvivoError
from invivo.core.policy import CodesysOptions

REMEDY = "Start invivo with --codesys-path and --codesys-profile, or export PLCopen XML"


def program(options: CodesysOptions) -> Path:
    if options.path is None:
        what = "only InoProShop or CODESYS can open a .project, and no IDE is configured"
        raise InvivoError(Code.ENGINE_MISSING, what, REMEDY)
    return options.path


def profile(options: CodesysOptions) -> str:
    """Chooses and checks the profile, since the IDE answers a wrong one with a dialog."""
    known = sorted(x.stem for x in program(options).parent.parent.glob("Profiles/*.profile"))
    chosen = options.profile or (known[0] if len(known) == 1 else "")
    if not chosen or '"' in chosen or (known and chosen not in known):
        what = f"the IDE has no profile `{chosen}`" if chosen else "no profile is chosen"
        next_step = "Start invivo with --codesys-profile"
        if known:
            next_step += f": {', '.join(known)}"
        raise InvivoError(Code.BAD_ARGUMENTS, what, next_step)
    return chosen


def templates(options: CodesysOptions, workspace: Path) -> list[Path]:
    folders = [workspace / ".templates", program(options).parent.parent / "Templates"]
    return [each for folder in folders for each in sorted(folder.rglob("*.project"))]


def start(options: CodesysOptions, script: Path) -> "subprocess.Popen[bytes]":
    """Starts the IDE detached, so that it outlives the server."""
    path, quiet = program(options), subprocess.DEVNULL
    common: dict[str, Any] = {"cwd": path.parent, "stdin": quiet, "stdout": quiet, "stderr": quiet}
    values = {"--profile": profile(options), "--runscript": script}
    switches = ["--noUI"] if options.headless else []
    if sys.platform == "win32":
        # It wants the quotes around the value alone.
        line = " ".join([f'"{path}"', *(f'{x}="{y}"' for x, y in values.items()), *switches])
        apart = subprocess.DETACHED_PROCESS | subprocess.CREATE_NEW_PROCESS_GROUP
        try:
            breakaway = apart | subprocess.CREATE_BREAKAWAY_FROM_JOB
            return subprocess.Popen(line, creationflags=breakaway, **common)
        except PermissionError:
            return subprocess.Popen(line, creationflags=apart, **common)
    command = [str(path), *(f"{x}={y}" for x, y in values.items()), *switches]
    return subprocess.Popen(command, start_new_session=True, **common)
