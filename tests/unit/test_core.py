import asyncio
import json
import sqlite3
from contextlib import closing

import pytest
from hypothesis import given
from hypothesis import strategies as st

from invivo.answers.formatting import inline
from invivo.core.audit import AuditLog
from invivo.core.config import load_config
from invivo.core.dispatcher import Dispatcher
from invivo.core.errors import InvivoError
from invivo.core.events import EventKind, EventLog, EventQuery
from invivo.core.policy import Policy, Secrecy
from invivo.core.redaction import looks_secret, redact
from invivo.core.registry import tool
from invivo.core.slots import Slot
from invivo.core.storage import Row, Storage
from invivo.core.text import to_text
from invivo.core.values import Kind, Value
from invivo.targets.api.model import Reading
from invivo.targets.api.output import Output
from invivo.targets.api.report import Child, Line


@pytest.mark.parametrize(
    "name",
    ["password", "dbPassword", "AWS_SECRET_ACCESS_KEY", "m_apiKey", "cfg.auth_token[0]", "--token"],
)
def test_names_of_secrets(name):
    assert looks_secret(name)


@pytest.mark.parametrize(
    "name", ["key", "token_count", "tokens", "passed", "compass", "author", "PWD"]
)
def test_other_names(name):
    assert not looks_secret(name)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("user=ann password=abc x=1", "user=ann password=<redacted> x=1"),
        ('{"api_key": "a b", "n": 1}', '{"api_key": "<redacted>", "n": 1}'),
        ("Authorization: Bearer abc.def", "Authorization: Bearer <redacted>"),
        ("postgres://ann:pw@db/x", "postgres://ann:<redacted>@db/x"),
        ("if token == 3", "if token == 3"),
    ],
)
def test_secrets_inside_text(text, expected):
    assert redact(Line(0, "stdout", text), Secrecy.HIDE_SECRETS).text == expected


def test_secrets_in_a_command_line():
    child = Child(("app", "--token", "abc", "--password=x", "-v"), "")
    assert redact(child, Secrecy.HIDE_SECRETS).command[2:] == (
        "<redacted>",
        "--password=<redacted>",
        "-v",
    )


values = st.recursive(
    st.builds(
        Value,
        name=st.text(),
        kind=st.sampled_from([Kind.TEXT, Kind.SCALAR]),
        text=st.text(max_size=3000),
    ),
    lambda inner: st.builds(
        Value,
        name=st.text(),
        kind=st.sampled_from([Kind.RECORD, Kind.SEQUENCE, Kind.POINTER]),
        children=st.lists(inner, max_size=30).map(tuple),
    ),
)


@given(st.lists(values, min_size=1, max_size=20))
def test_any_answer_is_bounded_and_holds_no_control_characters(found):
    text = to_text(Reading(tuple(found), running=True), 1024)
    assert len(text.encode()) <= 1024
    assert text.splitlines() == text.split("\n")
    assert "\x1b" not in text
    assert text.endswith("note: read while running")


def test_what_is_left_out_of_a_line_shows():
    items = tuple(Value(f"[{n}]", text=str(n)) for n in range(50))
    assert (
        inline(Value(kind=Kind.SEQUENCE, children=items, total=50), 20) == "array(50) [0, 1, 2, …]"
    )


@given(st.lists(st.binary(max_size=12), max_size=20))
def test_output_does_not_depend_on_how_it_arrives(chunks):
    pieces, whole = Output(expect="é\n"), Output(expect="é\n")
    for chunk in [*chunks, b"\xc3", b"\xa9\r", b"\n"]:
        pieces.feed("stdout", chunk)
    whole.feed("stdout", b"".join(chunks) + "é\r\n".encode())
    pieces.close()
    whole.close()
    assert pieces.text() == whole.text()
    assert pieces.saw_expected


def test_a_cursor_pages_without_gaps_and_replays():
    log = EventLog()
    for number in range(25):
        log.add("7" if number % 2 else "8", EventKind.OUTPUT, text=str(number))
    first = log.read(EventQuery(target="7", limit=10))
    rest = log.read(EventQuery(first.cursor, target="7"))
    assert [each.text for each in first.events + rest.events] == [str(n) for n in range(1, 25, 2)]
    assert (first.more, rest.more) == (True, False)
    assert log.read(EventQuery(first.cursor, target="7")) == rest


