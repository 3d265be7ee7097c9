import asyncio
import os
import re

import pytest

from invivo.engines.ripgrep import Ripgrep
from tests.harness import ON_WINDOWS
from tests.source.anchors import anchor_of, shown, tree

pytestmark = pytest.mark.usefixtures("ripgrep")


def places(text):
    return re.findall(r"(?m)^(\S.*:\d+)$", text)


def test_hits_can_be_edited_and_what_is_ignored_is_not_searched(invivo, put, tmp_path):
    put(".gitignore", "build/\n*.log\n")
    for name in ("build/a.c", "a.log", ".git/config", ".github/ci.yml"):
        put(name, "charge(x)\n")
    put("a.bin", b"\0charge(x)\n")
    file = put("src/a b.txt", "one\r\n  charge(x)\r\n")
    if not ON_WINDOWS:
        (tmp_path / "link").symlink_to("src")
    text = invivo.search(pattern="charge(").text
    assert text.startswith("2 lines, in 2 files\n")
    assert places(text) == [".github/ci.yml:1", "src/a b.txt:2"]
    anchor = anchor_of(text, "  charge")
    invivo.edit(path="src/a b.txt", edits=[[anchor, anchor, "two"]])
    assert file.read_bytes() == b"one\r\ntwo\r\n"
    assert invivo.search(pattern="charge", language="c").text == "no match"
    assert places(invivo.search(pattern="charge", path="build/a.c").text) == ["build/a.c:1"]


def test_text_is_text_unless_it_is_a_regex(invivo, put):
    put("a.txt", "--files\r\nTotal\r\nsum\r\n")
    assert places(invivo.search(pattern="--files").text) == ["a.txt:1"]
    assert "set `regex`" in invivo.search(pattern="total|sum").text
    found = invivo.search(pattern="^total$|sum", regex=True, ignore_case=True).text
    assert [line for _, line in shown(found)] == ["Total", "sum"]
    refusal = invivo.refusal("search", pattern="a(", regex=True)
    assert refusal.startswith("bad_arguments: ripgrep refuses the pattern: unclosed group")
    assert invivo.refusal("search", pattern="a\nb").startswith("bad_arguments")
    assert invivo.refusal("search", pattern="a", path="none").startswith("not_found")


@pytest.mark.parametrize("walk", ["files", "not_utf_8"])
def test_no_walk_outlives_a_refused_search(invivo, monkeypatch, walk):
    real, ended = getattr(Ripgrep, walk), []

    async def slowly(*arguments):
        await asyncio.sleep(0.3)
        ended.append(await real(*arguments))
        return ended[-1]

    monkeypatch.setattr(Ripgrep, walk, slowly)
    assert "unclosed group" in invivo.refusal("search", pattern="a(", regex=True)
    assert len(ended) == 1


def test_every_encoding_is_searched(invivo, put):
    for codec in ("utf-8", "utf-8-sig", "utf-16", "gbk"):
        put(f"{codec}.txt", "第一\n订单 = 1\n".encode(codec))
    put("cr.txt", "a\r订单\rb\r订单\r")
    put("奇 怪.txt" if ON_WINDOWS else os.fsdecode(b"odd\n\xff.txt"), "订单\n")
    answer = invivo.search(pattern="订单")
    assert answer.text.startswith("7 lines, in 6 files")
    assert len(shown(answer.text)) == 7
    assert answer.envelope()["ok"]


@pytest.mark.parametrize("options", [{"pattern": "hit("}, {"pattern": "hit($A)", "syntax": True}])
def test_pages_show_each_hit_once(invivo, put, options):
    expected = [f"hit({file * 1000 + n})" for file in range(60) for n in range(1 + file % 7 * 9)]
    for file in range(60):
        put(
            f"{file:02}.py",
            "".join(f"hit({file * 1000 + n})\nx\n" for n in range(1 + file % 7 * 9)),
        )
    seen, offset = [], 0
    while offset is not None:
        answer = invivo.search(**options, offset=offset)
        assert answer.result.total == len(expected)
        assert len(answer.text.encode()) <= 8192
        seen, offset = seen + [line for _, line in shown(answer.text)], answer.result.next_offset
    assert seen == expected


