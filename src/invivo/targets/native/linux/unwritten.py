"""Adds to a run's output what its dying processes have printed but will never write."""

from collections.abc import Awaitable, Callable, Collection, Sequence
from contextlib import closing, suppress
from itertools import takewhile

from invivo.core.errors import InvivoError
from invivo.core.text import size
from invivo.formats.x86_64 import Registers
from invivo.targets.native.linux import procfs
from invivo.targets.native.linux.process import LiveProcess
from invivo.targets.native.linux.stdio import Pending, pending_output
from invivo.targets.native.streams import Streams
from invivo.targets.native.symbols.gdb.modules import Modules

MAX_PROCESSES = 64

_WRITE, _WRITEV = 1, 20
# Among the fields of /proc/PID/stat, from the state on.
_PARENT, _FLAGS = 1, 6
_FORKED_WITHOUT_EXEC = 0x40


class UnwrittenOutput:
    """A terminal would have shown those lines, but output to a pipe waits for a full buffer."""

    def __init__(self, streams: Streams) -> None:
        self._streams = streams
        self._read: set[tuple[int, int | None]] = set()
        self._bytes = 0

    @property
    def notes(self) -> list[str]:
        note = f"{size(self._bytes)} of the output had not been flushed, and was read from memory"
        return [note] if self._bytes else []

    def recover(self, pid: int, tid: int, threads: Collection[Registers]) -> None:
        """The process is suspended, and will not run again."""
        identity = pid, procfs.start_time(pid)
        if identity in self._read or len(self._read) >= MAX_PROCESSES:
            return
        self._read.add(identity)
        # A buffer is emptied only after its write, so how much of that is out is not known.
        busy = {x["rdi"] for x in threads if x.get("orig_rax") in (_WRITE, _WRITEV)}
        with suppress(InvivoError, OSError), closing(LiveProcess(pid, tid)) as process:
            for stream, pending in self._pending(process, tid):
                if pending.descriptor not in busy:
                    data = pending.read(process.read)
                    inherited, is_written = self._inherited(pid, stream, pending, data)
                    if inherited and not is_written:
                        self._streams.add_early(stream, data[:inherited])
                    self._streams.add(stream, data[inherited:])
                    self._bytes += len(data)

    async def recover_all(
        self, pids: Sequence[int], suspend: Callable[[int], Awaitable[Collection[Registers]]]
    ) -> None:
        """The processes are about to be killed. `pids` has parents first."""
        for pid in pids[:MAX_PROCESSES]:
            with suppress(InvivoError, OSError), closing(LiveProcess(pid)) as process:
                tid = next(filter(procfs.is_alive, procfs.threads(pid)), pid)
                if self._pending(process, tid) and (threads := await suspend(pid)):
                    self.recover(pid, tid, threads)

    def _pending(self, process: LiveProcess, tid: int) -> list[tuple[str, Pending]]:
        """The buffers whose descriptors lead to the run's output, each with that stream."""
        with closing(Modules(process, ())) as modules:
            modules.update()
            found = pending_output(modules, process.read)
        # `process` reads the files of the modules, which are closed now.
        process.set_files(())
        _stdin, out, err = (f"pipe:[{each}]" for each in self._streams.inodes)
        streams = {out: "stdout", err: "stderr"}
        targets = ((procfs.descriptor_target(tid, each.descriptor), each) for each in found)
        return [(streams[target], each) for target, each in targets if target in streams]

    def _inherited(self, pid: int, stream: str, pending: Pending, data: bytes) -> tuple[int, bool]:
        """The length of the lines that a fork has from its parent, and whether those are out."""
        stat = procfs.stat(pid)
        if not (stat and int(stat[_FLAGS]) & _FORKED_WITHOUT_EXEC):
            return 0, False
        parent = int(stat[_PARENT])
        if procfs.read(parent, "auxv") == procfs.read(pid, "auxv"):
            # Its bytes stay there after a flush, too.
            with closing(LiveProcess(parent)) as process:
                length = _common_lines(data, pending.read(process.read))
                if (parent, process.started) in self._read:
                    return length, True
                theirs = (x.read(process.read) for _stream, x in self._pending(process, parent))
                return length, not any(each.startswith(data[:length]) for each in theirs)
        # The parent has ended, and has written its buffer then.
        written = self._streams.recent(stream)
        start = written.rfind(data[: data.find(b"\n") + 1])
        return (_common_lines(data, written[start:]) if start >= 0 else 0), True


def _common_lines(first: bytes, second: bytes) -> int:
    """The length of the whole lines with which both begin."""
    pairs = zip(first.split(b"\n")[:-1], second.split(b"\n")[:-1], strict=False)
    return sum(len(line) + 1 for line, _same in takewhile(lambda x: x[0] == x[1], pairs))
