"""Which loop a busy thread's samples point to, in scripted samples of real source."""

import sys
from dataclasses import replace

import pytest

from invivo.answers.loops import loop_lines
from invivo.core.policy import Policy, Secrecy
from invivo.core.redaction import redact
from invivo.core.text import Page
from invivo.core.values import Kind, Status, Value
from invivo.diagnose.fingerprint import fingerprints
from invivo.frontends.monitor import components
from invivo.frontends.monitor.markup import to_html
from invivo.targets.api.model import (
    Failure,
    FailureKind,
    Frame,
    Loop,
    LoopKind,
    Thread,
    Usage,
    Wait,
    WaitKind,
)
from invivo.targets.api.report import Outcome, Report
from invivo.targets.common.loops.busy import busy_threads
from invivo.targets.common.loops.judging import Evidence
from invivo.targets.common.loops.statements import SourceLoops
from invivo.targets.common.source import Sources

NESTED = """\
void scan() {
    while (at < length) {
        for (int n = 0; n < width; n++)
            sum += helper(n);
        if (text[at] == ' ') at++;
        tries++;
    }
}
int helper(int n) {
    while (node != end)
        node = node->next;
    return n;
}
"""
GONE = Value(status=Status.OPTIMIZED_OUT)


@pytest.fixture
def judge(tmp_path):
    """Each call is a function, its line in each sample, and its variables, the outermost first.

    A list has one item for each sample, and anything else holds for all four.
    """

    def judged(name, code, *calls, is_alone=True, **of_threads):
        (path := tmp_path / name).write_text(code)
        sources = Sources()

        def frame(sample, index, function, line, variables):
            def pick(item):
                return item[sample] if isinstance(item, list) else item

            values = tuple(
                replace(x if isinstance(x := pick(item), Value) else Value(text=str(x)), name=key)
                for key, item in variables.items()
            )
            name, address = pick(function), 0x1000 if path.suffix == ".c" else None
            found = Frame(index, name, str(path), pick(line), address=address, variables=values)
            return sources.with_line(replace(found, library=name.startswith("lib_")))

        samples = [
            Thread(1, frames=tuple(frame(n, at, *x) for at, x in enumerate(reversed(calls))))
            for n in range(4)
        ]
        samples = [replace(each, **of_threads) for each in samples]
        return Evidence(samples, {}, SourceLoops(sources)).loop(0.7, is_alone)

    return judged


def names(values):
    return [getattr(each, "value", each).name for each in values]


@pytest.mark.parametrize(
    ("name", "code", "condition", "inputs", "counters"),
    [
        ("a.c", "void f() { do { p = g(q); } while (*p != EOF && s->n--); }", "*p s->n", "q", {}),
        ("a.c", "void f() { for (;;) { if (a[i]) break; i += 2; } }", "a[i]", "a[i]", {"i": 1}),
        ("a.c", "void f() { while (a) { if (b) continue; i++; g(&k); k--; } }", "a", "", {}),
        ("a.c", "void f() { for (;;) switch (c) { case 1: if (d) break; } }", "", "", {}),
        (
            "a.cpp",
            "void f() { for (auto &[k, v] : m) if (v) return; }",
            "k v m",
            "v",
            {"k": 0, "v": 0},
        ),
        (
            "a.rs",
            "fn f() { while let Some(x) = self.at(i) { i -= 1; } }",
            "x self.at(i)",
            "self.at(i)",
            {"i": -1},
        ),
        ("a.rs", "fn f() { for i in 0..v.len() { g(i); } }", "i v.len()", "", {"i": 1}),
        ("a.go", "func f() { for i := 0; i < len(p.s); i++ { g() } }", "i len(p.s)", "", {"i": 1}),
        ("a.go", "func f() { for { if c := s[i]; c == 0 { return } } }", "c", "c s[i]", {}),
        (
            "A.java",
            "class A { void f() { while (s.charAt(i) != x) n++; } }",
            "s.charAt(i) x",
            "",
            {"n": 1},
        ),
        ("a.kt", "fun f() { while (i < a.size) { i++ } }", "i a.size", "", {"i": 1}),
        (
            "a.py",
            "while self.at < len(s) and s[0] != END: n = n + 1",
            "self.at len(s) s[0]",
            "",
            {"n": 1},
        ),
        ("script", "for i, x in enumerate(xs): pass", "i x xs", "", {"i": 1, "x": 0}),
    ],
)
def test_what_decides_a_loop(tmp_path, name, code, condition, inputs, counters):
    (tmp_path / name).write_text(code)
    (loop,) = SourceLoops(Sources()).around(Frame(0, "f", str(tmp_path / name), 1))
    assert " ".join(each.text for each in loop.condition) == condition
    assert " ".join(each.text for each in loop.inputs) == inputs
    assert loop.counters == counters


