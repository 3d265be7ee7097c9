"""A killed server, a full disk and a race lose nothing."""

import itertools
import json
import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from tests.harness import ON_WINDOWS
from tests.source.anchors import anchor_of, anchors, shown, tree

NAMES = "a.txt", "linked.txt", "sub/c.txt"


@pytest.fixture
def batch(invivo, put, tmp_path):
    for name in NAMES:
        put(name, f"old {name}\nrest\n")
    os.link(tmp_path / "linked.txt", tmp_path / "twin.txt")

    def edits():
        firsts = {name: anchors(invivo, name)[0] for name in NAMES}
        return [{"path": name, "edits": [[x, x, "a longer line"]]} for name, x in firsts.items()]

    return edits


def dying(folder, fault, step, tool, **arguments):
    script = Path(__file__).with_name("dying.py")
    command = [
        sys.executable,
        "-Xutf8",
        "-P",
        script,
        fault,
        str(step),
        tool,
        json.dumps(arguments),
    ]
    return subprocess.run(command, cwd=folder, capture_output=True, text=True)


@pytest.mark.parametrize("tool", ["edit", "undo"])
@pytest.mark.slow
def test_sigkill_at_each_step_of_a_batch(invivo, session, batch, tmp_path, tool):
    old, halves = tree(tmp_path), 0
    invivo.edit(files=batch())
    new = tree(tmp_path)
    invivo.undo()
    for step in itertools.count(1):
        if tool == "undo" and tree(tmp_path) == old:
            change = invivo.edit(files=batch()).result.change
        arguments = {"files": batch()} if tool == "edit" else {"change": change}
        if dying(tmp_path, "kill", step, tool, **arguments).returncode == 0:
            break
        halves += {x: tree(tmp_path)[x] for x in old} not in (old, new)
        later = session()
        assert tree(tmp_path) in (old, new)
        assert "was cut off" in later.read(path="a.txt").text
    assert halves >= 2
    assert tree(tmp_path) == (new if tool == "edit" else old)


def test_recovery_leaves_what_somebody_wrote_since(session, batch, put, tmp_path):
    assert dying(tmp_path, "kill", 5, "edit", files=batch()).returncode == -9
    assert (tmp_path / "a.txt").read_text().startswith("a longer")
    put("a.txt", "theirs\n")
    session()
    assert (tmp_path / "a.txt").read_text() == "theirs\n"
    assert (tmp_path / "twin.txt").read_text().startswith("old")


@pytest.mark.slow
def test_a_disk_that_fills_at_each_step(batch, tmp_path):
    old = tree(tmp_path)
    # Windows writes each file in place, so nothing is renamed.
    for step in range(1, 4 if ON_WINDOWS else 6):
        text = dying(tmp_path, "full", step, "edit", files=batch()).stdout
        assert text.startswith("storage_failed"), text
        assert "No space left on device, so nothing was changed" in text
        assert tree(tmp_path) == old


@pytest.mark.parametrize(
    "content", ["x\n" * 400_000, os.urandom(400_000).hex()], ids=["file", "journal"]
)
def test_the_kernel_refuses_the_room(put, tmp_path, content):
    put("a.txt", "old\n")
    script = (
        "import resource, sys; from invivo.frontends.cli.main import main;"
        "resource.setrlimit(resource.RLIMIT_FSIZE, (200_000, 200_000));"
        "sys.argv[1:] = 'call', 'write', sys.stdin.read(); main()"
    )
    given = json.dumps({"path": "a.txt", "content": content})
    done = subprocess.run(
        [sys.executable, "-c", script], cwd=tmp_path, input=given, capture_output=True, text=True
    )
    assert done.stderr.startswith("storage_failed")
    assert tree(tmp_path) == {"a.txt": b"old\n"}


def test_without_a_state_folder_files_are_read_and_not_changed(session, put, new_home):
    new_home.write_text("in the way")
    file, invivo = put("a.txt", "a\n"), session()
    assert "-----│a\nnote: new anchors are not recorded" in invivo.read(path="a.txt").text
    assert invivo.refusal("write", path="a.txt", content="b\n").startswith("storage_failed")
    assert file.read_text() == "a\n"


@pytest.mark.slow
def test_two_servers_race_for_one_line(serve, put):
    file = put("a.txt", "count 0\n")

    def work(name):
        server = servers[name]
        for turn in range(25):
            text = server.read(path="a.txt").text
            while True:
                anchor = anchor_of(text, "count")
                number = int(dict(shown(text))[anchor].split()[1])
                edits = [
                    [anchor, anchor, f"count {number + 1}"],
                    ["after", "end", f"{name} {turn}"],
                ]
                answer = server.begin("edit", path="a.txt", edits=edits).result()
                if not answer.error:
                    break
                assert answer.text.startswith("stale")
                text = answer.text

    servers = {name: serve("--toolsets", "source") for name in "ab"}
    with ThreadPoolExecutor() as pool:
        list(pool.map(work, servers))
    first, *rest = file.read_text().splitlines()
    assert first == "count 50"
    assert sorted(rest) == sorted(f"{name} {turn}" for name in "ab" for turn in range(25))


def test_records_and_changes_stay_within_the_cap(session, put, home):
    put("invivo.toml", "[limits]\nstate_mb = 1\n")
    invivo = session()
    first = shown(invivo.write(path="0.txt", content="a\n").text)[0][0]
    for number in range(1, 30):
        invivo.write(path=f"{number}.txt", content=os.urandom(30_000).hex("\n", 16))
    assert sum(each.stat().st_size for each in home.glob("*.sqlite")) < 1 << 20
    assert invivo.refusal("edit", path="0.txt", edits=[[first, first, ""]]).startswith("stale")
    assert invivo.refusal("undo", change="c1").startswith("not_found")
    assert invivo.undo().text.startswith("undone: created 29.txt")
