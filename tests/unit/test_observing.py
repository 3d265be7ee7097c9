import json
import math
import struct
from contextlib import suppress

import pytest
from hypothesis import given
from hypothesis import strategies as st

from invivo.answers.events import event_line
from invivo.answers.formatting import inline
from invivo.core.calls import Call, Caller, CallStats, Ending
from invivo.core.errors import InvivoError
from invivo.core.events import EventKind, EventLog, EventQuery
from invivo.core.text import cost
from invivo.core.values import Kind, Value
from invivo.formats import captures, log_lines
from invivo.formats.captures import compile_plan, take_steps
from invivo.formats.log_lines import LogLines
from invivo.formats.prototypes import parse_prototype
from invivo.formats.signatures import locate_parameters
from invivo.formats.source_maps import BadSourceMapError, parse_source_map
from invivo.targets.common.trace_sets import selectors_of, set_names

TOKENS = [
    *("int", "char", "void", "const", "unsigned", "long", "double", "struct", "enum", "union"),
    *("typedef", "size_t", "_Out_", "f", "n", "result", "T", "3", "-", "=", "...", ":"),
    *"*()[]{},;",
]
REGISTERS = dict.fromkeys(captures.REGISTERS, 0)


def recorded(prototype, registers, memory=b"", base=0x1000):
    def read(address, size):
        return memory[address - base :][:size] if address >= base else b""

    plan, pieces = compile_plan("f", parse_prototype(prototype)[1]), []
    take_steps(plan.steps, pieces, REGISTERS | registers, read)
    return [inline(each(pieces), 2000) for each in filter(None, (*plan.arguments, plan.result))]


@given(
    st.lists(st.sampled_from(TOKENS), max_size=14),
    st.binary(max_size=64),
    st.integers(0, 2**64 - 1),
)
def test_any_prototype_is_read_or_refused(tokens, memory, register):
    for text in (" ".join(tokens), f"int f({' '.join(tokens)})"):
        with suppress(InvivoError):
            registers = dict.fromkeys(REGISTERS, register) | {"rdi": 0x1000}
            assert all(isinstance(each, str) for each in recorded(text, registers, memory))


@pytest.mark.parametrize(
    ("prototype", "registers", "memory", "values"),
    [
        (
            "int (int8_t, unsigned)",
            {"rdi": 0x1FF, "rsi": 2**64 - 1},
            b"",
            ["-1", "4294967295", "0"],
        ),
        ("float f(double x);", {"xmm0": 0x3FF8 << 48}, b"", ["1.5", "0.0"]),
        ("void *f(Unknown *p, ...)", {"rdi": 8}, b"", ["0x8", "<unsupported>", "nullptr"]),
        ("long f(int, char b[result])", {"rsi": 0x1000, "rax": 2}, b"abc", ["0", '"ab"', "2"]),
        ("long f(int, char b[result])", {"rsi": 0x1000, "rax": 2**64 - 1}, b"a", ["0", '""', "-1"]),
        ("void f(const char *s)", {"rdi": 0x1000}, "价".encode("gbk") + b"\0", [r'b"\xbc\xdb"']),
        (
            "enum E {A = -1, B}; struct S {char c; enum E e; short s;}; void f(struct S *s)",
            {"rdi": 0x1000},
            struct.pack("bih2x", 1, -1, 3),
            ["0x1000 → {c = 1, e = A, s = 3}"],
        ),
    ],
)
def test_prototypes(prototype, registers, memory, values):
    assert recorded(prototype, registers, memory) == values


def test_a_long_text_is_cut_between_characters():
    (text,) = recorded("void f(char *s)", {"rdi": 0x1000}, "价".encode() * 1000)
    assert text == f'"{"价" * 333}"…'


def test_arguments_past_the_registers_are_on_the_stack():
    parameters = ", ".join(["long"] * 7 + ["double"] * 9 + ["long double", "int"])
    places = locate_parameters(parse_prototype(f"void f({parameters})")[1])
    assert [each.stack for each in places if each.stack] == [8, 16]
    assert [bool(each.reason) for each in places[-3:]] == [False, True, True]


def test_a_plan_keeps_within_its_room():
    signature = parse_prototype(f"char *f({', '.join(['char *'] * 60)})")[1]
    plan = compile_plan("f", signature)
    assert len(plan.steps) <= captures.MAX_STEPS
    assert sum(each.size for each in plan.steps) <= captures.MAX_BYTES
    assert len(plan.arguments) == 60


def test_every_named_set_loads():
    assert all(selectors_of([name], {}) for name in set_names())