def test_lost_history_is_admitted():
    log = EventLog(max_bytes=200)
    cursor = log.read(EventQuery()).cursor
    for _event in range(5):
        log.add("7", EventKind.OUTPUT, text="x" * 40)
    page = log.read(EventQuery(cursor))
    assert (page.history_lost, len(page.events)) == (True, 2)
    assert not log.read(EventQuery(page.cursor)).history_lost
    assert log.read(EventQuery("another:5")).history_lost
    with pytest.raises(InvivoError, match="not a cursor"):
        log.read(EventQuery("5"))


def test_a_wait_ends_with_the_first_matching_event():
    async def scenario():
        log = EventLog()
        waiting = asyncio.create_task(log.wait(EventQuery(kinds=[EventKind.EXIT]), 60))
        for kind in (EventKind.OUTPUT, EventKind.EXIT):
            await asyncio.sleep(0)
            log.add("7", kind)
        return await waiting

    assert [each.kind for each in asyncio.run(scenario()).events] == ["exit"]


def test_a_defect_gives_no_traceback_and_the_audit_log_no_values(tmp_path):
    @tool("debug")
    async def broken(ctx, text: str):
        raise KeyError(text)

    dispatcher = Dispatcher([broken], Policy(), AuditLog(tmp_path), 8192, lambda progress: None)
    answer = asyncio.run(dispatcher.call("broken", {"text": "private"}))
    asyncio.run(dispatcher.call("private", {"private": 1}))
    assert answer.text.startswith("internal: invivo itself failed with KeyError")
    log = (tmp_path / "audit.jsonl").read_text()
    entries = [json.loads(line) for line in log.splitlines()]
    assert [(e["tool"], e["arguments"], e["outcome"]) for e in entries] == [
        ("broken", ["text"], "internal"),
        ("?", [], "not_found"),
    ]
    assert "private" not in log + answer.text


def test_a_later_format_is_refused_and_left_alone(tmp_path):
    storage = Storage(tmp_path, 1 << 20)
    row = Row(0, b"{}", b"[]", b"{}", None)
    storage.add(row, tmp_path, replayed=False)
    with closing(sqlite3.connect(tmp_path / "state.sqlite")) as database:
        database.execute("PRAGMA user_version = 99")
    before = (tmp_path / "state.sqlite").read_bytes()
    with pytest.raises(InvivoError, match="Upgrade invivo"):
        storage.add(row, tmp_path, replayed=False)
    assert (tmp_path / "state.sqlite").read_bytes() == before


def test_a_configuration_saved_on_windows(tmp_path):
    (tmp_path / "invivo.toml").write_bytes('build = ["make", "全部"]\r\n'.encode("utf-8-sig"))
    assert load_config(tmp_path).build == ["make", "全部"]


@pytest.mark.parametrize(
    ("content", "reason"),
    [
        (b"read_only = false", "`read_only` is unknown"),
        (b"build = 'make'", "`build`: input should be a valid list"),
        (b"build = [", "cannot read"),
        ("# 构建".encode("gbk"), "not UTF-8"),
    ],
)
def test_a_bad_configuration(tmp_path, content, reason):
    (tmp_path / "invivo.toml").write_bytes(content)
    with pytest.raises(InvivoError) as refusal:
        load_config(tmp_path)
    assert reason in str(refusal.value)


@given(
    st.integers(0, 7),
    st.integers(1, 32),
    st.booleans(),
    st.binary(min_size=5, max_size=5),
    st.data(),
)
def test_a_bitfield_round_trips_and_keeps_its_neighbours(offset, width, signed, around, data):
    slot = Slot("int", 4, "integer", signed=signed, bit_offset=offset, bit_size=width)
    lowest = -(1 << width - 1) * signed
    number = data.draw(st.integers(lowest, lowest + (1 << width) - 1))
    stored = around[: slot.stored_size]
    changed = slot.merge(stored, slot.parse(str(number)))
    assert slot.show("", slot.extract(changed)).text == str(number)
    assert slot.merge(changed, slot.extract(stored)) == stored
    with pytest.raises(InvivoError):
        slot.parse(str(lowest - 1))
