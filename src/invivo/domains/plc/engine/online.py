"""Commands that reach the controller through the IDE."""

import os
from pathlib import Path
from typing import Any

from invivo.core.errors import Code, InvivoError
from invivo.domains.plc.engine.bridge import Bridge

USER, PASSWORD = "INVIVO_PLC_USER", "INVIVO_PLC_PASSWORD"


def open_project(bridge: Bridge) -> str:
    if not (data := bridge.is_listening and bridge.ask("status")):
        raise InvivoError(Code.NOT_FOUND, "the IDE has no project open", "Name the .project file")
    return str(data["path"])


def call(bridge: Bridge, file: Path, application: str, action: str, **arguments: object) -> Any:
    if bridge.options.headless:
        what = "an IDE that ends with each command cannot stay online"
        raise InvivoError(Code.UNSUPPORTED, what, "Leave out --mode headless, or use opc.tcp://")
    login = {"user": os.environ.get(USER, ""), "password": os.environ.get(PASSWORD, "")}
    data = {"action": action, "path": str(file), "application": application, **login, **arguments}
    if action in ("state", "read", "disconnect"):
        return bridge.ask("online", **data)
    label = " ".join(filter(None, [action, str(arguments.get("expression", "")), "online"]))
    return bridge.command(label, "online", **data)
