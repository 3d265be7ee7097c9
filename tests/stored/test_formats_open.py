"""What an earlier release stored still opens, whole."""

import re
import sqlite3
import time
from contextlib import closing
from pathlib import Path

import pytest

from invivo.core.storage import FORMAT_VERSION, Storage
from invivo.documents import records
from invivo.targets.common.archive import Archive
from tests.source.anchors import shown
from tests.testing.test_verify import FAULTY, MENDED, TESTS


@pytest.mark.parametrize("version", range(1, FORMAT_VERSION + 1))
def test_a_stored_database(session, home, version):
    with closing(sqlite3.connect(home / "state.sqlite")) as database:
        database.executescript(Path(__file__).with_name(f"format-{version}.sql").read_text("utf-8"))
    invivo = session(workspace=Path("/project"))
    crash = invivo.inspect(target="r1").text
    assert crash.startswith("crashed: SIGSEGV reading 0x10 (null + offset of Account::balance)")
    assert invivo.values("r1", 'accounts["bob"].balance', frame=1) == ["45"]
    assert "stdout | 账户" in invivo.events(target="r2").text
    assert "amount   applied" in invivo.status().text
    assert Archive(Storage(home, 1 << 20), home).get("r1").invocation().command == ("./bank",)


@pytest.mark.parametrize("version", range(1, records.FORMAT_VERSION + 1))
def test_stored_anchors_and_edits(session, cli, home, tmp_path, version):
    for name, stored in (("state", "edits"), ("anchors", "anchors")):
        script = Path(__file__).with_name(f"{stored}-{version}.sql").read_text("utf-8")
        for spelling in (str, lambda path: bytes(path).hex().upper()):
            script = script.replace(spelling(Path("/project")), spelling(tmp_path))
        with closing(sqlite3.connect(home / f"{name}.sqlite")) as database:
            database.executescript(script)
    (tmp_path / "sub").mkdir()
    (tmp_path / "sub/b.txt").write_bytes("订单\r\nnew\r\n".encode("gbk"))
    invivo = session()
    assert shown(invivo.read(path="sub/b.txt").text)[1] == ("Ho6GJ", "new")
    assert b"new\r\n" not in (home / "anchors.sqlite").read_bytes()
    invivo.edit(path="sub/b.txt", edits=[["Ho6GJ", "Ho6GJ", "newer"]])
    invivo.undo()
    for _ in range(2):
        assert cli("call", "undo", "--toolsets", "source").returncode == 0
    assert list(tmp_path.iterdir()) == [tmp_path / "a.txt"]
    assert (tmp_path / "a.txt").read_bytes() == "订单\r\nold\r\n".encode("gbk")


@pytest.mark.slow
@pytest.mark.parametrize(
    ("source", "old", "new", "start"),
    [
        (FAULTY, "", "", "same_failure"),
        (MENDED, "", "", "fixed: what failed in r3 now passes"),
        (MENDED, "def test_three", "def three", "not_verified: test_fares.Fares.test_three is"),
        (MENDED, ", 450)", ", fare(3))", "not_verified: test_fares.Fares.test_three was rewritten"),
    ],
    ids=["unchanged", "mended", "deleted", "rewritten"],
)
def test_a_report_without_results_is_verified_by_its_failures(
    native, session, put, home, tmp_path, source, old, new, start
):
    files = (Path(__file__).with_name(x) for x in ("format-1.sql", "failed-tests-1.sql"))
    script = "".join(each.read_text("utf-8") for each in files).replace("/project", str(tmp_path))
    script = re.sub(r'"started":[\d.]+', f'"started":{time.time() - 60}', script)
    with closing(sqlite3.connect(home / "state.sqlite")) as database:
        database.executescript(script)
    put("fares.py", source)
    put("test_fares.py", TESTS.replace(old, new))
    invivo = session()
    assert "test_fares.Fares.test_four failed" in invivo.inspect(target="r3").text
    assert invivo.verify(report="r3").text.startswith(start)
