"""Random expressions: the PDB evaluator must give the value and the type that the compiler does."""

import random

import pytest

from tests.windows.dumps import dump_before_it_runs
from tests.windows.toolchain import compile_for_windows

BITS = {"char": 8, "short": 16, "int": 32, "long": 32, "long long": 64}
INTEGERS = {f"{sign} {x}": bits for x, bits in BITS.items() for sign in ("signed", "unsigned")}
INTEGERS |= {"char": 8, "wchar_t": 16, "char16_t": 16, "char32_t": 32, "bool": 1}
SPELLINGS = "unsigned", "signed", "long unsigned int", "long long int", "short unsigned", "size_t"
CASTS = [*INTEGERS, *SPELLINGS, "uint8_t", "int64_t", "intptr_t", "ptrdiff_t", "unsigned __int64"]
LITERALS = "0 1 2 3 7 31 100 200 65535 2147483647 2147483648 0x80000000 0xFFFFFFFF 017 1u 1L 1UL "
LITERALS += "2147483648L 0xFFFFFFFFL 4294967296UL 1LL 1ULL 0x8000000000000000 'a' true"
FLOATS = "0.1", "0.1f", "2.5", "1e10f", "3e38f", "1e300", "16777217.0", "single", "wide", "tiny"
TESTS = "<", "<=", ">", ">=", "==", "!=", "&&", "||"
HEAD = """
typedef decltype(sizeof 0) size_t;
typedef decltype((char *)0 - (char *)0) ptrdiff_t, intptr_t;
typedef unsigned char uint8_t;
typedef long long int64_t;
#ifndef _MSC_VER
#define __int64 long long
int main() {}
#else
extern "C" { int _fltused; void start() {} }
#endif
enum Plain { Zero, One, Many = 300 };
enum Signed { Below = -4, Above = 4 };
enum Small : unsigned char { Low = 1, High = 200 };
enum Huge : unsigned long long { Top = 1ull << 63 };
struct Bits {
    unsigned one : 1; int lean : 5; unsigned most : 31; unsigned full : 32;
    unsigned char nibble : 4;
    long long small : 9; unsigned long long large : 40; long own : 32; Small level : 8; bool is : 1;
};
struct First { int a; };
struct Second { short b; };
struct Both : First, Second {};
#define KEPT extern __attribute__((used)) constexpr
KEPT Plain plain = Many; KEPT Signed below = Below; KEPT Small high = High; KEPT Huge top = Top;
KEPT Bits bits{1, -3, 0x7fffffff, 0xfffffffe, 9, -200, 1ull << 39, -5, High, true};
KEPT float single = 1.1f, tiny = 1e-30f; KEPT double wide = -123456.789;
KEPT short row[6] = {5, -4, 3, 200, -32768, 9};
KEPT const short *middle = row + 2, *none = nullptr;
KEPT Both both{{1}, {2}}; KEPT const Both *whole = &both; KEPT const Second *second = &both;
template <bool> struct Constant;
// An expression that C++ leaves undefined is no constant.
template <auto make> concept is_defined = requires { typename Constant<(make(), true)>; };
template <auto make> constexpr auto result() {
    if constexpr (is_defined<make>) return make(); else return decltype(make())();
}
"""
NAMES = ["plain", "below", "high", "top", "Plain::One", "Small::High", "*middle", "second->b"]
FIELDS = "one", "lean", "most", "full", "nibble", "small", "large", "own", "level", "is"
NAMES += [f"bits.{x}" for x in FIELDS]
NAMES += ["sizeof(long)", "sizeof row", "(second == whole)", "(middle - row)", "(row - middle)"]


