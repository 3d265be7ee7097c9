"""A traced thread's waits end at their deadlines and its transfers are whole, as they are alone."""

import re
import subprocess
import sys
import time

import pytest

from tests.harness import is_running, status_of, until
from tests.survival import RawServer, kill

NEVER = [{"where": "never_called"}]
BLOCKED = 26


@pytest.fixture(scope="module")
def program(build):
    return build("interrupted.c")


@pytest.fixture(scope="module")
def alone(program):
    """What each call returns without a tracer, in each mode."""
    pipes = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "encoding": "utf-8"}
    runs = {mode: subprocess.Popen([program, mode], **pipes) for mode in ("ignored", "handled")}
    results = {mode: results_in(run.communicate()[0]) for mode, run in runs.items()}
    assert results["ignored"]["write"] == "all, intact"
    assert results["handled"]["write"] == "some, intact"
    return results


def results_in(text):
    verdicts = "early|on time|late|intact|garbled|miscounted"
    return dict(re.findall(rf"(\w+): (.+, (?:{verdicts}))", text))


def outcome(child):
    return results_in(child.communicate("\n", timeout=60)[0])


def transfers(results):
    return {call: result for call, result in results.items() if "intact" in result}


@pytest.mark.parametrize("mode", ["ignored", "handled"])
def test_signals_in_a_run_with_a_probe(invivo, program, alone, mode, tmp_path):
    invivo.run(command=["sh", "-c", f"{program} {mode} > results"], probes=NEVER)
    assert results_in((tmp_path / "results").read_text()) == alone[mode]


def test_signals_in_a_static_program(invivo, build, alone, tmp_path):
    static = build("interrupted.c", "-static")
    invivo.run(command=["sh", "-c", f"{static} ignored > results"])
    assert results_in((tmp_path / "results").read_text()) == alone["ignored"]


def test_waits_that_began_before_the_attach(invivo, program, alone, start):
    child = start(program, "ignored")
    time.sleep(1)
    invivo.attach(target=child.pid, control=True)
    assert outcome(child) == alone["ignored"]


def test_pauses(invivo, program, alone, start):
    child = start(program, "quiet").settled(BLOCKED)
    invivo.attach(target=child.pid, control=True)
    for _round in range(3):
        invivo.control(target=child.pid, action="pause")
        invivo.control(target=child.pid, action="continue", timeout_s=0.1)
    assert transfers(outcome(child)) == transfers(alone["ignored"])


def test_a_step_and_a_stack_in_a_transfer(invivo, program, start):
    child = start(program, "quiet", "writev").settled()
    invivo.attach(target=child.pid, control=True)
    for _round in range(2):
        invivo.control(target=child.pid, action="pause")
        assert "in in_writev" in invivo.inspect(target=child.pid).text
        invivo.control(target=child.pid, action="over", timeout_s=0.1)
    print(file=child.stdin, flush=True)
    assert invivo.control(target=child.pid, action="wait").text.startswith("stepped")
    invivo.detach(target=child.pid)
    assert outcome(child) == {"writev": "all, intact"}


def test_a_detach_leaves_the_guardian_to_finish_a_transfer(invivo, program, alone, start):
    child = start(program, "quiet").settled(BLOCKED)
    invivo.attach(target=child.pid, control=True)
    guardian = int(status_of(child.pid, "TracerPid"))
    invivo.control(target=child.pid, action="pause")
    invivo.detach(target=child.pid)
    assert is_running(guardian)
    assert "in in_write" in invivo.inspect(target=child.pid).text
    assert "until its transfer ends" in invivo.refusal("attach", target=child.pid, control=True)
    assert transfers(outcome(child)) == transfers(alone["ignored"])
    until(lambda: not is_running(guardian))


def test_the_servers_death_disturbs_no_call(program, alone, start):
    with RawServer() as server:
        child = start(program, "ignored")
        server.call("attach", target=str(child.pid), control=True)
        guardian = int(status_of(child.pid, "TracerPid"))
        time.sleep(1.5)
        server.call("control", target=str(child.pid), action="pause")
        kill(server, "tree")
    assert outcome(child) == alone["ignored"]
    until(lambda: not is_running(guardian))


@pytest.mark.parametrize("call", ["epoll_wait", "nanosleep", "recv_all"])
def test_a_main_thread_that_frida_borrows(invivo, program, alone, start, call):
    child = start(program, "quiet", call).settled()
    invivo.attach(target=child.pid, control=True)
    time.sleep(1)
    invivo.trace(target=child.pid, functions=["never_called"])
    assert outcome(child) == {call: alone["ignored"][call]}


def test_children_that_exit_beside_a_hot_probe(invivo, build):
    probes = [{"where": "count", "when": "turn < 0"}]
    assert " 0 waits failed" in invivo.run(command=[build("busy_sibling.c")], probes=probes).text


def test_a_flood_of_ignored_signals_starves_no_transfer(invivo, program, start):
    child = start(program, "flood", "terminal").settled()
    invivo.attach(target=child.pid, control=True)
    assert outcome(child) == {"terminal": "all, intact"}


def test_a_flooded_thread_sees_its_own_signal_mask(invivo, build):
    answer = invivo.run(command=[build("flooded.c")], probes=NEVER, timeout_s=60)
    assert "finished with 0 wrong masks" in answer.text


SLEEPS = """
import asyncio, time
async def main():
    print(flush=True)
    began = time.monotonic()
    await asyncio.sleep(5)
    print(time.monotonic() - began)
asyncio.run(main())
"""


@pytest.mark.parametrize("tool", ["attach", "trace"])
def test_a_sleep_of_the_python_thread_that_starts_the_agent(invivo, start, tool):
    child = start(sys.executable, "-c", SLEEPS)
    time.sleep(2)
    arguments = {"control": True} if tool == "attach" else {"functions": ["main"]}
    getattr(invivo, tool)(target=child.pid, **arguments)
    assert 5 <= float(child.stdout.readline()) < 6.9


def test_a_write_of_the_python_thread_that_starts_the_agent(invivo, start):
    script = "import os; print(flush=True); print(os.write(1, b'.' * 999_999), flush=True); input()"
    child = start(sys.executable, "-c", script).settled()
    invivo.attach(target=child.pid, control=True)
    assert child.stdout.readline() == "." * 999_999 + "999999\n"
