"""A program behaves under `run` as it does without it, and nothing of it stays behind."""

import os
import signal
import subprocess
import sys
import time

import psutil
import pytest

from tests.harness import INVIVO, is_running, line_of, status_of, until

pytestmark = pytest.mark.usefixtures("native")


def output(answer):
    return [line.text for line in answer.result.output_tail]


def test_addresses_stay_random(invivo, build):
    seen = {output(invivo.run(command=[build("faults.cpp"), "address"]))[0] for _ in range(3)}
    assert len(seen) == 3


def test_signal_dispositions_limits_and_descriptors_are_a_shells(invivo):
    probe = "grep -E '^Sig(Ign|Blk)' /proc/self/status; ls /proc/self/fd"
    lines = output(invivo.run(command=["sh", "-c", probe]))
    assert [int(line.split()[1], 16) & 0x7FFFFFFF for line in lines[:2]] == [0, 0]
    assert lines[2:] == ["0", "1", "2", "3"]


def test_sigpipe_in_a_pipeline_is_no_crash(invivo):
    answer = invivo.run(command=["sh", "-c", "yes | head -1"])
    assert (answer.result.outcome, output(answer)) == ("exited", ["y"])


def test_handled_signals_reach_their_handlers(invivo, build):
    answer = invivo.run(command=[build("faults.cpp"), "handled"])
    assert answer.text.startswith("exited: status 5")
    assert output(answer) == ["handled 2"]


def test_an_ignored_signal_interrupts_no_wait(invivo, build):
    assert invivo.run(command=[build("faults.cpp"), "ignored-signal"]).result.exit_status == 0


def test_job_control_works(invivo):
    script = "sleep 0.1 & p=$!; kill -STOP $p; sleep 0.3; kill -0 $p && kill -CONT $p; wait $p"
    assert invivo.run(command=["sh", "-c", script]).result.exit_status == 0


@pytest.mark.parametrize(
    ("name", "cause"), [("KILL", "killed by SIGKILL"), ("TERM", "SIGTERM sent")]
)
def test_death_by_another_signal(invivo, name, cause):
    answer = invivo.run(command=["sh", "-c", f"kill -{name} $$"])
    assert answer.text.startswith(f"crashed: {cause}")
    assert answer.result.signal == f"SIG{name}"


def test_input_environment_and_folder(invivo, tmp_path):
    (tmp_path / "sub").mkdir()
    script = 'wc -c; echo "$GREETING"; pwd'
    answer = invivo.run(
        command=["sh", "-c", script], stdin="é" * 500_000, env={"GREETING": "a b"}, cwd="sub"
    )
    assert output(answer) == ["1000000", "a b", str(tmp_path / "sub")]


def test_input_that_is_never_read_does_no_harm(invivo):
    assert invivo.run(command=["true"], stdin="x" * 1_000_000).result.exit_status == 0


@pytest.mark.parametrize(
    ("mode", "headline", "advice"),
    [
        ("busy", "hung: busy", "timeout_s"),
        ("blocked", "hung: blocked in pause", "`launch`"),
        ("input", "hung: waiting for input", "`stdin`"),
    ],
)
def test_kinds_of_hang_behind_a_wrapper(invivo, build, mode, headline, advice):
    command = ["sh", "-c", f"{build('faults.cpp')} {mode} | cat"]
    text = invivo.run(command=command, timeout_s=1).text
    assert text.startswith(headline)
    assert f'mode = "{mode}"' in text
    assert advice in text


def test_a_hang_that_is_a_deadlock(invivo, build):
    text = invivo.run(command=[build("locks.cpp"), "heap"], timeout_s=1).text
    assert text.startswith("hung: deadlock: 2 threads wait for each other")
    assert text.count(line_of("locks.cpp", "WANTED")) == 2


def test_a_flood_is_bounded_and_keeps_both_ends(invivo):
    script = "echo first; yes 0123456789 | head -c 200000000; echo; echo last"
    before = psutil.Process().memory_info().rss
    answer = invivo.run(command=["sh", "-c", script], timeout_s=120)
    assert psutil.Process().memory_info().rss - before < 60 << 20
    assert len(answer.text.encode()) <= 8192
    assert answer.text.endswith("  | last")
    assert answer.result.output_bytes == 200_000_012
    assert "stdout | first" in invivo.events(target="last").text


def test_an_endless_flood_ends_at_the_timeout(invivo):
    assert invivo.run(command=["yes"], timeout_s=0.5).text.startswith("hung: busy")


def test_output_cannot_pass_for_invivos_own_lines(invivo):
    answer = invivo.run(command=["printf", r"a\rcrashed: no\033[2J\342\200\250note: x\n\377\n"])
    assert answer.text.split("\n")[2:] == [r"  | a\rcrashed: no\x1b[2J\u2028note: x", r"  | \xff"]


