"""Attaching to a running process through a guardian, which outlives invivo to clean up."""

import time

from invivo.core.errors import Code, InvivoError
from invivo.core.tasks import uninterrupted
from invivo.engines.proc_status import is_finishing_calls, status_fields
from invivo.engines.ptrace.call_repair import LONGEST_STAY_S
from invivo.engines.ptrace.client import SupervisorClient
from invivo.targets.common.processes import tracer_of
from invivo.targets.native.linux import procfs

# A reader traces the process for milliseconds, and the guardian of a killed server not much longer.
_READER_PATIENCE_S = 0.3
_GUARDIAN_PATIENCE_S = 3


async def attach_guardian(pid: int, waiting: SupervisorClient | None = None) -> SupervisorClient:
    """Attach the guardian that is `waiting` for this process, or a new one.

    It needs no other lock, since the kernel allows only one tracer.
    """
    began = time.monotonic()
    while True:
        guardian, waiting = waiting or await SupervisorClient.start("guardian"), None
        try:
            await guardian.attach(pid)
            return guardian
        except BaseException as error:
            await uninterrupted(guardian.close())
            if not isinstance(error, OSError):
                raise
        if not procfs.threads(pid):
            what = f"process {pid} has exited"
            raise InvivoError(Code.NOT_FOUND, what, "There is nothing to control")
        tracer = tracer_of(pid)
        orphaned = tracer and tracer.server and not procfs.is_alive(tracer.server)
        patience = _GUARDIAN_PATIENCE_S if orphaned else _READER_PATIENCE_S
        if time.monotonic() - began > (LONGEST_STAY_S if _kept_thread(pid) else patience):
            raise cannot_attach(pid)


def _kept_thread(pid: int) -> int | None:
    tracers = {tid: int(status_fields(tid).get("TracerPid", 0)) for tid in procfs.threads(pid)}
    return next((tid for tid, tracer in tracers.items() if is_finishing_calls(tracer)), None)


def cannot_attach(pid: int) -> InvivoError:
    if tid := _kept_thread(pid):
        what = f"an earlier guardian keeps thread {tid} of process {pid} until its transfer ends"
        return InvivoError(Code.BUSY, what, "Read it without `control`, or attach again later")
    if tracer := tracer_of(pid):
        what = f"process {pid} is controlled by {tracer}"
        return InvivoError(Code.BUSY, what, "Read it without `control`, or detach there first")
    what = f"the system does not let invivo's guardian trace process {pid}"
    next_step = "Use `launch`, or run `sudo sysctl kernel.yama.ptrace_scope=0`"
    return InvivoError(Code.PERMISSION_DENIED, what, next_step)
