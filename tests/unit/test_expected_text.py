"""`expect` takes whole words and whole numbers, however the output arrives."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from invivo.targets.api.expected_text import ExpectedText, appears_in


@pytest.mark.parametrize(
    ("output", "text", "appears"),
    [
        ("total 1000\n", "total 1000", True),
        ("the total 1000.", "total 1000", True),
        ("total \x1b[1m1000\x1b[0m\r\n", "total 1000\n", True),
        ("total 10000\ntotal 1000", "total 1000", True),
        ("2026-12-31", "12-31", True),
        ("total 10000\n", "total 1000", False),
        ("total 1000.5\n", "total 1000", False),
        ("total 1,000\n", "total 1", False),
        ("subtotal 1000\n", "total 1000", False),
        ("total -5\n", "5", False),
        ("total 0.5\n", "5", False),
        ("invalid\n", "valid", False),
    ],
)
def test_a_match_is_whole(output, text, appears):
    assert appears_in(output, text) == appears


PIECES = st.sampled_from(["total ", "1000", "0", ".", "\n", "sub", "\x1b[1m", "x" * 70, " " * 70])


@given(st.lists(PIECES).map("".join), st.integers(1, 9))
def test_the_size_of_the_reads_does_not_matter(output, size):
    expected = ExpectedText("total 1000")
    for start in range(0, len(output), size):
        expected.feed("stdout", output[start : start + size].encode())
    expected.close()
    assert expected.is_seen == appears_in(output, "total 1000")
