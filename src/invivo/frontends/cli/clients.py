"""Ready entries for the configuration files of MCP clients."""

import json
import os
import sys
from typing import Any, NamedTuple


class Client(NamedTuple):
    """An MCP client: where its configuration is, and the section of its servers there."""

    file: str
    section: str


CLIENTS = {
    "claude-code": Client(".mcp.json in the project", "mcpServers"),
    "cursor": Client(".cursor/mcp.json in the project", "mcpServers"),
    "vscode": Client(".vscode/mcp.json in the project", "servers"),
    "codex": Client("~/.codex/config.toml", "mcp_servers"),
}


def _toml(section: str, entry: dict[str, Any]) -> str:
    def value(item: Any) -> str:
        if isinstance(item, dict):
            return "{ " + ", ".join(f"{key} = {value(each)}" for key, each in item.items()) + " }"
        # JSON's strings and arrays are TOML's too.
        return json.dumps(item, ensure_ascii=False)

    # Codex gives up on a call after a minute, and a build can take longer.
    lines = (f"{key} = {value(each)}" for key, each in {**entry, "tool_timeout_sec": 900}.items())
    return "\n".join([f"[{section}.invivo]", *lines])


def entry_for(client: str, flags: list[str]) -> str:
    # A client starts servers from any folder and with its own PATH. With -P, a package called
    # invivo in that folder is not taken for this one.
    arguments = ["-P", "-m", "invivo", "serve", *flags]
    entry: dict[str, Any] = {"command": os.path.abspath(sys.executable), "args": arguments}
    if chosen := {x: os.environ[x] for x in ("INVIVO_HOME", "INVIVO_GDB") if x in os.environ}:
        entry["env"] = chosen
    file, section = CLIENTS[client]
    if file.endswith(".toml"):
        return _toml(section, entry)
    servers = {"invivo": {"type": "stdio", **entry}}
    return json.dumps({section: servers}, indent=2, ensure_ascii=False)