def test_a_loop_that_starts_over_is_not_blamed(judge):
    still = {"at": 7, "length": 12, "width": 900}
    by_its_counter = judge("a.c", NESTED, ("scan", 4, {**still, "n": [5, 700, 3, 90]}))
    assert (by_its_counter.frame.line, by_its_counter.is_stuck) == (2, True)
    assert names(by_its_counter.unchanged) == ["at", "length", "width"]
    by_its_caller = judge(
        "a.c",
        NESTED,
        ("scan", 4, {**still, "n": GONE, "tries": [1, 5, 8, 9]}),
        ("helper", [10, 11, 11, 10], {"node": ["0x1", "0x2", "0x3", "0x4"]}),
    )
    assert (by_its_caller.frame.line, by_its_caller.is_stuck) == (2, True)
    assert by_its_caller.changing[0].first.text == "1"


def test_a_loop_that_makes_no_iteration_is_not_blamed(judge):
    loop = judge(
        "a.c",
        NESTED,
        ("scan", 4, {"at": 7, "length": 12, "n": 3, "tries": 1}),
        ("helper", [10, 11, 11, 10], {"node": ["0x1", "0x2", "0x1", "0x2"], "end": 0}),
    )
    assert (loop.frame.function, loop.frame.line, loop.within) == ("helper", 10, None)
    assert loop.changing[0].repeats
    assert not loop.is_stuck


def test_what_cannot_be_compared_is_neither(judge):
    cut = Value(kind=Kind.SEQUENCE, total=900, next_offset=16)
    loop = judge("a.c", NESTED, ("scan", [2, 5, 6, 5], {"at": GONE, "length": 12, "text": cut}))
    assert (names(loop.unchanged), loop.changing, loop.is_stuck) == (["length"], (), False)
    assert "optimised out: at" in loop_lines([Thread(1, loop=loop)], Page(0, ""))[-1]


@pytest.mark.parametrize(
    ("code", "variables", "is_stuck"),
    [
        ("while not done:\n  a = 1", {"done": False}, True),
        ("while not done:\n  a = serve()", {"done": False, "a": [1, 2, 3, 4]}, False),
        ("while time.time() < end:\n  a = 1", {"end": 99}, False),
        ("while n != 0:\n  n = fill(a)", {"n": 4096, "a": [1, 2, 3, 4]}, False),
        ("while n < 9:\n  n += step(a)", {"n": 4, "a": [1, 2, 3, 4]}, True),
        ("while n < 9:\n  if a > 99: break", {"n": 4, "a": [1, 2, 3, 4]}, False),
        ("while True:\n  if token == end: break", {"token": 4, "end": 5, "a": [1, 2, 3, 4]}, True),
        ("while True:\n  a = next(items)", {"a": 1}, False),
        ("while self.more:\n  a = 1", {"self": "<Lexer>"}, False),
    ],
)
def test_no_progress_takes_a_condition_that_is_all_seen(judge, code, variables, is_stuck):
    assert judge("a.py", code, ("<module>", [1, 2, 2, 1], variables)).is_stuck == is_stuck


def test_another_busy_thread_may_end_the_loop(judge):
    call = "<module>", [1, 2, 2, 1], {"left": 3}
    assert judge("a.py", "while left:\n  pass", call).is_stuck
    assert not judge("a.py", "while left:\n  pass", call, is_alone=False).is_stuck


def test_one_long_call_is_no_loop_without_progress(judge):
    code = "while at < 9:\n  at += search(at)\n"
    loop = judge("a.py", code, ("<module>", 2, {"at": 3}), ("lib_search", [70, 80, 70, 75], {}))
    assert (loop.call.line, loop.is_stuck) == (2, False)
    assert judge("a.py", code.replace("search", "f.read"), ("<module>", 2, {"at": 3})).is_stuck


