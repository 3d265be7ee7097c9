"""The lock that keeps two servers from attaching to one process at once."""

import asyncio
import os
import subprocess
import sys

import pytest

from invivo.core.errors import InvivoError
from invivo.targets.common import attach_lock as locks

HOLDER = """if True:
    import asyncio, os
    from invivo.targets.common.attach_lock import attach_lock
    async def main():
        async with attach_lock(os.getpid()):
            print(flush=True)
            input()
    asyncio.run(main())"""


async def hold(*pids):
    """Take each lock while holding those before it."""
    if pids:
        async with locks.attach_lock(pids[0]):
            await hold(*pids[1:])


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.setattr(locks, "MAX_WAIT_S", 0.1)
    monkeypatch.setattr(locks, "lock_folder", lambda: tmp_path / "locks")
    return tmp_path / "locks"


def test_it_holds_across_state_folders_and_ends_with_its_holder(tmp_path, monkeypatch):
    env = os.environ | {"INVIVO_HOME": str(tmp_path), "TMPDIR": str(tmp_path)}
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "-c", HOLDER], env=env, **pipes) as holder:
        holder.stdout.readline()
        with monkeypatch.context() as patch:
            patch.setattr(locks, "MAX_WAIT_S", 0.1)
            with pytest.raises(InvivoError, match=f"reading process {holder.pid} for"):
                asyncio.run(hold(holder.pid))
        holder.kill()
    asyncio.run(hold(holder.pid))


def test_it_holds_between_the_calls_of_one_server(folder):
    asyncio.run(hold(1, 2))
    with pytest.raises(InvivoError, match="busy"):
        asyncio.run(hold(1, "1"))


def test_lock_files_do_not_pile_up(folder, monkeypatch):
    monkeypatch.setattr(locks, "MAX_FILES", 4)
    for pid in [*range(20), "dap://127.0.0.1:4000"]:
        asyncio.run(hold(pid))
    assert len(list(folder.iterdir())) <= 4


@pytest.mark.parametrize("kind", ["link", "open folder", "file", "foreign folder"])
def test_without_a_private_folder_reading_goes_on(folder, tmp_path, monkeypatch, kind):
    if kind == "link":
        (tmp_path / "elsewhere").mkdir(0o700)
        folder.symlink_to("elsewhere")
    elif kind == "open folder":
        folder.mkdir()
        folder.chmod(0o777)
    elif kind == "file":
        folder.touch()
    else:
        monkeypatch.setattr(os, "geteuid", lambda: os.getuid() + 1)
    asyncio.run(hold(1, 1))
    assert not list(tmp_path.rglob("*.lock"))
