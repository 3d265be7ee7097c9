"""`launch`, `attach`, probes, steps and changes."""

import pytest

from tests.harness import is_debugged, is_running, until
from tests.survival import RawServer, kill

pytestmark = pytest.mark.needs("control")


def act(invivo, action, target="till", **arguments):
    return invivo.control(target=target, action=action, **{"timeout_s": 30, **arguments}).text


@pytest.mark.every_version
def test_stop_step_and_end(invivo, till, stopped):
    first = stopped("sum", {"where": till.at("LOOP"), "when": "n == 2"})
    assert till.at("LOOP") in first.text
    assert "total = 2" in first.text
    assert first.result.launched.runtime == till.runtime
    over = act(invivo, "over")
    assert over.startswith(f"stepped: {till.at('PRINT')}")
    assert "changed: total = 6 (was 2)" in over
    assert len(over) < 400
    assert invivo.refusal("control", target="till", action="over", revision=1).startswith("stale")
    assert act(invivo, "continue").startswith("exited: status 0")


@pytest.mark.every_version
@pytest.mark.needs("evaluate")
def test_into_and_out_keep_to_the_users_code(invivo, till, stopped):
    stopped("sum", {"where": till.at("LOOP"), "when": "n == 3"})
    assert "add" in act(invivo, "into").splitlines()[0]
    assert invivo.values("till", "n") == ["3"]
    assert till.at("LOOP") in act(invivo, "out")
    until(lambda: till.at("PRINT") in act(invivo, "over"))
    after = act(invivo, "into")
    assert after.startswith(f"stepped: {till.source.name}:")
    assert till.at("PRINT") not in after


@pytest.mark.needs("return values")
@pytest.mark.every_version
def test_out_shows_the_result(invivo, till, stopped):
    stopped("sum", {"where": till.at("SUM"), "hits": 2})
    assert "add() = 6" in act(invivo, "out")


@pytest.mark.needs("evaluate", "inspect")
def test_values_by_frame_and_expression(invivo, till, stopped):
    stopped("crash", {"where": till.at("CHARGE")})
    asked = "account.owner", "account.balance - amount", "price > 3", "account.password"
    assert [x.lower() for x in invivo.values("till", *asked)] == [
        '"alice"',
        "90",
        "true",
        "<redacted>",
    ]
    assert invivo.values("till", "len(accounts)", frame=1) == ["1"]
    assert invivo.refusal("evaluate", target="till", expressions=["nonesuch"]).startswith(
        "not_found"
    )
    assert "balance = 120" in invivo.inspect(target="till", frame=0).text
    assert till.at("SETTLE") in invivo.inspect(target="till").text


@pytest.mark.parametrize("text", ["amount = 1", "charge(account, 1)", "amount += 1", "a;b"])
@pytest.mark.needs("evaluate", "control by pid")
def test_what_would_change_it_is_refused(invivo, till, server, text):
    invivo.attach(target=server.pid, control=True)
    refusal = invivo.refusal("evaluate", target=server.pid, expressions=[text])
    assert refusal.startswith("bad_arguments")
    probes = [{"where": "handle", "when": text}]
    assert invivo.refusal("breakpoints", target=server.pid, add=probes).startswith("bad_arguments")


@pytest.mark.needs("evaluate")
def test_huge_values_are_paged(invivo, till, stopped):
    assert len(stopped("big", {"where": till.at("BIG")}).text) < 1500
    answer = invivo.evaluate(target="till", expressions=["text", "numbers"])
    assert len(answer.text.encode()) <= 8192
    assert "10,000,000" in answer.text
    assert "999,950 more: offset=50" in answer.text
    page = invivo.evaluate(target="till", expressions=["numbers"], offset=999_998).text
    assert "999998, 999999" in page


@pytest.mark.every_version
@pytest.mark.needs("set_value")
def test_set_and_undo(invivo, till, stopped):
    stopped("sum", {"where": till.at("LOOP"), "hits": 5})
    change = {"target": "till", "expression": "total"}
    assert invivo.refusal("set_value", value="1", expected="3", **change).startswith("stale")
    assert invivo.set_value(value="7", expected="20", **change).text.startswith(
        "set: total = 7 (was 20)"
    )
    assert invivo.undo().text.startswith("undone: total = 20 (was 7)")
    invivo.set_value(value="90", **change)
    assert "total 100" in act(invivo, "continue")


@pytest.mark.needs("set_value")
def test_a_local_cannot_be_undone_after_its_call(invivo, till, stopped):
    stopped("sum", {"where": till.at("ADD")}, {"where": till.at("PRINT")})
    invivo.set_value(target="till", expression="total", value="38")
    assert till.at("PRINT") in act(invivo, "continue")
    assert invivo.refusal("undo").startswith("stale")


@pytest.mark.needs("set_value", "evaluate")
def test_set_a_field(invivo, till, stopped):
    stopped("crash", {"where": till.at("CHARGE")})
    invivo.set_value(target="till", expression="account.balance", value="500")
    act(invivo, "over")
    assert invivo.values("till", "account.balance") == ["470"]
    assert invivo.refusal("undo").startswith("stale")


@pytest.mark.every_version
@pytest.mark.above_the_runtimes
def test_a_timeout_stops_nothing_and_a_pause_does(invivo, till, stopped):
    stopped("nap", {"where": till.at("NAP")})
    assert act(invivo, "over", timeout_s=1).startswith("running")
    assert invivo.refusal("control", target="till", action="over").startswith("not_stopped")
    paused = act(invivo, "pause")
    assert paused.startswith("stopped: pause")
    assert till.at("NAP") in paused
    assert act(invivo, "continue", timeout_s=0.2).startswith("running")
    pid = int(invivo.detach(target="till", kill=True).result.target.address)
    until(lambda: not is_running(pid))


