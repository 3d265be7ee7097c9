"""The backend of debug adapters."""

import os
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any, Protocol, runtime_checkable

from invivo.core.errors import Code, InvivoError
from invivo.core.tasks import uninterrupted
from invivo.targets.api import protocols
from invivo.targets.api.model import Engine, TargetInfo
from invivo.targets.api.platform import Platform, ProcessServices
from invivo.targets.api.protocols import Controlled, Evaluator, Threaded, Writable
from invivo.targets.api.runtime import Language, Runtime, RuntimeDebugger
from invivo.targets.common.endpoints import Endpoint, endpoint_of
from invivo.targets.common.services import Services
from invivo.targets.runtimes.base import unsupported

if TYPE_CHECKING:
    from invivo.engines.dap.client import DapClient
    from invivo.targets.runtimes.dap.adapter import Adapter


@runtime_checkable
class AdapterProvider(Protocol):
    """A backend that knows one adapter better than the protocol does."""

    def detect_adapter(self, capabilities: Mapping[str, Any]) -> bool: ...

    async def attach_through(
        self, client: "DapClient", address: str, system: ProcessServices
    ) -> RuntimeDebugger: ...


class DapBackend:
    """Opens `dap://` addresses, and makes a runtime of each adapter in `invivo.toml`."""

    support: Sequence[protocols.Support] = (
        protocols.Support(
            "Program behind another debug adapter",
            (Threaded, Evaluator, Controlled, Writable),
            tested="lldb-dap and debugpy's adapter on Linux; failing adapters against a stand-in",
            lacks="no `changes` probe, `$return`, `calls` or `stdin`; reading stops it, so no "
            f"`watch`; values are the adapter's own; {unsupported.LACK}",
            without=("watches", "reading while running", "return values", "$return", "calls"),
        ),
    )

    def __init__(self, services: Services) -> None:
        self._services = services
        self._timeout_s = services.config.limits.engine_timeout_s
        self._adapters: list[Adapter] = []
        if tables := services.config.adapters:
            from invivo.targets.runtimes.dap import adapter

            self._adapters = [
                adapter.Adapter(*x, services.workspace, self._timeout_s) for x in tables.items()
            ]
        self.provided_runtimes: Sequence[Runtime] = self._adapters
        self.runtimes = tuple(tables)
        if os.name == "nt":
            self.provided_runtimes = [
                _unsupported(x, tables[x.language.runtime].suffixes) for x in self._adapters
            ]
            self._adapters = []

    def locate(self, text: str) -> str | None:
        return str(found) if (found := endpoint_of("dap", text)) else None

    async def open(self, address: str) -> protocols.Target:
        if os.name == "nt":
            what = "on Windows, invivo does not speak to debug adapters"
            raise InvivoError(Code.UNSUPPORTED, what, "Give the program's pid")
        from invivo.engines.dap.client import DapClient

        endpoint = endpoint_of("dap", address)
        assert endpoint is not None
        try:
            client = await DapClient.connect(
                f"the adapter at {address}", endpoint.host, endpoint.port, self._timeout_s
            )
        except InvivoError as error:
            raise _explained(error, endpoint) from None
        try:
            return await self._session(client, address)
        except BaseException:
            await uninterrupted(client.close())
            raise

    async def engines(self) -> list[Engine]:
        found = []
        for each in self._adapters:
            name, purpose = f"adapter {each.language.runtime}", "the programs given to it"
            try:
                found.append(Engine(name, purpose, "", each.find()))
            except InvivoError as error:
                found.append(Engine(name, purpose, remedy=f"{error.what}. {error.next_step}"))
        return found

    async def close(self) -> None:
        """Its sessions end with their targets."""

    async def _session(self, client: "DapClient", address: str) -> RuntimeDebugger:
        from invivo.targets.runtimes.dap.dialect import Dialect
        from invivo.targets.runtimes.dap.session import DapSession

        backends = self._services.backends()
        for each in backends:
            if isinstance(each, AdapterProvider) and each.detect_adapter(client.capabilities):
                platform = next(x for x in backends if isinstance(x, Platform) and x.is_here())
                return await each.attach_through(client, address, platform.process_services())
        await client.begin("attach", {})
        dialect: Dialect = Dialect(
            Language("dap", "this adapter", (), lambda text: dialect.format(text), can_probe=True)
        )
        info = TargetInfo(address, "process", "dap", "running")
        return DapSession(client, dialect, info, str(self._services.workspace))


def _unsupported(adapter: "Adapter", suffixes: Sequence[str]) -> Runtime:
    endings = tuple(suffixes)
    return unsupported.UnsupportedRuntime(
        adapter.language, lambda program: not program.lineage and program.path.endswith(endings)
    )


def _explained(error: InvivoError, endpoint: Endpoint) -> InvivoError:
    if "connection refused" in error.what:
        return endpoint.closed("`python -m debugpy --listen PORT` or `dlv --headless`")
    if error.code is Code.OUTCOME_UNKNOWN:
        next_step = "Check that it is a debug adapter, with no other client"
        return InvivoError(Code.BUSY, error.what, next_step)
    return error


def create(services: Services) -> protocols.Backend:
    return DapBackend(services)
