"""The parsers behind Python, the JVM and DAP."""

import contextlib
import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from invivo.core.errors import InvivoError
from invivo.core.values import Kind, Status
from invivo.formats import framing, pyspy_values, thread_dump, tracebacks
from invivo.targets.common.endpoints import endpoint_of
from invivo.targets.runtimes.python.expressions import tree_of
from invivo.targets.runtimes.python.inside import interpreter, objects

messages = st.lists(st.dictionaries(st.text(), st.text() | st.integers()), max_size=4)
numbers = st.integers(-99, 99).map(lambda n: f"({n})")
arithmetic = st.recursive(
    numbers | st.lists(numbers, max_size=3).map(lambda xs: f"len([{', '.join(xs)}])"),
    lambda inner: st.tuples(
        inner, st.sampled_from([*"+-*/%<&^", "//", "==", "and", "or"]), inner
    ).map(lambda x: f"({' '.join(x)})"),
    max_leaves=8,
)
literals = st.recursive(
    st.none() | st.integers(-(2**40), 2**40) | st.text("abc é", max_size=5),
    lambda inner: st.lists(inner, max_size=4) | st.dictionaries(st.text("xyz"), inner, max_size=3),
    max_leaves=10,
)
PIECES = [
    *("Traceback (most recent call last):", '  File "a.py", line 3, in f', "KeyError: 'x'", "  "),
    *(
        'Exception in thread "main" a.B: no',
        "\tat a.B.c(B.java:7)",
        "Caused by: c.D",
        "\t... 2 more",
    ),
    *(
        "panic: no",
        "goroutine 1 [running]:",
        "main.f(0x1)",
        "\t/a/b.go:4 +0x1d",
        '"t" #1 nid=0x1f x',
    ),
    *("\t- locked <0x1> (a a.B)", "   java.lang.Thread.State: BLOCKED (on object monitor)"),
]


@given(messages, st.integers(1, 40))
def test_frames_survive_any_chunking(sent, size):
    data, reader = b"".join(map(framing.frame, sent)), framing.Unframer()
    assert [
        x for at in range(0, len(data), size) for x in reader.feed(data[at : at + size])
    ] == sent


@pytest.mark.parametrize(
    "data",
    [
        b"x" * 5000,
        b"HTTP/1.1 400\r\n\r\n",
        b"Content-Length: 999999999999\r\n\r\n",
        b"Content-Length: 1\r\n\r\n1",
    ],
)
def test_other_streams_are_refused(data):
    with pytest.raises(framing.BadFrameError):
        list(framing.Unframer().feed(data))


@given(arithmetic)
def test_the_interpreter_agrees_with_python(text):
    tree = json.loads(json.dumps(tree_of(text)))
    try:
        expected = eval(text)
    except (ArithmeticError, TypeError):
        with pytest.raises(objects.RefusedError):
            interpreter.evaluate(tree, None)
    else:
        assert interpreter.evaluate(tree, None) == expected


@pytest.mark.parametrize(
    "text",
    [
        *(
            "x = 1",
            "del x",
            "(x := 1)",
            "x.pop()",
            "f(1)",
            "eval('1')",
            "__import__('os')",
            "lambda: 1",
        ),
        *(
            "[1 for x.y in z]",
            "sorted(x, key=f)",
            "f'{x}'",
            "await x",
            "len(*x)",
            "x[0]()",
            "{**x}",
        ),
        *("(" * 300 + "1" + ")" * 300, "x" + ".y" * 200, "\0"),
    ],
)
def test_python_that_could_change_something_is_refused(text):
    with pytest.raises(InvivoError):
        tree_of(text)


@given(st.text("x1 ().[]:,'=+-*forin", max_size=20))
def test_any_text_is_a_tree_or_a_refusal(text):
    with contextlib.suppress(InvivoError):
        assert "node" in tree_of(text)


@given(literals)
def test_pyspys_text_reads_back(value):
    def plain(parsed):
        if parsed.kind is Kind.MAP:
            return {each.key.text: plain(each) for each in parsed.children}
        if parsed.kind is Kind.SEQUENCE:
            return list(map(plain, parsed.children))
        return (
            parsed.text
            if parsed.kind is Kind.TEXT
            else json.loads(parsed.text.replace("None", "null"))
        )

    text = json.dumps(value, ensure_ascii=False).replace("null", "None")
    assert plain(pyspy_values.parse("x", text)) == value


@given(st.text('[]{}(),: "1.<>a', max_size=30))
def test_any_text_of_pyspys_is_a_value(text):
    assert pyspy_values.parse("x", text).status in (Status.OK, Status.UNSUPPORTED)


@given(st.lists(st.sampled_from(PIECES) | st.text(max_size=8), max_size=25))
def test_printed_stacks_stay_inside_the_output(lines):
    found = [
        *tracebacks.python(lines),
        *tracebacks.java(lines),
        *tracebacks.go(lines),
    ]
    assert all(0 <= each.lines.start < each.lines.stop <= len(lines) for each in found)
    assert len(thread_dump.parse("\n".join(lines))) <= len(lines)


def test_a_thread_in_wait_does_not_hold_its_monitor():
    (thread,) = thread_dump.parse(
        '"a "b"" #12 [99] daemon prio=5 tid=0x1 nid=99 in Object.wait()  [0x2]\n'
        "\tat java.lang.Object.wait(java.base@25/Native Method)\n"
        "\t- waiting on <0x10> (a java.lang.Object)\n"
        "\tat shop.Till$$Lambda/0x1.run(Unknown Source)\n"
        "\t- locked <0x10> (a java.lang.Object)\n"
        "\t- locked <0x20> (a shop.Till)\n"
    )
    assert (thread.name, thread.native_id, thread.held, len(thread.frames)) == (
        'a "b"',
        99,
        {"0x20": 1},
        2,
    )


@pytest.mark.parametrize("host", ["192.0.2.1", "example.invalid", "0.0.0.0", "127.0.0.1.invalid"])
def test_an_address_off_loopback_is_refused_before_any_connection(host):
    with pytest.raises(InvivoError, match="permission_denied"):
        endpoint_of("dap", f"dap://{host}:5678")
