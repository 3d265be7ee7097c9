"""Wine as a runtime: a process whose globals and types are in PDBs."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

from invivo.targets.api.platform import ProcessServices, Program
from invivo.targets.api.protocols import Backend, Evaluator, Memory, Support, Symbols, Target
from invivo.targets.api.runtime import Language, RunContext, RuntimeDebugger
from invivo.targets.common.runtime_backend import RuntimeBackend
from invivo.targets.common.services import Services

if TYPE_CHECKING:
    from invivo.targets.native.linux.wine.process import WineTarget

_LOADERS = {f"wine{bits}{part}" for bits in ("", "64") for part in ("", "-preloader")}
_MAX_KEPT = 8


class WineBackend(RuntimeBackend):
    """Recognises Wine's loader, and reads the globals of the program in it."""

    language = Language("wine", "Windows", suffixes=(".exe",))
    support: Sequence[Support] = (
        Support(
            "Wine process, from Linux",
            (Evaluator, Symbols, Memory),
            tested="Wine 8, x64 and x86",
            lacks="globals only; for stacks and control, run invivo in Wine's Python",
        ),
    )

    def __init__(self, services: Services) -> None:
        super().__init__(services)
        self._known: dict[tuple[int, int], WineTarget] = {}

    def detect(self, program: Program) -> bool:
        return program.name in _LOADERS and "".join(program.command[:1]).lower().endswith(".exe")

    async def read(self, program: Program, system: ProcessServices) -> Target:
        from invivo.targets.native.linux.wine.process import open_process

        key = program.pid, round(program.started)
        if key not in self._known:
            self._known = dict(list(self._known.items())[1 - _MAX_KEPT :])
            self._known[key] = open_process(program, self.services)
        return self._known[key]

    async def attach(self, program: Program, run: RunContext) -> RuntimeDebugger | str:
        return "a Windows program's own code is out of reach. Run invivo in Wine's Python"


def create(services: Services) -> Backend:
    return WineBackend(services)
