"""Random Go expressions, and a program in which the compiler computes them."""

import random

INTEGERS = {
    f"{sign}int{bits}": (sign == "", bits or 64)
    for sign in ("", "u")
    for bits in (8, 16, 32, 64, "")
} | {"uintptr": (False, 64), "Small": (False, 8), "Medium": (True, 16)}
FLOATS = ["float32", "float64", "Ratio"]
TEXTS = ['""', '"a"', '"ab"', '"héllo"', r'"q\"\n"', "`r\\w`", '"zebra"']
PROGRAM = """package main

import "fmt"

type Small uint8
type Medium int16
type Ratio float32
type Point struct {{
	X    int16
	Name string
}}

const Untyped = 5

func say(compute func() any) {{
	defer func() {{
		if recover() != nil {{
			fmt.Println("panic")
		}}
	}}()
	if text, ok := compute().(string); ok {{
		fmt.Printf("string %x\\n", text)
	}} else {{
		fmt.Printf("%T %v\\n", compute(), compute())
	}}
}}

func main() {{
	{declarations}
	text, other, yes := "héllo", "ab", true
	list, raw := []int32{{7, -8, 2147483647, 3}}[:3], []byte("bytes")
	fixed := [4]uint16{{1, 65535, 3}}
	ages, byByte := map[string]int8{{"a": -128, "ab": 5}}, map[uint8]string{{0: "zero", 1: "a"}}
	point, twin := &Point{{-300, "ab"}}, Point{{-300, "ab"}}
	var nothing []int32
	var boxed, boxedSmall any = 3, Small(3)
	_ = []any{{{names}, text, other, yes, list, raw, fixed, ages, byByte, point, twin}}
	_ = []any{{nothing, boxed, boxedSmall}}
	fmt.Print() // STOP
{lines}
}}
"""


class Generator:
    """Each operator has an operand that is no constant, so that the compiler refuses nothing."""

    def __init__(self, seed):
        self.random = random.Random(seed)
        self.variables = {x: [f"{x.lower()}{n}" for n in "abc"] for x in [*INTEGERS, *FLOATS]}

    def program(self, expressions):
        pairs = [(name, kind) for kind, names in self.variables.items() for name in names]
        return PROGRAM.format(
            declarations="\n\t".join(f"var {x} {y} = {self.extreme(y)}" for x, y in pairs),
            names=", ".join(name for name, _kind in pairs),
            lines="\n".join(f"\tsay(func() any {{ return {each} }})" for each in expressions),
        )

    def expression(self):
        kind = self.pick(*INTEGERS, *FLOATS, *["bool"] * 5, "string", "string")
        return self.pick(self.of(kind, 3), self.of(kind, 2), self.of(kind, 3), self.untyped(3))

    def pick(self, *choices):
        return self.random.choice(choices)

    def extreme(self, kind):
        if kind in FLOATS:
            return self.pick("0.1", "-2.5", "16777217", "1e-7", "3.3333333", "1e30", "0")
        is_signed, bits = INTEGERS[kind]
        low = -(1 << bits - 1) if is_signed else 0
        high = low + (1 << bits) - 1
        return self.pick(low, high, self.random.randint(low, high), self.random.randint(0, 9), 3)

    def untyped(self, depth):
        if not depth:
            return self.pick("1", "7", "0x1f", "0b11", "017", "'a'", "1_000", "Untyped")
        left, right = self.untyped(depth - 1), self.untyped(0)
        if depth == 3:
            return self.pick(f"({left}) / 2.0", f"{left} << 70 >> 68", f"{left} + 0.25", left)
        return f"{left} {self.pick('+', '-', '*', '/', '%', '&', '|', '^', '&^')} {right}"

    def of(self, kind, depth):
        """With some operands in parentheses and some not, so that precedence matters."""
        make = {"bool": self.boolean, "string": self.string}.get(kind, self.number)
        return make(kind, depth)

    def closed(self, kind, depth):
        return f"({self.of(kind, depth)})"

    def index(self):
        return self.pick("0", "1", "2", f"{self.closed('uint8', 0)} % 6")

    def number(self, kind, depth):
        if not depth:
            return self.pick(*self.variables[kind])
        left, right = self.of(kind, depth - 1), self.pick(self.of, self.closed)(kind, depth - 1)
        closed = self.closed(kind, depth - 1)
        forms = [f"-{closed}", f"{left} {self.pick(*'+-*/')} {right}"]
        if kind in FLOATS:
            other = self.pick(*INTEGERS, *FLOATS)
            forms += [f"{closed} {self.pick(*'+-*/')} {self.pick('0.1', '3', '1e-3')}"]
            return self.pick(*forms, self.converted(kind, self.of(other, depth - 1), left))
        operator = self.pick("+", "-", "*", "/", "%", "&", "|", "^", "&^")
        count = self.pick("1", "7", f"({self.of('uint8', 0)} % 70)", f"({self.of('int8', 0)} % 9)")
        forms += [
            f"^{closed}",
            f"{left} {operator} {right}",
            f"{left} {operator} {right}",
            f"{closed} {operator} {self.pick('3', '127', '2.0', 'Untyped', repr('0'))}",
            f"{left} {self.pick('<<', '>>')} {count}",
            f"{closed} + 1<<({self.of('uint8', 0)} % 70)",
            self.converted(kind, self.of(self.pick(*INTEGERS), depth - 1), left),
            self.converted(kind, self.element(), left),
        ]
        return self.pick(*forms)

    def converted(self, kind, operand, otherwise):
        """A conversion to a named type looks like a call, which invivo refuses."""
        return f"{kind}({operand})" if kind.islower() else otherwise

    def element(self):
        key, at = self.string("string", 0), self.index()
        return self.pick(
            f"list[{at}]",
            f"list[1:4][{at}]",
            f"raw[{at}]",
            f"text[{at}]",
            f"fixed[{at}]",
            f"fixed[1:][{at}]",
            f"ages[{key}]",
            f"len({self.string('string', 1)})",
            f"len(list[{at}:])",
            f"cap(list[{at}:3])",
            f"cap(fixed[{at}:3])",
            "len(nothing[:0])",
            "len(ages)",
            "point.X",
            "boxed.(int)",
        )

    def string(self, kind, depth):
        if not depth:
            return self.pick("text", "other", "point.Name")
        inner = self.string(kind, depth - 1)
        return self.pick(
            f"{inner} + {self.pick(*TEXTS)}",
            f"({inner})[{self.index()}:]",
            f"({inner})[:{self.index()}]",
            f"string(raw[{self.index()}:])",
            f"string(rune({self.of('int16', 0)}))",
            f"byByte[{self.index()}]",
        )

    def boolean(self, kind, depth):
        if not depth:
            return self.pick(
                "yes", "nothing == nil", "list != nil", "*point == twin", "point == &twin"
            )
        compared = self.pick(*INTEGERS, *FLOATS, "string", "string")
        left, right = self.of(compared, depth - 1), self.of(compared, depth - 1)
        operator = self.pick("==", "!=", "<", "<=", ">", ">=")
        return self.pick(
            f"{left} {operator} {right}",
            f"{left} {operator} {right}",
            f"{left} {operator} {self.pick(*TEXTS) if compared == 'string' else 3}",
            f"!{self.closed(kind, depth - 1)}",
            f"{self.of(kind, depth - 1)} {self.pick('&&', '||')} {self.of(kind, depth - 1)}",
            f"{self.pick('boxed', 'boxedSmall')} == {self.pick('3', 'boxed', 'smalla', 'other')}",
        )