@pytest.mark.every_version
def test_pause_a_busy_loop_and_step(invivo, till, stopped):
    stopped("spin", {"where": "spin"})
    invivo.breakpoints(target="till", remove=[1])
    assert act(invivo, "continue", timeout_s=0.2).startswith("running")
    assert "spin" in act(invivo, "pause")
    assert act(invivo, "over").startswith("stepped: ")


@pytest.mark.every_version
@pytest.mark.needs("evaluate")
def test_a_throw_that_is_caught(invivo, till, stopped):
    text = stopped("throw", {"throws": "*"}).text
    assert till.at("THROW") in text
    assert invivo.values("till", "amount") == ["7"]
    assert act(invivo, "continue").startswith("exited: status 0")


@pytest.mark.every_version
@pytest.mark.parametrize("action", ["over", "out"])
@pytest.mark.parametrize("kind_of_probe", ["where", "throws"])
def test_a_step_that_throws_ends_in_the_handler(invivo, till, stopped, action, kind_of_probe):
    stopped("throw", {"where": till.at("THROW")} if kind_of_probe == "where" else {"throws": "*"})
    text = act(invivo, action)
    assert text.startswith("stepped: ")
    assert "refuse" in text.splitlines()[0]
    assert "returned" not in text


def test_a_crash_under_control_is_a_report(invivo, till, stopped):
    stopped("crash", {"where": "charge", "hits": 2})
    text = act(invivo, "continue")
    assert text.startswith("crashed: ")
    assert f"account = {till.null}" in text


@pytest.mark.needs("watches")
def test_a_watch(invivo, till, server):
    invivo.attach(target=server.pid, name="till", control=True)
    invivo.breakpoints(target="till", add=[{"changes": "served", "when": "served == 2"}])
    assert server.tell("one") == "250"
    print("two", file=server.stdin, flush=True)
    text = act(invivo, "wait")
    assert "served = 2 (was 1)" in text
    assert till.at("SERVE") in text


@pytest.mark.every_version
@pytest.mark.needs("set_value", "control by pid")
def test_attach_change_detach_and_again(invivo, till, server):
    for price in ("7", "9"):
        assert ", running" in invivo.attach(target=server.pid, name="till", control=True).text
        assert server.tell("served meanwhile") in ("250", "7")
        listed = invivo.breakpoints(target="till", add=[{"where": till.at("SERVE")}]).text
        assert f"{till.at('SERVE')}" in listed
        assert "pending" not in listed
        print("request", file=server.stdin, flush=True)
        assert till.at("SERVE") in act(invivo, "wait")
        invivo.set_value(target="till", expression="price", value=price)
        assert invivo.refusal("detach", target="till", kill=True).startswith("permission_denied")
        invivo.detach(target="till")
        assert server.stdout.readline() == f"{price}\n"
        assert server.tell("after") == price
        assert not is_debugged(server.pid)


@pytest.mark.needs("control by pid")
def test_hits_that_do_not_stop_are_events(invivo, till, server):
    invivo.attach(target=server.pid, name="till", control=True)
    invivo.breakpoints(target="till", add=[{"where": "handle", "show": ["served"]}])
    assert [server.tell("x") for _ in range(3)] == ["250"] * 3
    until(lambda: "served = 2" in invivo.events(target="till", kinds=["probe"]).text)
    assert "3 hits" in invivo.breakpoints(target="till").text


@pytest.mark.needs("reading while running", "control by pid")
def test_globals_are_read_without_a_stop(invivo, server):
    invivo.attach(target=server.pid, control=True)
    server.tell("x")
    reading = invivo.evaluate(target=server.pid, expressions=["served"]).result
    assert (reading.values[0].text, reading.running, reading.stopped_ms) == ("1", True, None)


@pytest.mark.needs("evaluate", "inspect", "control by pid")
def test_reading_a_running_target_leaves_it_running(invivo, server):
    invivo.attach(target=server.pid, control=True)
    assert "main" in invivo.inspect(target=server.pid).text
    assert invivo.values(server.pid, "price") == ["250"]
    assert server.tell("x") == "250"


@pytest.mark.needs("control by pid")
def test_a_process_has_one_controller(invivo, session, server):
    invivo.attach(target=server.pid, control=True)
    assert session().refusal("attach", target=server.pid, control=True).startswith("busy")
    assert server.tell("x") == "250"


@pytest.mark.parametrize("state", ["stopped", "inserted", "hitting"])
@pytest.mark.slow
@pytest.mark.needs("evaluate", "control by pid")
def test_the_target_survives_the_death_of_the_servers_tree(invivo, till, server, state):
    target = {"target": str(server.pid)}
    with RawServer() as doomed:
        doomed.call("attach", control=True, **target)
        doomed.call("breakpoints", add=[{"where": "handle", "stop": state != "hitting"}], **target)
        requests = {"stopped": 1, "inserted": 0, "hitting": 300}[state]
        print("x\n" * requests, end="", file=server.stdin, flush=True)
        if state == "stopped":
            assert doomed.call("control", action="wait", **target).startswith("stopped")
        kill(doomed, "tree")
    assert [server.stdout.readline() for _ in range(requests)] == ["250\n"] * requests
    assert server.tell("alive") == "250"
    until(lambda: not is_debugged(server.pid))
    until(lambda: not invivo.begin("attach", control=True, **target).result().error)
    assert invivo.values(server.pid, "served") == [str(requests + 1)]
