"""What an earlier release stored still opens, whole."""

import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

from invivo.core.storage import FORMAT_VERSION, Storage
from invivo.targets.archive import Archive


@pytest.mark.parametrize("version", range(1, FORMAT_VERSION + 1))
def test_a_stored_database(session, home, version):
    home.mkdir()
    with closing(sqlite3.connect(home / "state.sqlite")) as database:
        database.executescript(Path(__file__).with_name(f"format-{version}.sql").read_text("utf-8"))
    invivo = session(workspace=Path("/project"))
    crash = invivo.inspect(target="r1").text
    assert crash.startswith("crashed: SIGSEGV reading 0x10 (null + offset of Account::balance)")
    assert invivo.values("r1", 'accounts["bob"].balance', frame=1) == ["45"]
    assert "stdout | 账户" in invivo.events(target="r2").text
    assert "amount   applied" in invivo.status().text
    assert Archive(Storage(home, 1 << 20), home).get("r1").invocation().command == ("./bank",)
