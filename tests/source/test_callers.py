"""`write` and a bare `undo` go by what their own caller has seen and done."""

import json
from http.cookiejar import CookieJar, DefaultCookiePolicy

import httpx2
import pytest
from mcp.client.streamable_http import streamable_http_client

from tests.harness import posix_only
from tests.source.anchors import anchors, replace, shown, text_of, tree

LINES = "".join(f"line {n}\n" for n in range(9))


@pytest.fixture
def shell(cli):
    def call(tool, *flags, **arguments):
        given = json.dumps(arguments, ensure_ascii=False)
        done = cli("call", tool, given, *(flags or ("--toolsets", "source")))
        return done.stdout + done.stderr

    return call


@pytest.mark.parametrize(
    ("before", "after"),
    [
        (LINES, LINES.replace("4", "four")),
        (LINES, LINES + "more\n"),
        (LINES, LINES.removesuffix("line 8\n")),
        (LINES, LINES.removeprefix("line 0\n")),
        (LINES, "all new\n"),
        ("", "filled\n"),
    ],
)
@pytest.mark.parametrize("by", ["program", "server"])
def test_write_does_not_overwrite_what_it_has_not_shown(session, put, before, after, by):
    invivo, file = session(), put("a.txt", before)
    invivo.read(path="a.txt")
    if by == "program":
        put("a.txt", after)
    else:
        session().write(path="a.txt", content=after)
    refusal = invivo.refusal("write", path="a.txt", content="mine\n")
    assert refusal.startswith("stale: a.txt has changed since it was shown")
    assert shown(refusal)
    assert file.read_text() == after
    invivo.write(path="a.txt", content="mine\n")
    assert file.read_text() == "mine\n"


def test_reading_other_lines_is_no_proof(session, put):
    invivo = session()
    put("a.txt", LINES)
    invivo.read(path="a.txt")
    replace(session(), "a.txt", "line 7", "theirs")
    (first,) = anchors(invivo, "a.txt", limit=1)
    invivo.edit(path="a.txt", edits=[[first, first, "mine"]])
    assert "│theirs" in invivo.refusal("write", path="a.txt", content=LINES)


def test_own_changes_and_unread_files_are_not_stale(invivo, put):
    file = put("a.txt", long := LINES * 500)
    invivo.write(path="a.txt", content=long.upper())
    invivo.undo()
    invivo.write(path="a.txt", content="x\n")
    assert file.read_text() == "x\n"


def test_the_shell_is_one_caller(shell, invivo, put, tmp_path):
    put("a.txt", "old\n")
    shell("read", path="a.txt")
    shell("write", path="b.txt", content="shell\n")
    invivo.write(path="a.txt", content="server\n")
    assert shell("write", path="a.txt", content="shell\n").startswith("stale: ")
    assert shell("undo").startswith("undone: created b.txt")
    assert "c2 (wrote a.txt) came from another caller" in shell("undo")
    assert tree(tmp_path) == {"a.txt": b"server\n"}


@pytest.mark.parametrize("mode", ["legacy", "auto"])
@pytest.mark.slow
def test_each_http_client_is_a_caller(http_server, connect, shell, tmp_path, mode):
    def client():
        http = httpx2.AsyncClient(headers={"Authorization": f"Bearer {http_server.token}"})
        return connect(streamable_http_client(http_server.url, http_client=http), mode=mode)

    one, other, remote = client(), client(), ("--connect", http_server.url)
    shell("write", *remote, path="shell.txt", content="x\n")
    one.write(path="one.txt", content="x\n")
    other.write(path="other.txt", content="x\n")
    assert one.undo().text.startswith("undone: created one.txt")
    assert one.refusal("undo").startswith("not_found")
    assert shell("undo").startswith("undone: created shell.txt")
    assert tree(tmp_path) == {"other.txt": b"x\n"}


def test_a_client_that_cannot_be_told_apart_names_its_change(http_server, connect):
    jar = CookieJar(DefaultCookiePolicy(allowed_domains=[]))
    http = httpx2.AsyncClient(headers={"Authorization": f"Bearer {http_server.token}"}, cookies=jar)
    client = connect(streamable_http_client(http_server.url, http_client=http))
    client.write(path="a.txt", content="x\n")
    assert "c1 (created a.txt) may not be yours" in client.refusal("undo")
    assert client.undo(change="c1").text.startswith("undone")


def test_a_pad_acts_for_its_caller(session, tmp_path):
    invivo = session(enable_python=True)
    invivo.eval(code="await tool.write(path='a.txt', content='x')")
    assert invivo.undo().text.startswith("undone: created a.txt")


@pytest.mark.parametrize(
    ("before", "arguments", "after"),
    [
        (b"a\nb", {"content": "a\nb\n"}, b"a\nb\n"),
        (b"a\r\nb", {"content": "a\nb\n"}, b"a\r\nb\r\n"),
        (b"a", {"content": "a\n"}, b"a\n"),
        (b"a\r\nb\r\n", {"content": "a\nb"}, b"a\r\nb"),
        (b"a\nb\n", {"content": "a\r\nb\r\n"}, b"a\r\nb\r\n"),
        (b"a\r\nb\r\n", {"content": "a\r\nb\n"}, b"a\r\nb\n"),
        (b"a\r\nb\r\n", {"content": "a\nb\n", "line_ends": "LF"}, b"a\nb\n"),
        (b"a\nb\r\nc", {"content": "a\nb\nc", "line_ends": "CRLF"}, b"a\r\nb\r\nc"),
        (b"a\r\n", {"content": "a\nb\n"}, b"a\r\nb\r\n"),
        (b"a\n", {"content": ""}, b""),
    ],
)
def test_write_changes_line_ends_and_the_final_newline(invivo, put, before, arguments, after):
    file = put("a.txt", before)
    invivo.write(path="a.txt", **arguments)
    assert file.read_bytes() == after


def test_writing_back_says_how_to_change_line_ends(invivo, put):
    put("a.txt", "a\r\n")
    answer = invivo.write(path="a.txt", content=text_of(invivo, "a.txt")).text
    assert answer.startswith("unchanged")
    assert "`line_ends` changes them" in answer


@pytest.mark.parametrize(
    ("path", "reason"),
    [
        ("new.e#Main", "there is no project new.e"),
        ("new.xml#Main", "there is no project new.xml"),
        ("sub/new.ec#Main/Part", "there is no project sub/new.ec"),
        ("plain.xml#Main", "plain.xml is no project file"),
        ("Main.TcPOU#Main", "Main.TcPOU is no project file"),
    ],
)
def test_a_page_of_no_project_makes_no_file(invivo, put, tmp_path, path, reason):
    put("plain.xml", "<a/>\n"), put("Main.TcPOU", "<a/>\n"), put("odd.xml#1", "x\n")
    before = tree(tmp_path)
    assert reason in invivo.refusal("write", path=path, content="x\n")
    assert reason in invivo.refusal("move", path="odd.xml#1", to=path)
    assert tree(tmp_path) == before


@posix_only
def test_an_ascii_locale_changes_nothing(shell, put, monkeypatch):
    for name, value in {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}.items():
        monkeypatch.setenv(name, value)
    file = put("a.txt", "Größe\f 1\n")
    ((_, line),) = shown(shell("read", path="a.txt"))
    shell("write", path="a.txt", content=line.replace("1", "2"))
    assert file.read_bytes() == "Größe\f 2".encode()
