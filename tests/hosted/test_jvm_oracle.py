"""Seeded random expressions have the type and the value that javac and the JVM give them."""

import random
import subprocess

import pytest

from invivo.core.values import Kind, Status
from tests.cache import cached
from tests.runtimes import JDKS, jdk

DECLARATIONS = """
    byte b = -128, b2 = 100; short s = 32767, s2 = -3; char c = 'z', c2 = 0xfffe;
    int i = 7, i2 = Integer.MIN_VALUE, zero = 0, big = 16777217;
    long l = Long.MAX_VALUE, l2 = -5, l3 = 9007199254740993L;
    float f = 0.1f, f2 = 16777216f; double d = 0.1, d2 = -0.0, nan = Double.NaN, huge = 1e300;
    Byte boxB = 5; Short boxS = -9; Character boxC = 'a'; Long boxL = 1000L;
    Integer boxI = 1000, twin = 1000, none = null; Float boxF = 2.5f; Double boxD = 1000.0;
    boolean yes = true, no = false; Boolean boxZ = true;
    String word = "abc", copy = new String(word), alias = word, nothing = null;
    Object any = 3; Suit suit = Suit.CLUB, other = Suit.HEART;
    int[] ints = {3, -1, 2147483647}; byte[] bytes = {-1, 2, 127}; char[] chars = {'a', 0, 'Z'};
    double[] reals = {1.5, -2, 1e-9}; long[][] grid = {{1, 2, 3}, {4}, {}};
    List<Integer> list = new ArrayList<>(List.of(1000, 2, 3));
    List<Double> linked = new LinkedList<>(List.of(0.5, 2.0));
    Set<Short> shorts = new HashSet<>(Set.of((short) 7, (short) -3));
    Map<Long, Integer> byLong = new HashMap<>(Map.of(7L, 1, -5L, 2, 1000L, 3));
    Map<String, Long> byName = new TreeMap<>(Map.of("abc", 1L << 40, "z", 2L));
    Map<Character, Float> byLetter = Map.of('z', 1.5f, 'a', 2f);
    Derived derived = new Derived(); Base base = derived, missing = null;
"""
PROGRAM = """
import java.util.*;

public class Oracle {
    enum Suit { CLUB, HEART }
    static class Base { int size = 1; float share = 0.25f; }
    static class Derived extends Base { long size = 2; }
    static final int LIMIT = 65;

    static String show(Object x) {
        if (x instanceof Character) return "char " + (int) (char) x;
        return x == null ? "null" : x.getClass().getSimpleName() + " " + x;
    }
    %s
    public static void main(String[] arguments) throws Exception {
        %s
        java.io.PrintStream out = new java.io.PrintStream(arguments[0], "UTF-8");
        for (int n = 0; n < %d; n++) {
            try { out.println(%s null); } catch (RuntimeException error) { out.println("throws"); }
        }
        out.close();
        stop();
    }
    static void stop() {}
}
"""
BATCH = 100
NAMES = {"Integer": "int", "Character": "char"}

WHOLE = """b b2 s s2 c c2 i i2 zero big l l2 l3 LIMIT 0 1 2 31 32 33 64 97 200 70000 -1 -2147483648
    2147483647 0xFFFFFFFF 0x80 017 0b101 1_000 3L 2147483648L 0x8000000000000000L 'a' 'é' '\\n'
    ints[0] ints[2] ints[i] ints.length bytes[0] chars[2] grid[0][2] grid[2].length list.size()
    word.length() base.size derived.size ((Base)derived).size missing.size Long.MIN_VALUE"""
BOXED_WHOLE = """boxB boxS boxC boxI boxL none list.get(0) list.get(i) byLong.get(7L) byLong.get(7)
    byLong.get(l2) byName.get(copy) byName.get("q")"""
REAL = """f f2 d d2 nan huge 0.1f 0.1 3f 2d .5 1e10 1e-3f 0.0 reals[2] base.share
    missing.share"""
BOXED_REAL = "boxF boxD linked.get(1) byLetter.get(c) byLetter.get(97)"
TRUTHS = """yes; no; boxZ; true; word == copy; word == alias; word != nothing; word.equals(copy);
    word.equals(c); nothing.equals(word); nothing == null; boxI == twin; boxI.equals(twin);
    boxI.equals(boxL); boxL.equals(1000); boxL.equals(1000L); boxI == list.get(0); none == null;
    suit == Suit.CLUB; suit != other; suit.equals(other); word.isEmpty(); word.contains("bc");
    any instanceof Integer; any instanceof Comparable; base instanceof Derived; any instanceof Long;
    missing instanceof Base; base == derived; base.equals(any); byLong.get(7) == null"""


