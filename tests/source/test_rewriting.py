"""`rewrite` keeps the meaning of the code, or refuses."""

import ast
import random

import pytest

from tests.source.anchors import shown

pytestmark = pytest.mark.usefixtures("ripgrep")

AROUND = {
    "py": "{}\n",
    "js": "{}\n",
    "ts": "{}\n",
    "c": "void m() {{\n{}\n}}\n",
    "cpp": "void m() {{\n{}\n}}\n",
    "java": "class A {{ void m() {{\n{}\n}} }}\n",
    "go": "package a\n\nfunc m() {{\n{}\n}}\n",
    "rs": "fn m() {{\n{}\n}}\n",
}


@pytest.fixture
def invivo(session, put):
    servers = "clangd", "gopls", "rust-analyzer", "ty", "ruff"
    put("invivo.toml", "".join(f"[servers.{each}]\nenabled = false\n" for each in servers))
    return session()


@pytest.fixture
def rewritten(invivo, put):
    def rewrite(suffix, code, pattern, replacement):
        file = put(f"a.{suffix}", AROUND[suffix].format(code))
        invivo.rewrite(pattern=pattern, replacement=replacement, path=file.name, apply=True)
        before, _, after = AROUND[suffix].format("\0").partition("\0")
        return file.read_bytes().decode().removeprefix(before).removesuffix(after)

    return rewrite


@pytest.mark.parametrize("suffix", AROUND)
@pytest.mark.parametrize(
    ("code", "replacement", "expected"),
    [
        ("twice(a + b)", "$A * 2", "(a + b) * 2"),
        ("twice(a * b)", "$A * 2", "a * b * 2"),
        ("twice(a / b)", "2 * $A", "2 * (a / b)"),
        ("twice(g(a, b))", "$A * 2", "g(a, b) * 2"),
        ("c / twice(a)", "$A * 2", "c / (a * 2)"),
        ("c - twice(a - b)", "$A", "c - (a - b)"),
        ("twice(a).d", "$A + 1", "(a + 1).d"),
        ("twice(a + b)", "$A.d", "(a + b).d"),
        ("twice(a + b)", "g($A, 2)", "g(a + b, 2)"),
        ("c + twice(a + b) + twice(d)", "$A * 2", "c + (a + b) * 2 + d * 2"),
        ("twice(a + b)", 'g("$A", $A)', 'g("a + b", a + b)'),
        ("g(twice(a), b)", "$A, 2", "g(a, 2, b)"),
    ],
)
def test_precedence(rewritten, suffix, code, replacement, expected):
    end = "" if suffix in ("py", "go") else ";"
    now = rewritten(suffix, f"x = {code}{end}", "twice($A)", replacement)
    assert now == f"x = {expected}{end}"


