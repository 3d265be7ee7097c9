"""Ready entries for the configuration files of MCP clients."""

import json
import os
import sys
from collections.abc import Callable
from typing import Any, NamedTuple


class Client(NamedTuple):
    """An MCP client: where its configuration is, and how to format an entry for it."""

    file: str
    write: Callable[[dict[str, Any]], str]


def _json(section: str) -> Callable[[dict[str, Any]], str]:
    def write(entry: dict[str, Any]) -> str:
        servers = {"invivo": {"type": "stdio", **entry}}
        return json.dumps({section: servers}, indent=2, ensure_ascii=False)

    return write


def _toml(entry: dict[str, Any]) -> str:
    def value(item: Any) -> str:
        if isinstance(item, dict):
            return "{ " + ", ".join(f"{key} = {value(each)}" for key, each in item.items()) + " }"
        # JSON's strings and arrays are TOML's too.
        return json.dumps(item, ensure_ascii=False)

    # Codex gives up on a call after a minute, and a build can take longer.
    lines = (f"{key} = {value(each)}" for key, each in {**entry, "tool_timeout_sec": 900}.items())
    return "\n".join(["[mcp_servers.invivo]", *lines])


CLIENTS = {
    "claude-code": Client(".mcp.json in the project", _json("mcpServers")),
    "cursor": Client(".cursor/mcp.json in the project", _json("mcpServers")),
    "vscode": Client(".vscode/mcp.json in the project", _json("servers")),
    "codex": Client("~/.codex/config.toml", _toml),
}


def entry_for(client: str, flags: list[str]) -> str:
    # A client starts servers from any folder and with its own PATH. With -P, a package called
    # invivo in that folder is not taken for this one.
    entry: dict[str, Any] = {
        "command": os.path.abspath(sys.executable),
        "args": ["-P", "-m", "invivo", "serve", *flags],
    }
    if chosen := {x: os.environ[x] for x in ("INVIVO_HOME", "INVIVO_GDB") if x in os.environ}:
        entry["env"] = chosen
    return CLIENTS[client].write(entry)
