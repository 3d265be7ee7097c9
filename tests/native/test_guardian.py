"""An attached process survives whatever happens to invivo."""

import os
import re
import signal

import psutil
import pytest

from tests.harness import is_running, line_of, status_of, until
from tests.survival import KILLS, STATES, RawServer, code_of, kill, survives

WELL = "price 250 status 0"


@pytest.fixture
def shop(build, start):
    return start(build("shop.c"))


def guardian_of(shop):
    return int(status_of(shop.pid, "TracerPid"))


@pytest.mark.parametrize(
    ("state", "how"),
    [
        *((state, "tree") for state in STATES),
        *(
            pytest.param(state, how, marks=() if state == "hitting" else pytest.mark.exhaustive)
            for state in STATES
            for how in (*KILLS, "input", "terminate")
            if how != "tree"
        ),
        ("attaching", "tree"),
        ("stepping", "tree"),
    ],
)
def test_the_target_survives_the_servers_death(shop, state, how):
    code = code_of(shop.pid)
    with RawServer() as server:
        server.take_control(shop.pid, state)
        guardian = guardian_of(shop)
        assert survives(shop, code, [guardian, server.pid, *kill(server, how)])
    assert status_of(shop.pid, "TracerPid") == "0"


def test_find_correct_undo_and_survive_through_a_real_client(serve, shop):
    invivo, code = serve(), code_of(shop.pid)
    assert "running" in invivo.attach(target=shop.pid, name="shop", control=True).text
    assert shop.tell("ping") == WELL
    invivo.breakpoints(target="shop", add=[{"changes": "shop.price"}])
    print("overstock", file=shop.stdin, flush=True)
    text = invivo.control(target="shop", action="wait").text
    assert re.match(
        r'stopped: probe 1, hit 1: shop.price = 7 \(was 250\) +thread \d+ "stocker"', text
    )
    assert f"{line_of('shop.c', 'RESTOCK')} in stocker" in text
    assert "i = 4" in text
    assert (
        "= 250 (was 7)"
        in invivo.set_value(target="shop", expression="shop.price", value="250").text
    )
    assert "= 7 (was 250)" in invivo.undo().text
    invivo.breakpoints(target="shop", add=[{"where": "sell"}])
    assert "in sell" in invivo.control(target="shop", action="continue").text
    guardian = guardian_of(shop)
    server = psutil.Process(int(psutil.Process(guardian).cmdline()[-1]))
    assert survives(shop, code, [guardian, *kill(server, "tree")])


def test_a_new_server_takes_over_from_a_killed_one_and_can_undo(
    session, shop, tmp_path, monkeypatch
):
    monkeypatch.chdir(tmp_path)
    with RawServer() as server:
        server.take_control(shop.pid, "paused")
        server.call("set_value", target=shop.pid, expression="shop.price", value="99")
        kill(server, "tree")
    invivo = session()
    invivo.attach(target=shop.pid, control=True)
    invivo.control(target=shop.pid, action="pause")
    invivo.undo(change="c1")
    invivo.detach(target=shop.pid)
    assert status_of(shop.pid, "TracerPid") == "0"
    assert shop.tell("ping") == WELL


def test_one_controller_and_readers_who_see_the_programs_own_bytes(session, shop):
    controller, reader = session(), session()
    asked = {"target": shop.pid, "address": "&never_called", "size": 16}
    own = reader.read_memory(**asked).result.hex
    controller.attach(target=shop.pid, control=True)
    before = code_of(shop.pid)
    controller.breakpoints(target=shop.pid, add=[{"where": "never_called"}])
    assert code_of(shop.pid) != before
    assert (
        reader.read_memory(**asked).result.hex == controller.read_memory(**asked).result.hex == own
    )
    assert reader.values(shop.pid, "shop.price") == ["250"]
    owner = f"controlled by invivo (pid {os.getpid()})"
    assert reader.refusal("attach", target=shop.pid, control=True).startswith(
        f"busy: process {shop.pid} is {owner}"
    )
    assert owner in reader.processes(name=str(shop.args[0])).text
    assert "in cashier" in controller.inspect(target=shop.pid).text
    controller.detach(target=shop.pid)
    assert code_of(shop.pid) == before
    reader.attach(target=shop.pid, control=True)


