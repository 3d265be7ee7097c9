"""What stands in for a guest on Windows, if it cannot work there."""

from collections.abc import Callable

from invivo.core.errors import Code, InvivoError
from invivo.targets.api.platform import ProcessServices, Program
from invivo.targets.api.protocols import Target
from invivo.targets.api.runtime import Language, LaunchHook, RunContext, RuntimeDebugger

LACK = "not on Windows, where such a program is only machine code"


def refusal(language: Language) -> InvivoError:
    what = f"on Windows, {language.title} programs are debugged only as machine code"
    return InvivoError(Code.UNSUPPORTED, what, "For more, run it and invivo in WSL")


class UnsupportedRuntime:
    """It leaves its programs to the host, and the report says so."""

    def __init__(self, language: Language, is_its_own: Callable[[Program], bool]) -> None:
        self.language, self._is_its_own = language, is_its_own

    def recognises(self, program: Program) -> bool:
        return False

    def escort(self, program: Program) -> Callable[[RunContext], LaunchHook] | None:
        return self._refuse if self._is_its_own(program) else None

    async def read(self, program: Program, system: ProcessServices) -> Target:
        raise refusal(self.language)

    async def take_control(self, program: Program, party: RunContext) -> RuntimeDebugger | str:
        raise refusal(self.language)

    def _refuse(self, party: RunContext) -> LaunchHook:
        raise refusal(self.language)
