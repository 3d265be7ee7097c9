"""What is Go's own."""

import os
import signal
import subprocess

import psutil
import pytest

from invivo.core.state import state_folder
from invivo.core.storage import Storage
from invivo.engines.dap.client import DapClient
from invivo.targets.common.archive import Archive
from invivo.targets.native.linux import hangs
from tests.harness import PROGRAMS, ROOT, line_of, require, status_of, until
from tests.survival import code_of

INDEX = line_of("go/shop.go", "INDEX")


def test_go_test(invivo, project):
    project("go")
    answer = invivo.run(command=[require("go"), "test", "./..."], timeout_s=150)
    assert answer.text.startswith(
        "crashed: panic: runtime error: index out of range [2] with length 2"
    )
    assert INDEX in answer.text
    assert "skip = 2" in answer.text
    assert 'shop.Item {Name = "tea", Cents = 3}' in answer.text
    assert "[running]" not in answer.text
    assert len(answer.text) < 1500


def test_a_cached_test_runs_again_for_its_probes(invivo, project, tmp_path):
    project("go")
    command = [require("go"), "test", "-run", "Passes", "."]
    subprocess.run(command, cwd=tmp_path, check=True)
    blank = f"shop.go:{int(INDEX.partition(':')[2]) - 1}"
    answer = invivo.launch(command=command, name="t", probes=[{"where": blank}], timeout_s=150)
    assert f"{INDEX} in shop.Cheapest" in answer.text
    assert invivo.values("t", "items[0:1]", "len(items[0].Name)") == [
        '[shop.Item {Name = "tea", Cents = 3}]',
        "3",
    ]
    assert invivo.refusal(
        "set_value", target="t", expression="items[0].Name", value='"x"'
    ).startswith("unsupported")
    assert invivo.values("t", "Sample") == ["shop.Code(2) [0, 2]"]
    assert invivo.control(target="t", action="continue", timeout_s=60).text.startswith(
        "exited: status 0"
    )


def test_go_run_and_the_runtimes_own_deadlock_report(invivo, tills):
    till = tills("go")
    text = invivo.run(
        command=["go", "run", "till.go", "stuck"], cwd=till.source.parent, timeout_s=150
    ).text
    assert text.startswith("crashed: deadlock: 2 goroutines wait for each other: all goroutines")
    goroutines = invivo.inspect(target="last").text
    assert till.at("TRANSFER") in goroutines
    assert till.at("AUDIT") in goroutines


def test_a_plain_run_has_no_tracer_until_goroutines_panic_together(invivo, runtimes, put, tmp_path):
    put(
        "main.go",
        'package main\nimport "os"\n'
        "func fail(share int) { _ = 100 / share }\n"
        "func main() {\n"
        '    status, _ := os.ReadFile("/proc/self/status")\n'
        '    os.WriteFile("status", status, 0o600)\n'
        "    for i := 0; i < 8; i++ { go fail(0) }\n"
        "    select {}\n"
        "}\n",
    )
    answer = invivo.run(command=["go", "run", "main.go"], timeout_s=120)
    assert "TracerPid:\t0\n" in (tmp_path / "status").read_text()
    assert answer.text.startswith("crashed: panic: runtime error: integer divide by zero")
    assert "share = 0" in answer.text


def test_a_loop_that_gets_little_time_is_still_busy(invivo, tills, monkeypatch):
    """Go moves it from thread to thread, so each of them is asleep at times."""
    # As on a loaded machine, its share of a core does not decide.
    monkeypatch.setattr(hangs, "_BUSY_PERCENT", 1000)
    assert invivo.run(command=tills("go").command("spin"), timeout_s=3).text.startswith(
        "hung: busy"
    )


def test_without_delve(invivo, tills, monkeypatch, tmp_path, start):
    till = tills("go")
    kept = (x for x in os.environ["PATH"].split(os.pathsep) if not os.path.exists(f"{x}/dlv"))
    monkeypatch.setenv("PATH", os.pathsep.join(kept))
    monkeypatch.setenv("GOBIN", str(tmp_path))
    refusal = invivo.refusal(
        "launch", command=till.command("sum"), probes=[{"where": till.at("ADD")}]
    )
    assert refusal.startswith("engine_missing: Delve is missing. Run `go install ")
    child = start(*till.plain, "serve")
    assert "these are native stacks: Delve is missing" in invivo.inspect(target=child.pid).text
    text = invivo.run(command=till.command("throw")).text
    assert text.startswith("exited: status 0")


