"""`trace` and `watch`."""

import json
import uuid

import pytest

from invivo.answers.traces import caller_of
from tests.harness import gist, is_debugged


def short(call):
    return gist(call).removeprefix("Till.")


def rows(trace):
    return {each.function.removeprefix("Till."): each for each in trace.functions}


@pytest.mark.needs("trace")
@pytest.mark.every_version
def test_a_run_has_every_call(invivo, till):
    answer = invivo.run(command=till.command("sum"), trace=["add", "sum*p", "no_such_function"])
    trace = answer.result.trace
    *adds, outer = trace.calls
    totals = [0, 2, 6, 12, 20, 30]
    assert list(map(short, adds)) == [
        f"add(total={totals[n - 1]}, n={n}) → {totals[n]}" for n in range(1, 6)
    ]
    assert {(each.parent, caller_of(each)) for each in adds} == {(outer.id, till.at("LOOP"))}
    assert outer.parent is None
    assert len({each.id for each in trace.calls}) == 6
    assert outer.seconds > sum(each.seconds for each in adds) > 0
    assert trace.pending == ("no_such_function",)
    assert "add(total=2, n=2) → 6   " in answer.text
    assert "nothing matched no_such_function" in answer.text
    assert "total 30" in answer.text


@pytest.mark.needs("trace")
@pytest.mark.every_version
def test_an_exception_is_an_outcome(invivo, till):
    report = invivo.run(command=till.command("throw"), trace=["check", "refuse"]).result
    check, refuse = report.trace.calls
    assert (check.outcome, check.message, check.parent) == ("exception", "too much", refuse.id)
    assert check.exception.endswith(("Error", "Exception", "error", "argument"))
    assert refuse.outcome == "returned"
    assert [rows(report.trace)[x].exceptions for x in ("check", "refuse")] == [1, 0]
    assert report.exit_status == 0


@pytest.mark.needs("trace")
def test_a_crash_shows_the_last_calls(invivo, till, session):
    answer = invivo.run(command=till.command("crash"), trace=["charge", "settle"])
    assert f"{till.at('SETTLE')} in " in answer.text.partition("last events:")[0]
    *_earlier, charge, settle = (each.call for each in answer.result.last_events)
    assert f"charge(account={till.null}, amount=30) " in answer.text
    assert charge.outcome == settle.outcome != "returned"
    assert "hunter2" not in json.dumps(answer.envelope())
    stored = session().events(target="last", kinds=["call"]).text
    assert "amount=30) → 90" in stored


@pytest.mark.needs("trace")
@pytest.mark.slow
@pytest.mark.above_the_runtimes
def test_a_call_that_never_returned_is_incomplete(invivo, till):
    report = invivo.run(command=till.command("nap"), trace=["nap"], timeout_s=6).result
    assert report.outcome == "hung"
    assert till.at("NAP") in invivo.inspect(target="last").text
    assert [(x.outcome, x.seconds) for x in report.trace.calls] == [("incomplete", None)]
    assert rows(report.trace)["nap"].incomplete == 1


@pytest.mark.needs("trace")
def test_each_thread_has_its_own_parents(invivo, till):
    report = invivo.run(command=till.command("threads"), trace=["work", "add"]).result
    calls = invivo.calls(report.pid)
    workers = {each.id: each.thread for each in calls if each.function.endswith("work")}
    assert len(set(workers.values())) == 4
    assert [workers[x.parent] == x.thread for x in calls if x.id not in workers] == [True] * 100
    assert rows(report.trace)["add"].calls == 100


@pytest.mark.needs("trace", "control by pid")
@pytest.mark.every_version
def test_a_running_program_again_and_again(invivo, till, server):
    for word in ("first", "second"):
        assert server.tell("before") == "250"
        began = invivo.trace(target=server.pid, functions=["handle"])
        assert began.text.startswith("tracing: 1 function")
        assert server.tell(word) == "250"
        (call,) = invivo.calls(server.pid, 1, began.result.cursor)
        assert short(call).replace("\\n", "") == f'handle(line="{word}") → 250'
        ended = invivo.trace(target=server.pid, functions=[])
        assert ended.text.startswith("trace ended: 1 call in ")
        assert (server.tell("after"), is_debugged(server.pid)) == ("250", False)
        assert len(invivo.calls(server.pid, cursor=began.result.cursor)) == 1
    assert invivo.refusal("trace", target=server.pid, functions=[]).startswith("not_found")


