"""What each thread of a Windows program waits for: live, in a run, and in its minidump."""

import shutil
import sys
from pathlib import Path

import psutil
import pytest

from invivo.targets.api.model import Wait, WaitKind
from invivo.targets.common.wait_graph import WaitGraph
from tests.harness import until

exhaustive = pytest.mark.exhaustive


def by_function(threads):
    own = (each for each in threads if each.user_frames and each.pid in (None, threads[0].pid))
    return {[x for x in each.frames if not x.library][-1].function: each for each in own}


def check(threads, child, has_locals=True):
    named = by_function(threads)
    ids = {name: each.id for name, each in named.items()}
    waits = {name: each.wait for name, each in named.items()}
    assert [name for name, each in named.items() if each.is_main] == ["start"]
    for name, other in (("pays", "repays"), ("repays", "pays")):
        assert (waits[name].kind, waits[name].owner) == (WaitKind.LOCK, ids[other])
        if has_locals:
            assert (waits[name].what, waits[name].held_as) == ("to->guard", "from->guard")
    call = waits["start"].what
    join = Wait(WaitKind.THREAD, call, ids["pays"])
    assert waits["start"] == join
    assert waits["joins_with_a_timeout"] == Wait(join.kind, call, ids["pays"], has_timeout=True)
    assert waits["joins_itself"].owner == ids["joins_itself"]
    assert waits["joins_all"] == Wait(join.kind, call, ids["pays"], (ids["repays"],))
    assert waits["joins_any"] == Wait(WaitKind.OTHER, call, ids["pays"], any_one=True, is_open=True)
    assert waits["awaits_the_child"] == Wait(WaitKind.CHILD, call, processes=(child,))
    assert waits["awaits_an_event"].what == "event stop"
    assert (waits["awaits_a_mutex"].kind, waits["awaits_a_mutex"].what) == (WaitKind.LOCK, "single")
    assert waits["awaits_a_condition"] == Wait(WaitKind.EVENT, "condition filled")
    assert waits["enters"] == Wait(WaitKind.LOCK, "journal", ids["start"])
    assert waits["acquires"] == Wait(WaitKind.LOCK, "table")
    assert waits["sleeps"].has_timeout
    rings = [{x.id for x in ring} for ring in WaitGraph(threads).deadlocks()]
    assert sorted(rings, key=len) == [{ids["joins_itself"]}, {ids["pays"], ids["repays"]}]
    if has_locals:
        frame = next(each for each in named["pays"].frames if each.function == "transfer")
        assert {x.name: x.text for x in frame.variables}["amount"] == "30"


@pytest.mark.parametrize(
    ("bits", "flags"),
    [
        (64, ["-DLIBRARY=msvcp140_copy"]),
        pytest.param(64, ["-DLIBRARY=msvcp140"], marks=exhaustive),
        pytest.param(32, ["-DLIBRARY=msvcp140"], marks=exhaustive),
        pytest.param(64, ["-O2"], marks=exhaustive),
        pytest.param(32, ["-O2"], marks=exhaustive),
    ],
)
def test_a_process(invivo, build, start, cleanup, bits, flags):
    program = build("windows_waits.cpp", *flags, abi="msvc", bits=bits)
    # Under Microsoft's name for it, Wine would load its own.
    shutil.copy(Path(sys.base_prefix, "msvcp140.dll"), program.with_name("msvcp140_copy.dll"))
    process = start(program)
    cleanup.callback(psutil.Process(int(process.first_line)).kill)
    seen = []

    def has_settled():
        seen[:] = invivo.inspect(target=process.pid).result.stacks.threads
        named = by_function(seen)
        timed = {name for name, each in named.items() if not each.wait or each.wait.has_timeout}
        return len(named) == 14 and timed == {"sleeps", "joins_with_a_timeout"}

    until(has_settled)
    check(seen, int(process.first_line), "-O2" not in flags)


@pytest.mark.parametrize("bits", [32, pytest.param(64, marks=exhaustive)])
def test_a_run_and_its_minidump(invivo, build, home, bits):
    program = build("windows_waits.cpp", abi="msvc", bits=bits)
    answer = invivo.run(command=[program], timeout_s=3, dump=True)
    threads = answer.result.failures[0].threads
    (child,) = (each for each in threads if each.pid != answer.result.pid)
    assert child.user_frames[0].function == "start"
    check([each for each in threads if each is not child], child.pid)
    (dump,) = home.glob("**/image")
    check(invivo.inspect(target=dump).result.stacks.threads, child.pid)


@exhaustive
def test_contention_is_no_deadlock(invivo, build, start):
    process = start(build("windows_waits.cpp", abi="msvc", bits=64), "contend")
    looks = [invivo.inspect(target=process.pid).result.stacks.threads for _look in range(150)]
    assert any(each.wait and each.wait.owner for threads in looks for each in threads)
    assert not any(WaitGraph(threads).deadlocks() for threads in looks)
