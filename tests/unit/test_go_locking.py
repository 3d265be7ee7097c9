"""What Go's source says about its mutexes and channels."""

import pytest

from invivo.formats.go_locking import Held, Locking
from invivo.formats.go_operands import Verb, channels_of, last_name
from invivo.formats.go_statements import functions_in, items_of


def locking(body):
    """Statements are separated by `|`, so that each has a line of its own."""
    text = "func (s *S) f() {\n" + body.replace(" | ", "\n") + "\n}\n"
    line = next((n for n, x in enumerate(text.split("\n"), 1) if "HERE" in x), 0)
    return Locking(next(functions_in(items_of(text)))), line


@pytest.mark.parametrize(
    ("body", "expected"),
    [
        ("m.Lock() | HERE()", "LOCKED"),
        ("m.RLock() | HERE()", "READ_LOCKED"),
        ("m.Lock(HERE)", "NOT"),
        ("m.Lock() | m.Unlock() | HERE()", "NOT"),
        ("m.Lock() | m.Unlock(); HERE()", "LOCKED NOT"),
        ('// m.Lock() | x("m.Lock()", `\nm.Lock()`) | HERE()', "NOT"),
        ("go func() { | m.Lock() | }() | HERE()", "NOT"),
        ("m.Lock() | if a { | m.Unlock() | return | } | HERE()", "LOCKED"),
        ("m.Lock() | if a { | m.Unlock() | panic(1) | } | HERE()", "LOCKED"),
        ("m.Lock() | if x := f(); x { | m.Unlock() | } | HERE()", "LOCKED NOT"),
        (
            "if a { | m.Lock() | } else if b { | m.Lock() | } else { | m.Lock() | } | HERE()",
            "LOCKED",
        ),
        ("if a { | m.Lock() | } else { | HERE() | }", "NOT"),
        ("if m.TryLock() { | HERE() | }", "LOCKED"),
        ("if !m.TryLock() { | HERE() | return | }", "NOT"),
        ("if a && m.TryLock() { | HERE() | }", "LOCKED NOT"),
        ("m.Lock() | for { | HERE() | m.Unlock() | }", "LOCKED NOT RELEASED"),
        ("for { | m.Lock() | if a { | break | } | m.Unlock() | } | HERE()", "LOCKED"),
        ("for range []int{1} { | m.Lock() | HERE() | m.Unlock() | }", "LOCKED"),
        ("m.Lock() | select { | case <-a: | m.Unlock() | case <-b: | HERE() | }", "LOCKED"),
        ("m.Lock() | switch a { | case 1: | m.Unlock() | } | HERE()", "LOCKED NOT"),
        (
            "m.Lock() | switch { | case a: | m.Unlock() | fallthrough | default: | HERE() | }",
            "LOCKED NOT",
        ),
        ("m.Lock() | m = m.next | HERE()", "NOT"),
        ("m.Lock() | a, m := f() | HERE()", "NOT"),
        ("m.Lock() | m.count++ | s.m = 1 | HERE()", "LOCKED"),
        ("m.Unlock() | HERE() | m.Lock()", "RELEASED"),
        ("m.Lock() | defer m.Unlock() | m.Unlock() | HERE() | m.Lock()", "RELEASED"),
        ("defer m.Unlock() | HERE() | m.Lock()", "RELEASED"),
        ("m.Lock() | again: | HERE() | m.Unlock() | goto again", "LOCKED NOT"),
    ],
)
def test_what_is_held_at_a_line(body, expected):
    found, line = locking(body.replace("(HERE)", "() // HERE"))
    kinds = {each.held for each in found.at(line).get("m", ())} or {Held.NOT}
    assert " ".join(sorted(each.name for each in kinds)) == expected


@pytest.mark.parametrize(
    ("body", "given_up"),
    [
        ("s.m[k].Lock() | defer s.m[k].Unlock()", set()),
        ("m.Lock() | defer func() { | m.Unlock() | }()", set()),
        ("m.Unlock() | wait() | m.Lock()", set()),
        (
            "for _, x := range a { | x.m.Lock() | } | for _, x := range a { | x.m.Unlock() | }",
            set(),
        ),
        ("defer s.m.Unlock()", {"s.m"}),
        ("for { | <-tick | s.m.Unlock() | }", {"s.m"}),
        ("m.Lock() | go m.Unlock()", {"m"}),
        ("m.Lock() | return m.Unlock", {"m"}),
    ],
)
def test_mutexes_that_another_may_have_locked(body, given_up):
    assert locking(body)[0].given_up == given_up


def test_several_locks_on_one_line():
    found, line = locking("a.Lock(); work(); b.Lock() // HERE")
    assert {x: [y.held for y in facts] for x, facts in found.at(line, "b").items()} == {
        "a": [Held.LOCKED]
    }
    assert not found.at(line, "a")


def test_a_mutex_that_is_left_locked():
    found, line = locking("for { | m.Lock() | if a { | continue // HERE | } | m.Unlock() | }")
    assert found.leaks == {"m": line}
    assert not locking("m.Lock() | defer m.Unlock() | if a { | return | }")[0].leaks


def test_source_that_nests_too_deeply_or_is_cut():
    assert items_of("(" * 1000) == []
    assert not list(functions_in(items_of("func f(a int")))
    found, line = locking("m.Lock() | " + "for { | n.Lock() | " * 40 + "HERE()" + " | }" * 40)
    assert Held.LOCKED in {each.held for each in found.at(line)["m"]}


def test_the_channels_of_a_select():
    text = "select {\ncase x, ok := <-s.in[n]:\n<-other\ncase out <- <-in:\ncase <-ctx.Done():\n}"
    uses = channels_of(items_of(text, only_one=True))
    assert uses == [(Verb.RECEIVE, "s.in[n]"), (Verb.SEND, "out"), (Verb.RECEIVE, "ctx.Done()")]
    assert [last_name(each.operand) for each in uses] == ["in", "out", "Done"]