@pytest.mark.needs("trace", "control", "set_value", "control by pid")
@pytest.mark.every_version
def test_probes_and_steps_during_a_trace(invivo, till, server):
    target = {"target": server.pid}
    invivo.trace(functions=["handle"], **target)
    invivo.attach(control=True, **target)
    invivo.breakpoints(add=[{"where": till.at("SERVE")}], **target)
    print("stop", file=server.stdin, flush=True)
    assert till.at("SERVE") in invivo.control(action="wait", **target).text
    assert rows(invivo.trace(functions=["handle"], **target).result.trace)["handle"].incomplete == 1
    invivo.set_value(expression="price", value="7", **target)
    assert " in " in invivo.control(action="over", **target).text
    invivo.control(action="continue", timeout_s=0, **target)
    assert server.stdout.readline() == "7\n"
    assert short(invivo.calls(server.pid, 1)[0]).endswith("→ 7")
    invivo.trace(functions=[], **target)
    # The control that was asked for outlasts the trace.
    assert invivo.breakpoints(**target).text.startswith("1 probe")


@pytest.mark.needs("trace", "control")
def test_a_launch_misses_no_early_call_and_exports(invivo, till, cleanup):
    # Other runs share this folder.
    path = till.source.parent / f"trace 收银 {uuid.uuid4().hex}.json"
    cleanup.callback(path.unlink, missing_ok=True)
    probes = [{"where": till.at("PRINT"), "hits": 3}]
    answer = invivo.launch(
        command=till.command("sum"), name="till", trace=["add"], probes=probes, timeout_s=60
    )
    assert "tracing: 1 function" in answer.text
    assert len(invivo.calls("till", 3)) == 3
    invivo.trace(target="till", functions=["sum*p"])
    invivo.breakpoints(target="till", remove=[1])
    report = invivo.control(target="till", action="continue").result.report
    assert (rows(report.trace)["add"].calls, rows(report.trace)["add"].engine) == (3, "")
    for target in ("till", report.id):
        assert "exported 3 calls" in invivo.trace(target=target, functions=[], export=path).text
        events = json.loads(path.read_text())["traceEvents"]
        assert [(x["ph"], x["args"]["result"]) for x in events] == [
            ("X", x) for x in ("2", "6", "12")
        ]
        assert events[0]["ts"] + events[0]["dur"] <= events[1]["ts"]


def test_what_cannot_be_traced_or_watched_says_so(invivo, till, supports, start):
    is_prepared = till.plain == till.prepared
    if supports("trace") and is_prepared:
        invivo.run(command=till.command("exit"))
        assert "again with `trace`" in invivo.refusal("trace", target="last", functions=["add"])
        assert "nothing changes" in invivo.refusal("watch", target="last", expressions=["price"])
        return
    child = start(*till.plain, "serve")
    refusals = [invivo.refusal("trace", target=child.pid, functions=["handle"])]
    if not (supports("reading while running") and is_prepared):
        refusals.append(invivo.refusal("watch", target=child.pid, expressions=["price"]))
    assert all(each.startswith(("unsupported", "not_stopped")) for each in refusals), refusals
    assert (child.tell("x"), is_debugged(child.pid)) == ("250", False)


@pytest.mark.needs("reading while running", "control by pid")
def test_watch(invivo, supports, server):
    if not supports("globals without control"):
        invivo.attach(target=server.pid, control=True)
    watched = {"target": server.pid, "expressions": ["served", "price"]}
    whole = invivo.watch(**watched)
    assert whole.text.splitlines()[1:3] == ["served = 0", "price = 250"]
    first = whole.result.cursor
    assert "no changes" in invivo.watch(**watched, cursor=first).text
    waiting = invivo.begin("watch", **watched, cursor=first, wait_s=30)
    server.tell("one")
    assert "served = 1 (was 0)" in waiting.result().text
    server.tell("two")
    replayed = invivo.watch(**watched, cursor=first).result
    assert [x.after.text for x in replayed.changes] == ["1", "2"]
    assert invivo.watch(**watched, cursor=first).result == replayed
    assert invivo.watch(**watched, cursor=replayed.cursor).result.changes == ()
    waiting = invivo.begin("watch", **watched, cursor=replayed.cursor, wait_s=30)
    server.kill()
    assert waiting.result().error
    assert invivo.refusal("watch", **watched, cursor=first)
