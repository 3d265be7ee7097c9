"""`set_value`, `undo` and `debugger_command`."""

import sqlite3
from contextlib import closing

import pytest

from tests.harness import line_of


@pytest.fixture
def app(invivo, build):
    probes = [{"where": line_of("steps.cpp", "LOOP")}]
    invivo.launch(command=[build("steps.cpp"), "plain"], name="app", probes=probes)
    return invivo


def put(app, expression, value, **arguments):
    return app.set_value(target="app", expression=expression, value=value, **arguments).text


def refusal(app, expression, value, **arguments):
    return app.refusal("set_value", target="app", expression=expression, value=value, **arguments)


def test_each_kind_of_value_is_set_and_undone(app):
    before = app.values("app", "order", "total")
    changes = [
        ("order.count", "-0x10", "-16"),
        ("order.middle", "-64", "-64"),
        ("order.mode", "Fast", "Mode::Fast"),
        ("order.paid", "true", "true"),
        ("order.rate", "0.1", "0.1"),
        ("order.note", "nullptr", "nullptr"),
        ("total", "hex:0100000000000000", "1"),
        ("seen[1]", "'a'", "97"),
    ]
    for expression, value, shown in changes:
        assert put(app, expression, value).startswith(f"set: {expression} = {shown} (was ")
        assert app.values("app", expression) == [shown]
    assert app.values("app", "order.low", "order.high") == ["5", "33"]
    assert "c8 " in app.status().text
    for expression, _value, _shown in reversed(changes):
        assert app.undo().text.startswith(f"undone: {expression} = ")
    assert app.values("app", "order", "total") == before
    assert app.refusal("undo").startswith("not_found")
    assert "undone already" in app.refusal("undo", change="c1")


def test_the_program_sees_the_change(app):
    put(app, "sum", "100", expected="0")
    put(app, "order.low", "2")
    assert "sum = 100" in app.control(target="app", action="wait").text
    assert "changed" not in app.control(target="app", action="over").text
    app.breakpoints(target="app", remove=[1])
    assert "sum 120 count 2 bits 2 -3 33" in app.control(target="app", action="continue").text


def test_what_is_refused_writes_nothing(app):
    before = app.values("app", "order", "limit", "sum")
    for expression, value, reason in [
        ("order.count", "2147483648", "from -2147483648 to 2147483647"),
        ("order.count", "1.5", "bad_arguments"),
        ("order.count", "sum = 1", "bad_arguments"),
        ("order.count", "hex:01", "exactly 4 bytes"),
        ("order.low", "8", "from 0 to 7"),
        ("order.low", "hex:ff000000", "that fit"),
        ("order.mode", "256", "Mode::Slow or Mode::Fast"),
        ("order.paid", "2", "bad_arguments"),
        ("order.rate", "1e39", "within its range"),
        ("order", "1", "hex: and exactly 24 bytes"),
        ("limit", "3", "read-only memory"),
        ("*(char *)&twice", "1", "is in code"),
        ("*(int *)8", "1", "no memory"),
        ("sum + 1", "1", "no place in memory"),
        ("nothing", "1", "not_found"),
    ]:
        assert reason in refusal(app, expression, value)
    assert refusal(app, "sum", "1", expected="5").startswith("stale")
    assert app.values("app", "order", "limit", "sum") == before
    assert app.refusal("undo").startswith("not_found")


def test_undo_refuses_when_the_program_has_changed_the_value(app):
    put(app, "i", "1")
    app.control(target="app", action="continue")
    assert app.refusal("undo").startswith("stale: i has changed since c1")
    assert app.values("app", "i") == ["2"]


def test_undo_keeps_a_later_change_to_neighbouring_bits(app):
    put(app, "order.low", "1")
    put(app, "order.middle", "9")
    app.undo(change="c1")
    assert app.values("app", "order.low", "order.middle") == ["5", "9"]


def test_undo_of_a_local_whose_function_has_returned(app):
    app.control(target="app", action="into")
    put(app, "number", "9")
    app.control(target="app", action="out")
    assert "which has returned" in app.refusal("undo")


def test_a_change_whose_outcome_was_not_recorded(app, home):
    put(app, "sum", "9")
    with closing(sqlite3.connect(home / "state.sqlite")) as database, database:
        database.execute("UPDATE changes SET state = 'unresolved'")
    assert "sum   unresolved" in app.status().text
    assert app.undo().text.startswith("undone: sum = 0")


def test_nothing_is_written_if_it_cannot_be_recorded(app, home):
    (home / "state.sqlite").mkdir()
    assert refusal(app, "sum", "9").startswith("storage_failed")
    assert app.values("app", "sum") == ["0"]


def test_a_secret_stays_one(app):
    assert (
        put(app, "pin_password", "4321")
        == "set: pin_password = <redacted> (was <redacted>)   change c1"
    )
    assert "4321" not in app.events().text + app.undo().text


def test_writes_need_control_and_a_stop(invivo, session, build, start):
    shop = start(build("shop.c"))
    change = {"target": shop.pid, "expression": "shop.price", "value": "1"}
    assert "control=true" in invivo.refusal("set_value", **change)
    assert "--read-only" in session(read_only=True).refusal("attach", target=shop.pid, control=True)
    invivo.attach(target=shop.pid, control=True)
    assert invivo.refusal("set_value", **change).startswith("not_stopped")
    assert "will not end it" in invivo.refusal("detach", target=shop.pid, kill=True)


@pytest.mark.parametrize(
    ("command", "expected"),
    [
        ("info registers rip", "main"),
        ("bt", "steps.cpp"),
        ("disassemble/r twice", "push"),
        ("disassemble $pc,+8", "End of assembler dump"),
        ("ptype/o struct Order", "total size"),
        ("info line twice", "steps.cpp"),
    ],
)
def test_queries(app, command, expected):
    text = app.debugger_command(target="app", command=command).text
    assert expected in text
    assert all(line.startswith("| ") for line in text.splitlines())


def test_other_commands_are_sent_to_the_right_tool(app):
    for command, advice in {
        "continue": "`control`",
        "set var sum = 1": "`set_value`",
        "p sum": "`evaluate`",
        "x/4x &sum": "`read_memory`",
        "bt full": "`inspect`",
        "info locals": "`inspect`",
        "break main": "`breakpoints`",
        "shell true": "The queries are",
        "python 1": "The queries are",
        "": "The queries are",
        "info symbol sum = 1": "only names",
        "info symbol sum++": "only names",
        'whatis $_shell("true")': "only names",
        "list main\nshell true": "only names",
    }.items():
        assert advice in app.refusal("debugger_command", target="app", command=command)
