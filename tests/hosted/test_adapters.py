"""Adapters that `invivo.toml` names, and addresses."""

import json
import socket
import sys

import pytest

from tests.harness import PROGRAMS, is_running, require, status_of, until
from tests.survival import RawServer, kill


@pytest.fixture
def configured(session, tmp_path):
    def opened(command, timeout_s=30, more="", **policy):
        table = f"[adapters.own]\ncommand = {json.dumps(list(map(str, command)))}\n{more}"
        (tmp_path / "invivo.toml").write_text(f"limits.engine_timeout_s = {timeout_s}\n{table}")
        return session(**policy)

    return opened


def stand_in(mode):
    return [sys.executable, PROGRAMS / "adapter.py", mode]


def test_lldb_runs_launches_and_steps(configured, tills):
    till, invivo = tills("native"), configured([require("lldb-dap-19")])
    own = {"runtime": "own", "cwd": till.source.parent}
    crash = invivo.run(command=till.command("crash"), **own).text
    assert crash.startswith("crashed: ")
    assert till.at("CHARGE") in crash
    assert "amount = 30" in crash
    assert "hunter2" not in crash
    probes = [{"where": "add", "show": ["n"], "when": "n > 3", "callers": 1}]
    probes.append({"where": "add", "show": ["$return"]})
    report = invivo.run(command=till.command("sum"), probes=probes, **own).result
    assert [hit.values[0].text for hit in report.probes[0].hits] == ["4", "5"]
    assert [each.line for each in report.probes[0].hits[0].callers] == [
        int(till.at("LOOP").partition(":")[2])
    ]
    assert "does not tell results" in report.probes[1].probe.pending
    assert report.exit_status == 0
    probes = [{"where": till.at("LOOP"), "hits": 5}]
    assert (
        "total = 20"
        in invivo.launch(command=till.command("sum"), name="t", probes=probes, **own).text
    )
    invivo.set_value(target="t", expression="total", value="90")
    assert "total = 100 (was 90)" in invivo.control(target="t", action="over").text
    for text in ("`script print(1)`", "accounts.size()", "n = 1"):
        assert invivo.refusal("evaluate", target="t", expressions=[text]).startswith(
            "bad_arguments"
        )
    assert "total 100" in invivo.control(target="t", action="continue").text
    assert till.at("NAP") in invivo.run(command=till.command("nap"), timeout_s=2, **own).text


def test_time_in_an_adapters_condition_is_no_hang(configured, tills):
    till, invivo = tills("native"), configured([require("lldb-dap-19")])
    own = {"runtime": "own", "cwd": till.source.parent, "timeout_s": 3}
    probes = [{"where": "add", "when": "n < 0"}]
    text = invivo.run(command=till.command("rush"), probes=probes, **own).text
    assert text.startswith("exited: status 0")
    assert "0 hits, then taken out" in text


def test_a_process_under_lldb_survives_the_servers_death(
    configured, tills, start, tmp_path, monkeypatch
):
    invivo, child = configured([require("lldb-dap-19")]), start(*tills("native").plain, "serve")
    target = {"target": str(child.pid)}
    assert invivo.values(child.pid, "price", runtime="own") == ["250"]
    monkeypatch.chdir(tmp_path)
    with RawServer() as doomed:
        doomed.call("attach", control=True, runtime="own", **target)
        doomed.call("breakpoints", add=[{"where": "handle"}], **target)
        print("x", file=child.stdin, flush=True)
        assert doomed.call("control", action="wait", **target).startswith("stopped")
        kill(doomed, "tree")
    assert child.stdout.readline() == "250\n"
    until(lambda: status_of(child.pid, "TracerPid") == "0")
    assert child.tell("y") == "250"


def test_an_adapter_is_chosen_by_suffix_and_given_its_settings(configured, tills):
    more = f'suffixes = [".py"]\nlaunch.python = {json.dumps(sys.executable)}'
    till, invivo = tills("python"), configured([sys.executable, "-m", "debugpy.adapter"], more=more)
    probes = [{"where": f"{till.source}:{till.at('PRINT').partition(':')[2]}", "hits": 2}]
    answer = invivo.launch(command=[till.source, "sum"], name="t", probes=probes, timeout_s=60)
    assert (answer.result.launched.runtime, "total = 6" in answer.text) == ("own", True)
    pid = answer.result.stop.pid
    invivo.detach(target="t", kill=True)
    until(lambda: not is_running(pid))


@pytest.mark.parametrize("order", ["early", "late"])
def test_initialized_before_or_after_the_reply_to_launch(configured, order):
    invivo = configured(stand_in(order))
    report = invivo.run(
        command=["x", "a", "{cwd}"], runtime="own", probes=[{"where": "x.z:1"}]
    ).result
    assert (report.exit_status, report.output_tail[0].text) == (4, "a {cwd}")


@pytest.mark.parametrize(
    ("command", "said"),
    [
        (
            stand_in("dies"),
            "engine_failed: the adapter `own` has gone away: it exited with status 1; no licence",
        ),
        (stand_in("stalls"), "outcome_unknown: the adapter `own` did not answer `launch` in 2 s"),
        (
            stand_in("babbles"),
            "engine_failed: the adapter `own` has gone away: it does not speak DAP",
        ),
        (
            ["sleep", "{port}"],
            "outcome_unknown: the adapter `own` did not answer `initialize` in 2 s",
        ),
        (["no-such-adapter"], "engine_missing: the adapter `own` has no program no-such-adapter"),
    ],
)
def test_an_adapter_that_fails(configured, command, said):
    invivo = configured(command, timeout_s=2)
    assert invivo.refusal("launch", command=["x"], runtime="own").startswith(said)
    assert "open targets: none" in invivo.status().text


def test_no_adapter_runs_under_read_only(configured, start):
    child = start("sh", "-c", "echo ready; cat")
    invivo = configured(stand_in("early"), read_only=True)
    assert invivo.refusal("inspect", target=child.pid, runtime="own").startswith("unsupported")


@pytest.mark.parametrize("scheme", ["dap", "jdwp"])
def test_addresses_that_lead_nowhere(configured, free_port, scheme):
    invivo = configured(["unused"], timeout_s=6)
    assert invivo.refusal("inspect", target=f"{scheme}://127.0.0.1:{free_port}").startswith(
        "not_found: nothing listens"
    )
    assert invivo.refusal("inspect", target=f"{scheme}://127.0.0.1").startswith("bad_arguments")
    with socket.create_server(("127.0.0.1", 0)) as silent:
        url = f"{scheme}://127.0.0.1:{silent.getsockname()[1]}"
        assert invivo.refusal("attach", target=url, control=True).startswith("busy")
