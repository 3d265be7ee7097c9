"""Reaches the interpreters of a run on a platform that sees no exec but the root's.

They inherit `sitecustomize` and the name of a private folder. Each asks at a socket there for the
variables that it would have been started with.
"""

import asyncio
import os
import re
import signal
from contextlib import suppress
from pathlib import Path
from typing import Any, BinaryIO

from invivo.targets.api.platform import Program
from invivo.targets.api.runtime import RunContext

# site/sitecustomize.py has the first two names too.
FOLDER_VARIABLE = "INVIVO_PYTHON_RUN"
SOCKET = "announce"
STACKS = "stacks"

_FRAME = re.compile(r'^  File "(.*)", line (\d+) in (.*)', re.MULTILINE)
_THREAD = re.compile(r"^(?:Current thread|Thread) (0x\w+).*", re.MULTILINE)
_POLL_S, _MAX_POLLS = 0.05, 40


async def serve(folder: Path, run: RunContext) -> asyncio.Server:
    async def answer(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        try:
            with suppress(OSError, ValueError):
                program = run.system.program(int(await reader.readline()))
                if override := await run.announce(program):
                    ours = (x for x in override.env.items() if x[0].startswith("_INVIVO_"))
                    writer.write(os.fsencode("\0".join(map("=".join, ours))))
        finally:
            writer.close()

    return await asyncio.start_unix_server(answer, folder / SOCKET)


async def dump_stacks(program: Program) -> list[dict[str, Any]]:
    """Have faulthandler print the threads of an interpreter in a run, in py-spy's form.

    It needs no right to read the process, which on macOS only root has. Any other gives none.
    """
    if not (folder := program.env.get(FOLDER_VARIABLE)):
        return []
    text = b""
    with suppress(OSError), _open_at_end(Path(folder, STACKS)) as file:
        # A process without the hooks ignores this signal.
        os.kill(program.pid, signal.SIGURG)
        for _ in range(_MAX_POLLS):
            await asyncio.sleep(_POLL_S)
            if not (more := file.read()) and text:
                break
            text += more
    parts = _THREAD.split(text.decode("unicode_escape", errors="replace"))[1:]
    threads = [_thread(int(x, 16), y) for x, y in zip(parts[::2], parts[1::2], strict=True)]
    if threads:
        threads[-1]["os_thread_id"] = program.pid
    return threads


def _open_at_end(path: Path) -> BinaryIO:
    file = path.open("rb")
    file.seek(0, os.SEEK_END)
    return file


def _thread(pthread: int, text: str) -> dict[str, Any]:
    frames = [
        {"filename": file, "line": int(line), "name": function, "locals": None}
        for file, line, function in _FRAME.findall(text)
    ]
    return {"thread_id": pthread, "os_thread_id": None, "thread_name": "", "frames": frames}
