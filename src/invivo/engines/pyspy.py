"""py-spy, which reads an interpreter's stacks from its memory without stopping it."""

import asyncio
import json
import os
import sysconfig
from typing import Any

from invivo.core.errors import Code, InvivoError
from invivo.engines.children import find_program, output_of

# A stack that changes while it is read makes py-spy fail.
_ATTEMPTS = 4
_SUPERUSER = "an administrator" if os.name == "nt" else "root"


def find() -> str:
    schemes = (sysconfig.get_default_scheme(), sysconfig.get_preferred_scheme("user"))
    folders = [*(sysconfig.get_path("scripts", each) for each in schemes), *os.get_exec_path()]
    if found := find_program("py-spy", folders):
        return found
    raise InvivoError(Code.ENGINE_MISSING, "py-spy is missing", "Run `pip install py-spy`")


async def dump(pid: int, timeout_s: float) -> list[dict[str, Any]]:
    flags = "--nonblocking", "--json", "-ll", "--full-filenames"
    command = find(), "dump", *flags, "--pid", str(pid)
    for attempt in range(_ATTEMPTS):
        await asyncio.sleep(0.01 * attempt)
        status, out, err = await output_of(command, timeout_s)
        if status == 0:
            threads: list[dict[str, Any]] = json.loads(out)
            return threads
        reason = next(iter(err.strip().splitlines()), f"status {status}").removeprefix("Error: ")
        if (
            "ermission" in reason
            or "requires root" in reason
            or (os.name == "nt" and "(os error 5)" in err)
        ):
            what = f"py-spy may not read process {pid}"
            next_step = f"Use `launch`, or run invivo as {_SUPERUSER}"
            raise InvivoError(Code.PERMISSION_DENIED, what, next_step)
    if reason.startswith("Failed to find a python interpreter"):
        # py-spy takes an interpreter with such a stack for a false match.
        reason = "it finds no interpreter, as when a stack has over 4,096 frames"
    what = f"py-spy cannot read process {pid}: {reason}"
    raise InvivoError(Code.UNSUPPORTED, what, "Call again, or `attach` with control=true")
