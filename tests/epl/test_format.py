"""The file, its code, and the text of that code."""

import contextlib
import dataclasses
from collections import Counter

import pytest
from hypothesis import given
from hypothesis import strategies as some

from invivo.core.errors import InvivoError
from invivo.domains.epl.formats.project import container
from invivo.domains.epl.formats.project import tree as t
from invivo.domains.epl.formats.project.analysis import findings
from invivo.domains.epl.formats.project.bodies import compile_body, lines_of
from invivo.domains.epl.formats.project.code import read_code, write_code
from invivo.domains.epl.formats.project.lexer import TextError
from invivo.domains.epl.formats.project.operators import BY_NUMBER
from invivo.domains.epl.formats.project.reading import read_project
from invivo.domains.epl.formats.project.scopes import Scope
from invivo.domains.epl.formats.project.writing import write_project
from tests.epl.projects import filled, parse_version, shop
from tests.harness import samples

EDITION = filled()
SCOPE = Scope(EDITION.names, EDITION.project.methods[0])
COUNTER = t.Chain(SCOPE.method.locals[0].id)
WORDS = """.如果 .否则 .如果结束 .判断开始 .判断 .计次循环首 .计次循环尾 i 货架 价格 结账
收银 折扣 _Lib1Cmd2
_Id25010001 _Lib0Type4Mem1 ( ) [ ] { } , . # & ＝ ＋ - 且 1 “a” “ ' [2025年1月1日] 真"""


def compiled(*lines):
    return compile_body(lines, 1, SCOPE)


def test_an_assignment_has_the_documented_bytes():
    i = COUNTER.root.to_bytes(4, "little").hex()
    call, variable = "0000 0000 00000000 00000000 36", f"1D 38 {i} 37"
    code = f"6A 34000000 {call} {variable} 21 13000000 {call} {variable} 17 000000000000F03F 01 01"
    body = write_code(compiled("i ＝ i ＋ 1"), "gbk")
    assert body.code == bytes.fromhex(code)
    assert (body.lines, body.variable_references) == (bytes(4), bytes.fromhex("12000000 2B000000"))


def test_punctuation_of_either_width_means_the_same():
    wide = compiled("．如果真 （i ≠ 1 且 i ≤ 2 × 3）", "结账 （－1，“a”）", "．如果真结束")
    assert wide == compiled(".如果真(i<>1 && i<=2*3)", '结账(-1,"a")', ".如果真结束")


@pytest.mark.parametrize(
    ("lines", "line", "problem"),
    [
        (["i ＝ 1", "i ＝ (1"], 2, "expected `)`"),
        (["i ＝ “a"], 1, "never closed"),
        (["", ".如果 (真)", ".如果真结束"], 2, "has no `.如果结束`"),
        ([".否则"], 1, "closes nothing"),
        (["i"], 1, "expected `＝`"),
        (["i ＝ [2025年2月30日]"], 1, "no date"),
        (["i ＝ " + "(" * 10_000], 1, "nested"),
        (["i ＝ 1" + " ＋ 1 － 1" * 10_000], 1, "nested"),
        ([".如果真 (真)"] * 10_000, 61, "nested"),
    ],
)
def test_bad_text_names_its_line(lines, line, problem):
    with pytest.raises(TextError) as raised:
        compiled(*lines)
    assert raised.value.line == line
    assert problem in str(raised.value)


def operations(inner):
    def call(number, operands):
        return t.Call(0, number, tuple(operands[: 3 if BY_NUMBER[number].is_flat else 2]))

    return (
        some.builds(call, some.sampled_from(sorted(BY_NUMBER)), some.lists(inner, min_size=2))
        | inner.map(lambda x: t.Call(0, t.NEGATE, (x,)))
        | inner.map(lambda x: t.Chain(COUNTER.root, (t.Subscript(x),)))
        | some.lists(inner, max_size=2).map(lambda x: t.Items(tuple(x)))
        | inner.map(lambda x: t.Call(1, 7, (t.Omitted(), x)))
    )


