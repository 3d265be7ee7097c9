"""Seeded expressions that compile, over the variables of `tests/programs/operands.{c,rs}`."""

from typing import NamedTuple

COMPARISONS = ["==", "!=", "<", "<=", ">", ">="]
ATOM, PREFIX, AS = 99, 98, 97


class Text(NamedTuple):
    """An expression, and how tightly its outermost operator binds."""

    text: str
    level: int = ATOM

    def above(self, level):
        return self.text if self.level > level else f"({self.text})"


class Writer:
    """Writes only the brackets that the language needs, so that precedence is tested too."""

    levels = ()

    def __init__(self, random):
        self.choose = random.choice
        self.chance = random.random

    def binary(self, left, sign, right):
        level = next(n for n, each in enumerate(self.levels, 1) if sign in each.split())
        return Text(f"{left.above(level - 1)} {sign} {right.above(level)}", level)

    def prefix(self, sign, operand):
        return Text(sign + operand.above(PREFIX), PREFIX)

    def one_of(self, words):
        return Text(self.choose(words.split()))


class C(Writer):
    levels = ("||", "&&", "|", "^", "&", "== !=", "< <= > >=", "<< >>", "+ -", "* / %")
    integers = """
        yes no letter accent tiny octet brief port minus count large debt size vast huge
        colour slope wide_enum BLUE DOWN bits.low bits.lean bits.few bits.full bits.on bits.tint
        bits.broad record->level primes[2] wide_letter
        0 1 2 3 7 31 255 65536 2147483648 0x80000000 0xffffffffffffffff 1u 5l 3ull 017 'a' '\\xe9'
    """
    floats = "tenth third price far extended below 0.5 0.1 0.1f 3.0f 1e10 0.0"
    integer_types = """bool,char,signed char,unsigned char,short,unsigned short,int,unsigned,long
        ,unsigned long,long long,size_t,uint8_t,int32_t,enum colour,__int128,unsigned __int128"""

    def any(self, depth):
        return self.choose([self.integer] * 3 + [self.real])(depth)

    def integer(self, depth):
        if not depth:
            return self.one_of(self.integers)
        less = self.choose(range(depth))
        forms = [
            *[
                lambda: self.binary(
                    self.integer(depth - 1), self.choose("+-*/%&|^"), self.integer(less)
                )
            ]
            * 6,
            *[lambda: self.binary(self.any(less), self.choose(COMPARISONS), self.any(depth - 1))]
            * 2,
            lambda: self.binary(
                self.integer(depth - 1),
                self.choose(["<<", ">>"]),
                self.one_of("0 1 7 31 40 count bits.low"),
            ),
            lambda: self.binary(self.any(less), self.choose(["&&", "||"]), self.any(depth - 1)),
            lambda: self.prefix(self.choose("-+~"), self.integer(depth - 1)),
            lambda: self.prefix("!", self.choose([self.any, self.pointer])(depth - 1)),
            *[lambda: self.cast(self.integer_types, self.any(depth - 1))] * 2,
            lambda: self.conditional(self.integer(depth - 1), self.integer(less)),
            lambda: self.binary(
                self.pointer(less), self.choose(["-", *COMPARISONS]), self.pointer(less)
            ),
            lambda: self.prefix("*", self.pointer(depth - 1)),
            lambda: Text(
                f"sizeof({self.binary(self.any(less), self.choose('+<'), self.any(less)).text})"
            ),
        ]
        return self.choose(forms)()

    def real(self, depth):
        if not depth:
            return self.one_of(self.floats)
        pair = [self.real(depth - 1), self.any(self.choose(range(depth)))][:: self.choose([1, -1])]
        forms = [
            *[lambda: self.binary(pair[0], self.choose("+-*/"), pair[1])] * 4,
            lambda: self.prefix("-", self.real(depth - 1)),
            lambda: self.cast("float,double,long double", pair[1]),
            lambda: self.conditional(*pair),
        ]
        return self.choose(forms)()

    def pointer(self, depth):
        """One into the middle of `primes`, so that it stays inside."""
        if not depth:
            return self.choose([Text("cursor"), Text("&primes[9]", PREFIX)])
        step = self.binary(self.integer(depth - 1), "&", Text("3"))
        # gcc does not index with 128 bits.
        step = self.cast("int,unsigned char,long,unsigned", step)
        return self.binary(self.pointer(0), self.choose("+-"), step)

    def cast(self, types, operand):
        return self.prefix(f"({self.choose(types.split(',')).strip()})", operand)

    def conditional(self, then, otherwise):
        return Text(f"{self.any(0).text} ? {then.above(0)} : {otherwise.above(-1)}", 0)