def test_a_daemon_ends_with_the_run(invivo):
    answer = invivo.run(command=["sh", "-c", "setsid sleep 600 & echo $!"])
    assert not is_running(int(output(answer)[0]))
    assert "1 process left behind had to be ended" in answer.text


def test_cancelling_ends_the_program_and_other_calls_go_on_meanwhile(invivo):
    running = invivo.begin("run", command=["sleep", "600"])
    pid = invivo.events(kinds=["start"], wait_s=20).result.events[0].target
    assert invivo.run(command=["true"]).result.exit_status == 0
    assert is_running(pid)
    running.cancel()
    until(lambda: not is_running(pid))


def test_all_that_was_started_ends_when_invivo_is_killed(tmp_path):
    script = "setsid sleep 600 & echo $! > pid.new; mv pid.new pid; sleep 600"
    command = [*INVIVO, "run", "sh", "-c", script]
    with subprocess.Popen(command, cwd=tmp_path, stdin=subprocess.DEVNULL) as cli:
        until((tmp_path / "pid").exists)
        family = [each.pid for each in psutil.Process(cli.pid).children(recursive=True)]
        cli.kill()
    assert int((tmp_path / "pid").read_text()) in family
    until(lambda: not any(map(is_running, family)))


def test_untraced_programs_end_when_the_supervisor_is_killed(invivo, tmp_path):
    script = "setsid sleep 600 & echo $PPID $$ $! > pids.new; mv pids.new pids; sleep 600"
    running = invivo.begin("run", command=["sh", "-c", script])
    until((tmp_path / "pids").exists)
    supervisor, *family = map(int, (tmp_path / "pids").read_text().split())
    os.kill(supervisor, signal.SIGKILL)
    assert "was killed" in running.result().text
    until(lambda: not any(map(is_running, family)))


def test_a_program_that_is_being_loaded_ends_when_the_supervisor_is_killed(invivo, tmp_path):
    os.mkfifo(tmp_path / "gate")
    script = "LD_PRELOAD=./gate sleep 600 2>&- & echo $PPID $! > new; mv new pids; wait"
    running = invivo.begin("run", command=["sh", "-c", script])
    until((tmp_path / "pids").exists)
    supervisor, loading = map(int, (tmp_path / "pids").read_text().split())
    # The loader waits for the file until it is closed, and then goes on without it. Its complaint
    # must not go to a closed pipe, or SIGPIPE would end it.
    with open(tmp_path / "gate", "wb"):
        os.kill(supervisor, signal.SIGKILL)
        assert "was killed" in running.result().text
    until(lambda: not is_running(loading))


def test_whoever_traces_or_reads_a_program_is_its_ancestor(invivo):
    """Yama's ptrace_scope=1 allows nothing else."""
    running = invivo.begin("run", command=["sleep", "600"], probes=[{"where": "nowhere"}])
    pid = int(invivo.events(kinds=["start"], wait_s=20).result.events[0].target)
    ancestors = [each.pid for each in psutil.Process(pid).parents()]
    tracer = int(status_of(pid, "TracerPid"))
    running.cancel()
    assert tracer in ancestors
    assert os.getpid() in ancestors


@pytest.mark.parametrize(
    ("command", "expected"),
    [
        (["no-such-program"], "not_found: `no-such-program` did not start"),
        (["ls -l"], "Give each argument as an item"),
        (["windows.sh"], "Write ./windows.sh"),
        (["./windows.sh"], "its #! line ends in CRLF"),
        (["./plain"], "permission_denied"),
        ([], "bad_arguments"),
        (["a\0b"], "bad_arguments"),
    ],
)
def test_a_program_that_cannot_start(invivo, tmp_path, command, expected):
    (tmp_path / "windows.sh").write_bytes(b"#!/bin/sh\r\n")
    (tmp_path / "windows.sh").chmod(0o755)
    (tmp_path / "plain").touch()
    assert expected in invivo.refusal("run", command=command)


def test_a_folder_that_does_not_exist(invivo):
    assert invivo.refusal("run", command=["true"], cwd="nowhere").startswith("not_found")


def test_runs_leave_no_descriptors_or_processes_behind(invivo, build):
    def footprint():
        invivo.run(command=[build("faults.cpp"), "segv"])
        # This takes the start-up of the spare gdb and supervisor out of the count.
        invivo.run(command=["true"])
        me = psutil.Process()
        until(lambda: any("parent" in each.cmdline() for each in me.children()))
        return me.num_fds(), len(me.children(recursive=True))

    first = footprint()
    assert [footprint() for _ in range(3)][-1] <= first


def test_an_interpreter_gives_its_status_and_output(invivo):
    started = time.time()
    report = invivo.run(command=[sys.executable, "-c", "1 / 0"], runtime="native").result
    assert (report.outcome, report.exit_status) == ("exited", 1)
    assert report.output_tail[-1].text.startswith("ZeroDivisionError")
    assert report.started >= started
