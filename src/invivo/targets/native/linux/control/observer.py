"""Hands the supervisor's events to the probes, and to the controller if there is one."""

from invivo.core.errors import InvivoError
from invivo.engines.ptrace.client import Message
from invivo.targets.native.linux.control.controlled import ControlledProcess
from invivo.targets.native.linux.control.probing import NativeProbes


class EventRouter:
    def __init__(self, probing: NativeProbes, controller: ControlledProcess | None = None) -> None:
        self.probing = probing
        self._controller = controller

    async def forget(self, pid: int) -> None:
        if self._controller:
            self._controller.forget(pid)
        await self.probing.forget(pid)

    async def takes_over(self, event: Message, is_panic: bool = False) -> bool:
        """Whether the held process is taken care of. If not, the caller resumes it."""
        pid = event["pid"]
        try:
            found = None
            if event["event"] == "exec":
                await self.forget(pid)
                await self.probing.on_exec(pid)
            elif event["event"] == "stop":
                found = await self.probing.on_stop(event)
            elif is_panic:
                found = await self.probing.on_panic(pid, event["tid"])
            if self._controller and await self._controller.consider(event, found):
                return True
        except InvivoError as error:
            # The program must not pay for a gdb that failed. The next event starts another.
            self.probing.missed(pid, error)
            if self._controller and self._controller.stand_blind(event, error):
                return True
        if binding := self.probing.bindings.get(pid):
            binding.debuggee.leave()
        return False
