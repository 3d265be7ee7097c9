import os
import re
import shutil

import pytest

from tests.harness import posix_only
from tests.source.anchors import anchor_of, anchors, replace, shown, tree

BRACES = "f {\n}\n}\n}\n}\ng\n"


def test_replace_insert_and_delete_in_one_call(invivo, put):
    file = put("a.txt", "a\nb\nc\nd\ne\n")
    a, b, c, d, e = anchors(invivo, "a.txt")
    edits = [[e, e, ""], [b, c, "B\n\tC"], ["before", a, "0"], ["after", d, "d2\n"]]
    text = invivo.edit(path="a.txt", edits=edits).text
    assert file.read_text() == "0\na\nB\n\tC\nd\nd2\n"
    assert text.startswith("edited a.txt (+4 -3)   change c1\n")
    assert [line for _, line in shown(text)] == ["0", "B", "\tC", "d2"]
    assert "diagnostics not checked: no language server is known for .txt files" in text
    now = shown(invivo.read(path="a.txt").text)
    assert set(now) == {*shown(text), (a, "a"), (d, "d")}


def test_the_two_ends_and_an_empty_file(invivo, put):
    file = put("a.txt", "")
    assert invivo.read(path="a.txt").text == "a.txt: empty"
    invivo.edit(path="a.txt", edits=[["after", "end", "b"]])
    invivo.edit(path="a.txt", edits=[["after", "end", "\n"], ["before", "start", "a"]])
    assert file.read_text() == "a\nb\n\n"


def test_anchors_outlive_the_server_but_not_their_record(session, put, home):
    file = put("a.txt", BRACES)
    old = anchors(session(), "a.txt")
    assert len(set(old)) == 6
    session().edit(path="a.txt", edits=[[old[2], old[2], "x"]])
    assert file.read_text() == "f {\n}\nx\n}\n}\ng\n"
    shutil.rmtree(home)
    later = session()
    assert not set(old) & set(anchors(later, "a.txt"))
    refusal = later.refusal("edit", path="a.txt", edits=[[old[0], old[0], "y"]])
    assert refusal.startswith("stale: ")
    assert shown(refusal) == shown(later.read(path="a.txt").text)


def test_one_of_many_braces_is_never_its_neighbour(invivo, put):
    file = put("a.txt", BRACES)
    _, first, _, third, *_ = anchors(invivo, "a.txt")
    invivo.edit(path="a.txt", edits=[[first, first, ""]])
    assert invivo.refusal("edit", path="a.txt", edits=[[first, first, "x"]]).startswith("stale")
    invivo.edit(path="a.txt", edits=[[third, third, "third"]])
    assert file.read_text() == "f {\n}\nthird\n}\ng\n"


def test_when_another_program_deletes_a_brace_none_is_certain(invivo, put):
    put("a.txt", BRACES)
    f, *braces, g = anchors(invivo, "a.txt")
    put("a.txt", "new\nf {\n}\n}\n}\ng\n")
    now = anchors(invivo, "a.txt")
    assert (now[1], now[-1]) == (f, g)
    assert not set(braces) & set(now)


@pytest.mark.parametrize(
    "changed",
    ["a\n b\nc\nd\n", "a\nb \nc\nd\n", "a\nb\nnew\nc\nd\n", "a\nc\nd\n", "a\nb\r\nc\nd\n"],
)
def test_any_difference_inside_a_range_is_stale(invivo, put, changed):
    put("a.txt", "a\nb\nc\nd\n")
    a, *_, d = anchors(invivo, "a.txt")
    file = put("a.txt", changed)
    refusal = invivo.refusal("edit", path="a.txt", edits=[[a, d, "x"]])
    assert refusal.startswith("stale: in a.txt, the range has changed at line ")
    assert file.read_bytes() == changed.encode()
    assert [line for _, line in shown(refusal)] == changed.splitlines()
    invivo.edit(path="a.txt", edits=[[a, d, "x"]])
    assert file.read_text() == "x\n"


