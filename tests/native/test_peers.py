"""What a blocked system call waits for, and which processes could end that wait."""

import asyncio
import json
import os
import signal
import sys
from fnmatch import fnmatchcase
from functools import partial

import pytest

from invivo.engines.ptrace.patches import peek
from invivo.targets.api.model import Wait, WaitKind
from invivo.targets.common.wait_graph import WaitGraph
from invivo.targets.native.linux import open_files, procfs
from invivo.targets.native.linux.peers import with_peers
from invivo.targets.native.linux.syscalls import blocked_call
from invivo.targets.native.linux.system import LinuxProcessServices
from tests.harness import PROGRAMS, Child, until

READ, WRITE, FILE_LOCK, CHILD = WaitKind.READ, WaitKind.WRITE, WaitKind.FILE_LOCK, WaitKind.CHILD
# By scenario of peers.py: the kind of wait, its words, and which of its flags are set.
EXPECTED = {
    "empty_pipe": (READ, "read(fd *) from an empty pipe", ""),
    "full_pipe": (WRITE, "write(fd *) to a full pipe", "any_one"),
    "forgotten_close": (READ, "read(fd *) from an empty pipe", ""),
    "pipe_for_signals": (READ, "read(fd *) from an empty pipe", "is_open"),
    "with_an_alarm": (READ, "read(fd *) from an empty pipe", "is_open"),
    "from_invivo": (READ, "read(fd 0) from an empty pipe", "is_open"),
    "terminal": (READ, "read(fd *) from a terminal", "is_open"),
    "selected": (READ, "select on an empty pipe (fd *) and an empty pipe (fd *)", "any_one"),
    "polled": (READ, "poll on an empty pipe (fd *)", ""),
    "event_loop": (READ, "epoll_wait on an empty pipe (fd *) and 1 more", "is_open has_timeout"),
    "fifo": (READ, "read(fd *) from the empty FIFO /*/fifo", "is_open"),
    "crossed_fifos": (READ, "open of the FIFO up, which has no writer", "is_open"),
    "socket_pair": (READ, "recvfrom(fd *) from a unix socket", ""),
    "socket_timeout": (READ, "recvfrom(fd *) from a unix socket", "has_timeout"),
    "tcp": (READ, "recvfrom(fd *) from a TCP connection to 127.0.0.1:*[0-9]", ""),
    "unaccepted_tcp": (READ, "* to 127.0.0.1:*, which has not accepted it", "is_open"),
    "unaccepted_unix": (READ, "* unix socket door, which has not accepted *", "is_open"),
    "accepting": (READ, "accept(fd *) on a socket that listens on 127.0.0.1:*", "is_open"),
    "inherited_flock": (FILE_LOCK, "flock on /*/inherited", ""),
    "own_flock": (FILE_LOCK, "flock on /*/own", ""),
    "record_lock": (FILE_LOCK, "fcntl on /*/records", ""),
    "open_file_lock": (FILE_LOCK, "fcntl on /*/ofd", ""),
    "one_child": (CHILD, "wait4", ""),
    "any_child": (CHILD, "wait4", "any_one"),
    "pidfd": (CHILD, "waitid", ""),
    "polled_pidfd": (READ, "select on the end of process * (fd *)", ""),
    "like_a_shell": (CHILD, "sigsuspend", "is_open"),
    "spawning": (CHILD, "vfork", ""),
    "sleeping": (WaitKind.OTHER, "nanosleep", "has_timeout"),
}


@pytest.fixture(scope="module")
def scenarios(native, tmp_path_factory):
    program, folder = PROGRAMS / "python/peers.py", tmp_path_factory.mktemp("peers")
    with Child(sys.executable, program, cwd=folder, start_new_session=True) as child:
        try:
            yield json.loads(child.first_line)
        finally:
            os.killpg(child.pid, signal.SIGKILL)


def wait_of(pid):
    call = blocked_call(procfs.blocked_registers(pid))
    return call and with_peers(pid, [call.wait(partial(peek, pid), pid)])[0]


