"""The Python runtime. Its modules are imported when a Python process is first met."""

from collections.abc import Callable, Mapping, Sequence
from typing import TYPE_CHECKING, Any

from invivo.core.errors import InvivoError
from invivo.targets.api.model import Engine
from invivo.targets.api.platform import ProcessServices, Program
from invivo.targets.api.protocols import (
    Backend,
    Console,
    Controlled,
    Evaluator,
    Memory,
    Support,
    Symbols,
    Target,
    Threaded,
    Traceable,
    Writable,
)
from invivo.targets.api.runtime import LaunchHook, RunContext, RuntimeDebugger
from invivo.targets.common.runtime_backend import RuntimeBackend
from invivo.targets.common.services import Services
from invivo.targets.runtimes.python.language import PYTHON
from invivo.targets.runtimes.python.launchers import interpreter_of, is_launcher

if TYPE_CHECKING:
    from invivo.engines.dap.client import DapClient


class PythonBackend(RuntimeBackend):
    """Reads Python programs with py-spy, and controls them through an agent of invivo's."""

    language = PYTHON
    support: Sequence[Support] = (
        Support(
            "Python process",
            (Threaded, Evaluator, Symbols, Memory, Console, Controlled, Writable, Traceable),
            tested="CPython 3.10 to 3.14 on Linux x86-64; "
            "3.12 for x64 under Wine 8, not on Windows",
            lacks="without control, `evaluate` reads only locals, unless the process has tasks; "
            "on Windows, no `dap://`",
            without=("globals without control",),
        ),
    )

    def detect(self, program: Program) -> bool:
        return super().detect(program) and "pypy" not in program.name

    def launch_hook(self, program: Program) -> Callable[[RunContext], LaunchHook] | None:
        if not self.detect(program) or is_launcher(program):
            return None
        return self.new_launch_hook

    def new_launch_hook(self, run: RunContext) -> LaunchHook:
        from invivo.targets.runtimes.python.launch_hook import PythonLaunchHook

        return PythonLaunchHook(run, self.timeout_s)

    async def read(self, program: Program, system: ProcessServices) -> Target:
        from invivo.targets.runtimes.python.passive import PassivePython

        return PassivePython(interpreter_of(program, system), system, self.timeout_s)

    async def attach(self, program: Program, run: RunContext) -> RuntimeDebugger | str:
        from invivo.targets.runtimes.python import attaching

        pid = interpreter_of(program, run.system).pid
        return await attaching.by_pid(pid, run, self.timeout_s)

    def detect_adapter(self, capabilities: Mapping[str, Any]) -> bool:
        return "supportsDebuggerProperties" in capabilities

    async def attach_through(
        self, client: "DapClient", address: str, system: ProcessServices
    ) -> RuntimeDebugger:
        from invivo.targets.runtimes.python import attaching

        return await attaching.through_dap(client, address, system, self.timeout_s)

    async def engines(self) -> list[Engine]:
        from importlib import metadata

        from invivo.engines import pyspy

        name, purpose = "py-spy", "Python stacks"
        try:
            version = next((x.version for x in metadata.distributions(name=name)), "")
            return [Engine(name, purpose, version, str(pyspy.find()))]
        except InvivoError as error:
            return [Engine(name, purpose, remedy=error.next_step)]


def create(services: Services) -> Backend:
    return PythonBackend(services)
