import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from invivo.core.errors import InvivoError
from invivo.core.expressions import nodes, parse
from invivo.core.expressions.nodes import (
    Binary,
    Cast,
    Constant,
    Index,
    MemberAccess,
    Name,
    TypeName,
    Unary,
)

a, b, c = Name("a"), Name("b"), Name("c")


@pytest.mark.parametrize(
    ("text", "tree"),
    [
        ("a + b * c", Binary("+", a, Binary("*", b, c))),
        ("a - b - c", Binary("-", Binary("-", a, b), c)),
        ("a < b > c", Binary(">", Binary("<", a, b), c)),
        ("a!=b", Binary("!=", a, b)),
        ("*a->b[c]", Unary("*", Index(MemberAccess(a, "b"), c))),
        ("a.0.1", MemberAccess(MemberAccess(a, "0"), "1")),
        ("a[0..2]", nodes.Range(a, Constant(0, "int"), Constant(2, "int"))),
        ("(a) * b", Binary("*", a, b)),
        ("(a)(*b)", Cast(TypeName("a"), Unary("*", b))),
        ("(size_t)-a", Cast(TypeName("size_t"), Unary("-", a))),
        ("(const struct a **)b", Cast(TypeName("a", 2), b)),
        ("(unsigned long)a", Cast(TypeName("unsigned long"), a)),
        ("(T &)a", Cast(TypeName("T", 0, True), a)),
        ("static_cast<v<int>>(a)", Cast(TypeName("v<int>"), a)),
        ("a as *const u8", Cast(TypeName("u8", 1), a)),
        ("a as u8 < b", Binary("<", Cast(TypeName("u8"), a), b)),
        ("Pool<int, 4>::used", Name("Pool<int, 4>::used")),
        ("libz.so.1!a", Name("a", "libz.so.1")),
        ("`my-lib`!a", Name("a", "my-lib")),
        ("余额", Name("余额")),
        ("a.len()", nodes.Query("size", (a,))),
        ("sizeof(int)", nodes.SizeOf(TypeName("int"))),
        ('"a=\\"b\\"\\n"', Constant('a="b"\n', "string")),
        ("'='", Constant(61, "char")),
        ("010", Constant(8, "int")),
        ("0xffffffff", Constant(0xFFFFFFFF, "unsigned int")),
        ("4294967295", Constant(0xFFFFFFFF, "long long")),
        ("1e3f", Constant(1000.0, "float")),
    ],
)
def test_trees(text, tree):
    assert nodes.to_data(parse(text).tree) == nodes.to_data(tree)


@pytest.mark.parametrize(
    ("text", "reason"),
    [
        ("a <<= 1", "would change the target"),
        ("--a", "would change the target"),
        ("f(a)", "would run code"),
        ("a.push(1)", "would run code"),
        ("$rip", "debugger variable"),
        ("a; b", "second line"),
        ('"open', "not closed"),
        ("a +", "operand is missing"),
        ("", "operand is missing"),
        ("(a", "`)` is missing"),
        ("a@3", "pointer[0..count]"),
        ("99999999999999999999", "bad integer"),
        ("(" * 500 + "a" + ")" * 500, "too_large"),
        ("-~" * 500 + "a", "too_large"),
        ("a" + ".b" * 500, "too_large"),
        ("a" * 2001, "too_large"),
    ],
)
def test_refusals(text, reason):
    with pytest.raises(InvivoError) as refusal:
        parse(text)
    assert reason in str(refusal.value)


def spell(node):
    match node:
        case Binary(operator, left, right):
            return f"({spell(left)} {operator} {spell(right)})"
        case Unary(operator, operand):
            return f"({operator} {spell(operand)})"
        case MemberAccess(operand, name):
            return f"{spell(operand)}->{name}"
        case Index(operand, key):
            return f"{spell(operand)}[{spell(key)}]"
        case Cast(kind, operand):
            return f"(({kind.name} *){spell(operand)})"
    return node.name


names = st.sampled_from(["a", "b_1", "x::y"])
operators = st.sampled_from([*"|^&<>+-*/%", "||", "&&", "==", "!=", "<=", ">=", "<<", ">>"])
trees = st.recursive(
    st.builds(Name, names, st.just("")),
    lambda inner: (
        st.builds(Binary, operators, inner, inner, st.just(""))
        | st.builds(Unary, st.sampled_from("-!~*&"), inner)
        | st.builds(MemberAccess, inner, st.just("m"))
        | st.builds(Index, inner, inner)
        | st.builds(Cast, names.map(lambda name: TypeName(name, 1)), inner)
    ),
    max_leaves=12,
)


@given(trees)
def test_a_printed_tree_parses_to_itself(tree):
    assert nodes.to_data(parse(spell(tree)).tree) == nodes.to_data(tree)


pieces = [
    *"a1()[]<>.*&!?:,\"'`\\=",
    ">>",
    "::",
    "->",
    " as ",
    "int",
    "sizeof",
    "static_cast",
    "size",
]


@given(st.lists(st.sampled_from([*pieces, " "]), max_size=14).map("".join) | st.text(max_size=30))
def test_any_text_gives_a_tree_or_a_clear_refusal(text):
    try:
        outcome = json.loads(json.dumps(nodes.to_data(parse(text).tree)))["node"]
    except InvivoError as refusal:
        outcome = refusal.code
    assert outcome == "bad_arguments" or hasattr(nodes, outcome)
