"""tokio's tasks, read from an unprepared process."""

import os
import subprocess

import pytest

from invivo.targets.api.model import FailureKind, WaitKind
from invivo.targets.common.wait_graph import WaitGraph
from invivo.targets.native.linux.tasks import Tasks
from tests.harness import line_of, posix_only, require, until
from tests.native.tokio_builds import build_tokio

pytestmark = posix_only
WIDE = "--features", "wide"
BUILDS = {
    "debug": lambda: build_tokio(),
    "release": lambda: build_tokio("--release", *WIDE),
    "wide": lambda: build_tokio(
        *WIDE, rustflags="-Cdwarf-version=5 -Csymbol-mangling-version=v0 -Clink-arg=-gz"
    ),
    "1.15": lambda: build_tokio(version="1.15.0"),
    "1.28": lambda: build_tokio(version="1.28.2"),
}
EVERY_BUILD = ["debug", *(pytest.param(x, marks=pytest.mark.exhaustive) for x in [*BUILDS][1:])]


@pytest.fixture
def program(native, request):
    return BUILDS[getattr(request, "param", "debug")]()


def places(thread):
    return [f"{os.path.basename(each.file)}:{each.line}" for each in thread.user_frames]


def lines(*markers):
    return [line_of("tokio/main.rs", each) for each in markers]


def by_name(threads):
    return {each.name: each for each in threads if each.kind == "task"}


def stuck(invivo, child, *names):
    """Its stacks, once these tasks exist and every task waits."""

    def look():
        stacks = invivo.inspect(target=str(child.settled().pid)).result.stacks
        has_all = by_name(stacks.threads).keys() >= set(names)
        return has_all and all(each.wait or each.died_of for each in stacks.threads) and stacks

    return until(look, 60)


def check_all_kinds(threads, is_optimised=False):
    tasks, graph = by_name(threads), WaitGraph(threads)
    first, second = (each for each in threads if each.name == "transfer")
    assert places(first) == lines("CREDIT", "TRANSFER")
    assert [each.function for each in first.user_frames] == ["stuck::credit", "stuck::transfer"]
    assert (first.wait.what, first.wait.held_as, first.wait.owners) == ("to", "from", (second.id,))
    assert first.wait.inferred
    assert places(tasks["own_reply"]) == lines("OWN_REPLY")
    deadlocked = {each.name for ring in graph.deadlocks() for each in ring}
    assert deadlocked >= {"transfer", "own_reply", "collect", "upgrade"}
    assert deadlocked.isdisjoint({"impatient", "relock", "queue_up", "ticking", "joining"})

    main = graph.reached_from([graph.main])
    assert [each.name for each in main[1:]] == ["all_kinds", "transfer", "transfer"]
    assert places(main[1]) == lines("ALL_KINDS")
    assert sum(each.wait.kind is WaitKind.IDLE for each in threads) == 2

    waits = {name: each.wait for name, each in tasks.items()}
    assert waits["impatient"].has_timeout
    assert waits["impatient"].owner in (first.id, second.id)
    assert (waits["produce"].what, waits["produce"].owner) == ("room in jobs", tasks["consume"].id)
    assert (waits["consume"].what, waits["consume"].owners) == ("a notification of start", ())
    assert (waits["queue_up"].owner, waits["queue_up"].is_open) == (tasks["nap"].id, True)
    assert waits["nap"].has_timeout
    assert waits["doze"].has_timeout
    # The guard that it dropped is no claim.
    assert (waits["relock"].what, waits["relock"].owners) == ("stock", ())
    pool_thread = graph.find(first.pid, waits["offload"].owner)
    assert pool_thread.user_frames[0].function == "stuck::compress"
    assert places(tasks["hog"]) == lines("HOG")
    auditor = next(x for x in threads if x.user_frames[0].function == "stuck::audit")
    assert auditor.wait.what == "ledger"
    assert is_optimised or auditor.wait.owner == tasks["hog"].id


def check_wide(threads):
    tasks, graph = by_name(threads), WaitGraph(threads)
    deadlocked = {each.name for ring in graph.deadlocks() for each in ring}
    assert deadlocked >= {"selecting", "abandoning", "wrapped", "unordered"}
    assert places(tasks["selecting"]) == [*lines("CREDIT"), line_of("tokio/wide.rs", "SELECT")]
    assert tasks["ticking"].wait.has_timeout
    _task, holder, waiter = graph.reached_from([tasks["joining"]])
    assert (holder.name, waiter.wait.owner) == ("hold_a_while", holder.id)
    assert [x.name for x in graph.reached_from([tasks["supervise"]])[1:]] == ["member"] * 2
    for name, call in (("listen", "read(fd "), ("receive", "read(fd "), ("flood", "write(fd ")):
        assert tasks[name].wait.what.startswith(call)
        assert "socket" in tasks[name].wait.what
    assert tasks["follow"].wait.what == "a change of settings"