@pytest.mark.parametrize("name", EXPECTED)
def test_a_wait_names_the_processes_that_could_end_it(scenarios, name):
    pid, peers = scenarios[name]
    kind, words, flags = EXPECTED[name]
    if name == "crossed_fifos":
        until(lambda: "FIFO" in str(wait_of(peers[0])))
    until(lambda: wait_of(pid))
    wait = wait_of(pid)
    assert wait.kind is kind
    assert fnmatchcase(wait.what, words), wait.what
    assert [x for x in ("any_one", "is_open", "has_timeout") if getattr(wait, x)] == flags.split()
    if peers is None:
        peers = [x for x in procfs.all_pids() if procfs.stat(x)[1:2] == [str(pid)]]
    assert sorted(wait.processes) == sorted(peers)


def test_a_process_that_may_not_be_read_leaves_the_wait_open(scenarios, monkeypatch):
    (writer, (hidden, seen)), (parent, children) = scenarios["full_pipe"], scenarios["any_child"]
    until(lambda: wait_of(writer) and wait_of(parent))
    forbidden, usual = [f"/proc/{each}/fd" for each in (hidden, *children)], os.open

    def refusing(path, *rest):
        if path in forbidden:
            raise PermissionError
        return usual(path, *rest)

    monkeypatch.setattr(os, "open", refusing)
    assert (wait_of(writer).processes, wait_of(writer).is_open) == ((seen,), True)
    assert sorted(wait_of(parent).processes) == sorted(children)
    # With no other reader, the children that could have the pipe are named.
    forbidden.append(f"/proc/{seen}/fd")
    assert {hidden, seen} <= set(wait_of(writer).processes)


def test_a_search_that_is_cut_short_or_too_late_is_partial(scenarios, monkeypatch, start):
    ended = start("echo")
    ended.wait()
    for kind in (READ, FILE_LOCK, CHILD):
        (wait,) = with_peers(ended.pid, [Wait(kind, "call(fd 3)", descriptors=(3,))])
        assert (wait.what, wait.processes, wait.is_open) == ("call(fd 3)", (), True)
    monkeypatch.setattr(open_files, "LONGEST_SEARCH_S", -1)
    assert until(lambda: wait_of(scenarios["empty_pipe"][0])).is_open


def test_a_poll_is_still_known_after_a_stop(scenarios):
    pids = poller, _sleeper = scenarios["polled"][0], scenarios["sleeping"][0]
    until(lambda: all(map(wait_of, pids)))
    before = wait_of(poller)
    for number, state in ((signal.SIGSTOP, "T"), (signal.SIGCONT, "S")):
        for pid in pids:
            os.kill(pid, number)
        until(lambda state=state: {procfs.state(pid) for pid in pids} == {state})
    assert procfs.blocked_registers(poller)["orig_rax"] == 219
    assert wait_of(poller) == before
    assert wait_of(pids[1]).has_timeout


def test_a_process_is_still_only_if_no_thread_ran(scenarios, start):
    pid = scenarios["empty_pipe"][0]
    until(lambda: wait_of(pid))
    busy = start("sh", "-c", "echo; while :; do :; done")

    async def sample():
        return await asyncio.gather(*map(LinuxProcessServices(None).activity, (pid, busy.pid)))

    blocked, running = asyncio.run(sample())
    assert (blocked.is_still, running.is_still) == (True, False)
    assert blocked.waits[pid].kind is READ


@pytest.mark.parametrize(
    ("arguments", "words", "is_a_deadlock"),
    [
        (["pipes"], "writev(fd 4) to a full pipe", True),
        pytest.param(["files"], "flock on */state.lock", True, marks=pytest.mark.exhaustive),
        pytest.param(["files", "alarm"], "flock on *", False, marks=pytest.mark.exhaustive),
    ],
)
def test_a_run_has_the_waits_of_both_processes(invivo, build, arguments, words, is_a_deadlock):
    report = invivo.run(command=[build("crossed.c"), *arguments], timeout_s=1).result
    threads = report.failures[0].threads
    parent, child = sorted(threads, key=lambda each: each.pid != report.pid)
    assert (parent.wait.kind, parent.wait.processes) == (CHILD, (child.pid,))
    assert fnmatchcase(child.wait.what, words)
    assert child.wait.processes == (parent.pid,)
    assert bool(WaitGraph(threads).deadlocks()) is is_a_deadlock
