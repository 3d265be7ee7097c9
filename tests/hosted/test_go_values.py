"""Go's values as its users think of them, and calls of its code."""

import pytest

from invivo.answers.formatting import inline
from invivo.targets.runtimes.go import calls
from invivo.targets.runtimes.go.expressions import elements
from tests.harness import line_of
from tests.hosted.go_programs import PLAIN, built

EXPECTED = {
    "none": "nil",
    "joined": r'error("out of tape\nEOF")',
    "custom": "main.Refusal {Code = 4}",
    "word": 'main.Word("ink")',
    "typedNil": "(*main.Refusal)(nil)",
    "typedNil == nil": "false",
    "wrapped.err == missing": "true",
    "raw": r'b"a\x22\xff"',
    "digest[1:]": r'b"\x02\x03z"',
    "broken": r'b"caf\xe9"',
    "letter": "233 'é'",
    "letters": "[104 'h', 233 'é']",
    "count": "97",
    "level": "High (1)",
    "level + Limit": "6",
    "boxed": 'main.Crate {Tag = "b", Kilos = 2}',
    "boxed.(*Crate).Tag": '"b"',
    "number + 1": "8",
    "byCrate": '{main.Crate {Tag = "k", Kilos = 3}: 9}',
    "set": '{main.Crate {Tag = "s", Kilos = 4}: {}}',
    "pairs": 'main.Pairs[int](1) [main.Pair[string,int] {Key = "p", Value = 1}]',
    'stock["tea"].Kilos': "1",
    'stock["coffee"]': "nil",
    "queue": "chan int (1 of 3 queued)",
    "total": "12",
    "long[5998:]": '"abend"',
    "crates[2]": "<unreadable: index out of range [2] with length 2>",
}
# A string is hashed in another way past each of these lengths.
LENGTHS = 0, 5, 14, 15, 30, 31, 62, 63, 125, 126, 253, 254, 299
HASHED = {
    "byNumber[20993]": "2999",
    "byNumber[8]": "0",
    "byWord[-77]": '"77"',
    "byShort[300].Cells[39]": "300",
    'byName[""].Kilos': "0",
} | {f'byName["{"k" * each}{each}"].Kilos': str(each) for each in LENGTHS}


@pytest.fixture
def stopped(invivo, runtimes, tmp_path):
    """What Go has printed for some expressions, before the stop."""
    probes = [{"where": line_of("go_values/main.go", "READY")}]
    invivo.launch(command=[built("go_values", tmp_path, PLAIN)], name="t", probes=probes)

    def printed():
        invivo.control(target="t", action="continue")
        lines = invivo.events(target="last", kinds=["output"], limit=100).result.events
        return [each.text for each in lines]

    return printed


def shown(invivo, *expressions, **options):
    values = invivo.evaluate(target="t", expressions=list(expressions), **options).result.values
    return [inline(each, 200) for each in values]


def test_values(invivo, stopped, monkeypatch):
    assert dict(zip(EXPECTED, shown(invivo, *EXPECTED), strict=True)) == EXPECTED
    assert shown(invivo, "long", offset=6000) == ['…"end" (length 6,003)']
    assert "the key is absent" in invivo.evaluate(target="t", expressions=["byNumber[8]"]).text
    monkeypatch.setattr(elements, "MAX_SCANNED", 0)
    assert shown(invivo, *HASHED) == list(HASHED.values())
    assert "would have to compare 1 keys" in shown(invivo, "byCrate[crates[0]]")[0]
    names = "now", "zero", "ticking", "summer", "future", "fixed", "lease.Until", "lease.Every"
    names += "stamp", "brief", "back", "brief * 2", "huge", "address", "tiny"
    texts = shown(invivo, *names)
    errors = "missing", "notNumber", "plain", "wrapped", "late"
    found = invivo.evaluate(target="t", expressions=list(errors)).result.values
    texts += [each.children[0].text for each in found]
    pairs = zip((*names, *errors), texts, strict=True)
    assert stopped()[: len(texts)] == [f"{name}\t{text}" for name, text in pairs]


def test_calls(invivo, stopped, monkeypatch):
    monkeypatch.setattr(calls, "CALL_SECONDS", 1)
    invivo.breakpoints(target="t", add=[{"where": "main.split"}])
    asked = "split(9 - 1)", "crates[0].Heavier(2).Kilos + 1", "custom.Error()", "plain.Error()"
    assert shown(invivo, *asked, "brief.String()", "fail()", "spin()", calls=True) == [
        '(4, error("EOF"))',
        "4",
        '"refused"',
        '"out of tape"',
        '"1.5ms"',
        "<unreadable: it panicked: no luck>",
        "<unreadable: it did not return in 1 s, and was ended>",
    ]
    assert shown(invivo, "crates[1].Tag") == ['"b"']
    assert stopped()[-2:] == ["ready", "calls 1"]


@pytest.mark.exhaustive
def test_a_call_that_sleeps_is_ended_too(invivo, stopped, monkeypatch):
    monkeypatch.setattr(calls, "CALL_SECONDS", 1)
    assert "and was ended" in shown(invivo, "doze()", calls=True)[0]
    assert stopped()[-1] == "calls 0"
