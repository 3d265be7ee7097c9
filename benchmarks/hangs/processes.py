"""False deadlocks among processes that keep waiting for each other, and the search for peers."""

import resource
import sys

from benchmarks.bench import BUILD, build, invivo, milliseconds, row
from invivo.targets.api.model import Wait, WaitKind
from invivo.targets.native.linux.peers import with_peers
from tests.harness import Child

LOOKS = 1000
_MODES = "bytes", "blocks", "socket", "locks"
_CROWD, _DESCRIPTORS = 2000, 5000
_HOLDS_SOCKETS = f"""
import os, socket, sys
pairs = [socket.socketpair() for each in range({_DESCRIPTORS})]
for each in range({_CROWD}):
    os.posix_spawnp("cat", ["cat"], {{}})
print(*(own.fileno() for own, other in pairs), flush=True)
sys.stdin.read()
"""


async def false_deadlocks(looks=LOOKS):
    """The looks are shared among the modes, and every fourth one stops nothing."""
    program, texts = build("benchmarks/hangs/exchanges.c", "-w"), []
    async with invivo() as ours:
        for at, mode in enumerate(_MODES):
            with Child(program, mode, cwd=BUILD) as child:
                for look in range(at, looks, len(_MODES)):
                    pause = look // len(_MODES) % 4 > 0
                    texts.append(await ours.call("inspect", target=str(child.pid), pause=pause))
    # Without edges, no cycle could be found.
    assert sum("waits for process" in each for each in texts) > looks / 20
    false = sum(each.startswith("deadlock") for each in texts)
    row(f"False deadlocks in {looks:,} looks, processes", false, goal=0, unit="")


async def finding_peers():
    """One process waits on every one of its sockets, among many other processes."""
    limits = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (limits[1], limits[1]))
    with Child(sys.executable, "-c", _HOLDS_SOCKETS) as child:
        numbers = map(int, child.first_line.split())
        waits = [Wait(WaitKind.READ, f"read(fd {x})", descriptors=(x,)) for x in numbers]
        assert all(each.processes == (child.pid,) for each in with_peers(child.pid, waits))
        works = (lambda some=some: with_peers(child.pid, some) for some in (waits[:1], waits))
        one, every = await milliseconds(*works, rounds=3)
    crowd = f"among {_CROWD:,} processes and {2 * _DESCRIPTORS:,} sockets"
    row(f"The other end of one socket, {crowd}", one)
    row(f"The other ends of {_DESCRIPTORS:,} sockets, {crowd}", every)