@pytest.mark.parametrize(
    ("suffix", "code", "pattern", "replacement", "expected"),
    [
        ("c", "x = neg(-a);", "neg($A)", "-$A", "x = -(-a);"),
        ("py", "x = f(1)", "f($A)", "$A.real", "x = (1).real"),
        ("py", "x = f(not a)", "f($A)", "$A < c or $A", "x = (not a) < c or not a"),
        ("py", "x = f(a < b)", "f($A)", "$A < c", "x = (a < b) < c"),
        ("py", "x = f(a if c else b)", "f($A)", "not $A", "x = not (a if c else b)"),
        ("py", "x = f(a +\n  b)", "f($A)", "$A", "x = (a +\n  b)"),
        ("py", "x = f(a\n  .b())", "f($A)", "$A", "x = (a\n  .b())"),
        ("py", "x = f(a + b)", "f($$$A)", "$$$A * 2", "x = (a + b) * 2"),
        ("py", "x = 2 * f(a)", "f($A)", "$A + 1  # up", "x = 2 * (a + 1)  # up"),
        ("py", "x = f(a + b)", "f($A)", 'f"{$A * 2}"', 'x = f"{(a + b) * 2}"'),
        ("py", "x = f(o, g(1))", "f($O, $A)", "$O.$A", "x = o.g(1)"),
        ("py", "def g():\n    return a, b", "return $A", "return f($A)", None),
        ("js", "g = () => f({a: 1});", "f($A)", "$A", "g = () => ({a: 1});"),
        ("js", "f(function () {});", "f($A)", "$A()", "(function () {})();"),
        ("js", "x = f(g());", "f($A)", "new $A()", "x = new (g())();"),
        ("rs", "f(a + b, g(1, 2));", "f($A, $B)", "h!($A * 2, $B)", "h!((a + b) * 2, g(1, 2));"),
        ("py", "if c:\n  f(a)", "f($A)", "g($A)\nh($A)", "if c:\n  g(a)\n  h(a)"),
        ("py", "f(a)", "f($A)", "g($A)\n[$A].sort()", "g(a)\n[a].sort()"),
        ("go", "f(a)", "f($A)", "g($A)\nh($A)", "g(a)\nh(a)"),
        ("js", "f(a)", "f($A)", "g($A)\nh($A)", "g(a)\nh(a)"),
        ("py", "x = f(a)\ny = 1", "$X = f($A)", "$X = g($A)\nlog($X)", "x = g(a)\nlog(x)\ny = 1"),
        ("js", "if (c) return a; else k();", "return $A", "throw $A", "if (c) throw a; else k();"),
        ("js", "return a;", "return $A", "return f($A);", "return f(a);"),
        ("js", "f(1, b, c);", "f(1, $_, $$$)", "g()", "g();"),
        ("py", "x = a.b == a.b", "$A == $A", "f($A)", "x = f(a.b)"),
        (
            "py",
            "if c:  # why\n  a\n  b",
            "if $C:\n  $$$B",
            "while $C:\n  $$$B",
            "while c: # why\n  a\n  b",
        ),
        ("c", "f(a);", "f($A)", "g($A); h($A)", "g(a); h(a);"),
        ("c", "f(a);\nk();", "f($A);", "", "\nk();"),
        ("c", "f();", "f($$$A)", "g(1, $$$A)", "g(1);"),
        ("c", "f();", "f($$$A)", "g($$$A, 1)", "g(1);"),
        ("py", "f(a, b,)", "f($$$A)", "g($$$A, c)", "g(a, b, c)"),
    ],
)
def test_what_each_language_needs(rewritten, suffix, code, pattern, replacement, expected):
    expected = expected or "def g():\n    return f((a, b))"
    assert rewritten(suffix, code, pattern, replacement) == expected


@pytest.mark.parametrize(
    ("suffix", "code", "pattern", "replacement", "expected"),
    [
        ("py", "f(\n  a,  # 1\n  b,  # 2\n)", "f($$$A)", "g($$$A)", "g(\n  a,  # 1\n  b,  # 2\n)"),
        ("py", "f(a  # 1\n)", "f($$$A)", "g($$$A, b)", "g(a  # 1\n, b)"),
        ("py", "f(a,  # 1\n  b)", "f($A, $B)", "g($B, $A)", "g(b, a, # 1\n  )"),
        ("py", "f(a,  # 1\n  b)", "f($A, $B)", "g($A, $B)", "g(a, # 1\n  b)"),
        ("py", "x = f(a,  # 1\n  b)", "f($A, $B)", "$A + $B", "x = (a # 1\n  + b)"),
        ("c", "f(/* s */ a);", "f($A)", "g(1, $A)", "g(1, /* s */ a);"),
        ("c", "f(a /* s */, b);", "f($A, $B)", "g($B, $A)", "g(b, a /* s */);"),
        ("c", "f(a /* s */, b);", "f($A, $B)", "g()", "g() /* s */;"),
        ("go", "f(a, // 1\n)", "f($A)", "g($A)", "g(a, // 1\n)"),
        ("py", 'f("""a\n  b""")', "f($A)", "if c:\n    f($A)", 'if c:\n    f("""a\n  b""")'),
        ("js", "f(`a\nb`);", "f($A);", "if (c) {\n  f($A);\n}", "if (c) {\n  f(`a\nb`);\n}"),
        ("go", "f(`a\nb`)", "f($A)", "if c {\n\tf($A)\n}", "if c {\n\tf(`a\nb`)\n}"),
        ("py", "if c:\n  f(a)", "f($A)", 'g($A, """x\ny""")', 'if c:\n  g(a, """x\ny""")'),
        ("py", "f([a,\r\n b])\r", "f($A)", "if c:\n  f($A)", "if c:\r\n  f([a,\r\n   b])\r"),
    ],
)
def test_strings_and_comments_stay_whole(rewritten, suffix, code, pattern, replacement, expected):
    assert rewritten(suffix, code, pattern, replacement) == expected


