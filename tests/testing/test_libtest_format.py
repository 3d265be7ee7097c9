"""The readers of what libtest prints, of a tap's log and of `assert_eq!` in source."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from invivo.formats import libtest, rust_asserts, tap_log
from invivo.formats.tap_log import Kind, Record

RUN = """
running 3 tests
test a::ok - should panic ... ok
test a::slow ... ignored, later
test a::bad ... FAILED

failures:

---- a::bad stdout ----
test a::bad ... ok

failures:
    a::ok

thread 'a::bad' (7) panicked at src/lib.rs:3:5:
assertion `left == right` failed
  left: "一"
 right: "二"
stack backtrace:
   0: main


failures:
    a::bad

test result: FAILED. 1 passed; 1 failed; 1 ignored; 0 measured; 0 filtered out
"""
NOISE = st.text("ab 1:'\"(){}\n\r一", max_size=8)
PIECES = st.lists(st.sampled_from(RUN.splitlines(keepends=True)) | NOISE).map("".join)


def test_what_a_failed_test_printed_is_not_taken_for_results():
    suite = libtest.suite(RUN)
    assert suite.words == {"a::ok": "ok", "a::slow": "ignored", "a::bad": "FAILED"}
    (panic,) = libtest.panics(suite.outputs["a::bad"])
    assert panic[:4] == ("a::bad", "src/lib.rs", 3, 5)
    assert libtest.compared(panic.message)[1:] == ('"一"', '"二"')


def test_a_run_that_is_cut_short_has_no_counts():
    assert not any(libtest.suite(RUN[:end]).counts for end in range(RUN.index(" ignored;")))


def test_a_list_that_is_cut_short_is_none():
    found = '{"event": "discovered", "name": "a", "ignore": true, "source_path": "a.rs", '
    text = found + '"start_line": 2}\n{"event": "completed"}'
    assert libtest.listing(text) == [("a", True, "a.rs", 2)]
    assert all(libtest.listing(text[:end]) is None for end in range(len(text)))


@settings(max_examples=50)
@given(PIECES)
def test_any_text_gives_only_what_is_in_it(text):
    suite = libtest.suite(text)
    assert suite.outputs.keys() <= suite.words.keys()
    assert all(each.message in text for each in libtest.panics(text))
    assert libtest.returned_error(text) in text
    assert libtest.listing(text) is None
    assert not rust_asserts.expects_left(f"assert_eq!(f({text}), 1)")


@settings(max_examples=50)
@given(st.lists(st.binary(max_size=9)), st.integers(0, 99))
def test_a_log_that_is_cut_short_has_its_whole_records(writes, end):
    written = [Record(Kind.STDOUT, 0, each) for each in writes]
    log = b"".join(each.packed() for each in written)
    assert list(tap_log.records(log)) == written
    read = list(tap_log.records(log[:end]))
    assert read == written[: len(read)]


@pytest.mark.parametrize(
    ("arguments", "is_left"),
    [
        ("total(), 3", False),
        ("3, total()", True),
        ("3, 4", False),
        ("a, b", False),
        ('"a, (b", name, "{}", 1', True),
        ('r#"x"y"#, name', True),
        ("',', letter", True),
        ("Some(-1.5), parse(text)", True),
        ("Some(x), parse(text)", False),
        ("Point { x: 1, y: 2 }, moved", True),
        ("expected, got", True),
        ("&want[..], got", True),
        ("expected_total, 3", True),
        ("3, wanted", False),
        ("expect_token(text), 3", False),
        ("unexpected, got", False),
        ("Version::new(1, 2), Version::parse(text)", True),
        ("Stack::new(), 3", False),
        ("/* a, b */ 3,\n got", True),
    ],
)
def test_which_side_is_expected(arguments, is_left):
    assert rust_asserts.expects_left(f"assert_eq!({arguments});") is is_left
