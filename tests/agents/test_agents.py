"""Sub-agents: a scripted model drives the real tools."""

import re

import pytest

from invivo.agents.tree import MAX_RUNNING
from tests.agents.scripted import calls, refuses, says
from tests.harness import is_debugged, is_running, until


def test_an_agent_explains_a_real_crash_over_mcp(serve, model, build):
    def conclusion(request):
        assert "account = nullptr" in request.last
        text = f"<think>a null?</think>`account` is null: report r1, event {request.event}."
        return says(text, reasoning_content="private thoughts")

    look = calls("evaluate", target="r1", expressions=["account"])
    model.script("crash", calls("run", command=[build("bank.cpp")]), look, conclusion)
    invivo = serve("--toolsets", "debug,agents", "--model", "openai-chat:scripted")
    text = invivo.agent(prompt="Why does bank crash?", name="bank", wait_s=120).text
    event = re.search(r"event (\d+)", text)[1]
    assert text.splitlines() == [
        'done: a1 "bank"   (3 turns, 300 tokens)',
        f"rests on report r1, event {event}",
        "its answer, a judgement:",
        f"  | `account` is null: report r1, event {event}.",
    ]
    assert re.search(rf"(?m)^{event}\. \S+ a1 action called evaluate", invivo.events().text)
    transcript = invivo.read(path="agent://bank/transcript").text
    assert "crashed: SIGSEGV" in transcript
    assert "thoughts" not in transcript
    assert "a null?" not in transcript
    assert invivo.inspect(target="r1").text.startswith("crashed")


def test_citations_are_checked(parent, model, native):
    model.script("invent", calls("run", command=["true"]), says("See report r9 and events 77, 78."))
    status = parent.agent(prompt="invent", wait_s=120).result
    assert (status.reports, len(status.events)) == (("r1",), 1)
    assert "it cites event 77, event 78, r9, which it has not seen" in status.notes
    model.script("guess", says("It is the cache."))
    assert "it has observed nothing" in parent.agent(prompt="guess", wait_s=120).text


def test_it_runs_in_the_background_and_goes_on(parent, model):
    model.script("slow", model.after_release(says("first")), lambda x: says(" ".join(x.prompts)))
    assert parent.agent(prompt="slow").text.startswith("running: a1")
    until(lambda: model.requests)
    assert "a1 running, waiting for the model" in parent.read(path="agent://").text
    assert parent.agent_message(to="a1", wait_s=0.05).result.state == "running"
    model.released.set()
    assert parent.agent_message(to="a1", wait_s=120).result.answer == "first"
    assert "a1 done" in parent.read(path="agent://").text
    assert parent.agent_message(to="a1", message="more", wait_s=120).result.answer == "slow more"
    assert parent.agent_message(to="a1", interrupt=True).result.state == "done"


def test_a_message_overtakes_an_answer(parent, model):
    model.script("slow", model.after_release(says("early")), lambda x: says(x.last))
    parent.agent(prompt="slow")
    until(lambda: model.requests)
    parent.agent_message(to="a1", message="look at the lock")
    model.released.set()
    assert parent.agent_message(to="a1", wait_s=120).result.answer == "look at the lock"


def test_a_message_to_the_parent_ends_its_wait(parent, model):
    tell = calls("agent_message", to="parent", message="it is a race")
    model.script("hunt", tell, model.after_release(says("done")))
    text = parent.agent(prompt="hunt", wait_s=120).text
    assert text.startswith("running")
    assert "its message:\n  | it is a race" in text
    assert "no parent" in parent.refusal("agent_message", to="parent", message="hello")
    assert "no agent `a7`" in parent.refusal("agent_message", to="a7", message="hello")


@pytest.mark.parametrize("is_interrupted", [False, True])
def test_its_targets_are_released_when_it_ends(parent, model, build, start, is_interrupted):
    other = start(build("deadlock.c")).settled()
    wait = calls("events", calls("status"), kinds=["note"], wait_s=600)
    model.script(
        "hold",
        calls("launch", calls("attach", target=other.pid, control=True), command=["sleep", "600"]),
        wait if is_interrupted else model.after_release(says("done")),
        says("again"),
    )
    parent.agent(prompt="hold")
    until(lambda: model.requests[1:], 60)
    launched = parent.events(kinds=["start"]).result.events[0].target
    assert is_running(launched)
    assert is_debugged(other.pid)
    assert parent.status().result.targets == ()
    if is_interrupted:
        until(lambda: "in `events`" in parent.read(path="agent://").text)
    model.released.set()
    status = parent.agent_message(to="a1", interrupt=is_interrupted, wait_s=120).result
    assert status.state == ("interrupted" if is_interrupted else "done")
    assert not is_running(launched)
    assert is_running(other.pid)
    assert not is_debugged(other.pid)
    assert parent.agent_message(to="a1", message="go on", wait_s=120).result.answer == "again"