def test_only_an_interpreter_hides_a_call(judge):
    call = "scan", 2, {"at": 3}
    assert judge("a.py", "while at < 9:\n  at += search(at)\n", call).call
    java = "class A { void scan() { while (at < 9) {\n at += search(at); } } }"
    assert judge("A.java", java, call).is_stuck


def test_without_a_loop_the_function_is_known(judge):
    code = "def main():\n  work()\ndef work():\n  work()\n  return 1\n"
    main = "main", 2, {}
    moving = judge("a.py", code, main, ("lib_run", 90, {}), (["a", "b", "a", "c"], 4, {}))
    assert (moving.kind, moving.frame.function) == (LoopKind.MOVING, "main")
    calls = main, ("work", 4, {}), ("work", [4, 5, 4, 5], {})
    assert judge("a.py", code, *calls).kind is LoopKind.RECURSION
    plain = judge("a.c", "", main, ("work", [4, 5, 4, 5], {"at": 7, "n": [1, 2, 3, 4]}))
    assert (plain.kind, plain.frame.function) == (LoopKind.FUNCTION, "work")
    assert (names(plain.unchanged), names(plain.changing)) == (["at"], ["n"])


def test_a_loop_at_the_top_of_a_stack_that_is_cut(judge):
    calls = (["a", "b", "a", "b"], 1, {}), ("scan", [2, 5, 6, 5], {"at": 7, "length": 12})
    assert judge("a.c", NESTED, *calls, goes_deeper=True).frame.line == 2


def test_without_ast_grep_a_note_says_what_is_missing(tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "ast_grep_py", None)
    (tmp_path / "a.c").write_text(NESTED)
    source = SourceLoops(Sources())
    assert source.around(Frame(0, "scan", str(tmp_path / "a.c"), 4)) == []
    assert "pip install" in source.note


def test_a_secret_in_a_condition_is_masked(judge):
    secret = Value(kind=Kind.TEXT, text="hunter2-hunter2")
    changing = [replace(secret, text=f"hunter2-hunter{n}") for n in range(4)]
    code = "while password != api_key:\n  pass"
    loop = judge("a.py", code, ("<module>", 1, {"password": secret, "api_key": changing}))
    assert "hunter" in repr(loop)
    assert "hunter" not in repr(redact(loop, Secrecy.HIDE_SECRETS))


def test_a_page_shows_the_loop_as_text(judge, tmp_path):
    loop = judge("a.py", "while a <b:\n  pass", ("<module>", 1, {"a": 1, "b": 2}))
    html = to_html(components.loop([Thread(1), Thread(2, loop=loop)], Policy(workspace=tmp_path)))
    assert "loops without progress at a.py:1 in &lt;module&gt;   while a &lt;b:" in html
    assert "unchanged in 4 samples: a = 1   b = 2" in html


def test_only_a_thread_that_runs_is_busy():
    frames, wait = (Frame(0, "work"),), Wait(WaitKind.OTHER, "poll")
    threads = [
        Thread(1, frames=frames, cpu_percent=0),
        Thread(2, frames=frames, cpu_percent=5, wait=wait),
        Thread(3, cpu_percent=99),
        Thread(4, frames=frames, cpu_percent=99),
        Thread(5, frames=frames, kind="task"),
    ]
    assert [each.id for each in busy_threads(threads, Usage(99, 0))] == [5, 4]
    assert busy_threads([threads[0], threads[4]], Usage(0, 0)) == []


def test_busy_hangs_differ_only_by_loops_that_cannot_be_chance():
    def hang(*functions, blamed=None, is_stuck=True):
        loop = blamed and Loop(LoopKind.STATEMENT, Frame(0, blamed), 7, 1, is_stuck=is_stuck)
        thread = Thread(1, frames=tuple(Frame(0, each) for each in functions), loop=loop)
        failure = Failure(FailureKind.HANG, "busy", "busy", threads=(thread,))
        return fingerprints(Report(Outcome.HUNG, (), "", "native", 1, 0, 1, failures=(failure,)))[0]

    scan = hang("scan", "main", blamed="scan")
    assert scan in {hang("other", "main")}
    assert scan in {hang("helper", "scan", "main", blamed="helper")}
    assert scan not in {hang("render", "main", blamed="render")}
    slow = hang("scan", "main", blamed="scan", is_stuck=False)
    assert slow in {hang("render", "main", blamed="render", is_stuck=False)}
