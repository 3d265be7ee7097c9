"""One run of a program under a supervisor, from its start to its end or its timeout."""

import asyncio
import errno
import os
import time
from contextlib import closing

from invivo.core.errors import Code, InvivoError
from invivo.core.text import count, printable
from invivo.engines.ptrace.client import SupervisorClient
from invivo.engines.ptrace.process_tree import descendants
from invivo.targets.api.output import Output
from invivo.targets.api.report import Invocation, Report
from invivo.targets.native.linux.hangs import find_hang
from invivo.targets.native.linux.recording import RunMonitor
from invivo.targets.native.linux.streams import Streams
from invivo.targets.native.symbols.gdb.binaries import INHERITED_OPEN_FILES

# For what the program left behind, such as a `tee`, to finish.
GRACE_S = 0.5
_FOREVER_S = 1e9


class Run:
    def __init__(
        self,
        invocation: Invocation,
        output: Output,
        recording: RunMonitor,
        has_timeout: bool = True,
    ) -> None:
        self._invocation = invocation
        self._output = output
        self._recording = recording
        self._timeout_s = invocation.timeout_s if has_timeout else _FOREVER_S
        # Set once the program has been executed, and the probes are ready for it.
        self.started = asyncio.Event()

    async def to_the_end(self) -> Report:
        with closing(Streams(self._invocation.stdin, self._output)) as streams:
            supervised = await SupervisorClient.start("parent", streams.theirs)
            try:
                await self._start(supervised, streams)
                seconds = await self._follow(supervised, streams)
            finally:
                await self._recording.close(supervised)
        return await self._recording.report(self._invocation, self._output, seconds)

    async def _start(self, supervised: SupervisorClient, streams: Streams) -> None:
        invocation = self._invocation
        request = {"command": invocation.command, "cwd": invocation.cwd, "env": invocation.env}
        try:
            root = await supervised.order(
                "start",
                traced=self._recording.witness is not None,
                streams=streams.theirs,
                open_files=INHERITED_OPEN_FILES,
                **request,
            )
        except OSError as error:
            raise InvivoError(
                Code.PERMISSION_DENIED,
                f"the program cannot be started under ptrace: {error.strerror}",
                "In Docker, add --cap-add SYS_PTRACE; kernel.yama.ptrace_scope must be below 2",
            ) from None
        streams.handed_over()
        self._recording.begin(supervised, root, is_ours=True)
        if number := await supervised.order("exec_error"):
            raise _did_not_start(invocation, number)
        self._output.started(str(root))

    async def _follow(self, supervised: SupervisorClient, streams: Streams) -> float:
        """Returns for how long the program ran."""
        recording, family = self._recording, self._recording.family
        began = time.monotonic()
        allowed = seconds = self._timeout_s
        while (left := began + allowed + recording.held_s - time.monotonic()) > 0:
            try:
                async with asyncio.timeout(left):
                    event = await supervised.next_event()
            except TimeoutError:
                break
            if event["event"] == "empty":
                return seconds
            running = family.root_code is None
            await recording.hear(event)
            binding = recording.observer and family.root in recording.observer.probing.starting
            if event["event"] != "birth" and not binding:
                self.started.set()
            if running and family.root_code is not None:
                seconds = time.monotonic() - began - recording.held_s
                allowed = seconds + GRACE_S
        living = descendants(supervised.pid)
        if family.root_code is not None:
            left_behind = count(len(living), "process", "processes")
            recording.notes += [f"{left_behind} left behind had to be ended"] * bool(living)
        elif recording.witness and (
            hang := await find_hang(living, streams.pipes, recording.hidden_threads)
        ):
            await recording.record_hang(hang)
        return seconds


def _did_not_start(invocation: Invocation, number: int) -> InvivoError:
    program = printable(invocation.command[0])
    what = f"`{program}` did not start: {os.strerror(number).lower()}"
    if number != errno.ENOENT:
        code = Code.PERMISSION_DENIED if number == errno.EACCES else Code.BAD_FILE
        return InvivoError(
            code, what, "It must be an executable program, or a script with a #! line"
        )
    if os.path.exists(os.path.join(invocation.cwd, invocation.command[0])):
        missing = "Its interpreter is missing, or its #! line ends in CRLF"
        return InvivoError(
            Code.NOT_FOUND, what, missing if "/" in program else f"Write ./{program}"
        )
    if " " in program:
        return InvivoError(
            Code.NOT_FOUND, what, 'Give each argument as an item, or use ["sh", "-c", ...]'
        )
    return InvivoError(
        Code.NOT_FOUND, what, f"Check the name; it runs in {printable(invocation.cwd)}"
    )