class Cpp(C):
    integers = f"{C.integers} true small_enum mode READ wide16 wide32 alias"
    # A value outside the constants of an enum is undefined in C++.
    integer_types = C.integer_types.replace("enum colour,", "")


class Rust(Writer):
    levels = ("||", "&&", "== != < <= > >=", "|", "^", "&", "<< >>", "+ -", "* / %")
    variables = {  # noqa: RUF012
        "u8": "v.octet v.bytes[1]",
        "i8": "v.tiny",
        "u16": "v.port",
        "i16": "v.brief",
        "u32": "v.large v.pair.0",
        "i32": "v.minus count",
        "u64": "v.size",
        "i64": "v.debt v.pair.1",
        "usize": "v.bytes.len() v.index",
        "u128": "v.huge",
        "i128": "v.vast",
        "f32": "v.tenth v.third",
        "f64": "v.price v.far v.below",
    }

    def any(self, depth):
        kind = self.choose([*self.variables, *["bool"] * 5])
        return self.truth(depth) if kind == "bool" else self.number(kind, depth)

    def truth(self, depth):
        if not depth:
            return self.one_of("v.yes v.no true")
        left, right = self.pair(self.choose(list(self.variables)), depth - 1)
        # Comparisons do not chain, and `as u8 <` would start a list of type arguments.
        left = Text(f"({left.text})") if left.text.rpartition(" ")[0].endswith(" as") else left
        forms = [
            *[lambda: self.binary(left, self.choose(COMPARISONS), right)] * 4,
            lambda: self.binary(
                self.truth(depth - 1), self.choose(["&&", "||", *"&|^"]), self.truth(depth - 1)
            ),
            lambda: self.prefix("!", self.truth(depth - 1)),
        ]
        return self.choose(forms)()

    def pair(self, kind, depth):
        """Two operands of one type. A literal takes its type from the other."""
        other = (
            self.literal(kind)
            if self.chance() < 0.4
            else self.number(kind, self.choose(range(depth + 1)))
        )
        return [self.number(kind, depth), other][:: self.choose([1, 1, -1])]

    def literal(self, kind):
        if kind[0] == "f":
            return self.one_of(f"0.1 2.5 3.0 1e10 0.1{kind} 7_{kind}")
        plain = self.one_of(f"1 2 3 7 100 0x7f 0b101 5{kind} 0o17")
        shifted = self.binary(Text("1"), "<<", Text(str(int(kind[1:].replace("size", "64")) - 2)))
        negative = self.prefix("-", plain) if kind[0] == "i" else plain
        return self.choose([plain, plain, negative, self.prefix("!", plain), shifted])

    def number(self, kind, depth):
        if not depth:
            return self.one_of(self.variables[kind])
        left, right = self.pair(kind, depth - 1)
        signs = "+-*/%" if kind[0] == "f" else "+-*/%&|^&|^"
        forms = [
            *[lambda: self.binary(left, self.choose(signs), right)] * 4,
            *[lambda: self.cast(kind, depth)] * 2,
        ]
        if kind[0] != "u":
            forms.append(lambda: self.prefix("-", self.number(kind, depth - 1)))
        if kind[0] != "f":
            shifted = Text(self.number(kind, depth - 1).above(AS))
            forms.append(
                lambda: self.binary(shifted, self.choose(["<<", ">>"]), self.one_of("1 3 7 count"))
            )
            forms.append(lambda: self.prefix("!", self.number(kind, depth - 1)))
        return self.choose(forms)()

    def cast(self, kind, depth):
        operand = self.number(self.choose(list(self.variables)), depth - 1)
        if kind[0] != "f" and self.chance() < 0.2:
            operand = self.choose([self.truth(depth - 1), self.one_of("v.letter v.level 'a' b'a'")])
        return Text(f"{operand.above(AS - 1)} as {kind}", AS)
