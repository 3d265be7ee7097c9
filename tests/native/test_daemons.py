"""A launched program lives on in the process that it leaves running."""

import pytest

from tests.harness import is_running, line_of, until


@pytest.mark.parametrize("wrapper", [[], ["sh", "-c", '"$@" &', "sh"]], ids=["alone", "script"])
def test_a_daemon_takes_probes_and_its_crash_is_the_report(invivo, build, tmp_path, wrapper):
    command = [*wrapper, build("daemon.c"), tmp_path / "end"]
    invivo.launch(command=command, name="daemon")

    def note():
        return invivo.control(target="daemon", action="wait", timeout_s=0).result.note

    until(note)
    # That is past the time for which a process may linger after any command.
    invivo.breakpoints(target="daemon", add=[{"where": "work", "when": "round >= 80"}])
    stop = invivo.control(target="daemon", action="wait", timeout_s=30).result.stop
    assert stop.thread.frames[0].function == "work"
    assert int(*invivo.values("daemon", "rounds")) >= 79
    invivo.breakpoints(target="daemon", remove=[1])
    (tmp_path / "end").touch()
    text = invivo.control(target="daemon", action="continue", timeout_s=30).text
    assert text.startswith("crashed: SIGABRT")
    assert line_of("daemon.c", "END") in text


def test_kill_ends_the_daemon(invivo, build, tmp_path):
    probes = [{"where": "work", "when": "round == 3"}]
    answer = invivo.launch(command=[build("daemon.c"), tmp_path / "end"], name="d", probes=probes)
    invivo.detach(target="d", kill=True)
    until(lambda: not is_running(answer.result.stop.pid))


def test_a_command_that_fails_ends_what_it_left(invivo):
    invivo.launch(command=["sh", "-c", "sleep 100 & exit 3"], name="script")
    answer = invivo.control(target="script", action="wait", timeout_s=30)
    assert answer.text.startswith("exited: status 3")
    assert "1 process left behind had to be ended" in answer.text
