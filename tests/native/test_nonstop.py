"""A hit that does not stop the program stops only its own thread, and changes nothing."""

import re
import subprocess

import psutil
import pytest

from tests.harness import line_of, status_of, until
from tests.native.tracing import is_unhooked

INSTRUCTIONS = (
    *("LOAD", "IMMEDIATE", "SHORT", "NEAR", "JUMP"),
    *("CALL", "INDIRECT", "SYSCALL", "REPEATED"),
)
TOTAL = sum(range(2000))


def at(marker):
    return line_of("bystanders.c", marker)


def counts(text):
    found = re.findall(r"^probe \d+ .*: ([\d,]+) hits?", text, re.MULTILINE)
    return [int(each.replace(",", "")) for each in found]


@pytest.fixture
def program(build):
    return build("bystanders.c")


@pytest.fixture
def run(invivo, program):
    return lambda mode, *probes: invivo.run(command=[program, mode], probes=list(probes)).text


@pytest.mark.parametrize(("when", "hits"), [("step == 0", 0), ("step == 3", 8)])
def test_each_kind_of_instruction_is_executed_once(run, program, when, hits):
    alone = subprocess.run([program, "instructions"], capture_output=True, text=True).stdout
    text = run("instructions", *({"where": at(x), "when": when, "hits": 8} for x in INSTRUCTIONS))
    assert alone.strip() in text
    assert counts(text) == [hits] * len(INSTRUCTIONS)


def test_hits_are_counted_exactly_and_stop_no_other_thread(run):
    text = run("threads", {"where": "work", "when": "number % 100 == 0", "show": ["number"]})
    assert counts(text) == [60]
    assert f"total {3 * TOTAL}" in text
    # A page fault can make it wait too.
    assert int(re.search(r"stops (\d+)", text)[1]) < 10


def test_hits_before_the_one_that_acts_are_counted_beside_other_probes(run):
    late, never = ({"where": "work", "hits": each, "show": ["1"]} for each in (5998, 7000))
    text = run("threads", late, never, {"where": "work", "when": "number < 0"})
    assert counts(text) == [6000, 6000, 0]


def test_a_probe_stops_at_its_hit_over_all_processes(invivo, program, tmp_path):
    (tmp_path / "go").touch()
    probes = [{"where": "work", "hits": 2001}]
    text = invivo.launch(command=[program, "forks"], name="app", probes=probes).text
    assert text.startswith("stopped: probe 1, hit 2001")
    assert "number = -2" in text


def test_threads_that_are_stepped_in_place_lose_no_hit(run):
    assert counts(run("calling", {"where": at("GETPID"), "hits": 1000})) == [600]


def test_a_hit_is_read_though_another_thread_ends_the_process(run):
    text = run("exiting", {"where": "work", "show": ["number", "step"]})
    assert text.startswith("exited: status 0")
    assert re.search(r"1 +77 +3", text)


def test_a_watch_that_logs_stops_no_other_thread(run):
    text = run("threads", {"changes": "written"})
    assert counts(text)[0] >= 5
    assert int(re.search(r"stops (\d+)", text)[1]) < 4


def test_a_hit_shows_the_values_that_its_condition_saw(invivo, program):
    probes = [{"where": "work", "when": "flag == 1", "show": ["flag"]}]
    (log,) = invivo.run(command=[program, "racing"], probes=probes).result.probes
    assert {hit.values[0].text for hit in log.hits} == {"1"}


def test_a_signal_handler_sees_only_the_programs_code_and_doubles_no_hit(run):
    probes = [{"where": at(each), "show": ["1"]} for each in ("FAULT", "DIVIDE")]
    text = run("signals", *probes, {"where": "work", "when": "number % 40 == 0", "show": ["1"]})
    assert counts(text) == [1, 1, 50]
    assert "strays 0" in text
    assert f"total {TOTAL}" in text


def test_a_stop_stops_every_thread_and_leaves_the_code_clean(invivo, program):
    probes = [{"where": "work", "when": "number == 1500"}]
    stop = invivo.launch(command=[program, "threads"], name="app", probes=probes).result.stop
    threads = psutil.Process(stop.pid).threads()
    assert {status_of(each.id, "State")[0] for each in threads} == {"t"}
    assert is_unhooked(stop.pid)


def test_a_fork_gets_a_condition_that_has_changed(invivo, program, tmp_path):
    probes = [{"where": "work", "when": "number == -3"}]
    invivo.launch(command=[program, "forks"], name="app", probes=probes, timeout_s=0)
    until(lambda: "forked" in invivo.events(target="app").text)
    invivo.breakpoints(target="app", remove=[1], add=[{"where": "work", "when": "number == -2"}])
    (tmp_path / "go").touch()
    assert "number = -2" in invivo.control(target="app", action="wait").text


def sleepers(pid):
    """How often each thread but the main one has slept."""
    tids = [each.id for each in psutil.Process(pid).threads() if each.id != pid]
    return lambda: [status_of(tid, "voluntary_ctxt_switches") for tid in tids]


@pytest.mark.parametrize("way", ["probe", "inspect", "trace"])
def test_threads_in_timed_waits_and_transfers_are_not_stopped(invivo, start, program, way):
    child = start(program, "serve").settled(blocked=3)
    switches = sleepers(child.pid)
    before = switches()
    invivo.attach(target=child.pid, control=True)
    if way == "trace":
        invivo.trace(target=child.pid, functions=["work"])
    else:
        invivo.breakpoints(target=child.pid, add=[{"where": "work", "show": ["1"], "stop": False}])
    assert child.tell("work") == "total 1"
    if way == "inspect":
        text = invivo.inspect(target=child.pid).text
        assert "in waiter" in text
        assert "in writer" in text
    invivo.detach(target=child.pid)
    assert switches() == before
    assert {status_of(x.id, "TracerPid") for x in psutil.Process(child.pid).threads()} == {"0"}
    until(lambda: is_unhooked(child.pid))
    assert (child.tell("wake"), child.tell("drain")) == ("ready 1", f"wrote {1 << 20}")


def test_a_detach_lets_a_launched_programs_thread_go_once_it_has_woken(invivo, program):
    pid = int(invivo.launch(command=[program, "ticking"], timeout_s=0).result.launched.address)
    until(lambda: "ready" in invivo.events(target=pid).text)
    invivo.breakpoints(target=pid, add=[{"where": "woken", "when": "step == 0"}])
    invivo.detach(target=pid)
    until(lambda: {status_of(x.id, "TracerPid") for x in psutil.Process(pid).threads()} == {"0"})
    assert is_unhooked(pid)


def test_a_thread_that_was_left_asleep_hits_a_probe_when_it_wakes(invivo, start, program):
    child = start(program, "serve").settled(blocked=3)
    invivo.attach(target=child.pid, control=True)
    invivo.breakpoints(target=child.pid, add=[{"where": "woken"}])
    invivo.inspect(target=child.pid)
    print("wake", file=child.stdin, flush=True)
    assert "in woken" in invivo.control(target=child.pid, action="wait").text
    invivo.detach(target=child.pid)
    assert child.stdout.readline() == "ready 1\n"
