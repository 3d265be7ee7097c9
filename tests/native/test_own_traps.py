"""A breakpoint instruction or a SIGTRAP that is the program's own."""

import pytest

# It makes a run traced.
PROBES = [{"where": "check", "when": "how == 0"}]
STOP = "stopped: the program's own trap"


@pytest.mark.parametrize("how", ["int3", "raise"])
def test_a_launched_program_stops_at_its_trap_and_goes_on(invivo, build, how):
    command = [build("own_traps.c"), how]
    invivo.launch(command=command, name="app")
    text = invivo.control(target="app", action="wait").text
    assert text.startswith(STOP)
    assert "in check" in text
    ended = invivo.control(target="app", action="continue").text
    assert ended.startswith("exited: status 0")
    assert "went on" in ended


def test_an_attached_program_survives_a_detach_at_its_trap(invivo, build, start):
    child = start(build("own_traps.c"), "int3", "on request")
    invivo.attach(target=child.pid, control=True)
    print(file=child.stdin, flush=True)
    assert invivo.control(target=child.pid, action="wait").text.startswith(STOP)
    assert invivo.control(target=child.pid, action="out").text.startswith("stepped")
    invivo.detach(target=child.pid)
    assert (child.stdout.readline(), child.wait()) == ("went on\n", 0)


def test_a_handler_gets_its_signal(invivo, build):
    invivo.launch(command=[build("own_traps.c"), "handled"], name="app")
    assert invivo.control(target="app", action="wait").text.startswith("exited: status 0")
    assert "handled" in invivo.events(target="app").text


@pytest.mark.parametrize("how", ["int3", "raise"])
def test_a_run_passes_over_a_trap_that_is_for_a_debugger(invivo, build, how):
    text = invivo.run(command=[build("own_traps.c", "-DLOOKS"), how], probes=PROBES).text
    assert text.startswith("exited: status 0")
    assert "went on" in text
    assert "saw a debugger" in text


def test_a_trap_that_kills_the_program_alone_is_a_crash(invivo, build):
    text = invivo.run(command=[build("own_traps.c"), "int3"], probes=PROBES).text
    assert text.startswith("crashed: SIGTRAP")
    assert "in check" in text