def test_stale_shows_the_place_where_the_line_was(invivo, put):
    lines = [f"line {n}\n" for n in range(1000)]
    put("a.txt", "".join(lines))
    (old,) = anchors(invivo, "a.txt", offset=700, limit=1)
    lines[699] = "changed\n"
    put("a.txt", "".join(["top\n"] * 50 + lines))
    answer = invivo.begin("edit", path="a.txt", edits=[[old, old, "x"]]).result()
    assert "a.txt:747\n" in answer.text
    fresh = anchor_of(answer.text, "changed")
    assert answer.envelope()["error"]["details"]["excerpts"][0]["lines"][3]["anchor"] == fresh


def test_what_another_server_saw_is_no_proof(session, put):
    one, other = session(), session()
    file = put("a.txt", "a\nb\nc\n")
    a, _, c = anchors(one, "a.txt")
    replace(other, "a.txt", "b", "theirs")
    assert "theirs" in one.refusal("edit", path="a.txt", edits=[[a, c, "mine"]])
    assert file.read_text() == "a\ntheirs\nc\n"


def test_a_batch_is_all_or_nothing(invivo, put, tmp_path):
    put("a.txt", "a\n"), put("b.txt", "b\n")
    (a,), (b,) = anchors(invivo, "a.txt"), anchors(invivo, "b.txt")
    before = tree(tmp_path)
    files = [{"path": "a.txt", "edits": [[a, a, "A"]]}, {"path": "b.txt", "edits": [[a, a, "B"]]}]
    assert invivo.refusal("edit", files=files).startswith("stale: in b.txt")
    assert tree(tmp_path) == before
    files[1]["edits"] = [[b, b, "B"]]
    assert invivo.edit(files=files).text.startswith("edited 2 files (+2 -2)")
    assert tree(tmp_path) == {"a.txt": b"A\n", "b.txt": b"B\n"}
    invivo.undo()
    assert tree(tmp_path) == before


def test_a_repeated_neighbour_is_written_with_a_warning(invivo, put):
    file = put("a.txt", "if x {\n  old\n}\n")
    assert "repeats the line below it" in replace(invivo, "a.txt", "old", "  new\n}").text
    assert file.read_text() == "if x {\n  new\n}\n}\n"


def test_edits_that_make_no_sense(invivo, put):
    file = put("a.txt", "a\nb\nc\n")
    a, b, c = anchors(invivo, "a.txt")
    for edits, reason in (
        ([[c, a, "x"]], "is below"),
        ([[a, b, "x"], [b, c, "y"]], "overlap at line 2"),
        ([[a, c, "x"], ["after", a, "y"]], "overlap at line 2"),
        ([[1, 2, "x"]], "`1` is not an anchor"),
        ([[a, a, f"{a}│x"]], "has anchors"),
        ([["after", a, ""]], "has no text"),
        ([[a, a, "x\0"]], "NUL"),
        ([[a, a]], "at least 3"),
    ):
        refusal = invivo.refusal("edit", path="a.txt", edits=edits)
        assert refusal.startswith("bad_arguments")
        assert reason in refusal
    assert invivo.refusal("edit", path="a.txt").startswith("bad_arguments")
    assert invivo.edit(path="a.txt", edits=[[f"{a}│a", a, "a"]]).text.startswith("unchanged")
    assert file.read_text() == "a\nb\nc\n"


@posix_only
def test_mode_and_links_stay(invivo, put, tmp_path):
    file = put("real/a.txt", "a\n")
    file.chmod(0o750)
    (tmp_path / "soft.txt").symlink_to("real/a.txt")
    replace(invivo, "soft.txt", "a", "longer")
    assert (file.read_text(), file.stat().st_mode & 0o777) == ("longer\n", 0o750)
    os.link(file, tmp_path / "hard.txt")
    replace(invivo, "soft.txt", "longer", "b")
    assert (tmp_path / "hard.txt").read_text() == "b\n"
    invivo.remove(path="soft.txt")
    assert file.exists()
    invivo.undo()
    assert os.readlink(tmp_path / "soft.txt") == "real/a.txt"
    invivo.remove(path="real/a.txt"), invivo.undo()
    assert (file.read_text(), file.stat().st_mode & 0o777) == ("b\n", 0o750)