LEAVES = (
    some.floats(allow_nan=False, allow_infinity=False).map(t.Number)
    | some.text("a中”“\"'\r\n,").map(t.String)
    | some.integers(-80_000, 80_000).map(lambda x: t.Date(x + (0.25 if x >= 0 else -0.25)))
    | some.sampled_from([COUNTER, t.Truth(True), t.LibraryConstant(0, 3), t.EnumValue(1, 2, 0)])
)


@given(some.recursive(LEAVES, operations, max_leaves=8))
def test_any_expression_survives_as_text_and_as_bytes(value):
    block = (t.Call(0, t.ASSIGN, (COUNTER, value), comment="注'释"),)
    assert compiled(*map(str, lines_of(block, SCOPE))) == block
    assert read_code(write_code(block, "gbk").code, "gbk") == block


@given(
    some.lists(some.lists(some.sampled_from(WORDS.split()), max_size=7).map(" ".join), max_size=4)
)
def test_any_text_compiles_or_is_refused(lines):
    with contextlib.suppress(TextError):
        block = compiled(*lines)
        assert read_code(write_code(block, "gbk").code, "gbk") == block


@given(some.data())
def test_a_damaged_file_is_read_exactly_or_refused(data):
    sections = list(container.split(shop()))
    at = data.draw(some.sampled_from([2, 3]))
    content = bytearray(sections[at].data)
    content[data.draw(some.integers(0, len(content) - 1))] = data.draw(some.integers(0, 255))
    sections[at] = sections[at]._replace(data=bytes(content))
    with contextlib.suppress(InvivoError):
        version = parse_version(damaged := container.join(sections))
        for page in version.pages:
            assert all(findings(version.names, row) for row in version.rows(page))
        assert write_project(version.project) == damaged


def meaning(node, scope):
    """Without what the IDE itself ignores: omitted arguments at the end, the editor's marks, text
    that a module has blanked, and which id stands for a name that it links again."""
    if isinstance(node, tuple):
        return tuple(meaning(each, scope) for each in node if not isinstance(each, t.Stray))
    if not dataclasses.is_dataclass(node):
        is_an_id = isinstance(node, int) and (scope.is_stale(node) or scope.item(node))
        return scope.title(node).upper() if is_an_id else node
    parts = {each.name: getattr(node, each.name) for each in dataclasses.fields(node)}
    if isinstance(node, t.Call):
        while parts["arguments"][-1:] == (t.Omitted(),):
            parts["arguments"] = parts["arguments"][:-1]
        parts["flags"] &= t.DISABLED | t.OF_BASE
        parts["number"] *= node.library != t.NO_CALL
        parts |= {x: (parts[x] or "").strip("\0") for x in ("text", "comment")}
    return type(node), *(meaning(each, scope) for each in parts.values())


@pytest.mark.samples
def test_real_files_are_written_back_and_their_text_compiles_again():
    counts = Counter()
    for file in samples("*.e", "*.ec"):
        try:
            version = parse_version(data := file.read_bytes())
        except InvivoError as error:
            counts[error.what] += 1
            continue
        assert write_project(read_project(data)) == data
        for method in (x for x in version.project.methods if not version.names.is_imported(x.id)):
            scope, block = Scope(version.names, method), read_code(method.body.code, "gbk")
            again = compile_body(list(map(str, lines_of(block, scope))), 1, scope)
            is_the_same = again == block or meaning(again, scope) == meaning(block, scope)
            is_disabled = any(each.flags & t.DISABLED for each in t.heads(block))
            counts[
                "same" if is_the_same else "with a disabled line" if is_disabled else "other"
            ] += 1
            counts["identical"] += again == block
            counts["bodies"] += 1
    print(counts)
    assert counts["same"] >= 0.99 * counts["bodies"]