class Generator:
    """Well-typed Java. A number comes with whether its type can be a box."""

    def __init__(self, seed):
        self.random = random.Random(seed)
        self.choice = self.random.choice

    def any(self):
        kind = self.choice([self.truth, self.text, *[lambda x: self.number(x)[0]] * 3])
        return kind(self.choice([1, 2, 2, 3, 4]))

    def primitive(self, depth, whole=False):
        text, is_boxed = self.number(depth, whole)
        return f"(+{text})" if is_boxed else text

    def number(self, depth, whole=False):
        whole = whole or self.random.random() < 0.4
        if depth == 0:
            is_boxed = self.random.random() < 0.2
            pools = (WHOLE, BOXED_WHOLE) if whole else (REAL, BOXED_REAL)
            return self.choice(pools[is_boxed].split()), is_boxed
        form = self.choice(["chain", "chain", "unary", "cast", "conditional", "conditional"])
        first, second, third = (self.number(depth - 1, whole)[0] for _ in range(3))
        if form == "conditional":
            return f"({self.truth(depth - 1)} ? {first} : {second})", True
        if form == "unary":
            return f"({self.choice('+-~' if whole else '+-')} {first})", False
        if form == "cast":
            types = ["byte", "short", "char", "int", "long"] if whole else ["float", "double"]
            return f"(({self.choice(types)}) {self.primitive(depth - 1)})", False
        operators = [*"+-*/%", *(["<<", ">>", ">>>", *"&|^"] if whole else [])]
        rest = self.choice(["", f" {self.choice(operators)} {third}"])
        return f"({first} {self.choice(operators)} {second}{rest})", False

    def truth(self, depth):
        if depth == 0:
            return f"({self.choice(TRUTHS.split(';')).strip()})"
        form = self.choice(["compare", "compare", "logic", "not", "search"])
        if form == "compare":
            operator = self.choice(["==", "!=", "<", "<=", ">", ">="])
            return f"({self.primitive(depth - 1)} {operator} {self.number(depth - 1)[0]})"
        if form == "search":
            method = self.choice(["list.contains", "shorts.contains", "byLong.containsKey"])
            return f"{method}({self.number(depth - 1)[0]})"
        if form == "not":
            return f"!{self.truth(depth - 1)}"
        operator = self.choice(["&&", "||", "&", "|", "^", "=="])
        return f"({self.truth(depth - 1)} {operator} {self.truth(depth - 1)})"

    def text(self, depth):
        start = self.choice(['""', "word", "nothing", f"({self.truth(0)} ? word : nothing)"])
        # As numbers, since a `char` can be half of a pair or end the line.
        number = f"(0 + {self.number(depth - 1)[0]})"
        tail = self.choice(["suit", "any", "null", "none", "c", "'é'", "boxC", "yes", "b", "boxF"])
        return self.choice([f"{start} + {number} + {tail}", f"{number} + b + {start} + {tail}"])


def program(expressions):
    batches = [expressions[at : at + BATCH] for at in range(0, len(expressions), BATCH)]
    methods = "".join(
        f"static String batch{number}(int n) {{ {DECLARATIONS} switch (n) {{"
        + "".join(f"case {n}: return show({x});\n" for n, x in enumerate(batch))
        + "} return null; }\n"
        for number, batch in enumerate(batches)
    )
    calls = "".join(f"n / {BATCH} == {n} ? batch{n}(n % {BATCH}) : " for n in range(len(batches)))
    return PROGRAM % (methods, DECLARATIONS, len(expressions), calls)


def as_java_prints(value):
    if value.status is not Status.OK:
        return "throws" if value.status is Status.UNREADABLE else value.note
    if value.kind is Kind.NULL:
        return "null"
    if value.kind is Kind.CHARACTER:
        spelt = value.text[1:-1]
        return f"char {ord(spelt) if len(spelt) == 1 else int(spelt[2:], 16)}"
    return f"{NAMES.get(value.type, value.type.lower())} {value.text}"


@pytest.mark.parametrize(
    ("version", "seed", "count"),
    [
        ("17", 1, 500),
        *(pytest.param(x, int(x), 4000, marks=pytest.mark.exhaustive) for x in JDKS),
    ],
)
def test_random_expressions(invivo, tmp_path, version, seed, count):
    generator = Generator(seed)
    expressions = [x for x in (generator.any() for _ in range(count)) if len(x) < 1000]
    source = program(expressions)

    def build(folder):
        (folder / "Oracle.java").write_text(source, encoding="utf-8")
        javac = [jdk(version) / "bin/javac", "-g", "-nowarn", "-encoding", "UTF-8", "Oracle.java"]
        subprocess.run(javac, cwd=folder, check=True)

    classes = cached("Oracle", [str(jdk(version)), source], build)
    answers = tmp_path / "answers"
    command = [str(x) for x in (jdk(version) / "bin/java", "-cp", classes, "Oracle", answers)]
    invivo.launch(command=command, name="java", probes=[{"where": "Oracle.stop"}], timeout_s=90)
    found = []
    for at in range(0, len(expressions), BATCH):
        batch = expressions[at : at + BATCH]
        found += invivo.evaluate(target="java", expressions=batch, frame=1).result.values
    wrong = []
    lines = answers.read_text(encoding="utf-8").splitlines()
    for expression, value, line in zip(expressions, found, lines, strict=True):
        kind, space, text = line.partition(" ")
        expected = f"{NAMES.get(kind, kind.lower())}{space}{text}"
        if as_java_prints(value) != expected:
            wrong.append(f"{expression} is {expected}, not {as_java_prints(value)} {value.note}")
    assert not wrong, "\n".join(sorted(wrong, key=len)[:20])
    assert lines.count("throws") < len(lines) / 2