def test_write_move_and_remove_are_undone_after_a_restart(session, put, tmp_path):
    invivo = session()
    put("keep.bin", b"\0\1")
    before = tree(tmp_path)
    created = invivo.write(path="new/deep/a.txt", content="a\r\nb")
    assert created.text.startswith("created new/deep/a.txt (+2 -0)")
    invivo.move(path="new", to="other/place")
    assert shown(invivo.read(path="other/place/deep/a.txt").text) == shown(created.text)
    assert invivo.read(path="other/place").text == "other/place: 1 entry\nother/place/deep/"
    assert "not empty" in invivo.refusal("remove", path="other")
    assert "exists" in invivo.refusal("move", path="keep.bin", to="other")
    invivo.remove(path="keep.bin")
    later = session(toolsets=frozenset({"source"}))
    assert later.undo(change="c3").text == "undone: removed keep.bin   change c3"
    later.undo(change="c2")
    assert (tmp_path / "new/deep/a.txt").read_bytes() == b"a\r\nb"
    later.undo(change="c1")
    assert tree(tmp_path) == before
    assert later.refusal("undo").startswith("not_found")


def test_undo_refuses_what_has_changed_since(session, put, tmp_path_factory):
    invivo = session()
    invivo.write(path="a.txt", content="a\n")
    elsewhere = session(workspace=tmp_path_factory.mktemp("elsewhere"))
    assert elsewhere.refusal("undo", change="c1").startswith("outside_workspace")
    debugger = session(toolsets=frozenset({"debug"}))
    assert debugger.refusal("undo", change="c1").startswith("permission_denied")
    file = put("a.txt", "theirs\n")
    assert invivo.refusal("undo").startswith("stale: a.txt has changed since c1")
    invivo.read(path="a.txt")
    invivo.write(path="a.txt", content="mine\n")
    invivo.undo()
    assert file.read_text() == "theirs\n"
    invivo.move(path="a.txt", to="b.txt")
    put("a.txt", "new\n")
    assert invivo.refusal("undo").startswith("stale")


@posix_only
def test_paths_that_leave_the_workspace(invivo, put, tmp_path, tmp_path_factory):
    outside = tmp_path_factory.mktemp("outside")
    (outside / "a.txt").write_text("a\n")
    (tmp_path / "out").symlink_to(outside)
    (tmp_path / "dangling").symlink_to(outside / "new.txt")
    put("in.txt", "a\n")
    for path in (f"../{outside.name}/a.txt", "out/a.txt", "dangling", str(outside / "a.txt")):
        for tool, arguments in (
            ("read", {"path": path}),
            ("write", {"path": path, "content": "x"}),
            ("edit", {"path": path, "edits": [["after", "end", "x"]]}),
            ("remove", {"path": path}),
            ("move", {"path": path, "to": "here.txt"}),
            ("move", {"path": "in.txt", "to": path}),
            ("search", {"path": path, "pattern": "a"}),
            ("code", {"path": path, "action": "symbols"}),
            ("build", {"path": path}),
        ):
            assert invivo.refusal(tool, **arguments).startswith("outside_workspace")
    assert tree(outside) == {"a.txt": b"a\n"}


