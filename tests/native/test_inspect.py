"""`inspect` on a live process: stacks, deadlocks, and a stop that nobody notices."""

import os
import re
import signal

import pytest

from tests.harness import line_of, status_of, until


def deadlock_in(invivo, child, **arguments):
    def found():
        text = invivo.inspect(target=child.pid, **arguments).text
        return text.startswith("deadlock") and text

    return until(found)


@pytest.mark.parametrize("pause", [True, False])
@pytest.mark.parametrize("flags", [(), ("-O2",), ("-static",)], ids=str)
def test_a_deadlock_is_named_with_locks_owners_and_lines(invivo, build, start, flags, pause):
    text = deadlock_in(invivo, start(build("deadlock.c", *flags)).settled(), pause=pause)
    assert re.search(
        r'"transfer" holds accounts, waits for ledger\n.*deadlock.c:17 in transfer', text
    )
    assert re.search(r'"audit" holds ledger, waits for accounts\n.*deadlock.c:24 in audit', text)
    assert "17 threads" in text
    assert ("(stopped " in text) == pause
    assert len(text.encode()) <= 1024


def test_a_deadlock_in_a_stripped_static_program(invivo, build, start):
    text = deadlock_in(invivo, start(build("deadlock.c", "-static", "-s", debug=False)))
    assert re.search(r'"audit" holds 0x\w+, waits for 0x\w+', text)


@pytest.mark.parametrize(
    ("mode", "expected"),
    [
        ("heap", "waits for to->lock@0x"),
        ("self", "a thread waits for a lock that it holds itself"),
        ("join", "holds bank.vault, waits for thread"),
        ("rwlock", "holds bank.rates, waits for bank.vault"),
    ],
)
def test_other_deadlocks(invivo, build, start, mode, expected):
    assert expected in deadlock_in(invivo, start(build("locks.cpp"), mode))


def test_a_rust_deadlock(invivo, build, start):
    text = deadlock_in(invivo, start(build("zoo.rs"), "deadlock"))
    assert "holds zoo::LEFT, waits for zoo::RIGHT" in text
    assert text.count(line_of("zoo.rs", "WANTED")) == 2


def test_a_lock_whose_owner_has_ended(invivo, build, start):
    child = start(build("locks.cpp"), "orphan")
    until(lambda: "which has ended" in invivo.inspect(target=child.pid).text)


@pytest.mark.usefixtures("unsampled")
def test_contention_is_no_deadlock(invivo, build, start):
    child = start(build("locks.cpp"), "contended")
    for attempt in range(16):
        assert (
            invivo.inspect(target=child.pid, pause=attempt % 2 == 0).result.stacks.failure is None
        )


def test_the_stop_disturbs_no_system_call(session, build, start):
    child, servers = start(build("waits.c")).settled(blocked=6), [session(), session()]
    for _round in range(3):
        calls = [each.begin("inspect", target=child.pid) for each in servers]
        assert all(each.result().result.stacks.stopped_ms for each in calls)
    assert status_of(child.pid, "TracerPid") == "0"
    lines = child.communicate("\n")[0].splitlines()
    assert sorted(lines) == [
        "epoll_wait ok",
        "recv all ok",
        "recv ok",
        "sigwaitinfo ok",
        "write ok",
    ]


def test_cpu_memory_and_locals_under_a_large_frame(invivo, build, start):
    child = start(build("waits.c")).settled(blocked=6)
    stacks = invivo.inspect(target=child.pid).result.stacks
    busiest = max(stacks.threads, key=lambda each: each.cpu_percent)
    assert busiest.name == "spinner"
    assert stacks.usage.resident_bytes > 100_000
    assert "marker = 4242" in invivo.inspect(target=child.pid, thread=busiest.id, frame=0).text
    refusal = invivo.refusal("inspect", target=child.pid, thread=busiest.id, frame=0, pause=False)
    assert refusal.startswith("not_stopped")
    assert "is a thread of process" in invivo.refusal("inspect", target=busiest.id)


def test_without_pause_the_process_is_not_touched(invivo, build, start):
    child = start(build("zoo.cpp", "-fno-rtti")).settled()
    before = status_of(child.pid, "voluntary_ctxt_switches")
    assert line_of("zoo.cpp", "SERVE") in invivo.inspect(target=child.pid, pause=False).text
    assert status_of(child.pid, "voluntary_ctxt_switches") == before


def test_a_process_under_sigstop_stays_so(invivo, build, start):
    child = start(build("zoo.cpp", "-fno-rtti")).settled()
    os.kill(child.pid, signal.SIGSTOP)
    until(lambda: status_of(child.pid, "State")[0] == "T")
    assert line_of("zoo.cpp", "SERVE") in invivo.inspect(target=child.pid).text
    until(lambda: status_of(child.pid, "State")[0] == "T")
    os.kill(child.pid, signal.SIGCONT)
    assert child.tell("tick") == "done"


def test_one_thread_and_one_frame(invivo, build, start):
    child = start(build("zoo.cpp", "-fno-rtti")).settled()
    text = invivo.inspect(target=child.pid, thread=child.pid).text
    number = int(re.search(r"#(\d+) \S+ in serve", text)[1])
    assert "#0 " in text
    assert "#0 " not in invivo.inspect(target=child.pid, thread=child.pid, offset=number).text
    assert "greeting = 1" in invivo.inspect(target=child.pid, frame=number).text
    assert "has no frame 99" in invivo.refusal("inspect", target=child.pid, frame=99)
    assert "has no thread 1" in invivo.refusal("inspect", target=child.pid, thread=1)