@pytest.mark.parametrize("program", EVERY_BUILD, indirect=True)
def test_each_wait_leads_to_the_task_that_could_end_it(invivo, start, program, request):
    build, child = request.node.callspec.params["program"], start(program, "all")
    stacks = stuck(invivo, child, "hog", "queue_up", "doze")
    assert (stacks.failure.kind, stacks.notes) == (FailureKind.DEADLOCK, ())
    check_all_kinds(stacks.threads, is_optimised=build == "release")
    if build in ("release", "wide"):
        check_wide(stacks.threads)

    target = str(child.pid)
    task = min((x for x in stacks.threads if x.name == "transfer"), key=lambda x: x.id)
    inner, outer = (each.index for each in task.user_frames)
    (cents,) = invivo.values(target, "cents", thread=task.id)
    in_transfer = invivo.values(target, "memo", "cents + 1", "balance", thread=task.id, frame=outer)
    assert in_transfer == [f'"pay {cents}"', str(int(cents) + 1), "0"]
    assert f"cents = {cents}" in invivo.inspect(target=target, thread=task.id, frame=inner).text
    assert lines("TRANSFER")[0] in invivo.inspect(target=target, thread=task.id).text
    assert "not kept" in invivo.refusal(
        "evaluate", target=target, thread=task.id, expressions=["x"]
    )
    assert "no thread" in invivo.refusal("inspect", target=target, thread=task.id + 1000)
    relock = by_name(stacks.threads)["relock"].id
    assert "dropped" in invivo.values(target, "first", thread=relock)[0]
    if build != "release":
        assert invivo.values(target, "total", thread=by_name(stacks.threads)["hog"].id) == ["0"]


# In the release build, nothing in memory points to this mode's future.
@pytest.mark.parametrize("program", [EVERY_BUILD[0], *EVERY_BUILD[2:]], indirect=True)
def test_a_panic_that_nobody_awaited_is_shown(invivo, start, program):
    tasks = by_name(stuck(invivo, start(program, "panic"), "parse").threads)
    assert (tasks["parse"].died_of, tasks["parse"].message) == ("a panic", "bad number x1")
    assert tasks["forsaken"].wait.what.startswith("a notification")


def test_a_report_and_its_dump_have_the_tasks(invivo, program):
    report = invivo.run(command=[program, "crowd", "100"], timeout_s=1, dump=True).result
    (failure,) = report.failures
    task = failure.threads[0]
    assert (failure.kind, task.name) == (FailureKind.DEADLOCK, "own_reply")
    idle = [each for each in failure.threads if each.name == "idle"]
    assert len(idle) == 100
    last = max(each.id for each in idle)
    assert invivo.values("last", "_number", thread=last) == ["99"]


@pytest.mark.exhaustive
@pytest.mark.parametrize("program", ["debug", "release"], indirect=True)
def test_a_std_guard_across_an_await_blocks_the_only_thread(invivo, start, program):
    stacks = stuck(invivo, start(program, "local"), "look_up")
    (ring,) = WaitGraph(stacks.threads).deadlocks()
    assert {each.name for each in ring} == {"refresh", "look_up"}
    assert stacks.notes == ()


@pytest.mark.exhaustive
def test_tasks_are_read_under_control(invivo, program):
    target = "app"
    invivo.launch(command=[program, "crowd", "3"], name=target)
    until(lambda: "deadlock" in invivo.inspect(target=target).text)
    invivo.control(target=target, action="pause")
    task = by_name(invivo.inspect(target=target).result.stacks.threads)["idle"]
    assert invivo.values(target, "_number < 3", thread=task.id) == ["true"]
    assert "is a task" in invivo.refusal(
        "set_value", target=target, expression="_number", value="1", thread=task.id
    )


@pytest.mark.exhaustive
def test_a_process_that_exits_during_the_look_keeps_its_stacks(invivo, start, program, monkeypatch):
    child, add_to = start(program, "crowd", "3").settled(), Tasks.add_to

    async def after_the_exit(tasks, threads):
        child.kill()
        child.wait()
        return await add_to(tasks, threads)

    monkeypatch.setattr(Tasks, "add_to", after_the_exit)
    answer = invivo.inspect(target=str(child.pid))
    assert "in stuck::main" in answer.text
    assert "has exited since the stop" in answer.text


@pytest.mark.exhaustive
def test_contention_is_no_deadlock(invivo, start, program):
    child = start(program, "contended")
    for _look in range(5):
        stacks = invivo.inspect(target=str(child.pid)).result.stacks
        assert stacks.failure is None
        assert "in_order" in by_name(stacks.threads)


@pytest.mark.parametrize(
    "flag", ["--strip-debug", pytest.param("-s", marks=pytest.mark.exhaustive)]
)
def test_without_debug_information_a_note_says_so(invivo, start, program, tmp_path, flag):
    subprocess.run([require("strip"), flag, "-o", tmp_path / "bare", program], check=True)
    child = start(tmp_path / "bare", "crowd", "1").settled()
    stacks = invivo.inspect(target=str(child.pid)).result.stacks
    assert not by_name(stacks.threads)
    assert any("tasks are not shown: bare has no debug information" in x for x in stacks.notes)
