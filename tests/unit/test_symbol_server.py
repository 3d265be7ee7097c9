"""Downloads from a symbol server: redirects, limits and proxies."""

import http.server
import os
import socket
import threading

import pytest

from invivo.targets.native.symbols.pdb.symbol_server import VARIABLE, SymbolServers

REDIRECTS = {"moved": "/small", "loop": "/loop", "local": "file:///small"}
FILES = {"small": b"symbols", "large": bytes(101)}


class Handler(http.server.BaseHTTPRequestHandler):
    """A symbol server, and a proxy for itself."""

    def do_GET(self):
        self.server.asked.append(self.path)
        name = self.path.rpartition("/")[2]
        if name in REDIRECTS:
            self.send_response(302)
            self.send_header("Location", REDIRECTS[name])
        else:
            self.send_response(200 if name in FILES else 404)
        self.end_headers()
        self.wfile.write(FILES.get(name, b""))


@pytest.fixture
def server(monkeypatch):
    for name in [each for each in os.environ if each.lower().endswith("_proxy")]:
        monkeypatch.delenv(name)
    with http.server.HTTPServer(("127.0.0.1", 0), Handler) as server:
        server.asked, server.host = [], f"127.0.0.1:{server.server_port}"
        monkeypatch.setenv(VARIABLE, f"http://{server.host}")
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        yield server
        server.shutdown()


def test_a_server_that_answers_is_kept(server, tmp_path):
    servers, file = SymbolServers(20, 100), tmp_path / "file"
    for key, problem in {"large": "larger", "none": "404", "loop": "302", "local": "302"}.items():
        with pytest.raises(OSError, match=problem):
            servers.fetch(key, file)
        assert not servers.may_have(key)
    servers.fetch("moved", file)
    assert file.read_bytes() == b"symbols"


def test_a_server_that_fails_is_dropped(server, tmp_path, monkeypatch):
    with socket.create_server(("127.0.0.1", 0)) as silent:
        monkeypatch.setenv(VARIABLE, f"http://127.0.0.1:{silent.getsockname()[1]}")
        servers = SymbolServers(0.1, 100)
        with pytest.raises(OSError, match=r"failed \(timed out\)"):
            servers.fetch("small", tmp_path / "file")
    assert not servers.may_have("large")


def test_the_proxy_is_used_unless_the_host_is_exempt(server, tmp_path, monkeypatch):
    monkeypatch.setenv("all_proxy", f"socks5://{server.host}")
    monkeypatch.setenv("http_proxy", server.host)
    SymbolServers(20, 100).fetch("small", tmp_path / "file")
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    SymbolServers(20, 100).fetch("small", tmp_path / "file")
    assert server.asked == [f"http://{server.host}/small", "/small"]
