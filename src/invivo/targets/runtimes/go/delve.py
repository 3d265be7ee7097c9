"""Finds Delve, and attaches it to a process."""

import os
import shutil
from contextlib import suppress

from invivo.core.errors import Code, InvivoError
from invivo.core.tasks import uninterrupted
from invivo.engines.dap.client import DapClient, RefusedError
from invivo.targets.api.platform import Program
from invivo.targets.common.processes import tracer_of
from invivo.targets.runtimes.dap.session import DapSession
from invivo.targets.runtimes.go.dialect import DelveDialect
from invivo.targets.runtimes.go.language import GO

SETTINGS = {"hideSystemGoroutines": True, "stackTraceDepth": 256}


def find() -> str:
    home = os.environ.get("GOPATH", "").partition(os.pathsep)[0] or os.path.expanduser("~/go")
    for folder in (None, os.environ.get("GOBIN") or os.path.join(home, "bin")):
        if found := shutil.which("dlv", path=folder):
            return found
    next_step = "Run `go install github.com/go-delve/delve/cmd/dlv@latest`"
    raise InvivoError(Code.ENGINE_MISSING, "Delve is missing", next_step)


async def attach(
    program: Program, timeout_s: float, *, outlives: bool, stays: bool = False
) -> DapSession:
    """Attach Delve. The process stops until `configuration_done`, or with `stays` until `close`."""
    if tracer := tracer_of(program.pid):
        what = f"process {program.pid} is controlled by {tracer}"
        raise InvivoError(Code.BUSY, what, "Read it with runtime=native, or detach there first")
    command = [find(), "dap", "--check-go-version=false", "--listen=unix:{socket}"]
    client = await DapClient.start(
        "Delve", command, "/", timeout_s, outlives=outlives, traced=program.pid
    )
    try:
        await client.begin(
            "attach", {"mode": "local", "processId": program.pid, "stopOnEntry": stays, **SETTINGS}
        )
    except BaseException as error:
        await uninterrupted(client.close())
        if isinstance(error, RefusedError):
            next_step = "Use `launch`, or runtime=native"
            raise InvivoError(Code.UNSUPPORTED, error.what, next_step) from None
        raise
    built = float("inf")
    with suppress(OSError):
        built = os.stat(f"/proc/{program.pid}/exe").st_mtime
    return DapSession(
        client, DelveDialect(GO), program.info(GO.runtime), program.cwd, built, is_suspended=stays
    )
