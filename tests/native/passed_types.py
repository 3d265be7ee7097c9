"""Random types of Rust and C++, each with a function that takes one and gives it back."""

import random
from typing import NamedTuple

from invivo.core.values import Kind, Status

_LONG = "a text that is too long to lie in its string"


class Sample(NamedTuple):
    """A literal, and what it must be shown as: a text, or a label with its members."""

    literal: str
    shown: object


class Type(NamedTuple):
    name: str
    samples: list


def is_right(value, shown):
    """Whether all that was read of the value is true."""
    # A type without bytes is shown by its name.
    if value.status is not Status.OK or value.text == value.type:
        return True
    if value.kind is Kind.POINTER:
        return all(is_right(each, shown) for each in value.children)
    if isinstance(shown, str):
        return value.text == shown
    label, members = shown
    is_whole = len(value.children) == len(members) or value.next_offset is not None
    children = (x.name in members and is_right(x, members[x.name]) for x in value.children)
    return value.text == label and is_whole and all(children)


def _leaf(name, *pairs):
    return Type(name, [Sample(*each) for each in pairs])


def _numbers(name, *numbers):
    return _leaf(name, *((each, each) for each in numbers))


def _list(label, *items):
    return label, {f"[{at}]": each for at, each in enumerate(items)}


class Program:
    def __init__(self, seed, count):
        self.random = random.Random(seed)
        self.declarations = []
        self.types = [self.type(self.random.randint(0, 2)) for _ in range(count)]

    def type(self, depth):
        if depth == 0:
            return self.random.choice(self.LEAVES)
        first, second = (self.type(self.random.randrange(depth)) for _ in range(2))
        name = f"T{len(self.declarations)}"
        self.declarations.append("")
        found = self.random.choice(self.compounds(name, first, second))
        self.declarations[-1] = found[0]
        return found[1]

    def calls(self):
        return [(f"echo_{at}", x) for at, each in enumerate(self.types) for x in each.samples]


def _pairs(first, second, literal, names):
    both = zip(first.samples, second.samples[::-1], strict=False)
    return [
        Sample(literal.format(a.literal, b.literal), ("", {names[0]: a.shown, names[1]: b.shown}))
        for a, b in both
    ]


class Rust(Program):
    SUFFIX = ".rs"
    LEAVES = (
        _numbers("u8", "0", "201"),
        _numbers("i16", "-3", "1"),
        _numbers("i32", "-70000", "2"),
        _numbers("u32", "4000000000", "0"),
        _numbers("u64", "18000000000000000000", "1"),
        _numbers("i64", "-5000000000", "0"),
        _numbers("f32", "1.5", "-0.25"),
        _numbers("f64", "2.75", "-1000.5"),
        _numbers("bool", "true", "false"),
        _numbers("()", "()", "()"),
        _leaf("char", ("'a'", "97"), ("'b'", "98")),
        _leaf("&'static str", ('"tea"', "tea"), ('""', "")),
        _leaf("String", ('"milk".to_string()', "milk"), ("String::new()", "")),
        _leaf("Box<u32>", ("Box::new(7)", "7"), ("Box::new(8)", "8")),
        _leaf("Vec<u16>", ("vec![4, 5]", _list("Vec", "4", "5")), ("vec![]", _list("Vec"))),
        _leaf("&'static [i64]", ("&[-6]", _list("", "-6")), ("&[]", _list(""))),
    )

    def compounds(self, name, first, second):
        def variant(kind, path, label, at=0):
            sample = kind.samples[at]
            return Sample(f"{path}{label}({sample.literal})", (label, {"0": sample.shown}))

        def empty(path, label):
            return Sample(path + label, (label, {}))

        a, b, own = first.name, second.name, f"{name}::"
        struct = f"struct {name} {{ a: {a}, b: {b} }}"
        structs = Type(name, _pairs(first, second, name + " {{ a: {}, b: {} }}", "ab"))
        wrapped = [Sample(f"{name}({x.literal})", ("", {"0": x.shown})) for x in first.samples]
        option = Type(f"Option<{a}>", [variant(first, "", "Some"), empty("", "None")])
        result = Type(f"Result<{a}, {b}>", [variant(first, "", "Ok"), variant(second, "", "Err")])
        three = [variant(first, own, "A", 1), variant(second, own, "B"), empty(own, "C")]
        return [
            *[("", option), ("", result)] * 3,
            ("", Type(f"({a}, {b})", _pairs(first, second, "({}, {})", "01"))),
            (struct, structs),
            (f"#[repr(C)] {struct}", structs),
            (f"struct {name}({a});", Type(name, wrapped)),
            (f"#[repr(C)] struct {name}({a});", Type(name, wrapped)),
            (f"enum {name} {{ A({a}), B({b}), C }}", Type(name, three)),
            (f"#[repr(u8)] enum {name} {{ A({a}), B({b}), C }}", Type(name, three)),
        ]

    def source(self):
        functions = (
            f"#[inline(never)] fn echo_{at}(_: i8, value: {x.name}, after: u32) -> {x.name} "
            "{ keep(after); keep(value) }"
            for at, x in enumerate(self.types)
        )
        calls = (f"keep({f}(keep(-1), keep({x.literal}), keep(77)));" for f, x in self.calls())
        keep = (
            "fn keep<T>(x: T) -> T { unsafe { let y = std::ptr::read_volatile(&x);"
            " std::mem::forget(x); y } }"
        )
        head = ["#![allow(warnings)]", keep, *self.declarations]
        return "\n".join([*head, *functions, "fn main() {", *calls, "}"])


