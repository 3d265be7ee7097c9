"""Real language servers, and a stand-in for one that publishes late without versions."""

import json
import os
import sys

import psutil
import pytest

from tests.harness import PROGRAMS, is_running, lacking, until
from tests.source.anchors import anchor_of, replace, shown, tree

pytestmark = pytest.mark.slow

CLEAN = "no errors or warnings"
CARGO = '[package]\nname = "shop"\nversion = "0.1.0"\nedition = "2021"\n'
PROJECTS = {
    "clangd": {
        "main.cpp": '#include "till.h"\nint main() {\n  /* 😀订 */ return total(2);\n}\n',
        "till.h": "// total\nint total(int n);\n",
        "till.cpp": '#include "till.h"\nint total(int n) { return n; }\n',
    },
    "ty": {
        "main.py": 'from till import total\n\nprint("😀订", total(2))\n',
        "till.py": "# total\ndef total(n: int) -> int:\n    return n\n",
    },
    "gopls": {
        "main.go": 'package main\n\nfunc main() { println("😀订", total(2)) }\n',
        "till.go": "package main\n\nfunc total(n int) int { return n }\n",
        "go.mod": "module shop\n\ngo 1.19\n",
    },
    "rust-analyzer": {
        "src/main.rs": 'mod till;\nfn main() {\n    let _ = ("😀订", till::total(2));\n}\n',
        "src/till.rs": "// total\npub fn total(n: i32) -> i32 {\n    n\n}\n",
        "Cargo.toml": CARGO,
    },
}
EACH_SERVER = pytest.mark.parametrize("server", PROJECTS)


@pytest.fixture
def opened(session, put, engines_on_path, ripgrep):
    def with_files(*servers, files=None, config="", seconds=120):
        for name, content in (files or PROJECTS[servers[0]]).items():
            put(name, content)
        put("invivo.toml", f"{config}\n[limits]\ncheck_timeout_s = {seconds}\n")
        invivo = session()
        found = {each.name for each in invivo.status().result.engines if each.version is not None}
        for server in set(servers) - found:
            lacking(server)
        return invivo

    return with_files


@EACH_SERVER
def test_bad_good_bad(opened, server):
    invivo, (main, *_) = opened(server), PROJECTS[server]
    (line,) = (each for each in PROJECTS[server][main].splitlines() if "total(2)" in each)
    for name in ("first", None, "second", None):
        text = replace(invivo, main, "😀", line.replace("(2)", f"({name or 2})")).text
        if name is None:
            assert CLEAN in text
            continue
        diagnostics = text.partition("\n  ")[2]
        assert f"{main}:3:{line.index('(2)') + 2}: error: " in diagnostics
        assert ("first" in diagnostics, "second" in diagnostics) == (
            name == "first",
            name != "first",
        )


@EACH_SERVER
def test_a_change_in_another_file_counts(opened, put, server):
    invivo, (main, other, *_) = opened(server), PROJECTS[server]
    assert invivo.code(path=main, action="diagnostics").text.startswith(CLEAN)
    put(other, PROJECTS[server][other].replace("total", "tally"))
    assert "error: " in invivo.code(path=main, action="diagnostics").text
    put(other, PROJECTS[server][other])
    assert invivo.code(path=main, action="diagnostics").text.startswith(CLEAN)


@EACH_SERVER
def test_questions_and_a_rename(opened, tmp_path, server):
    invivo, (main, other, *_) = opened(server), PROJECTS[server]
    definition = invivo.code(path=main, action="definition", name="total", line=3).text
    assert "till." in definition.splitlines()[1]
    assert "total(" in shown(definition)[0][1]
    references = invivo.code(path=other, action="references", name="total").text
    assert f"{main}:3" in references
    line = anchor_of(references, "😀")
    assert "total" in invivo.code(path=main, action="hover", name="total", line=line).result.text
    assert "function total" in invivo.code(path=other, action="symbols").text
    text = invivo.rename(path=main, name="total", to="amount").text
    assert text.startswith("renamed total to amount in ")
    assert CLEAN in text
    assert ("`total` is still in " in text) == (server != "gopls")
    for name, content in PROJECTS[server].items():
        renamed = content.replace("total(", "amount(").replace("import total", "import amount")
        assert (tmp_path / name).read_text() == renamed
    invivo.undo()
    assert all((tmp_path / x).read_text() == content for x, content in PROJECTS[server].items())
    assert invivo.refusal("code", path=main, action="hover", name="absent").startswith("not_found")


def test_a_name_with_two_meanings_needs_its_line(opened, tmp_path):
    code = "\ufeffdef f(n):\r\n    return n\r\ndef g(n):\r\n    return len(n)"
    invivo = opened("ty", files={"a.py": code})
    assert "different things in lines 1 and 3" in invivo.refusal(
        "rename", path="a.py", name="n", to="m"
    )
    invivo.rename(path="a.py", name="n", to="数", line=2)
    assert (tmp_path / "a.py").read_bytes().decode() == code.replace(
        "n):\r\n    return n\r", "数):\r\n    return 数\r"
    )
    assert "(not shown)" in invivo.code(path="a.py", action="definition", name="len").text
    before = tree(tmp_path)
    assert invivo.refusal("rename", path="a.py", name="len", to="size")
    assert tree(tmp_path) == before


