"""A thread that is busy in a loop. That loop calls a helper, and has a short loop inside it."""

import pytest

from invivo.targets.common.loops import sampling
from tests.harness import ON_WINDOWS, is_debugged, until

pytestmark = [pytest.mark.slow, pytest.mark.needs("inspect")]


def unchanged(loop):
    return {each.name: each.text for each in loop.unchanged}


def changing(loop):
    return {each.value.name for each in loop.changing}


@pytest.mark.above_the_runtimes
def test_a_busy_loop_is_named_with_what_does_not_change(invivo, till, supports):
    answer = invivo.run(command=till.command("stall"), timeout_s=3)
    assert answer.text.startswith("hung: busy"), answer.text
    loop = answer.result.failures[0].threads[0].loop
    assert loop, answer.text
    assert f"unchanged in {loop.compared} samples: at = 7" in answer.text
    assert "tries" in changing(loop)
    assert f" at {till.at('STALL')} in " in invivo.inspect(target=answer.result.id).text
    # Python's globals take its agent, which a run loads only through Linux's port.
    if till.runtime != "python" or (supports("control by pid") and not ON_WINDOWS):
        assert f"loops without progress at {till.at('STALL')} in " in answer.text
        assert unchanged(loop)["price"] == "250"
        assert "timeout_s" not in answer.text


def test_a_busy_loop_of_a_process_that_runs_on(invivo, till, start):
    child = start(*till.plain, "stall")

    def sampled():
        threads = invivo.inspect(target=child.pid).result.stacks.threads
        return next((each.loop for each in threads if each.loop), None)

    loop = until(sampled)
    assert f"{till.source.name}:{loop.frame.line}" == till.at("STALL")
    if till.runtime == "jvm":
        assert [each.name for each in loop.unknown] == ["at", "price"]
        assert not loop.is_stuck
    else:
        assert unchanged(loop)["at"] == "7"
        assert "tries" in changing(loop)
    assert child.poll() is None
    assert not is_debugged(child.pid)


@pytest.mark.exhaustive
def test_a_busy_loop_that_gets_on_may_only_be_slow(invivo, till):
    answer = invivo.run(command=till.command("spin"), timeout_s=3)
    loop = answer.result.failures[0].threads[0].loop
    assert loop.frame.function.endswith("spin")
    # Delve does not show a variable while the goroutine is on the line that declares it.
    assert "turns" in changing(loop) | {each.name for each in loop.unknown}
    assert not loop.is_stuck
    assert "raise `timeout_s`" in answer.text


@pytest.mark.exhaustive
@pytest.mark.needs("control")
def test_a_busy_loop_under_control(invivo, till, stopped):
    stopped("stall", {"where": "stall"})
    assert not any(each.loop for each in invivo.inspect(target="till").result.stacks.threads)
    invivo.control(target="till", action="continue", timeout_s=0.5)
    until(lambda: f"progress at {till.at('STALL')}" in invivo.inspect(target="till").text)


@pytest.mark.exhaustive
@pytest.mark.needs("control")
def test_a_process_that_waits_is_not_sampled(invivo, till, server, monkeypatch):
    monkeypatch.delattr(sampling, "sample")
    assert "main" in invivo.inspect(target=server.settled().pid).text
    invivo.launch(command=till.command("nap"), name="till", probes=[{"where": "nap"}], timeout_s=60)
    invivo.control(target="till", action="continue", timeout_s=2)
    assert till.at("NAP") in invivo.inspect(target="till").text
