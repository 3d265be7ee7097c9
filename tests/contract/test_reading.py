"""A process that was not prepared for invivo."""

import pytest

from tests.harness import is_debugged, until

pytestmark = pytest.mark.needs("inspect")


@pytest.mark.every_version
def test_stacks_of_a_process_that_runs_on(invivo, till, start):
    child = start(*till.plain, "serve")
    answer = invivo.inspect(target=child.pid)
    assert answer.result.target.runtime == till.runtime
    assert f"{till.source.name}:" in answer.text
    assert "main" in answer.text
    assert child.tell("ping") == "250"
    assert not is_debugged(child.pid)


@pytest.mark.every_version
@pytest.mark.needs("lock waits")
def test_who_waits_for_a_lock_and_where(invivo, till, start):
    child = start(*till.plain, "deadlock")

    def both_wait():
        text = invivo.inspect(target=child.pid).text
        return till.at("TRANSFER") in text and till.at("AUDIT") in text and "waits for" in text

    until(both_wait)


@pytest.mark.needs("deadlock cycles")
@pytest.mark.every_version
def test_a_deadlock_names_its_locks(invivo, till, start):
    child = start(*till.plain, "deadlock")
    until(lambda: invivo.inspect(target=child.pid).text.startswith("deadlock: 2 "))
    text = invivo.inspect(target=child.pid).text
    assert "holds first, waits for second" in text
    assert "holds second, waits for first" in text


@pytest.mark.needs("globals without control")
def test_a_global_needs_no_control(invivo, server):
    assert invivo.values(server.pid, "price") == ["250"]


def test_a_thread_that_is_not_there(invivo, server):
    assert invivo.refusal("inspect", target=server.pid, thread=999999999).startswith("not_found")