@pytest.mark.parametrize(
    ("suffix", "code", "pattern", "replacement", "reason"),
    [
        ("py", "y = 1\nx = f(a)", "f($A)", "g($A", "does not parse"),
        ("py", "y = 1\nx = f(a)", "f($A)", "g(b=1, $A)", "does not parse"),
        ("py", "if c:\n    f(a)", "f($A)", "", "does not parse"),
        ("py", "y = 1\nif c: f(a)", "f($A)", "g($A)\nh($A)", "around it is grouped"),
        ("py", "y = 1\nx = f(a) + 1", "f($A)", "$A  # a", "around it is grouped"),
        ("c", "x = f(a);", "f($A)", "g($A", "does not parse"),
        ("c", "if (c) f(a);", "f($A)", "g($A); h($A)", "around it is grouped"),
        ("c", "if (c) f(a);\nk();", "f($A);", "", "around it is grouped"),
        ("c", "if (c) f(a); else k();", "f($A);", "if (d) f($A);", "around it is grouped"),
        ("js", "k()\nf(a + b)", "f($A)", "$A.go()", "take apart"),
    ],
)
def test_what_brackets_cannot_mend_is_refused(
    invivo, put, suffix, code, pattern, replacement, reason
):
    file = put(f"a.{suffix}", before := AROUND[suffix].format(code))
    for apply in (False, True):
        refusal = invivo.refusal("rewrite", pattern=pattern, replacement=replacement, apply=apply)
        assert refusal.startswith(f"bad_arguments: at a.{suffix}:2 the replacement ")
        assert reason in refusal
    assert file.read_text() == before


@pytest.mark.parametrize(
    ("suffix", "code", "pattern"),
    [
        ("js", "if (c) { a(); } else { b(); }", "if ($C) { $$$B }"),
        ("go", "if c {\n\ta()\n} else {\n\tb()\n}", "if $C {\n\t$$$B\n}"),
        ("py", "if c:\n    a()\nelif d:\n    b()", "if $C:\n    $$$B"),
        ("py", "async def c():\n    a()", "def $C():\n    $$$B"),
        ("js", "async function c() { a(); }", "function $C() { $$$B }"),
    ],
)
def test_code_that_the_pattern_lacks_is_not_dropped(invivo, put, suffix, code, pattern):
    file = put(f"a.{suffix}", before := AROUND[suffix].format(code))
    answer = invivo.rewrite(pattern=pattern, replacement="k($C)", apply=True).text
    assert f"1 match left, with code that the pattern lacks: a.{suffix}:" in answer
    assert file.read_text() == before


FORMS = (
    *("{} + {}", "{} - {}", "{} * {}", "{} ** {}", "{} or {}", "{} and {}", "{} < {}", "{} | {}"),
    *("-{}", "not {}", "{}.real", "{}[0]", "g({})", "{} if c else {}", "lambda: {}", "{} in {}"),
)


def expression(chance, depth, leaves):
    if not depth:
        return chance.choice(leaves)
    parts = (f"({expression(chance, chance.randrange(depth), leaves)})" for _ in range(2))
    return ast.unparse(ast.parse(chance.choice(FORMS).format(*parts)))


def tree_of(code):
    """`(a or b) or c` means what `a or b or c` does."""
    tree = ast.parse(code)
    for node in ast.walk(tree):
        while isinstance(node, ast.BoolOp) and type(getattr(node.values[0], "op", 0)) is type(
            node.op
        ):
            node.values[:1] = node.values[0].values
    return ast.unparse(tree)


@pytest.mark.parametrize("seed", range(12))
def test_random_expressions_agree_with_pythons_own_trees(rewritten, seed):
    chance = random.Random(seed)
    template = expression(chance, 2, ["A"])

    def expanded(argument):
        return f"({template.replace('A', f'({argument})')})"

    lines, expected = [], []
    for _ in range(40):
        around, argument = expression(chance, 2, ["F", "c"]), expression(chance, 2, ["a", "1"])
        lines.append("x = " + around.replace("F", f"f({argument})"))
        expected.append("x = " + around.replace("F", expanded(argument)))
    now = rewritten("py", "\n".join(lines), "f($A)", template.replace("A", "$A"))
    for line, wanted in zip(now.split("\n"), expected, strict=True):
        assert tree_of(line) == tree_of(wanted), line


def test_a_preview_has_the_brackets(invivo, put):
    put("a.py", "x = twice(a + b)\n")
    text = invivo.rewrite(pattern="twice($A)", replacement="$A * 2").text
    assert [line for _, line in shown(text)] == ["x = twice(a + b)"]
    assert text.endswith("    →│x = (a + b) * 2")
