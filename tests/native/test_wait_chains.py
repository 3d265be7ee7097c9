"""Waits that lead out of a process, in `inspect` and in `run`."""

import os
import signal
import sys

import pytest

from tests.harness import PROGRAMS, until

PARENT = [sys.executable, PROGRAMS / "undrained.py"]
FLOOD = ["head", "-c", "1000000", "/dev/zero"]
NAP = "import time\ndef doze(minutes):\n    time.sleep(60 * minutes)\ndoze(7)\n"


@pytest.fixture
def family(start, cleanup):
    def started(*command):
        parent = start(*PARENT, *command)
        cleanup.callback(os.kill, int(parent.first_line), signal.SIGKILL)
        return parent.pid, int(parent.first_line)

    return started


def test_a_child_that_fills_the_pipe_of_a_waiting_parent(invivo, family):
    parent, child = family(*FLOOD)
    text = until(lambda: (x := invivo.inspect(target=parent).text).startswith("deadlock") and x)
    assert text.startswith("deadlock: 2 processes wait for each other")
    assert f"to a full pipe, waits for process {parent}" in text
    assert f"process {child} (head -c" in text
    assert "undrained.py:10 in collect" in text
    ran = invivo.run(command=[*PARENT, *FLOOD], timeout_s=1.5).text
    assert ran.startswith("hung: deadlock: 2 processes wait for each other")
    assert "undrained.py:10 in collect" in ran


def test_the_chain_ends_in_the_child_with_its_values(invivo, family, tmp_path):
    (nap := tmp_path / "nap.py").write_text(NAP)
    parent, child = family(sys.executable, nap)
    text = until(lambda: "minutes = 7" in (x := invivo.inspect(target=parent).text) and x)
    assert text.startswith(f"the main thread waits for process {child}")
    assert [each.address for each in invivo.status().result.targets] == [str(parent)]
    assert text.index("nap.py:3 in doze") < text.index("undrained.py:10 in collect")
    ran = invivo.run(command=[*PARENT, sys.executable, nap], timeout_s=1.5)
    assert ran.text.startswith("hung: the main thread waits for process ")
    assert ran.text.index("nap.py:3 in doze") < ran.text.index("undrained.py:10 in collect")
    assert invivo.values(ran.result.id, "minutes") == ["7"]


def test_a_dump_answers_for_the_thread_that_is_the_cause(invivo, build):
    report = invivo.run(command=[build("deadlock.c")], timeout_s=0.5, dump=True).result
    cause = report.failures[0].threads[0]
    assert cause.name == "transfer"
    assert invivo.evaluate(target=report.id, expressions=["1"]).result.thread == cause.id