def test_a_stripped_program_gives_its_printed_panic(invivo, tills, tmp_path):
    till = tills("go")
    subprocess.run(
        ["go", "build", "-ldflags=-s -w", "-o", tmp_path / "bare", till.source], check=True
    )
    text = invivo.run(command=["./bare", "crash"]).text
    assert text.startswith("crashed: panic: runtime error: invalid memory address")
    assert till.at("CHARGE") in text
    assert "built without debug information" in text


def test_a_headless_delve(invivo, tills, cleanup, start, free_port):
    till, url = tills("go"), f"dap://127.0.0.1:{free_port}"
    child = start(*till.plain, "serve")
    flags = ["--headless", "--accept-multiclient", f"--listen=127.0.0.1:{free_port}"]
    delve = cleanup.enter_context(
        subprocess.Popen(["dlv", "attach", str(child.pid), *flags], stdout=subprocess.PIPE)
    )
    cleanup.callback(delve.kill)
    assert delve.stdout.readline().startswith(b"API server listening")
    invivo.attach(target=url, name="far", control=True)
    assert "process dap://" in invivo.status().text
    invivo.breakpoints(target="far", add=[{"where": till.at("SERVE")}])
    print("x", file=child.stdin, flush=True)
    assert 'line = "x"' in invivo.control(target="far", action="wait").text
    invivo.detach(target="far")
    assert child.stdout.readline() == "250\n"
    assert child.tell("y") == "250"


@pytest.mark.parametrize("how", [signal.SIGKILL, signal.SIGSTOP])
def test_a_delve_that_dies_or_stalls(session, tills, start, tmp_path, how):
    (tmp_path / "invivo.toml").write_text("[limits]\nengine_timeout_s = 6")
    invivo, child = session(), start(*tills("go").plain, "serve")
    invivo.attach(target=child.pid, control=True)
    delve = psutil.Process(int(status_of(int(status_of(child.pid, "TracerPid")), "Tgid")))
    delve.send_signal(how)
    refusal = invivo.refusal("evaluate", target=child.pid, expressions=["price"])
    assert (
        "Delve has gone away" if how is signal.SIGKILL else "outcome_unknown: Delve did not answer"
    ) in refusal
    if how is signal.SIGSTOP:
        delve.resume()
        assert invivo.values(child.pid, "price") == ["250"]
    assert child.tell("x") == "250"


def test_a_step_that_another_goroutine_interrupts_leaves_nothing_behind(invivo, start, tmp_path):
    source = PROGRAMS / "ticker.go"
    subprocess.run(["go", "build", "-gcflags=-N -l", "-o", tmp_path / "ticker", source], check=True)
    child = start(tmp_path / "ticker")
    code, target = code_of(child.pid), {"target": child.pid}
    invivo.attach(control=True, **target)
    invivo.breakpoints(add=[{"where": "ticker.go:24"}], **target)
    print("x", file=child.stdin, flush=True)
    invivo.control(action="wait", **target)
    until(lambda: "ticker.go:23" in invivo.control(action="over", **target).text)
    invivo.breakpoints(add=[{"where": "main.tick"}], **target)
    # This step waits for input, so the ticker gets to its breakpoint first.
    assert "main.tick" in invivo.control(action="over", **target).text
    assert invivo.refusal("control", action="over", **target).startswith("busy: Delve is in the")
    invivo.detach(**target)
    assert code_of(child.pid) == code
    assert (child.stdout.readline(), child.tell("y")) == ("x\n", "y")


def test_the_report_of_an_attached_program_is_replayed_as_go(invivo, tills, start):
    script = 'echo ready; exec "$0" nap'
    child = start("sh", "-c", script, *tills("go").plain)
    until(
        lambda: psutil.Process(child.pid).name() == "till" and status_of(child.pid, "Threads") > "2"
    )
    invivo.attach(target=child.pid, control=True)
    child.terminate()
    report = invivo.control(target=child.pid, action="wait").result.report
    assert Archive(Storage(state_folder(), 1 << 30), ROOT).get(report.id).invocation().with_runtimes


def test_a_pause_inside_a_signal_handler_is_tried_again(invivo, tills, monkeypatch):
    """Few pauses meet the handler, so the first is given the stack that Delve reports there."""
    stack = [{"name": "runtime.sigtramp", "id": 1}, {"name": "???", "id": 2, "line": -1}]
    request, unused = DapClient.request, [stack]

    async def answer(client, command, /, **arguments):
        found = await request(client, command, **arguments)
        if unused and any(each["name"] == "main.spin" for each in found.get("stackFrames", ())):
            return {"stackFrames": unused.pop()}
        return found

    monkeypatch.setattr(DapClient, "request", answer)
    assert "in main.spin" in invivo.run(command=tills("go").command("spin"), timeout_s=3).text
    assert not unused
