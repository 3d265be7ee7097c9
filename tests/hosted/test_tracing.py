"""What traces of Python and of the JVM have of their own."""

import asyncio
import http.server
import json
import subprocess
import sys
import threading
import time

import pytest

from invivo.engines.channel import Channel
from invivo.targets.api.trace_log import TraceLog
from invivo.targets.runtimes.base import agent
from tests.harness import PROGRAMS, gist, status_of, until
from tests.runtimes import PYTHONS, jdk, matrix, python
from tests.survival import RawServer, kill

SCRIPT = PROGRAMS / "python/calls.py"


@pytest.mark.parametrize("version", matrix(PYTHONS))
def test_generators_and_coroutines(invivo, tmp_path, version):
    names = ["double", "count_to", "stubborn", "fetch", "tidy", "Touchy.*"]
    report = invivo.run(command=[python(version), SCRIPT, "suspended"], trace=names).result
    calls = report.trace.calls
    lines = [gist(x).replace(", scale=2, more=tuple(0) [], options={}", "") for x in calls]
    # 3.10 suspends an `await` inside one instruction, where no hook can count it.
    waited = "" if version == "3.10" else "   1 yield"
    assert lines == [
        "double(n=0) → 0",
        "double(n=1) → 2",
        'count_to(n=2) → "counted"   2 yields',
        'stubborn() threw OSError: "thrown in"   1 yield',
        "double(n=1) → 2",
        f'fetch(name="a", fails=False) → "A"{waited}',
        "double(n=2) → 4",
        f"""fetch(name="bb", fails=True) threw KeyError: "'bb'"{waited}""",
        'tidy() threw ValueError: "first"',
        "Touchy.poke(self=<Touchy>) → <Touchy>",
    ]
    assert [x.parent for x in calls[:8]] == [
        *(calls[2].id, calls[2].id, None, None),
        *(calls[5].id, None, calls[7].id, None),
    ]
    assert calls[5].seconds >= 0.009
    engine = "bytecode hooks" if version in ("3.10", "3.11") else "sys.monitoring"
    assert ({x.engine for x in report.trace.functions}, report.exit_status) == ({engine}, 0)
    invivo.trace(target="last", functions=[], export="trace.json")
    phases = [x["ph"] for x in json.loads((tmp_path / "trace.json").read_text())["traceEvents"]]
    spans = 4 if waited else 2
    assert (phases.count("b"), phases.count("e"), phases.count("X")) == (spans, spans, 10 - spans)


@pytest.mark.parametrize("version", ["3.11", "3.13"])
def test_a_flood_is_counted_exactly(invivo, version):
    report = invivo.run(
        command=[python(version), SCRIPT, "flood"], trace=["double"], timeout_s=120
    ).result
    (row,) = report.trace.functions
    assert (report.outcome, row.calls, row.incomplete) == ("exited", 200_000, 0)
    assert row.dropped == row.calls - report.trace.recorded > 0
    assert "dropped" in invivo.events(target=report.pid, kinds=["dropped"]).text


@pytest.mark.parametrize("version", ["3.11", "3.13"])
def test_a_slow_server_does_not_hold_a_flood_to_its_pace(invivo, monkeypatch, version):
    record = TraceLog.record

    def slower_than_the_rate(ledger, call):
        time.sleep(0.001)
        record(ledger, call)

    monkeypatch.setattr(TraceLog, "record", slower_than_the_rate)
    monkeypatch.setattr(agent, "BURST", 1000)
    command = [python(version), "-c", "def f(n): pass\nfor n in range(10_000): f(n)"]
    trace = invivo.run(command=command, trace=["f"], timeout_s=120).result.trace
    assert [(x.calls, x.incomplete) for x in trace.functions] == [(10_000, 0)]
    assert 500 <= trace.recorded < 5000


