"""JUnit's messages and reports, and the outline of a Java file."""

import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from invivo.formats.java_outline import methods_in
from invivo.formats.junit import Thrown, compared_values, thrown_in
from invivo.targets.runtimes.jvm.testing import gradle_build, maven_build
from invivo.targets.runtimes.jvm.testing.launch import Launch

PIECES = ["expected: <", "> but was: <", "expected:<", "> but was:<", ">", "[", "]", "...", "\n"]
PIECES += ["\n\tat a.B.c(B.java:1)", "class A {", "void a()", "}", '"', "/*", "x"]
texts = st.lists(st.sampled_from(PIECES), max_size=8).map("".join)
REPORT = b"""<testsuite name="shop.CartTest">
  <testcase classname="shop.CartTest" name="adds{int}[1]"/>
  <testcase classname="in bulk" name="adds"><error type="a.Oops" message="no"/></testcase>
</testsuite>"""


def compared(message, kind="AssertionFailedError"):
    return compared_values(Thrown(kind, message, "", ()))


@given(texts, texts)
def test_values_are_right_or_absent(expected, actual):
    assert compared(f"expected: <{expected}> but was: <{actual}>") in (None, (expected, actual))


@given(texts)
def test_any_text_can_be_read(text):
    assert thrown_in(text).message in text
    assert compared(text, "ComparisonFailure") is None or "but was" in text
    lines = text.split("\n")
    assert all(0 < x <= len(lines) for each in methods_in(lines).values() for x in each)


@pytest.mark.parametrize(
    ("kind", "message", "values"),
    [
        ("ComparisonFailure", "expected:<ab[]> but was:<ab[c]>", ("ab", "abc")),
        ("ComparisonFailure", "expected:<...ab[x]> but was:<...ab[c]>", None),
        ("AssertionError", "expected:<[1]> but was:<[2]>", ("[1]", "[2]")),
        ("AssertionError", "expected: [1, ...]\n but was: [2, ...]", None),
        ("AssertionError", 'Expected: is "a"\n     but: was "b"', ('"a"', '"b"')),
        ("AssertionError", "Expected: not <5>\n     but: was <5>", None),
        ("ParseException", "expected: <a> but was: <b>", None),
    ],
)
def test_values_in_messages(kind, message, values):
    assert compared(message, kind) == values


def test_an_outline_passes_over_comments_strings_and_calls():
    source = """class A { // void a() {
        String s = "}"; char c = '"'; Object t = new B(A.class);
        @Case({1, 2}) <T> void
        a(int x) { return b(); }
        class In { fun `a b`() {} }
        void a() {}
    }"""
    assert methods_in(source.split("\n")) == {("A", "a"): [4, 6], ("A$In", "a b"): [5]}


def launch_with(tmp_path, *events):
    (file := tmp_path / "events").write_text("".join(json.dumps(x) + "\n" for x in events))
    return Launch(1, "tool", ("test",), str(tmp_path), file)


@pytest.fixture
def maven_launch(tmp_path, put):
    put("events.1/1.xml", REPORT)
    step = {"event": "testing", "number": "1", "module": "shop", "is_root": "true", "time": "0"}
    step |= {"folder": str(tmp_path), "reports": str(tmp_path), "goal": "", "without_xml": ""}
    ending = {"event": "tested", "number": "1", "message": ""}
    return launch_with(tmp_path, {"event": "began"}, step, ending, {"event": "ended"})


def test_ids_in_other_versions_of_surefire(maven_launch):
    results = maven_build.results_of(maven_launch)
    assert [x.id for x in results.tests] == ["shop.CartTest#adds[1]", "shop.CartTest$in bulk#adds"]
    assert (results.tests[1].error, results.tests[1].message, results.problem) == ("Oops", "no", "")


def test_a_cut_report_or_event_is_a_problem(maven_launch, put):
    for length in range(0, len(REPORT), 7):
        put("events.1/1.xml", REPORT[:length])
        assert maven_build.results_of(maven_launch).problem.startswith("did not finish")
    put("events.1/1.xml", REPORT)
    whole = maven_launch.events_file.read_bytes()
    for length in range(0, len(whole) - 1, 7):
        put("events", whole[:length])
        assert maven_build.results_of(maven_launch).problem.startswith("did not finish")


@pytest.mark.parametrize(
    ("retrying", "outcomes"), [([":test"], ["flaky"]), ([], ["failed", "passed"])]
)
def test_gradle_merges_tries_only_under_the_retry_plugin(tmp_path, retrying, outcomes):
    plan = {"requested": [], "tests": [":test"], "folders": {":test": str(tmp_path)}}
    began = {"event": "began", "plan": json.dumps({**plan, "retrying": retrying})}
    test = {"event": "test", "task": ":test", "type": "A", "name": "a()"}
    launch = launch_with(tmp_path, began, *({**test, "result": x} for x in ("FAILURE", "SUCCESS")))
    results = gradle_build.results_of(launch)
    assert [each.outcome for each in results.tests] == outcomes
    assert results.problem.startswith("did not finish")
