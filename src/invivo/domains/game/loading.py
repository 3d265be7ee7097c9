"""Builds the agent, and loads it into a game that the user names."""

import asyncio
import json
import time
from contextlib import suppress
from pathlib import Path
from zipfile import ZipFile

import psutil

from invivo.core.errors import Code, InvivoError
from invivo.core.text import clip
from invivo.targets.common import jdk

_SOURCES = Path(__file__).with_name("agent")
_AGENT = "invivo.dungeon.Agent"
_MANIFEST = f"Manifest-Version: 1.0\nPremain-Class: {_AGENT}\nAgent-Class: {_AGENT}\n"
_SECONDS = 30


async def jar(cache: Path) -> Path:
    def pack(classes: Path) -> None:
        compiled = sorted(classes.rglob("*.class"))
        with ZipFile(classes / "observer.jar", "w") as packed:
            packed.writestr("META-INF/MANIFEST.MF", _MANIFEST)
            for each in compiled:
                packed.write(each, each.relative_to(classes))
            for each in _SOURCES.glob("profiles/*"):
                packed.write(each, f"invivo/profiles/{each.name}")

    flags = "--release", str(jdk.OLDEST)
    return await jdk.compiled(jdk.find(), cache, "observer", _SOURCES, flags, pack) / "observer.jar"


async def attach(pid: int, folder: Path, cache: Path) -> None:
    """Loads the agent into a running JVM. Attaching sends SIGQUIT, which ends any other program."""
    try:
        mapped = {Path(each.path).stem for each in psutil.Process(pid).memory_maps()}
    except psutil.Error:
        what = f"there is no process {pid} of yours"
        raise InvivoError(Code.NOT_FOUND, what, "Give the game's pid") from None
    if mapped.isdisjoint(("libjvm", "jvm")):
        raise InvivoError(Code.BAD_ARGUMENTS, f"process {pid} is no JVM", "Give the game's pid")
    agent = await jar(cache)
    folder.mkdir(0o700, parents=True, exist_ok=True)
    (folder / "stop").unlink(missing_ok=True)
    arguments = "-cp", str(agent), "invivo.gdx.Attach", str(pid), str(agent), str(folder)
    if problem := await jdk.failure_of(jdk.find(), arguments, _SECONDS):
        next_step = "A game's bundled Java takes no agent: start its jar on a full JDK"
        raise InvivoError(Code.ENGINE_FAILED, f"it did not load: {clip(problem, 300)}", next_step)
    deadline = time.monotonic() + _SECONDS / 3
    while time.monotonic() < deadline:
        with suppress(OSError, ValueError):
            if json.loads((folder / "connection.json").read_bytes())["pid"] == pid:
                return
        await asyncio.sleep(0.05)
    what = f"the agent has loaded, but does not serve {folder}"
    next_step = "It may serve another folder: put a file `stop` there. Or see the game's own output"
    raise InvivoError(Code.ENGINE_FAILED, what, next_step)
