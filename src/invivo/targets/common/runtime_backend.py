"""The base of a backend that serves one runtime."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence

from invivo.targets.api.model import Engine
from invivo.targets.api.platform import ProcessServices, Program
from invivo.targets.api.protocols import Target
from invivo.targets.api.runtime import Language, LaunchHook, RunContext, Runtime, RuntimeDebugger
from invivo.targets.common.services import Services


class RuntimeBackend(ABC):
    """A backend that is one `Runtime`. By default it only reads, and has no addresses."""

    language: Language

    def __init__(self, services: Services) -> None:
        self.services = services
        self.timeout_s = services.config.limits.engine_timeout_s
        self.runtimes: tuple[str, ...] = (self.language.runtime,)
        self.provided_runtimes: Sequence[Runtime] = (self,)

    def detect(self, program: Program) -> bool:
        return self.language.is_interpreter(program.name)

    def launch_hook(self, program: Program) -> Callable[[RunContext], LaunchHook] | None:
        return None

    @abstractmethod
    async def read(self, program: Program, system: ProcessServices) -> Target: ...

    async def attach(self, program: Program, run: RunContext) -> RuntimeDebugger | str:
        return f"invivo has no debugger for {self.language.title}. Read it without `control`"

    def locate(self, text: str) -> str | None:
        return None

    async def open(self, address: str) -> Target:
        raise LookupError(address)

    async def engines(self) -> list[Engine]:
        return []

    async def close(self) -> None:  # noqa: B027 - its debuggers end with their targets
        pass
