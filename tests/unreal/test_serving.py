"""Unreal among the rest: frames, dumps, redaction, a real client, and programs that are not it."""

import json

import pytest

from invivo.core.policy import Secrecy
from invivo.targets.native.linux.target import NativeTarget


@pytest.fixture
def editor(build):
    return build("unreal.cpp", "-fno-rtti")


def test_a_client_goes_from_a_world_to_a_variable(serve, start, editor):
    client, pid = (
        serve("--toolsets", "debug,unreal", "--read-only", "--structured"),
        start(editor).pid,
    )
    world = client.ue_worlds(target=pid).data["result"]["worlds"][1]["object"]["expression"]
    answer = client.evaluate(target=pid, expressions=[f"({world})->PersistentLevel->Actors[0]"])
    assert "  Lives = -3" in answer.text.splitlines()
    assert "hunter2" not in json.dumps(answer.data)


def test_locals(invivo, start, editor):
    child = start(editor)
    child.tell("hold")
    child.settled()
    frames = invivo.inspect(target=child.pid, thread=child.pid).result.thread.frames
    frame = next(each.index for each in frames if each.function.startswith("Hold"))
    found = invivo.values(child.pid, "reason", "local[0]", "actor->Lives + 1", frame=frame)
    assert found == ['"안녕 😀\\n"', '"Player"', "-2"]


def test_the_dump_of_a_crash(invivo, editor):
    report = invivo.run(command=[editor], stdin="abort\n", dump=True).result
    assert invivo.values(report.id, "Lamp->Owner", "Hero->Motto") == ["nullptr", '"Onward"']
    assert invivo.ue_worlds(target=report.id).text.startswith("2 worlds")


def test_secrets_and_text_are_hidden(session, start, editor):
    pid = start(editor).pid
    shown = session().values(pid, "Settings", 'Settings["Password"]', "Weak->ApiToken")
    assert shown == ['TMap(2) {"Map": "Arena", "Password": <redacted>}', *["<redacted>"] * 2]
    hiding = session(secrecy=Secrecy.HIDE_TEXT)
    answers = [
        hiding.evaluate(target=pid, expressions=["Hero", "Soft", "Scores"]),
        hiding.ue_objects(target=pid, class_name="Actor"),
        hiding.ue_worlds(target=pid),
    ]
    for text in ("Hero_0", "Onward", "Arena", "Toggle", "Dash", "bob", "Rules"):
        assert not any(text in each.text for each in answers)


def test_another_program_is_left_alone(invivo, start, build, monkeypatch):
    pid = start(build("waits.c")).pid
    asked, layout = [], NativeTarget.layout
    monkeypatch.setattr(NativeTarget, "layout", lambda *x: asked.append(x[1]) or layout(*x))
    assert invivo.values(pid, "1 + 2") == ["3"]
    assert not asked
    assert invivo.refusal("evaluate", target=pid, expressions=["nobody[1]"]).startswith("not_found")
    assert asked == ["FNameEntry"]
    refusal = invivo.refusal("ue_objects", target=pid)
    assert refusal.startswith(f"unsupported: {pid} has no debug information for Unreal's")
