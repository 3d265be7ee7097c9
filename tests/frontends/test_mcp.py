"""The server, under the official client."""

import http.client
import json
import os
from contextlib import asynccontextmanager

import httpx2
import pytest
from mcp.client.streamable_http import streamable_http_client

from tests.harness import is_running, until


@pytest.mark.parametrize("mode", ["auto", "legacy"])
def test_the_default_toolset(serve, mode):
    tools = {each.name: each for each in serve(mode=mode).list_tools()}
    assert {"run", "verify", "inspect", "evaluate"} <= tools.keys()
    assert "read_memory" not in tools
    assert tools["inspect"].annotations.read_only_hint
    # With `calls`, it runs the program's code.
    assert not tools["evaluate"].annotations.read_only_hint
    assert not tools["evaluate"].annotations.destructive_hint
    assert tools["run"].annotations.destructive_hint
    listed = [each.model_dump(by_alias=True, exclude_none=True) for each in tools.values()]
    assert len(json.dumps(listed, separators=(",", ":")).encode()) <= 12_000


def test_a_removed_tool_is_neither_listed_nor_callable(serve):
    invivo = serve("--read-only", "--deny", "symbols", "--toolsets", "debug,expert")
    names = {each.name for each in invivo.list_tools()}
    assert "read_memory" in names
    assert names.isdisjoint({"run", "verify", "symbols"})
    assert "--read-only" in invivo.refusal("run", command=["true"])
    assert "--deny symbols" in invivo.refusal("symbols", target="1")


def test_errors_are_text_with_a_code_and_a_next_step(serve):
    invivo = serve()
    assert (
        invivo.refusal("status", verbose=True)
        == "bad_arguments: `verbose` is unknown. Call status()."
    )
    assert invivo.refusal("nothing").startswith("not_found: there is no tool `nothing`. Use one of")
    assert invivo.events(cursor=None).data is None


def test_structured_answers(serve, build):
    invivo = serve("--structured")
    data = invivo.run(command=[build("bank.cpp")]).data
    assert (data["schemaVersion"], data["ok"], data["tool"]) == (1, True, "run")
    assert data["result"]["failures"][0]["threads"][0]["frames"][0]["line"] == 14
    failed = invivo.begin("inspect", target="r9").result().data
    assert (failed["ok"], failed["error"]["code"]) == (False, "not_found")


def test_a_programs_streams_are_not_the_protocols(serve, native):
    invivo = serve()
    forged = '{"jsonrpc":"2.0","id":1,"result":{}}'
    text = invivo.run(command=["sh", "-c", f"echo '{forged}'; cat"], timeout_s=1.5).text
    assert text.startswith("hung: waiting for input")
    assert f"  | {forged}" in text
    assert len(invivo.progress) >= 2


def test_cancellation_reaches_the_program(serve, native):
    invivo = serve()
    running = invivo.begin("run", command=["sleep", "600"])
    pid = invivo.events(kinds=["start"], wait_s=20).text.splitlines()[1].split()[1]
    running.cancel()
    until(lambda: not is_running(pid))
    assert invivo.run(command=["true"]).text.startswith("exited: status 0")


def test_a_deadlock_over_http(connect, http_server, build, start):
    @asynccontextmanager
    async def transport():
        headers = {"Authorization": f"Bearer {http_server.token}"}
        async with (
            httpx2.AsyncClient(headers=headers, timeout=60) as client,
            streamable_http_client(http_server.url, http_client=client) as streams,
        ):
            yield streams

    invivo, child = connect(transport()), start(build("deadlock.c")).settled()
    until(lambda: invivo.inspect(target=child.pid).text.startswith("deadlock: 2 threads"))


@pytest.mark.parametrize(
    ("headers", "status"),
    [
        ({"Authorization": ""}, 401),
        ({"Authorization": "Bearer wrong"}, 401),
        ({"Host": "attacker.example"}, 421),
        ({"Origin": "http://attacker.example"}, 403),
        ({"Origin": "http://localhost:1"}, 403),
    ],
)
def test_http_refuses_strangers(http_server, headers, status):
    connection = http.client.HTTPConnection("127.0.0.1", http_server.port)
    connection.request(
        "POST", "/mcp", "{}", {"Authorization": f"Bearer {http_server.token}", **headers}
    )
    assert connection.getresponse().status == status
    connection.close()


def test_the_command_line_can_use_a_running_server(http_server, cli, build, start):
    child = start(build("zoo.cpp", "-fno-rtti"))

    def call(tool, *flags, env=None, **arguments):
        return cli(
            "call", tool, json.dumps(arguments), "--connect", http_server.url, *flags, env=env
        )

    assert call("attach", target=child.pid, name="动物园").returncode == 0
    assert call("evaluate", target="动物园", expressions=["state"]).stdout.startswith("state = 17")
    assert json.loads(call("inspect", "--json", target="r5").stdout)["error"]["code"] == "not_found"
    refused = call("status", env={**os.environ, "INVIVO_TOKEN": "wrong"})
    assert (refused.returncode, refused.stderr.partition(":")[0]) == (2, "permission_denied")


def test_the_token_goes_with_the_server(http_server, cli, home):
    assert cli("call", "events", "--connect", http_server.url).returncode == 0
    http_server.terminate()
    assert (http_server.wait(), http_server.stderr.read().count("\n")) == (0, 1)
    assert list(home.glob("*.token")) == []


def test_a_port_in_use(http_server, cli):
    ran = cli("serve", "--transport", "streamable-http", "--port", http_server.port)
    assert ran.stderr.startswith("busy: cannot listen")
