"""Adds to a run's output what its dying processes have printed but will never write."""

import struct
from collections.abc import Iterator
from contextlib import suppress

from invivo.core.text import size
from invivo.formats.binary import DamagedError, Read
from invivo.formats.windows import process_block
from invivo.targets.api.output import Output
from invivo.targets.native.windows.live.exceptions import C_RUNTIME
from invivo.targets.native.windows.live.traced_process import TracedProcess

MAX_BYTES = 16 << 20

_STREAMS = {1: "stdout", 2: "stderr"}
_MAX_SEARCHED_BYTES = 1 << 20
_IS_WRITING = 2
# A `FILE` up to its buffer's size, with the order of its fields: in msvcrt, and in the UCRT.
_LAYOUTS = {
    8: (("<Qi4xQii4xi", (0, 2, 1)), ("<QQiii4xi", (0, 1, 2))),
    4: (("<IiIii4xi", (0, 2, 1)), ("<IIiii4xi", (0, 1, 2))),
}


class UnwrittenOutput:
    """A console would have shown those lines, but output to a pipe waits for a full buffer.

    They are added at the end, unless the process has come to write them after all.
    """

    def __init__(self, output: Output) -> None:
        self._output = output
        self._handles: tuple[int, ...] = ()
        self._found: dict[tuple[int, str, int], bytes] = {}
        self._written_since = dict.fromkeys(_STREAMS.values(), b"")

    @property
    def notes(self) -> list[str]:
        total = sum(len(data) for _stream, data in self._missing())
        note = f"{size(total)} of the output had not been flushed, and was read from memory"
        return [note] if total else []

    def feed(self, stream: str, data: bytes) -> None:
        if self._found and len(self._written_since.get(stream, bytes(1))) < MAX_BYTES:
            self._written_since[stream] = self._written_since.get(stream, b"") + data
        self._output.feed(stream, data)

    def started(self, root: TracedProcess) -> None:
        """An inherited handle has the same number in every process."""
        self._handles = self._handles or _handles_of(root)

    def recover(self, traced: TracedProcess) -> None:
        """The process is suspended. It blocks."""
        handles = _handles_of(traced)
        for address, descriptor, data in _buffers(traced) if handles and self._handles else ():
            handle = handles[descriptor - 1]
            # A file that took a closed pipe's place can have its number.
            if handle == self._handles[descriptor - 1] and traced.image.process.is_a_pipe(handle):
                self._found[traced.pid, _STREAMS[descriptor], address] = data

    def close(self) -> None:
        for stream, data in self._missing():
            self._output.feed(stream, data if data.endswith(b"\n") else data + b"\n")

    def _missing(self) -> Iterator[tuple[str, bytes]]:
        for (_pid, stream, _address), data in self._found.items():
            if data.replace(b"\r", b"") not in self._written_since[stream].replace(b"\r", b""):
                yield stream, data


def _handles_of(traced: TracedProcess) -> tuple[int, ...]:
    process = traced.image.process
    with suppress(DamagedError, OSError):
        return process_block.output_handles(process.read, process.pointer_size, process.block)
    return ()


def _buffers(traced: TracedProcess) -> Iterator[tuple[int, int, bytes]]:
    """Each C runtime has its standard streams in its data, as has a module that links one in."""
    modules, read = traced.reader.modules, traced.image.read
    shared = (each for each in modules.all if C_RUNTIME.fullmatch(each.name))
    for module in dict.fromkeys((*shared, *modules.searched())):
        for section in module.pe.sections if module.pe else ():
            if section.is_writable:
                data = read(module.start + section.start, min(section.size, _MAX_SEARCHED_BYTES))
                yield from pending_in(data, traced.image.pointer_size, read)


def pending_in(data: bytes, pointer_size: int, read: Read) -> Iterator[tuple[int, int, bytes]]:
    """Find each `FILE` of stdout or stderr by how its numbers add up, since none has a symbol.

    Yields the address of its buffer, its descriptor, and what is in the buffer.
    """
    for layout, order in _LAYOUTS[pointer_size]:
        width = struct.calcsize(layout)
        for descriptor in _STREAMS:
            at, mark = width - 13, descriptor.to_bytes(4, "little")
            while (at := data.find(mark, at + 1, len(data) - 8)) >= 0:
                *first, flags, _descriptor, room = struct.unpack_from(layout, data, at + 12 - width)
                end, start, left = (first[each] for each in order)
                is_sound = 0 < end - start == room - left <= room <= MAX_BYTES
                if at % 4 == 0 and is_sound and flags & _IS_WRITING:
                    pending = read(start, end - start)
                    if len(pending) == end - start:
                        yield start, descriptor, _as_utf8(pending)


def _as_utf8(data: bytes) -> bytes:
    """A stream in a Unicode mode has UTF-16 in its buffer."""
    is_wide = len(data) % 2 == 0 and data[1::2].count(0) * 2 >= len(data) // 2
    return data.decode("utf-16-le", "replace").encode() if is_wide else data
