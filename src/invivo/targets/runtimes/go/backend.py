"""The Go runtime. Its modules are imported when a Go process is first met."""

import os
import re
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from typing import TYPE_CHECKING, Any

from invivo.core.errors import InvivoError
from invivo.targets.api import protocols
from invivo.targets.api.model import Engine, TargetInfo
from invivo.targets.api.platform import ProcessServices, Program
from invivo.targets.api.protocols import Controlled, Evaluator, Threaded, Writable
from invivo.targets.api.runtime import LaunchHook, RunContext, RuntimeDebugger
from invivo.targets.common.processes import is_installed
from invivo.targets.common.runtime_backend import RuntimeBackend
from invivo.targets.common.services import Services
from invivo.targets.runtimes.base import unsupported
from invivo.targets.runtimes.go.language import GO
from invivo.targets.testing.framework import TestFramework

if TYPE_CHECKING:
    from invivo.engines.dap.client import DapClient

# They start tests and other commands, which would not be seen if Delve were their tracer.
_WRAPPERS = ("gotestsum", "gotest", "richgo", "ginkgo", "task", "mage")


class GoBackend(RuntimeBackend):
    """Debugs Go programs through Delve."""

    language = GO
    support: Sequence[protocols.Support] = (
        protocols.Support(
            "Go process",
            (Threaded, Evaluator, Controlled, Writable),
            tested="Go 1.26 with Delve 1.27 on Linux x86-64",
            lacks="no `changes` probe; reading stops it, so no `watch`; "
            "a mutex's owner is inferred; no probes in the child of a Go program; `calls` only of "
            f"unoptimised code; {unsupported.LACK}",
            without=("watches", "reading while running"),
        ),
    )

    def __init__(self, services: Services) -> None:
        super().__init__(services)
        if os.name == "nt":
            self.provided_runtimes = (unsupported.UnsupportedRuntime(GO, _has_a_build_id),)

    def detect(self, program: Program) -> bool:
        # The tools that start the user's programs are not among them.
        is_a_tool = program.name in ("go", *_WRAPPERS) or is_installed(program.path)
        return ".go.buildinfo" in program.sections and (program.has_debug_info or not is_a_tool)

    def launch_hook(self, program: Program) -> Callable[[RunContext], LaunchHook] | None:
        builds = program.name == "go" and program.command[1:2] in (("test",), ("run",))
        if not builds and (".go.buildinfo" not in program.sections or is_installed(program.path)):
            return None
        if program.name in _WRAPPERS:
            return None
        return self.new_launch_hook

    def new_launch_hook(self, run: RunContext) -> LaunchHook:
        from invivo.targets.runtimes.go.launch_hook import GoLaunchHook

        return GoLaunchHook(run, self.timeout_s)

    def test_frameworks(self) -> Sequence[type[TestFramework]]:
        from invivo.targets.runtimes.go.testing.framework import GoTest

        return [GoTest]

    async def read(self, program: Program, system: ProcessServices) -> protocols.Target:
        from invivo.targets.runtimes.dap.temporary_attach import TemporaryAttach
        from invivo.targets.runtimes.go import delve
        from invivo.targets.runtimes.go.stripped import StrippedProcess

        if not program.has_debug_info:
            return StrippedProcess(program)
        return TemporaryAttach(
            program.info(GO.runtime),
            lambda stays: delve.attach(program, self.timeout_s, outlives=True, stays=stays),
        )

    async def attach(self, program: Program, run: RunContext) -> RuntimeDebugger | str:
        from invivo.targets.common.attach_lock import attach_lock
        from invivo.targets.runtimes.go import delve

        if not program.has_debug_info:
            return "It has no debug information. Build it without -ldflags=-s or -w"
        try:
            delve.find()
        except InvivoError as error:
            return f"{error.what}. {error.next_step}"
        async with attach_lock(program.pid):
            return await delve.attach(program, self.timeout_s, outlives=True)

    def detect_adapter(self, capabilities: Mapping[str, Any]) -> bool:
        filters = capabilities.get("exceptionBreakpointFilters") or ()
        return any(each.get("filter") == "unrecovered-panic" for each in filters)

    async def attach_through(
        self, client: "DapClient", address: str, system: ProcessServices
    ) -> RuntimeDebugger:
        from invivo.targets.runtimes.go import delve
        from invivo.targets.runtimes.go.dialect import DelveDialect
        from invivo.targets.runtimes.go.session import DelveSession

        await client.begin("attach", {"mode": "remote", **delve.SETTINGS})
        info = TargetInfo(address, "process", GO.runtime, "running")
        return DelveSession(client, DelveDialect(GO), info, str(self.services.workspace))

    async def engines(self) -> list[Engine]:
        if os.name == "nt":
            return []
        from invivo.engines.children import output_of
        from invivo.targets.runtimes.go import delve

        try:
            path = delve.find()
            _status, printed, _errors = await output_of([path, "version"], self.timeout_s)
        except InvivoError as error:
            return [Engine("Delve", "Go", remedy=error.next_step, optional=True)]
        version = re.search(r"Version: (\S+)", printed)
        return [Engine("Delve", "Go", version[1] if version else "", path, optional=True)]


def _has_a_build_id(program: Program) -> bool:
    """Detect Go on Windows, where it has no section of its own, by how the code begins."""
    with suppress(OSError), open(program.path, "rb") as file:
        return b'\xff Go build ID: "' in file.read(8192) and not is_installed(program.path)
    return False


def create(services: Services) -> protocols.Backend:
    return GoBackend(services)