class Expressions:
    def __init__(self, seed):
        self.chance = random.Random(seed)
        self.variables = {}
        for kind, bits in INTEGERS.items():
            for number in (200, 100, -1, 1 << bits - 1, self.chance.getrandbits(bits)):
                self.variables[f"v{len(self.variables)}"] = f"({kind}){number % 2**64}ull"

    def whole(self, depth):
        pick, below = self.chance.choice, depth - 1
        if not depth:
            return pick(pick([[*self.variables], [*self.variables], NAMES, LITERALS.split()]))
        return pick(
            [
                lambda: f"({self.whole(below)} {pick('+-*/%&|^')} {self.whole(below)})",
                lambda: f"({self.whole(below)} {pick('+-*/%&|^')} {self.whole(0)})",
                lambda: f"({self.whole(0)} {pick('+-*&|')} {self.whole(0)} {pick('+-*/^')} 3)",
                lambda: f"({self.whole(below)} {pick(['<<', '>>'])} ({self.whole(0)} & 31))",
                lambda: f"({self.any(below)} {pick(TESTS)} {self.any(0)})",
                lambda: f"({pick('-~+!')} {self.whole(below)})",
                lambda: f"(({pick(CASTS)}){self.any(below)})",
                lambda: f"({self.any(0)} ? {self.whole(below)} : {self.whole(below)})",
                lambda: f"sizeof(+ {self.any(below)})",
                lambda: f"({self.pointer()} {pick(['-', '<', '=='])} {self.pointer()})",
                lambda: f"{self.pointer()}[{self.whole(0)} & 1]",
            ]
        )()

    def pointer(self):
        forms = "row", "middle", "(&row[1])", f"(middle - ({self.whole(0)} & 1))", "(2 + middle)"
        return self.chance.choice([*forms, f"({self.whole(0)} ? middle : row)"])

    def real(self, depth):
        pick, below = self.chance.choice, depth - 1
        if not depth:
            return pick(FLOATS)
        return pick(
            [
                lambda: f"({self.real(below)} {pick('+-*/')} {self.any(below)})",
                lambda: f"({self.whole(below)} {pick('+-*/')} {self.real(below)})",
                lambda: f"(({pick(['float', 'double'])}){self.any(below)})",
                lambda: f"({self.any(0)} ? {self.whole(below)} : {self.real(below)})",
                lambda: f"(- {self.real(below)})",
            ]
        )()

    def any(self, depth):
        return self.real(depth) if self.chance.random() < 0.2 else self.whole(depth)


def program_with(expressions, variables):
    lines = [HEAD, *(f"KEPT auto {name} = {value};" for name, value in variables.items())]
    for number, each in enumerate(expressions):
        make = f"[] {{ return {each}; }}"
        lines.append(f"auto r{number} = result<{make}>(); bool is{number} = is_defined<{make}>;")
    return "\n".join(lines)


def hold_to_the_compiler(invivo, folder, seed, count, **options):
    source = Expressions(seed)
    fixed = ["v0 + v1", "1UL - 2", "true ? -1 : 1u", "(float)0x1000001000000001", "plain - 301"]
    expressions = [*fixed, *(source.any(1 + n % 3) for n in range(count))]
    (folder / "oracle.cpp").write_text(program_with(expressions, source.variables))
    program = compile_for_windows(folder / "oracle.cpp", folder / "oracle.exe", **options)
    asked = [x for n, each in enumerate(expressions) for x in (each, f"r{n}", f"is{n}")]
    target, values = str(dump_before_it_runs(program)), []
    for start in range(0, len(asked), 30):
        values += invivo.evaluate(
            target=target, expressions=asked[start : start + 30]
        ).result.values

    def told(value):
        return value.text or value.note, value.type.removeprefix("const ")

    rows = zip(values[::3], values[1::3], values[2::3], strict=True)
    defined = [(x.name, told(x), told(y)) for x, y, is_defined in rows if is_defined.text == "true"]
    assert len(defined) > count * 0.7
    assert not [each for each in defined if each[1] != each[2]][:8]


@pytest.mark.parametrize(("abi", "bits"), [("msvc", 64), ("msvc", 32)])
def test_expressions(invivo, tmp_path, abi, bits):
    hold_to_the_compiler(invivo, tmp_path, bits, 300, abi=abi, bits=bits)


@pytest.mark.exhaustive
@pytest.mark.parametrize("bits", [64, 32])
@pytest.mark.parametrize("abi", ["msvc", "mingw"])
def test_many_expressions(invivo, tmp_path, abi, bits):
    hold_to_the_compiler(invivo, tmp_path, f"{abi}{bits}", 5000, abi=abi, bits=bits)
