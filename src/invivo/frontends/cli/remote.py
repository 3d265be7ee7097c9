"""One call to a running HTTP server. The SDK's client would take longer to import than to use."""

import json
from collections.abc import Mapping
from typing import Any
from urllib.parse import quote, urlsplit

import invivo
from invivo.core import local_http
from invivo.core.errors import Code, InvivoError
from invivo.frontends.tokens import FROM_SHELL, WANTS_ENVELOPE, find_token

# This revision needs no handshake.
_PROTOCOL = "2026-07-28"


def call_remote(url: str, tool: str, arguments: Mapping[str, object]) -> tuple[str, dict[str, Any]]:
    """Call a tool. Return the answer's text and its envelope."""
    host, port = _loopback(url)
    meta = {
        "io.modelcontextprotocol/protocolVersion": _PROTOCOL,
        "io.modelcontextprotocol/clientInfo": {"name": "invivo", "version": invivo.__version__},
        "io.modelcontextprotocol/clientCapabilities": {},
        WANTS_ENVELOPE: True,
        FROM_SHELL: True,
    }
    params = {"name": tool, "arguments": arguments, "_meta": meta}
    body = json.dumps({"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": params})
    headers = {
        "Authorization": f"Bearer {find_token(port)}",
        "Content-Type": "application/json",
        "Accept": "application/json, text/event-stream",
        "MCP-Protocol-Version": _PROTOCOL,
        "Mcp-Method": "tools/call",
        "Mcp-Name": quote(tool),
    }
    try:
        status, data = local_http.request(host, port, "POST", "/mcp", body, headers)
    except ConnectionRefusedError:
        raise InvivoError(Code.NOT_FOUND, f"nothing listens at {url}", "Start the server") from None
    except OSError as error:
        what = f"the connection to {url} broke: {error}"
        raise InvivoError(Code.OUTCOME_UNKNOWN, what, "`status` shows what was done") from None
    if status == 401:
        what = f"{url} refused the token"
        raise InvivoError(Code.PERMISSION_DENIED, what, "Set INVIVO_TOKEN to the server's")
    content = data.decode(errors="replace")
    events = [line[5:] for line in content.split("\n") if line.startswith("data:")]
    try:
        result = json.loads(events[-1] if events else content)["result"]
        return result["content"][0]["text"], result["structuredContent"]
    except (ValueError, LookupError, TypeError):
        what = f"{url} answered {status} {content[:200]!a}"
        raise InvivoError(Code.ENGINE_FAILED, what, "Check that it is an invivo server") from None


def _loopback(url: str) -> tuple[str, int]:
    try:
        parts = urlsplit(url)
        if parts.scheme == "http" and parts.hostname in ("127.0.0.1", "localhost") and parts.port:
            return parts.hostname, parts.port
    except ValueError:
        pass
    what = f"{url} is not of the form http://127.0.0.1:PORT/mcp"
    raise InvivoError(Code.BAD_ARGUMENTS, what, "Reach another machine through an ssh tunnel")
