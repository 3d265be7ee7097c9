"""The loops of busy programs in C++ and Rust, also optimised and at the end of a chain."""

import psutil
import pytest

from invivo.targets.api.model import LoopKind
from tests.harness import PROGRAMS, line_of, until

pytestmark = pytest.mark.exhaustive


def sampled(invivo, child, **options):
    """The first answer that has a loop, and that loop."""

    def look():
        answer = invivo.inspect(target=child.pid, **options)
        return next(((answer, x.loop) for x in answer.result.stacks.threads if x.loop), None)

    return until(look, 60)


@pytest.mark.parametrize(
    ("source", "flag", "mode", "marker", "unchanged", "is_stuck"),
    [
        ("loops.cpp", "-O0", "blanks", "BLANKS", "at = 7   length = 13", True),
        ("loops.cpp", "-O0", "helper", "HELPER", "at = 3   limit = 12", True),
        ("loops.cpp", "-O0", "fields", "SCAN", "pos = 4   text.size() = 9   password = <r", True),
        ("loops.cpp", "-O0", "ring", "RING", "node->next = 0x", True),
        ("loops.cpp", "-O0", "narrow", "NARROW", "limit = 12", False),
        ("loops.cpp", "-O0", "slow", "SLOW", "total = ", False),
        ("loops.cpp", "-O0", "joined", "HELPER", "at = 3", True),
        ("loops.cpp", "-O2", "helper", "HELPER", "at = 3", False),
        ("loops.rs", "-Copt-level=0", "scan", "SCAN", "self.pos = 4   self.bytes.len() = 9", True),
        ("loops.rs", "-Copt-level=2", "scan", "SCAN", "self.pos = 4", True),
        ("loops.rs", "-Copt-level=0", "halve", "HALVE", "low = 5   high = 6", True),
    ],
)
def test_the_loop_and_its_variables(
    invivo, build, start, source, flag, mode, marker, unchanged, is_stuck
):
    answer, loop = sampled(invivo, start(build(source, flag), mode))
    assert f"{source}:{loop.frame.line}" == line_of(source, marker), answer.text
    assert f"samples: {unchanged}" in answer.text
    assert loop.is_stuck == is_stuck, answer.text


@pytest.mark.parametrize(
    ("mode", "kind", "function"),
    [("recursion", LoopKind.RECURSION, "fib"), ("jump", LoopKind.FUNCTION, "jump")],
)
def test_a_busy_thread_without_a_loop(invivo, build, start, mode, kind, function):
    _answer, loop = sampled(invivo, start(build("loops.cpp", "-O0"), mode))
    assert (loop.kind, loop.frame.function, loop.is_stuck) == (kind, function, False)


def test_a_busy_child(invivo, build, start, cleanup):
    parent = start(build("loops.cpp", "-O0"), "child")
    cleanup.callback(until(psutil.Process(parent.pid).children)[0].kill)
    expected = f"loops without progress at {line_of('loops.cpp', 'BLANKS')}"
    assert expected in sampled(invivo, parent)[0].text.replace(f"{PROGRAMS}/", "")
    run = invivo.run(command=[build("loops.cpp", "-O0"), "child"], timeout_s=1)
    assert expected in run.text.replace(f"{PROGRAMS}/", "")


def test_without_a_pause_nothing_is_stopped(invivo, build, start):
    child = start(build("loops.cpp", "-O0"), "blanks")
    assert invivo.inspect(target=child.pid, pause=False).result.stacks.stopped_ms is None
