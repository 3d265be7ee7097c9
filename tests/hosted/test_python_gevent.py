"""Python programs that turn threads into greenlets with gevent."""

import os
import subprocess
import sys

import pytest

from tests.harness import line_of

pytestmark = pytest.mark.usefixtures("green")


@pytest.fixture
def green(project):
    project("python")


def at(marker):
    return line_of("python/green.py", marker)


def command(mode):
    return [sys.executable, "green.py", mode]


def printed(report):
    return [each.text for each in report.output_tail]


@pytest.mark.parametrize("how", ["plain", "probes", "trace", "launch"])
def test_it_prints_what_it_prints_alone(invivo, tmp_path, how):
    given = {"command": command("everywhere"), "timeout_s": 60}
    alone = subprocess.run(given["command"], cwd=tmp_path, capture_output=True, text=True)
    assert (alone.stderr, alone.returncode) == ("", 0)
    if how == "launch":
        invivo.launch(**given, name="green")
        report = invivo.control(target="green", action="wait", timeout_s=60).result.report
    elif how == "probes":
        report = invivo.run(**given, probes=[{"where": at("WEIGH"), "show": ["parcel"]}]).result
        hits = report.probes[0].hits
        assert sorted(each.values[0].text for each in hits) == ["1", "2", "3"]
        assert len({each.thread for each in hits}) == 3
    elif how == "trace":
        report = invivo.run(**given, trace=["weigh"]).result
        assert sorted(each.result.text for each in report.trace.calls) == ["10", "20", "30"]
    else:
        report = invivo.run(**given).result
    assert printed(report) == alone.stdout.splitlines()
    assert (report.exit_status, report.failures, report.notes) == (0, (), ())


def test_a_stop_holds_every_greenlet_and_steps_stay_in_one(invivo):
    probes = [{"where": at("LABEL"), "when": "parcel == 2"}]
    text = invivo.launch(
        command=command("ship_all"), name="green", probes=probes, timeout_s=60
    ).text
    assert text.startswith("stopped: ")
    assert invivo.values("green", "ticks") == invivo.values("green", "ticks")
    for action, marker in [("over", "WAIT"), ("into", "WOKEN"), ("into", "WEIGH")]:
        assert f"{at(marker)} in " in invivo.control(target="green", action=action).text
        assert invivo.values("green", "parcel") == ["2"]
    assert "weigh() = 20" in invivo.control(target="green", action="out").text
    report = invivo.control(target="green", action="continue").result.report
    assert printed(report) == ["[('parcel 1', 10), ('parcel 2', 20), ('parcel 3', 30)]"]


def test_each_greenlet_has_its_own_parents(invivo):
    calls = invivo.run(command=command("ship_all"), trace=["ship", "weigh"]).result.trace.calls
    ships = {each.id: each for each in calls if each.function == "ship"}
    weighs = [each for each in calls if each.function == "weigh"]
    assert [each.parent for each in ships.values()] == [None] * 3
    assert [ships[x.parent].arguments == x.arguments for x in weighs] == [True] * 3


@pytest.mark.parametrize("patches_later", [False, True])
def test_attaching_to_a_server(invivo, start, tmp_path, patches_later):
    expected = start(*command("serve"), cwd=tmp_path).tell("hello")
    env = os.environ | ({"LATE": "1"} if patches_later else {})
    child = start(*command("serve"), cwd=tmp_path, env=env, stderr=subprocess.PIPE)
    for round_number in range(2):
        invivo.attach(target=child.pid, control=True)
        if patches_later and round_number == 0:
            assert child.tell("patch") == "ready"
        # The greenlet is in this call already, and waits.
        invivo.breakpoints(target=child.pid, add=[{"where": at("ANSWER")}])
        print("hello", file=child.stdin, flush=True)
        stop = invivo.control(target=child.pid, action="wait").result.stop
        assert (stop.thread.id, stop.thread.name) == (child.pid, "MainThread")
        assert invivo.values(child.pid, "request") == ['"hello"']
        invivo.detach(target=child.pid)
        assert child.stdout.readline().strip() == expected
    assert child.tell("hello") == expected
    assert (child.communicate(), child.returncode) == (("", ""), 0)


def test_an_idle_server_pauses(invivo, start, tmp_path):
    child = start(*command("serve"), cwd=tmp_path).settled()
    invivo.attach(target=child.pid, control=True)
    assert invivo.control(target=child.pid, action="pause").result.stop.thread.id == child.pid
    invivo.control(target=child.pid, action="continue", timeout_s=0)
    assert child.tell("hello").startswith("hello ")


@pytest.mark.parametrize(("mode", "outcome"), [("survive", "exited"), ("fail", "crashed")])
def test_a_greenlet_that_raises_is_a_failure(invivo, mode, outcome):
    answer = invivo.run(command=command(mode))
    assert (answer.result.outcome, len(answer.result.failures)) == (outcome, 1)
    assert f"{at('LOSE')} in lose" in answer.text
    assert "parcel = 7" in answer.text
