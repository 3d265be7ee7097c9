"""The parsers of what GoogleTest, Catch2 and doctest write."""

import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from invivo.formats import gtest
from invivo.formats.doctest_output import Separator
from invivo.formats.xml.partial import parse_partial
from invivo.targets.testing.native.runner import expected_and_actual

EVENTS = b"""\
gtest_streaming_protocol_version=1.0
event=TestProgramStart
event=TestCaseStart&name=Sums
event=TestStart&name=Fail
event=TestPartResult&file=a.cpp&line=7&message=1 %26 2%0Ais %3D 0
event=TestEnd&passed=0&elapsed_time=0ms
event=TestCaseEnd&passed=0&elapsed_time=0ms
event=TestProgramEnd&passed=0
"""
# Whether each line is the XML reporter's.
DOCTEST = [
    (False, b"[doctest] version\n"),
    (True, b'<?xml version="1.0" encoding="UTF-8"?>\n'),
    (True, b'<doctest binary="t">\n  <TestSuite>\n'),
    (True, b'    <TestCase name="two\nlines" filename="a.cpp" line="3">\n'),
    (False, b"logged: <TestCase>\n    <Expression>\n\x1b[0m"),
    (True, b'      <Expression success="false">\n<Info>\n"\n</Info>\n      </Expression>\n'),
    (True, b'      <Exception crash="false"/>\n'),
    (True, b"    </TestCase>\n  </TestSuite>\n</doctest>\n"),
    (False, b"Status\n\x1b[0m"),
]


def test_events_give_each_test_with_its_checks():
    events = gtest.parse_events(EVENTS)
    (case,) = events.cases
    assert (events.passed, case.suite, case.name, case.passed) == (False, "Sums", "Fail", False)
    assert case.parts == [gtest.Part("1 & 2\nis = 0", "a.cpp", 7)]


@given(st.integers(0, len(EVENTS) - 1))
def test_events_that_are_cut_off_have_not_ended(length):
    events = gtest.parse_events(EVENTS[:length])
    assert events.passed is None
    assert not any(each.passed for each in events.cases)


@given(st.lists(st.sampled_from(EVENTS.splitlines()) | st.binary(max_size=8)))
def test_damaged_events_make_up_no_pass(lines):
    assert not any(each.passed for each in gtest.parse_events(b"\n".join(lines)).cases)


_KEYS = st.sampled_from(["testsuites", "testsuite", "failures", "failure", "line"])


@given(
    st.recursive(st.none() | _KEYS, lambda x: st.lists(x) | st.dictionaries(_KEYS, x), max_leaves=8)
)
def test_json_of_another_shape_makes_up_no_pass(document):
    cases = gtest.parse_report(json.dumps(document).encode())
    assert not any(each.passed for each in cases or ())


@given(st.integers(1, 60))
def test_doctests_reporters_are_separated_wherever_the_stream_is_cut(size):
    stream, separator = b"".join(text for _, text in DOCTEST), Separator()
    pieces = [stream[at : at + size] for at in range(0, len(stream), size)]
    others = b"".join(map(separator.feed, [*pieces, b""]))
    assert others == b"".join(text for is_xml, text in DOCTEST if not is_xml)
    root, is_whole = parse_partial(bytes(separator.xml))
    assert (is_whole, root.find("*/TestCase").get("line")) == (True, "3")


@given(st.data())
def test_xml_that_is_cut_off_keeps_its_first_elements(data):
    whole = b"<run>" + b'<case name="a"/>' * 5 + b"</run>"
    cut = whole[: data.draw(st.integers(0, len(whole) - 1))]
    root, is_whole = parse_partial(cut)
    assert (is_whole, len(root)) == (False, cut.count(b"/>"))


def test_entities_are_not_expanded():
    root, is_whole = parse_partial(b'<!DOCTYPE a [<!ENTITY e "x">]><a>&e;</a>')
    assert (is_whole, root.text) == (False, None)


@pytest.mark.parametrize(
    ("sources", "sides"),
    [
        (("total()", "900"), ("right", "left")),
        (('"a"', "name"), ("left", "right")),
        (("wanted", "total()"), ("left", "right")),
        (("first", "second"), (None, None)),
        (("1", "2"), (None, None)),
    ],
)
def test_a_side_is_the_expected_one_only_if_its_source_says_so(sources, sides):
    assert expected_and_actual(sources, ("left", "right")) == sides