@posix_only
def test_no_tool_changes_the_configuration(invivo, put, tmp_path):
    def refused(tool, **arguments):
        return invivo.refusal(tool, **arguments).startswith("permission_denied: no tool may")

    put("a.txt", "build = ['x']\n")
    assert refused("write", path="invivo.toml", content="")
    assert refused("write", path="invivo.toml/a", content="")
    assert refused("move", path="a.txt", to="sub/../invivo.toml")
    os.link(put("settings/real.toml", "# a\n"), tmp_path / "hard.toml")
    (tmp_path / "invivo.toml").symlink_to("settings/real.toml")
    for path in ("invivo.toml", "settings/real.toml", "hard.toml"):
        assert refused("edit", path=path, edits=[["after", "end", "x"]])
        assert refused("remove", path=path)
    assert refused("move", path="settings", to="moved")


@posix_only
def test_files_that_are_not_for_reading(invivo, put, tmp_path):
    put("a.bin", b"\x7fELF\0\xff"), put("lines.txt", b"\n" * 1_000_001), put("a.txt", "a\n")
    os.truncate(put("huge.txt", ""), 33 << 20)
    os.mkfifo(tmp_path / "pipe")
    (tmp_path / "loop").symlink_to("loop")
    for path, start in {
        "a.bin": "bad_file: a.bin is a binary file",
        "huge.txt": "too_large: huge.txt has 33.0 MB, and the limit is 32.0 MB",
        "lines.txt": "too_large",
        "pipe": "bad_file",
        "loop": "bad_file",
        "x" * 300: "bad_file",
    }.items():
        assert invivo.refusal("read", path=path).startswith(start)
        assert invivo.refusal("write", path=path, content="x").startswith(start)
    assert invivo.refusal("read", path="none.txt").startswith("not_found")
    assert "has 1 line" in invivo.refusal("read", path="a.txt", offset=2)
    assert "not a folder" in invivo.refusal("write", path="a.txt/b", content="")


def test_pages_cover_a_long_file_and_a_long_line(invivo, put):
    lines = [f"\t行 {n} \x1b" + "x" * (n % 90) for n in range(3000)]
    put("a.txt", "\n".join(lines))
    seen, offset = [], 1
    while offset:
        answer = invivo.read(path="a.txt", offset=offset)
        assert len(answer.text.encode()) <= 8192
        seen, offset = seen + shown(answer.text), answer.result.next_offset
    assert [line for _, line in seen] == [each.replace("\x1b", "⟦U+001B⟧") for each in lines]
    assert len(dict(seen)) == 3000
    put("b.txt", "a" * 800 + "b" * 500 + "\n")
    ((anchor, cut),) = shown(invivo.read(path="b.txt").text)
    assert re.fullmatch(r"a{800}… \(\+500 characters: column=801 #\w{5}\)", cut)
    ((same, rest),) = shown(invivo.read(path="b.txt", column=801).text)
    assert same == anchor
    assert re.fullmatch(r"\(\+800 characters #\w{5}\) …b{500}", rest)


def test_read_only_changes_nothing(session, put, ripgrep):
    put("a.py", "f(1)\n")
    put("invivo.toml", "[servers.x]\ncommand = ['touch', 'ran']\nsuffixes = {'.txt' = 'text'}\n")
    file, invivo = put("a.txt", "a\n"), session(read_only=True)
    assert "not checked" in invivo.code(path="a.txt", action="diagnostics").text
    assert not file.with_name("ran").exists()
    assert invivo.rewrite(pattern="f($A)", replacement="g($A)").text.startswith("preview")
    for tool, arguments in (
        ("rewrite", {"pattern": "f($A)", "replacement": "g($A)", "apply": True}),
        ("code", {"path": "a.py", "action": "format"}),
        *((name, {}) for name in ("edit", "write", "rename", "move", "remove", "build", "undo")),
    ):
        assert "--read-only" in invivo.refusal(tool, **arguments)


def test_an_edit_of_the_same_size_is_not_hidden_by_old_bytecode(invivo, put, tmp_path):
    import py_compile

    cached = py_compile.compile(put("module.py", "x = 1\n"))
    replace(invivo, "module.py", "x", "x = 2")
    assert not os.path.exists(cached)
