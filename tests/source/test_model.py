"""Random edits against a plain list of lines, each with an identity."""

import itertools
import random

import pytest
from hypothesis import given
from hypothesis import strategies as st

from invivo.documents.alignment import align
from invivo.documents.anchors import PATTERN, SUPPLY, format_anchor, number_of
from invivo.documents.splicing import Span, bodies_of, hunks_of, splice
from invivo.formats.encodings import BinaryError, decode_exactly
from invivo.formats.text_files import split_lines
from tests.source.anchors import shown

FEW = st.lists(st.sampled_from("}}}abcde"), max_size=12)


@pytest.mark.parametrize("seed", range(6))
@pytest.mark.slow
def test_random_edits_agree_with_a_plain_model(session, put, seed):
    chance, identities, fresh = random.Random(seed), itertools.count(), itertools.count()
    end = chance.choice(["\n", "\r\n"])

    def new_lines(texts):
        return [(next(identities), text) for text in texts]

    def saved(lines):
        return "".join(text + end for _, text in lines).encode()

    model = new_lines(chance.choice(["}", "", "  x", f"u{n}"]) for n in range(25))
    file, invivo = put("a.txt", saved(model)), session()
    meaning, history = {}, []
    for _ in range(70):
        now = shown(invivo.read(path="a.txt").text)
        assert [text for _, text in now] == [text for _, text in model]
        for (anchor, _), (identity, _) in zip(now, model, strict=True):
            assert meaning.setdefault(anchor, identity) == identity
        first = chance.randrange(len(model))
        last = min(first + chance.randrange(3), len(model) - 1)
        texts = [f"n{next(fresh)}" for _ in range(chance.randrange(len(model) < 10, 4))]
        text, before = "".join(f"{each}\n" for each in texts), model
        match chance.choice(["replace"] * 4 + ["insert", "old", "undo", "restart", "outside"]):
            case "replace":
                done = invivo.edit(path="a.txt", edits=[[now[first][0], now[last][0], text]])
                model = model[:first] + new_lines(texts) + model[last + 1 :]
                history.append((done.result.change, before))
                kept = [anchor for anchor, _ in now[:first] + now[last + 1 :]]
                assert set(kept) <= dict(shown(invivo.read(path="a.txt").text)).keys()
            case "insert":
                done = invivo.edit(path="a.txt", edits=[["after", now[first][0], "}"]])
                model = model[: first + 1] + new_lines("}") + model[first + 1 :]
                history.append((done.result.change, before))
            case "old" if gone := sorted(meaning.keys() - dict(now).keys()):
                edits = [[anchor := chance.choice(gone), anchor, "x"]]
                assert invivo.refusal("edit", path="a.txt", edits=edits).startswith("stale")
            case "undo" if history:
                change, model = history.pop()
                invivo.undo(change=change)
            case "restart":
                invivo = session()
            case "outside":
                model, history = model[:first] + new_lines(texts) + model[first + 1 :], []
                file.write_bytes(saved(model))
        assert file.read_bytes() == saved(model)


@given(FEW, FEW)
def test_alignment_pairs_only_equal_lines_in_order(old, new):
    pairs = [(x.old + n, x.new + n) for x in align(old, new) for n in range(x.length)]
    assert all(old[a] == new[b] for a, b in pairs)
    assert all(a < c and b < d for (a, b), (c, d) in itertools.pairwise(pairs))
    assert len(pairs) == len(old) or old != new


@given(FEW, st.data())
def test_after_one_deletion_no_line_passes_for_another(old, data):
    start = data.draw(st.integers(0, len(old)))
    stop = data.draw(st.integers(start, len(old)))
    kept = [*range(start), *range(stop, len(old))]
    for block in align(old, [old[at] for at in kept]):
        assert kept[block.new : block.new + block.length] == [
            *range(block.old, block.old + block.length)
        ]


@given(
    st.text("ab\n", max_size=12),
    st.lists(st.integers(0, 12), max_size=6),
    st.text("c\n", max_size=3),
)
def test_spans_become_the_same_lines_as_by_slicing(text, cuts, new):
    cuts = sorted(min(each, len(text)) for each in cuts)
    spans = [Span(a, b, new) for a, b in zip(cuts[::2], cuts[1::2], strict=False)]
    expected, lines = text, split_lines(text)
    for span in reversed(spans):
        expected = expected[: span.start] + new + expected[span.stop :]
    assert bodies_of("".join(splice(lines, hunks_of(lines, spans))[0])) == bodies_of(expected)


@given(st.binary(max_size=40) | st.text().map(lambda text: text.encode("gb18030", "ignore")))
def test_whatever_is_read_as_text_is_written_back_the_same(data):
    try:
        text, encoding = decode_exactly(data)
    except BinaryError:
        assert b"\0" in data or data.startswith((b"\xff\xfe", b"\xfe\xff"))
    else:
        assert encoding.encode("".join(split_lines(text))) == data


@given(st.integers(1, SUPPLY - 1))
def test_each_number_has_an_anchor_of_its_own(number):
    assert PATTERN.fullmatch(format_anchor(number))
    assert number_of(format_anchor(number)) == number
