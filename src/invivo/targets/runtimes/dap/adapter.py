"""The debug adapters that `invivo.toml` names."""

import itertools
import os
import shutil
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

from invivo.core.config import AdapterTable
from invivo.core.errors import Code, InvivoError
from invivo.core.tasks import uninterrupted
from invivo.core.text import printable
from invivo.targets.api.model import TargetInfo
from invivo.targets.api.output import Output
from invivo.targets.api.platform import ProcessServices, Program
from invivo.targets.api.protocols import Target
from invivo.targets.api.report import Invocation
from invivo.targets.api.runtime import Language, LaunchHook, RunContext, RuntimeDebugger
from invivo.targets.runtimes.dap.dialect import Dialect

if TYPE_CHECKING:
    from invivo.targets.runtimes.dap.session import DapSession

_LAUNCH = {"program": "{program}", "args": "{args}", "cwd": "{cwd}", "env": "{env}"}
_ATTACH = {"pid": "{pid}", "processId": "{pid}"}


class Adapter:
    """A configured debug adapter, as a runtime that launches its own programs."""

    def __init__(self, name: str, table: AdapterTable, workspace: Path, timeout_s: float) -> None:
        self.language = Language(name, name, (), self._check, is_sole_tracer=True, can_probe=True)
        self._dialect = Dialect(self.language)
        self._table = table
        # An adapter need not tell its program's pid, and never does before it starts.
        self._launches = itertools.count(1)
        self._workspace = str(workspace)
        self._timeout_s = timeout_s

    def find(self) -> str:
        program = os.path.expanduser(self._table.command[0])
        path = os.path.join(self._workspace, program) if "/" in program else program
        if found := shutil.which(path):
            return found
        what = f"the adapter `{self.language.runtime}` has no program {printable(program)}"
        raise InvivoError(Code.ENGINE_MISSING, what, "Install it, or correct invivo.toml")

    def detect(self, program: Program) -> bool:
        return False

    def launch_hook(self, program: Program) -> Callable[[RunContext], LaunchHook] | None:
        return None

    def starts(self, invocation: Invocation) -> bool:
        return invocation.command[0].endswith(tuple(self._table.suffixes))

    async def launch(self, invocation: Invocation, output: Output) -> RuntimeDebugger:
        if invocation.stdin:
            what = "a debug adapter has no way to give its program input"
            raise InvivoError(Code.UNSUPPORTED, what, "Leave `stdin` out")
        first, *arguments = invocation.command
        beside = os.path.join(invocation.cwd, first)
        program = beside if os.path.exists(beside) else shutil.which(first) or first
        facts = {
            "program": program,
            "args": arguments,
            "cwd": invocation.cwd,
            "env": invocation.env,
        }
        runtime = self.language.runtime
        address, command = f"{runtime}#{next(self._launches)}", map(printable, invocation.command)
        note = "the program ends with its adapter, at `detach`"
        info = TargetInfo(address, "process", runtime, "running", tuple(command), note=note)
        settings = _filled(_LAUNCH | self._table.launch, facts)
        return await self._begin("launch", settings, info, invocation.cwd, output)

    async def read(self, program: Program, system: ProcessServices) -> Target:
        from invivo.targets.runtimes.dap.temporary_attach import TemporaryAttach

        return TemporaryAttach(
            program.info(self.language.runtime), lambda _stays: self._attach(program)
        )

    async def attach(self, program: Program, run: RunContext) -> RuntimeDebugger | str:
        return await self._attach(program)

    def _check(self, text: str) -> str:
        return self._dialect.format(text)

    async def _attach(self, program: Program) -> "DapSession":
        facts = {"pid": program.pid, "program": program.path, "cwd": program.cwd}
        info = program.info(self.language.runtime)
        settings = _filled(self._table.attach or _ATTACH, facts)
        return await self._begin("attach", settings, info, program.cwd, None)

    async def _begin(
        self,
        request: str,
        arguments: dict[str, Any],
        info: TargetInfo,
        folder: str,
        output: Output | None,
    ) -> "DapSession":
        from invivo.engines.dap.client import DapClient
        from invivo.targets.runtimes.dap.session import DapSession

        name, command = f"the adapter `{info.runtime}`", [self.find(), *self._table.command[1:]]
        traced = 0 if output else int(info.address)
        client = await DapClient.start(
            name, command, self._workspace, self._timeout_s, outlives=not output, traced=traced
        )
        try:
            await client.begin(request, arguments)
        except BaseException:
            await uninterrupted(client.close())
            raise
        return DapSession(client, self._dialect, info, folder, output=output)


def _filled(template: Any, facts: Mapping[str, object]) -> Any:
    """Fill in a template: a string that is just `{name}` becomes that fact, of any type."""
    if isinstance(template, dict):
        return {key: _filled(value, facts) for key, value in template.items()}
    if isinstance(template, list):
        return [_filled(each, facts) for each in template]
    return next((value for name, value in facts.items() if template == f"{{{name}}}"), template)
