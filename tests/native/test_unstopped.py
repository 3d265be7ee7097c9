"""Threads that a stop would disturb are read without one, and show what a stop would show."""

import dataclasses
import os

import pytest

from invivo.core.values import Status
from invivo.engines.ptrace import brief_stop
from invivo.engines.ptrace.blocked_calls import would_notice_a_stop
from invivo.targets.native.linux import snapshot
from tests.harness import status_of, until

WITH_RBP = "-O2", "-fno-omit-frame-pointer"
HARDENED = "-fstack-clash-protection", "-fcf-protection", "-fno-plt"
# A frame of varying size that several places on the stack would fit.
AMBIGUOUS = {"ambiguous", "switched"}


def variation(*arguments):
    return pytest.param(*arguments, marks=pytest.mark.exhaustive)


def tids_of(child):
    return [int(each) for each in os.listdir(f"/proc/{child.pid}/task")]


def waiting(child):
    until(lambda: all(map(would_notice_a_stop, tids_of(child))))
    return child


def switches(child):
    return [status_of(tid, "voluntary_ctxt_switches") for tid in tids_of(child)]


def read_all(invivo, child):
    """Each thread by its name, with the variables of the frames in the test's program."""
    found = {}
    for thread in invivo.inspect(target=child.pid).result.stacks.threads:
        variables = {}
        for frame in thread.frames:
            if "sleepers." in frame.file:
                answer = invivo.inspect(target=child.pid, thread=thread.id, frame=frame.index)
                variables[frame.index] = answer.result.reading.values
        frames = tuple(dataclasses.replace(each, variables=None) for each in thread.frames)
        found[thread.name] = dataclasses.replace(thread, frames=frames), variables
    return found


def assert_same_or_missing(value, stopped, may_be_missing):
    if may_be_missing and value.status in (Status.OPTIMIZED_OUT, Status.UNREADABLE):
        return
    assert dataclasses.replace(value, children=()) == dataclasses.replace(stopped, children=())
    for pair in zip(value.children, stopped.children, strict=True):
        assert_same_or_missing(*pair, may_be_missing)


def compare_with_a_stop(invivo, child, monkeypatch, is_optimised):
    before = switches(waiting(child))
    unstopped = read_all(invivo, child)
    assert switches(child) == before
    for module in (snapshot, brief_stop):
        monkeypatch.setattr(module, "would_notice_a_stop", lambda tid: False)
    stopped = read_all(invivo, child)
    assert all(now != then for now, then in zip(switches(child), before, strict=True))
    for name, (thread, variables) in unstopped.items():
        whole, all_variables = stopped[name]
        if name in AMBIGUOUS and thread.partial:
            assert thread.partial.endswith("the size of the last frame varies")
            assert thread.frames == whole.frames[: len(thread.frames)]
        else:
            assert (name, bool(thread.partial)) == (name, bool(whole.partial)), thread.partial
            assert thread.frames == whole.frames
        for index, values in variables.items():
            for pair in zip(values, all_variables[index], strict=True):
                assert_same_or_missing(*pair, is_optimised or bool(thread.partial))


@pytest.mark.parametrize(
    ("compiler", "flags"),
    [
        ("gcc", ("-O0",)),
        ("gcc", ("-O2",)),
        ("g++", (*WITH_RBP, *HARDENED)),
        ("clang", WITH_RBP),
        ("clang++", ("-O0",)),
        variation("gcc", WITH_RBP),
        variation("gcc", ("-O0", *HARDENED)),
        variation("gcc", ("-O0", "-static")),
        variation("gcc", ("-Os", "-fno-omit-frame-pointer", "-no-pie", "-fno-pie")),
        variation("gcc", (*WITH_RBP, "-s")),
        variation("g++", ("-O0",)),
        variation("g++", ("-O2",)),
        variation("clang", ("-O0",)),
        variation("clang", ("-O2",)),
        variation("clang++", ("-O2",)),
        variation("clang++", (*WITH_RBP, *HARDENED)),
    ],
    ids="".join,
)
def test_stacks_and_locals_equal_those_of_a_stop(
    invivo, build, start, monkeypatch, compiler, flags
):
    child = start(build("sleepers.c", *flags, compiler=compiler))
    compare_with_a_stop(invivo, child, monkeypatch, "-O0" not in flags)


@pytest.mark.parametrize(
    "flags",
    [
        ("-Cforce-frame-pointers=yes",),
        ("-O", "-Cforce-frame-pointers=yes"),
        variation(()),
        variation(("-O",)),
    ],
    ids="".join,
)
def test_rust_stacks_and_locals_equal_those_of_a_stop(invivo, build, start, monkeypatch, flags):
    compare_with_a_stop(invivo, start(build("sleepers.rs", *flags)), monkeypatch, "-O" in flags)


def test_thread_locals_need_no_stop(invivo, build, start):
    child = waiting(start(build("sleepers.c", "-O0", compiler="gcc")))
    before = switches(child)
    tid = next(each for each in tids_of(child) if status_of(each, "Name") == "direct")
    assert invivo.values(child.pid, "own_number", "marker", thread=tid) == ["1002", "81"]
    assert switches(child) == before


def test_a_rust_deadlock_is_found_beside_timed_waits(invivo, build, start):
    child = start(build("sleepers.rs", "-Cforce-frame-pointers=yes"), "deadlock")
    expected = "holds sleepers::FIRST, waits for sleepers::SECOND"
    until(lambda: expected in invivo.inspect(target=child.pid).text)


@pytest.mark.usefixtures("unsampled")
def test_a_transfer_that_is_under_way_stays_whole(invivo, build, start):
    child, seen = start(build("streams.c")), set()
    for _look in range(10):
        threads = invivo.inspect(target=child.pid).result.stacks.threads
        seen |= {x.name for x in threads if x.name in [frame.function for frame in x.frames]}
    assert child.tell("") == "0 0"
    assert seen == {"writer", "reader", "ticker"}


@pytest.mark.usefixtures("unsampled")
def test_children_that_exit_meanwhile_end_no_wait(invivo, build, start):
    child = start(build("forks.c"))
    for _look in range(10):
        assert "in main" in invivo.inspect(target=child.pid).text
    assert child.tell("") == "0"


def test_a_frame_beyond_a_partial_stack_says_why_it_is_missing(invivo, build, start):
    child = waiting(start(build("sleepers.c", "-O0", compiler="gcc")))
    tid = next(each for each in tids_of(child) if status_of(each, "Name") == "ambiguous")
    refusal = invivo.refusal("inspect", target=child.pid, thread=tid, frame=3)
    assert "a stop would have disturbed a system call" in refusal


def test_a_wait_that_begins_after_the_first_check_is_spared(invivo, build, start, monkeypatch):
    child = waiting(start(build("sleepers.c", "-O0", compiler="gcc"), "2"))
    before = switches(child)
    monkeypatch.setattr(snapshot, "would_notice_a_stop", lambda tid: False)
    assert "in work" in invivo.inspect(target=child.pid).text
    assert switches(child) == before