def test_an_agent_that_is_not_heard_to_its_end(invivo, monkeypatch):
    next_event = Channel.next_event

    async def stalling(channel):
        event = await next_event(channel)
        if event and event["event"] == "leave":
            await asyncio.Event().wait()
        return event

    monkeypatch.setattr(Channel, "next_event", stalling)
    answer = invivo.run(command=[sys.executable, "-c", "def f(): pass\nf(), f()"], trace=["f"])
    assert "was not heard to its end, so its counts may be short" in answer.text


@pytest.mark.parametrize("version", ["3.10", "3.14"])
def test_a_thread_that_runs_already_and_the_servers_death(start, version):
    child = start(python(version), SCRIPT, "worker")
    with RawServer() as server:
        server.call("trace", target=str(child.pid), functions=["double"])
        assert child.tell(4).split()[::2] == ["8", "False"]
        assert "double(n=4, " in server.call("events", kinds=["call"], wait_s=20)
        kill(server, "tree")
    until(lambda: child.tell(5) == "10 True False" and status_of(child.pid, "TracerPid") == "0")
    child.stdin.close()
    assert child.wait(20) == 0


def test_a_fork_is_traced_too(invivo):
    report = invivo.run(command=[sys.executable, SCRIPT, "forked"], trace=["double"]).result
    assert [(x.result.text, x.pid != report.pid) for x in report.trace.calls] == [("42", True)]


def test_what_was_received_and_whether_it_parsed(invivo, cleanup):
    class Handler(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            body = b'{"id": 7}' if self.path == "/good" else b"<html>Bad Gateway</html>"
            self.wfile.write(b"HTTP/1.0 200 OK\r\n\r\n" + body)

    server = cleanup.enter_context(http.server.HTTPServer(("127.0.0.1", 0), Handler))
    threading.Thread(target=server.serve_forever, daemon=True).start()
    cleanup.callback(server.shutdown)
    command = [sys.executable, SCRIPT, "web", f"http://127.0.0.1:{server.server_port}/"]
    calls = invivo.run(command=command, trace=["@json", "@http"]).result.trace.calls
    lines = list(map(gist, calls))
    assert 'http.client.HTTPConnection.putrequest(method="GET", url="/bad") → None' in lines
    assert sum('200, "OK\\r\\n"' in each for each in lines) == 2
    assert 'http.client.HTTPResponse.read(amt=None) → b"<html>Bad Gateway</html>"' in lines
    good, bad = (each for each in lines if each.startswith("json.loads"))
    assert good == r'json.loads(s=b"{\"id\": 7}") → {"id": 7} (parsed)'
    assert "threw JSONDecodeError" in bad
    assert bad.endswith("(did not parse)")


def test_native_code_below_python(invivo):
    code = "import ctypes; ctypes.CDLL('libcjson.so.1').cJSON_Parse(b'[1')"
    calls = invivo.run(command=[sys.executable, "-c", code], trace=["@cjson"]).result.trace.calls
    assert list(map(gist, calls)) == ['cJSON_Parse(text="[1") → nullptr (did not parse)']


def test_the_jvms_loops_recursion_and_libraries(invivo, tmp_path):
    home = jdk("17")
    subprocess.run(
        [home / "bin/javac", "-g", "-d", tmp_path, PROGRAMS / "java/Turns.java"], check=True
    )
    command = [home / "bin/java", "-cp", tmp_path, "Turns"]
    trace = ["drain", "sink", "pick", "Turns.Inner.*", "Integer.toOctalString"]
    report = invivo.run(command=command, trace=trace).result
    assert list(map(gist, report.trace.calls)) == [
        "Turns.drain(n=3) → 0",
        'Turns.sink(n=0) threw IllegalStateException: "bottom"',
        'Turns.sink(n=1) threw IllegalStateException: "bottom"',
        "Turns.sink(n=2) → -1",
        "Turns.sink(n=3) → -1",
        'Turns.pick(n=2) → "two"',
        'Turns.pick(n=1000) → "many"',
        "Turns.Inner.nothing()",
        'Turns.sink(n=0) threw IllegalStateException: "bottom"',
        'Integer.toOctalString(i=8) → "10"',
    ]