def test_its_policy_is_never_wider(session, model, put):
    def tools_of(invivo, **options):
        invivo.agent(prompt="list", wait_s=120, **options)
        return set(model.requests[-1].tools)

    model.script("list", says("done"))
    options = {"model": "openai-chat:scripted", "enable_python": True}
    invivo = session(denied=frozenset({"trace"}), **options)
    usual = tools_of(invivo)
    assert {"run", "inspect", "read", "agent", "agent_message"} <= usual
    assert usual.isdisjoint({"trace", "edit", "eval", "llm_completion", "agent_workflow"})
    assert usual - tools_of(invivo, deny=["run"]) == {"run"}
    assert "edit" in tools_of(invivo, toolsets=["source"])
    assert "run" not in tools_of(invivo, read_only=True)
    assert "run" not in tools_of(session(read_only=True, **options))
    assert "does not know rnu" in invivo.refusal("agent", prompt="list", deny=["rnu"])
    assert "does not know all" in invivo.refusal("agent", prompt="list", toolsets=["all"])
    narrow = session(toolsets=frozenset({"debug", "agents"}), **options)
    assert narrow.refusal("agent", prompt="list", toolsets=["source"]).startswith("permission_den")
    model.script("sneak", calls("write", path="x", content=""), lambda x: says(x.last))
    assert "permission_denied" in invivo.agent(prompt="sneak", wait_s=120).result.answer


def test_limits_on_turns_and_tokens(parent, model):
    model.script("loop", lambda _: calls("processes", name="no such"))
    status = parent.agent(prompt="loop", max_turns=3, wait_s=120).result
    assert (status.state, status.turns, status.answer) == ("out_of_turns", 3, "")
    assert "last turn" in model.requests[-1].last
    status = parent.agent(prompt="loop", max_tokens=250, wait_s=120).result
    assert (status.state, status.turns) == ("out_of_tokens", 3)
    assert [each["max_completion_tokens"] for each in model.requests[-3:]] == [250, 150, 50]
    model.usage = None
    status = parent.agent(prompt="loop", max_tokens=50, wait_s=120).result
    assert status.state == "out_of_tokens"
    assert "estimated" in status.notes[0]


def test_a_cut_reply_is_no_answer(parent, model):
    model.script("long", says("<think>It is clearly the", "length"))
    status = parent.agent(prompt="long", wait_s=120).result
    assert (status.state, status.answer) == ("out_of_tokens", "")
    assert "clearly" not in parent.read(path="agent://a1/transcript").text


def test_depth_and_descendants(parent, model):
    def seen(request):
        return says("\n".join(x["content"] for x in request["messages"] if x["role"] == "tool"))

    model.script("stranger", says("a private matter"))
    model.script("child", calls("agent", prompt="leaf", wait_s=120), seen)
    reads = [calls("read", path=x) for x in ("agent://a1", "agent://a2", "ctx://session")]
    model.script("leaf", calls("agent", *reads, prompt="deeper"), seen)
    parent.agent(prompt="stranger", wait_s=120)
    answer = parent.agent(prompt="child", wait_s=120).result.answer
    assert "`agent` is turned off" in answer
    assert answer.count("is neither you nor an agent that descends from you") == 2
    assert "sub-agent a3, at depth 2" in answer
    roster = [each.text.partition("   ")[0] for each in parent.read(path="agent://").result.lines]
    assert roster == ["a1 done", "a2 done", "  a3 done"]
    assert "done: a3" in parent.read(path="agent://a2/a3").text
    assert "no agent `a1`" in parent.refusal("read", path="agent://a2/a1")
    assert "agent://a1/transcript:4" in parent.search(pattern="private", path="agent://").text


def test_a_childs_end_interrupts_its_own_children(parent, model):
    model.script("child", calls("agent", prompt="leaf"), says("done"))
    model.script("leaf", model.after_release(says("late")))
    parent.agent(prompt="child", wait_s=120)
    assert parent.read(path="agent://a2").result.lines[0].text.startswith("interrupted")


def test_only_so_many_run_at_once(parent, model):
    model.script("slow", model.after_release(says("late")))
    for number in range(MAX_RUNNING):
        parent.agent(prompt="slow", name=f"猎手 {number}")
    assert parent.refusal("agent", prompt="slow").startswith("busy")
    parent.agent_message(to="猎手 0", interrupt=True)
    assert "already" in parent.refusal("agent", prompt="slow", name="猎手 0")
    assert "cannot be a name" in parent.refusal("agent", prompt="slow", name="a12")
    assert parent.agent(prompt="slow").result.state == "running"


def test_malformed_calls_go_back_to_the_model(parent, model):
    bad = calls("run", calls("nothing"), raw="{oops")
    model.script("bad", bad, lambda x: says(str([each["content"] for each in x["messages"][-2:]])))
    answer = parent.agent(prompt="bad", wait_s=120).result.answer
    assert "not a JSON object" in answer
    assert "there is no tool `nothing`" in answer


def test_a_rate_limit_is_an_error_and_loses_nothing(parent, model):
    steps = calls("processes", name="no such"), refuses(429, "slow down")
    model.script("busy", *steps, lambda x: says(x["messages"][-2]["content"]))
    text = parent.refusal("agent", prompt="busy", wait_s=120)
    assert text.startswith("busy: a1 failed: rate limit")
    assert "failed: a1" in parent.read(path="agent://a1").text
    assert "0 processes" in parent.agent_message(to="a1", message="go", wait_s=120).result.answer


def test_a_cancelled_start_leaves_no_agent_running(parent, model):
    model.script("slow", model.after_release(says("late")))
    waiting = parent.begin("agent", prompt="slow", wait_s=600)
    until(lambda: model.requests, 60)
    waiting.cancel()
    until(lambda: "a1 interrupted" in parent.read(path="agent://").text)