@pytest.mark.exhaustive
def test_a_slow_check_that_publishes_late(opened, put):
    """Only `cargo check` sees a use after a move, and the build script holds that up."""
    wait = "std::thread::sleep(std::time::Duration::from_millis(20))"
    script = f'fn main() {{ while std::path::Path::new("hold").exists() {{ {wait} }} }}\n'
    good = "fn main() {\n    let a = String::new();\n    drop(a);\n}\n"
    bad = good.replace("drop(a);", "drop(a); drop(a);")
    files = {"Cargo.toml": CARGO, "build.rs": script, "src/main.rs": good}
    invivo = opened("rust-analyzer", files=files, seconds=8)

    def finished():
        text = invivo.code(path="src/main.rs", action="diagnostics").text
        return "did not finish" not in text and text

    assert until(finished, 150).startswith(CLEAN)
    invivo.write(path="src/main.rs", content=bad)
    assert "use of moved value" in until(finished, 60)
    hold = put("hold", "")
    text = invivo.write(path="src/main.rs", content=good).text
    assert "diagnostics unknown: rust-analyzer did not finish in 8 s" in text
    assert "moved" not in text
    assert CLEAN not in text
    hold.unlink()
    assert until(finished, 60).startswith(CLEAN)
    invivo.write(path="src/main.rs", content=bad)
    assert "use of moved value" in until(finished, 60)


def test_a_server_of_the_users_that_is_late_or_dies(opened):
    command = json.dumps([sys.executable, str(PROGRAMS / "slow_server.py")])
    config = f"[servers.slow]\ncommand = {command}\nsuffixes = {{ '.note' = 'note' }}"
    invivo = opened("slow", files={"a.note": ""}, config=config, seconds=2.5)

    def written(content):
        return invivo.write(path="a.note", content=content).text

    assert "a.note:2:1: error: a bad line" in written("a\nbad\n")
    assert "diagnostics unknown: slow did not finish" in written("slow\nbad\n")
    assert CLEAN in written("good\n")
    assert "not checked: slow has gone away: cannot go on" in written("die\n")
    assert "a.note:1:1: error" in written("bad\n")
    assert "slow cannot do that" in invivo.refusal("code", path="a.note", action="format")


def test_a_cancelled_check_does_not_pass_for_a_finished_one(opened):
    command = json.dumps([sys.executable, str(PROGRAMS / "slow_server.py"), "on-save"])
    config = f"[servers.slow]\ncommand = {command}\nsuffixes = {{ '.note' = 'note' }}"
    invivo = opened("slow", files={"a.note": ""}, config=f"{config}\nslow_check = 'lint'")
    assert "a.note:1:1: error: a bad line" in invivo.write(path="a.note", content="bad\n").text
    assert CLEAN in invivo.write(path="a.note", content="good\n").text


def test_a_server_that_was_killed_starts_again(opened):
    invivo = opened("ty", "ruff")
    assert f"{CLEAN} (ty, ruff)" in invivo.code(path="main.py", action="diagnostics").text
    servers = [each for each in psutil.Process().children() if each.cmdline()[-1:] == ["server"]]
    assert len(servers) == 2
    for each in servers:
        each.kill()
    text = invivo.write(path="main.py", content="import os\nx: int = 'a'\n").text
    assert "[F401]" in text
    assert "[invalid-assignment]" in text


def test_no_server_outlives_an_invivo_that_is_killed(opened, serve):
    opened("clangd")
    before = set(psutil.Process().children())
    serve("--toolsets", "source").code(path="main.cpp", action="diagnostics")
    (invivo,) = set(psutil.Process().children()) - before
    (server,) = invivo.children()
    invivo.kill()
    until(lambda: not is_running(server.pid))


def test_formatting_goes_before_the_one_write(opened, put, tmp_path):
    invivo = opened(
        "ruff", "gopls", "clangd", files={"go.mod": "module a\n"}, config="format_on_write = true"
    )
    for name, messy, neat in (
        ("new/a.py", "x=( '😀',1 )\n", 'x = ("😀", 1)\n'),
        (
            "a.go",
            "package a\nfunc F(){\nprintln( 1 )}\n",
            "package a\n\nfunc F() {\n\tprintln(1)\n}\n",
        ),
        ("a.c", "int  x=1;\n", "int x = 1;\n"),
        ("a.txt", "x=( 1 )\n", "x=( 1 )\n"),
    ):
        assert "not formatted" not in invivo.write(path=name, content=messy).text
        assert (tmp_path / name).read_text() == neat
        invivo.undo()
        assert not (tmp_path / name).exists()
    assert "error" in invivo.write(path="b.py", content="x=(\n").text
    file = put("c.py", "x=1\r\ny = 2\nz=3\r\n")
    assert invivo.code(path="c.py", action="format").text.startswith("formatted c.py")
    assert file.read_bytes() == b"x = 1\r\ny = 2\nz = 3\r\n"


def test_a_broken_shim_is_passed_over(opened, put, tmp_path, monkeypatch):
    put("shims/ty", "#!/bin/sh\necho 'not installed' >&2; exit 1\n").chmod(0o755)
    monkeypatch.setenv("PATH", f"{tmp_path}/shims{os.pathsep}{os.environ['PATH']}")
    config = "[servers.ruff]\nenabled = false\n[servers.gopls]\ncommand = ['shims/ty']"
    invivo = opened("ty", config=config)
    assert invivo.code(path="main.py", action="diagnostics").text == f"{CLEAN} (ty)"
    text = invivo.write(path="a.go", content="package a\n").text
    assert "not checked: no language server for .go files is installed. Run `go install" in text
