"""The stand-in for a runtime that cannot work on Windows."""

from collections.abc import Callable

from invivo.core.errors import Code, InvivoError
from invivo.targets.api.platform import ProcessServices, Program
from invivo.targets.api.protocols import Target
from invivo.targets.api.runtime import Language, LaunchHook, RunContext, RuntimeDebugger

LACK = "not on Windows, where such a program is only machine code"


def error(language: Language) -> InvivoError:
    what = f"on Windows, {language.title} programs are debugged only as machine code"
    return InvivoError(Code.UNSUPPORTED, what, "For more, run it and invivo in WSL")


class UnsupportedRuntime:
    """A runtime that leaves its programs to the platform, and says so in the report."""

    def __init__(self, language: Language, is_its_own: Callable[[Program], bool]) -> None:
        self.language = language
        self._is_its_own = is_its_own

    def detect(self, program: Program) -> bool:
        return False

    def launch_hook(self, program: Program) -> Callable[[RunContext], LaunchHook] | None:
        return self._refuse if self._is_its_own(program) else None

    async def read(self, program: Program, system: ProcessServices) -> Target:
        raise error(self.language)

    async def attach(self, program: Program, run: RunContext) -> RuntimeDebugger | str:
        raise error(self.language)

    def _refuse(self, run: RunContext) -> LaunchHook:
        raise error(self.language)
