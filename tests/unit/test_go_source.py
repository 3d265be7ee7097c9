"""What invivo reads from Go's source, expressions and output without a process."""

import pytest

from invivo.core.errors import InvivoError
from invivo.formats import go_signals
from invivo.targets.runtimes.go import source
from invivo.targets.runtimes.go.expressions import for_delve, syntax


@pytest.mark.parametrize(
    ("text", "is_a_closure", "names"),
    [
        ("func f() {", False, []),
        ("func f(g func(int) (a, b int)) chan int {", False, ["~r0"]),
        ("func (s *S[K, V]) f(a int) (chan int, func(a, b int)) {", False, ["~r0", "~r1"]),
        ("func f[T any, U ~int](a T) (x, _ T, /* y */ err error) {", False, ["x", "~r1", "err"]),
        ('func f() { g("func(", func(a int) (ok bool) {', True, ["ok"]),
    ],
)
def test_the_names_of_results(text, is_a_closure, names):
    assert next(source.result_names([text, "\treturn"], 2, is_a_closure)) == names


@pytest.mark.parametrize(
    ("when", "for_delve_to_decide"),
    [
        ('n%2 == 0 && p.name != "x"', '((n % 2) == 0) && (p.name != "x")'),
        ("p != nil && ^p.mask == 3", "(p != nil)"),
        ("ratio == 0.1 || n > 3", ""),
        ("a - b > 3", ""),
        ("$return > 3 && n > 1", "(n > 1)"),
    ],
)
def test_delve_decides_only_what_it_computes_exactly(when, for_delve_to_decide):
    assert for_delve.condition(syntax.parse(when)) == for_delve_to_decide


@pytest.mark.parametrize(
    "text",
    [
        "n = 1",
        "n++",
        "<-queue",
        "f(1)",
        "a.b()",
        "a\nb",
        "dlv help",
        "call f",
        "'ab'",
        "09",
        "v[",
        "(" * 200,
    ],
)
def test_refused_expressions(text):
    with pytest.raises(InvivoError):
        syntax.parse(text)


def test_a_printed_signal():
    lines = [
        "before",
        "SIGSEGV: segmentation violation",
        "PC=0x48b5c3 m=0 sigcode=1 addr=0x8",
        "",
        "goroutine 7 gp=0x1 m=0 mp=0x2 [syscall]:",
        "main.deliver(0x2)",
        "\t/shop/main.go:5 +0x34 fp=0x1 sp=0x2 pc=0x3",
        "",
        "rax    0x0",
        "rflags 0x246",
        "exit status 2",
    ]
    (found,) = go_signals.fatal_signals(lines)
    assert (found.type, found.thread, found.lines) == ("SIGSEGV", "7", range(1, 10))
    assert [(x.function, x.line) for x in found.frames] == [("main.deliver", 5)]