@given(st.lists(st.integers(0, 10**13), min_size=1, max_size=60), st.sampled_from([50, 90, 99]))
def test_percentiles_are_within_seven_percent(durations, percent):
    halves = CallStats(), CallStats()
    for at, each in enumerate(durations):
        halves[at % 2].end(Ending.RETURNED, each, each)
    exact = sorted(durations)[math.ceil(len(durations) * percent / 100) - 1]
    assert (halves[0] + halves[1]).percentile(percent) * 1e9 == pytest.approx(exact, rel=0.07)


@given(
    st.lists(st.text(st.characters(codec="utf-8", exclude_characters="\r\n\ufeff")), max_size=5),
    st.sampled_from(["utf-8", "utf-8-sig", "utf-16"]),
    st.integers(1, 7),
)
def test_log_lines_however_they_are_split(lines, encoding, step):
    data = "".join(f"{each}\r\n" for each in lines).encode(encoding)
    reader = LogLines(data)
    assert [
        x for at in range(0, len(data), step) for x in reader.feed(data[at : at + step])
    ] == lines


@pytest.mark.parametrize("encoding", ["utf-8", "gbk"])
def test_an_endless_line_is_cut_between_characters(encoding):
    text, reader = "x" + "订单已经支付" * log_lines.LONGEST_LINE, LogLines(b"")
    data = text.encode(encoding)
    parts = [x for at in range(0, len(data), 50_000) for x in reader.feed(data[at : at + 50_000])]
    assert "".join(parts + reader.flush()) == text
    assert len(parts) > 1


@given(st.data())
def test_a_source_map_is_read_or_refused(data):
    entry = {"start_rva": 1, "end_rva": 2, "file": "窗口.txt", "source_sha256": "0" * 64, "line": 3}
    whole = {"module_path": "a", "module_sha256": "A" * 64, "entries": [entry]}
    for encoding in ("utf-8-sig", "utf-16", "gbk"):
        found = parse_source_map(json.dumps(whole, ensure_ascii=False).encode(encoding))
        assert found.entries[0].file == "窗口.txt"
    damaged = data.draw(st.sampled_from([entry, whole]))
    values = st.none() | st.integers() | st.floats() | st.text() | st.lists(st.integers())
    damaged[data.draw(st.sampled_from(sorted(damaged)))] = data.draw(values)
    with suppress(BadSourceMapError):
        assert all(x.start < x.end for x in parse_source_map(json.dumps(whole).encode()).entries)


@given(
    st.lists(st.tuples(st.sampled_from("ab"), st.sampled_from(list(EventKind)[:3])), max_size=40),
    st.sampled_from([None, "a", "c"]),
    st.sets(st.sampled_from(list(EventKind)[:3])),
)
def test_filtered_pages_are_what_a_scan_would_give(added, target, kinds):
    log = EventLog(max_events=13)
    kept = [log.add(*each) for each in added][-13:]
    pages = [log.read(EventQuery(None, target, kinds, limit=3))]
    while pages[-1].more:
        pages.append(log.read(EventQuery(pages[-1].cursor, target, kinds, limit=3)))
    expected = [x for x in kept if target in (None, x.target) and (not kinds or x.kind in kinds)]
    assert [x for page in pages for x in page.events] == expected
    assert [page.history_lost for page in pages] == [len(added) > 13] + [False] * (len(pages) - 1)


def test_the_log_holds_a_hundred_thousand_calls():
    log, values = EventLog(), (Value("a", "int", text="123456"), Value("b", "int", text="1"))
    caller = Caller("settle", "/home/someone/projects/shop/src/accounts.cpp", 120)
    call = Call(1, None, "add", 1, 1, 0, 1e-6, Ending.RETURNED, values, values[0], caller=caller)
    for _event in range(100_000):
        log.add("1", EventKind.CALL, call=call)
    assert not log.read(EventQuery()).history_lost
    log.add("1", EventKind.CALL, call=call)
    assert log.read(EventQuery()).history_lost


@given(st.text(), st.text(max_size=30))
def test_an_event_takes_no_more_room_than_it_says(text, name):
    inner = Value(name, kind=Kind.TEXT, text=text, total=10**9, next_offset=1)
    value = Value(name, kind=Kind.RECORD, children=(inner, inner), next_offset=2)
    caller, big = Caller(name, name, 10**6), 10**7
    call = Call(
        big,
        big,
        name,
        1,
        big,
        0,
        1,
        Ending.EXCEPTION,
        (value, inner),
        None,
        name,
        text,
        caller,
        "",
        big,
    )
    event = EventLog().add("4194304", EventKind.CALL, call=call)
    assert cost(f"1000000. {event_line(event)}") <= event.size