class Cpp(Program):
    SUFFIX = ".cpp"
    LEAVES = (
        _leaf("short", ("short(-3)", "-3"), ("short(1)", "1")),
        _numbers("int", "-70000", "2"),
        _numbers("long", "-5000000000", "0"),
        _leaf("float", ("1.5f", "1.5"), ("-0.25f", "-0.25")),
        _numbers("double", "2.75", "-1000.5"),
        _numbers("bool", "true", "false"),
        _leaf("std::string", ('"milk"s', "milk"), (f'"{_LONG}"s', _LONG)),
        _leaf("std::string_view", ('"tea"sv', "tea"), ('""sv', "")),
        _leaf(
            "std::vector<int>",
            ("std::vector<int>{4, 5}", _list("vector", "4", "5")),
            ("std::vector<int>{}", _list("vector")),
        ),
    )

    def compounds(self, name, first, second):
        optional, pair = f"std::optional<{first.name}>", f"std::pair<{first.name}, {second.name}>"
        held = first.samples[0]
        samples = [
            Sample(f"{optional}(std::in_place, {held.literal})", held.shown),
            Sample(f"{optional}()", "empty optional"),
        ]
        struct = f"struct {name} {{ {first.name} a; {second.name} b; }};"
        return [
            *[("", Type(optional, samples))] * 2,
            ("", Type(pair, _pairs(first, second, pair + "({}, {})", ("first", "second")))),
            (struct, Type(name, _pairs(first, second, name + "{{{}, {}}}", "ab"))),
        ]

    def source(self):
        headers = ("optional", "string", "string_view", "utility", "vector")
        head = [*(f"#include <{each}>" for each in headers), "using namespace std::literals;"]
        functions = (
            f"__attribute__((noinline)) {x.name} echo_{at}(char, {x.name} value, unsigned after) "
            '{ asm volatile("" : : "r"(after), "r"(&value) : "memory"); return value; }'
            for at, x in enumerate(self.types)
        )
        calls = (
            f'{{ auto x = {name}(-1, {x.literal}, 77); asm volatile("" : : "r"(&x) : "memory"); }}'
            for name, x in self.calls()
        )
        return "\n".join([*head, *self.declarations, *functions, "int main() {", *calls, "}"])