def test_it_says_when_it_is_incomplete(invivo, put):
    put("big.py", "f(1)\n" + "#" * (33 << 20)), put("large.py", "f(1)\n" + "#" * (3 << 20))
    text = invivo.search(pattern="f(1)").text
    assert "(incomplete)" in text
    assert "not searched: big.py has 33.0 MB" in text
    assert "large.py, which has over 2.0 MB" in invivo.search(pattern="f($A)", syntax=True).text


def test_a_missing_engine_says_how_to_get_it(invivo, monkeypatch):
    monkeypatch.setenv("PATH", "")
    installer = "winget" if ON_WINDOWS else "apt"
    assert f"{installer} install " in invivo.refusal("search", pattern="a")


@pytest.mark.parametrize(
    ("name", "code", "pattern"),
    [
        ("a.c", "int f() {\n  return pay(1);\n  /* pay(2) */ pay(1, 2);\n}\n", "pay($A)"),
        ("a.cpp", "void f() {\n  bank.pay(\n 1);\n}\n", "$B.pay($A)"),
        ("a.go", "package a\nfunc f() { fmt.Println(1) }\n", "fmt.Println($A)"),
        ("A.java", "class A {\n  int f() { return pay(1); }\n}\n", "return pay($A);"),
        ("a.rs", "fn f() {\n  x.unwrap();\n}\n", "$X.unwrap()"),
        ("a.py", "'😀😀😀😀😀😀😀😀 pay(2)'\npay(1)\n", "pay($$$ALL)"),
    ],
)
def test_patterns_in_each_language(invivo, put, name, code, pattern):
    put(name, code)
    assert places(invivo.search(pattern=pattern, syntax=True).text) == [f"{name}:2"]


def test_patterns_and_languages_that_are_wrong(invivo, put):
    put("a.py", "pay(1)\n"), put("a.txt", "pay(1)\n")
    for arguments, reason in (
        ({"pattern": "pay(;"}, "not one piece of python code"),
        ({"pattern": "pay($A", "language": "py"}, "not one piece of python code"),
        ({"pattern": "pay($A)", "language": "cobol"}, "no language `cobol`"),
        ({"pattern": "pay($A)", "path": "a.txt"}, "Give `language`"),
    ):
        assert reason in invivo.refusal("search", syntax=True, **arguments)
    assert "does not capture $B" in invivo.refusal("rewrite", pattern="pay($A)", replacement="$B")


def test_rewrite_previews_and_then_expands(invivo, put, tmp_path):
    put("a.js", "// 订单\r\nlog('订', 1, /* b */ 2); log('$A');\r\n".encode("gbk"))
    put("b.js", "log(log(3));\n}\n")
    before, change = (
        tree(tmp_path),
        {"pattern": "log($$$ALL)", "replacement": "w([$$$ALL])"},
    )
    preview = invivo.rewrite(**change).text
    assert preview.startswith("preview: 3 matches in 2 files; nothing was written")
    assert "    →│w(['订', 1, /* b */ 2]); w(['$A']);" in preview
    assert "1 match inside others left" in preview
    assert tree(tmp_path) == before
    assert invivo.rewrite(**change, apply=True).text.startswith("rewrote 2 files, 3 matches")
    assert tree(tmp_path) == {
        "a.js": "// 订单\r\nw(['订', 1, /* b */ 2]); w(['$A']);\r\n".encode("gbk"),
        "b.js": b"w([log(3)]);\n}\n",
    }
    invivo.undo()
    assert tree(tmp_path) == before


def test_rewrite_indents_for_the_new_place(invivo, put):
    file = put("a.py", "def f(x):\n    if x:\n        print(1)\n        print(2)\n")
    pattern, replacement = "if $C:\n    $$$BODY", "if x:\n    if not $C:\n        $$$BODY"
    invivo.rewrite(pattern=pattern, replacement=replacement, apply=True)
    assert file.read_text() == (
        "def f(x):\n    if x:\n        if not x:\n            print(1)\n            print(2)\n"
    )