def test_children_are_not_traced_and_inherit_no_breakpoints(invivo, shop):
    invivo.attach(target=shop.pid, control=True)
    probes = [{"where": where, "when": "0"} for where in ("sell", "execve", "_exit")]
    invivo.breakpoints(target=shop.pid, add=probes)
    assert [shop.tell(each) for each in ("fork", "spawn") * 3] == [WELL] * 6


def test_no_hit_is_lost_or_doubled_among_threads(invivo, shop):
    invivo.attach(target=shop.pid, control=True)
    invivo.breakpoints(target=shop.pid, add=[{"where": "sell", "hits": 5}])
    invivo.control(target=shop.pid, action="wait")
    (before,) = invivo.values(shop.pid, "sales")
    invivo.breakpoints(target=shop.pid, remove=[1], add=[{"where": "sell", "hits": 300}])
    invivo.control(target=shop.pid, action="continue", timeout_s=60)
    # Either cashier can be between its breakpoint and its sale at each end.
    assert abs(int(invivo.values(shop.pid, "sales")[0]) - int(before) - 300) <= 1


def test_pausing_and_detaching_disturb_no_call_that_can_be_restarted(invivo, build, start):
    child = start(build("waits.c")).settled(blocked=6)
    invivo.attach(target=child.pid, control=True)
    invivo.control(target=child.pid, action="pause")
    invivo.detach(target=child.pid)
    assert {"epoll_wait ok", "recv ok", "sigwaitinfo ok"} <= set(
        child.communicate("\n")[0].splitlines()
    )


def test_attaching_and_detaching_alone_stop_nothing(invivo, build, start):
    child = start(build("waits.c")).settled(blocked=6)
    invivo.attach(target=child.pid, control=True)
    invivo.detach(target=child.pid)
    assert "disturbed" not in child.communicate("\n")[0]


def test_a_crash_of_an_attached_process_is_reported(invivo, shop):
    invivo.attach(target=shop.pid, control=True)
    print("crash", file=shop.stdin, flush=True)
    assert invivo.control(target=shop.pid, action="wait").text.startswith(
        "crashed: SIGABRT   report r1"
    )
    assert shop.wait() == -signal.SIGABRT
    assert "in main" in invivo.inspect(target="r1").text


def test_gdb_dying_harms_nothing(invivo, shop):
    invivo.attach(target=shop.pid, control=True)
    invivo.breakpoints(target=shop.pid, add=[{"where": "sell"}])
    invivo.control(target=shop.pid, action="wait")
    for gdb in (
        each for each in psutil.Process().children() if "--interpreter=mi3" in each.cmdline()
    ):
        gdb.kill()
        until(lambda gdb=gdb: not gdb.is_running())
    assert "in sell" in invivo.control(target=shop.pid, action="continue").text
    invivo.detach(target=shop.pid)
    assert shop.tell("ping") == WELL


@pytest.mark.parametrize("state", ["paused", "running"])
def test_if_the_guardian_itself_is_killed_the_server_repairs(invivo, shop, state):
    code = code_of(shop.pid)
    invivo.attach(target=shop.pid, control=True)
    where = "sell" if state == "paused" else "never_called"
    invivo.breakpoints(target=shop.pid, add=[{"where": where}, {"changes": "shop.price"}])
    invivo.control(target=shop.pid, action="wait", timeout_s=20 * (state == "paused"))
    guardian = guardian_of(shop)
    os.kill(guardian, signal.SIGKILL)
    until(lambda: "out of control" in invivo.control(target=shop.pid, action="wait").text)
    assert not is_running(guardian)
    assert survives(shop, code, [])
