"""Opens `opc.tcp://` and `codesys:`. Connecting transfers no code and changes no variable."""

import asyncio
import os
from collections.abc import Sequence
from importlib import metadata, util
from typing import TYPE_CHECKING

from invivo.core.errors import Code, InvivoError
from invivo.core.policy import Permit
from invivo.targets.api.model import Engine
from invivo.targets.api.protocols import Backend, Evaluator, Support, Symbols, Target, Writable
from invivo.targets.common.services import Services

if TYPE_CHECKING:
    from invivo.domains.plc.engine.bridge import Bridge
    from invivo.domains.plc.target.links import Link

_IDE = "codesys:"
_INSTALL = "pip install 'invivo[plc]'"


class PlcBackend:
    """The backend for controllers, over OPC UA or through the IDE."""

    runtimes: tuple[str, ...] = ("plc",)
    support: Sequence[Support] = (
        Support(
            "PLC over OPC UA",
            (Evaluator, Symbols, Writable),
            tested="node-opcua. No real controller has been run",
            lacks="A structure that is served only as one encoded value is `unsupported`",
        ),
        Support(
            "PLC through the IDE",
            (Evaluator, Symbols, Writable),
            tested="Strict stand-ins for SP11 and SP21. No real IDE or controller has been run",
            lacks="On SP11 the user logs in first, since a script's login could download",
        ),
    )

    def __init__(self, services: Services) -> None:
        self._shared, self._policy = services.shared, services.shared.policy
        self._passwords: dict[str, str] = {}

    def locate(self, text: str) -> str | None:
        if not text.startswith((_IDE, "opc.tcp://")):
            return None
        self._policy.require(Permit.ONLINE, "a connection to a controller")
        if text.startswith(_IDE):
            return text
        from invivo.domains.plc.target import addresses

        address, password = addresses.parse(text)
        if password:
            self._passwords[str(address)] = password
        return str(address)

    async def open(self, address: str) -> Target:
        from invivo.domains.plc.target.controller import Controller

        connect = self._through_the_ide if address.startswith(_IDE) else self._over_opc_ua
        return Controller(address, await connect(address))

    async def engines(self) -> list[Engine]:
        found = []
        if self._policy.enable_online:
            version = metadata.version("asyncua") if util.find_spec("asyncua") else None
            found.append(Engine("asyncua", "opc.tcp://", version, "", _INSTALL, optional=True))
        if path := self._policy.codesys.path:
            sent, profile = self._bridge.pending(), self._policy.codesys.profile
            note = f"unresolved in the IDE, see `recover`: {sent.label}" if sent else ""
            found.append(Engine("PLC IDE", ".project files", profile, str(path), note=note))
        return found

    async def close(self) -> None:
        self._passwords.clear()

    @property
    def _bridge(self) -> "Bridge":
        from invivo.domains.plc.engine.bridge import Bridge

        return self._shared.get(Bridge)

    async def _through_the_ide(self, address: str) -> "Link":
        from invivo.domains.plc.engine.online import open_project
        from invivo.domains.plc.target.ide import IdeLink

        path, _, application = address.removeprefix(_IDE).partition("#")
        file = self._policy.inside(path or await asyncio.to_thread(open_project, self._bridge))
        if not file.is_file():
            what = f"there is no project {path}"
            raise InvivoError(Code.NOT_FOUND, what, "Write codesys:FILE.project#APPLICATION")
        await (link := IdeLink(self._bridge, file, application)).connect()
        return link

    async def _over_opc_ua(self, address: str) -> "Link":
        if not util.find_spec("asyncua"):
            raise InvivoError(Code.ENGINE_MISSING, "opc.tcp:// needs asyncua", _INSTALL)
        # It takes half a second, in which other calls go on.
        await asyncio.to_thread(__import__, "asyncua")
        from invivo.domains.plc.engine.online import PASSWORD
        from invivo.domains.plc.target import addresses
        from invivo.domains.plc.target.opcua import OpcLink
        from invivo.domains.plc.target.session import Session

        def password() -> str:
            return self._passwords.get(address) or os.environ.get(PASSWORD, "")

        session = Session(addresses.parse(address)[0], password, self._policy.workspace)
        await (link := OpcLink(address, session)).connect()
        return link


def create(services: Services) -> Backend:
    return PlcBackend(services)
