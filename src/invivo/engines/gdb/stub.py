"""A read-only remote target for gdb, so that it can read a process without tracing it.

gdb sees one stopped thread. Its registers, its memory and its libraries are whatever `View`
holds at the moment, so a live process, a snapshot and a core file all look the same. No packet
that writes or resumes is implemented.
"""

import os
import socket
import tempfile
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from typing import NamedTuple

from invivo.formats.x86_64 import Registers

_PACKET_SIZE = 0x40000
# Where gdb finds the bytes of `inside/scratch.py`. No process can map this address.
_SCRATCH = 0x1D1D_5C4A_7C00_0000

# gdb insists on all of these. Without the "linux" feature it skips PIE relocation and reports
# no error.
_FEATURES: dict[str, list[tuple[str, int, str]]] = {
    "core": [
        *((name, 64, "int64") for name in ("rax", "rbx", "rcx", "rdx", "rsi", "rdi")),
        *((name, 64, "data_ptr") for name in ("rbp", "rsp")),
        *((f"r{number}", 64, "int64") for number in range(8, 16)),
        ("rip", 64, "code_ptr"),
        *((name, 32, "int32") for name in ("eflags", "cs", "ss", "ds", "es", "fs", "gs")),
        *((f"st{number}", 80, "i387_ext") for number in range(8)),
        *((name, 32, "int") for name in ("fctrl", "fstat", "ftag", "fiseg", "fioff")),
        *((name, 32, "int") for name in ("foseg", "fooff", "fop")),
    ],
    "sse": [*((f"xmm{number}", 128, "uint128") for number in range(16)), ("mxcsr", 32, "int")],
    "linux": [("orig_rax", 64, "int")],
    "segments": [("fs_base", 64, "int"), ("gs_base", 64, "int")],
}


class Library(NamedTuple):
    """An entry of the library list that gdb is given. `key` stands for its link map."""

    path: str
    key: int
    bias: int
    dynamic: int


@dataclass
class View:
    """The memory, registers and libraries that gdb sees at the moment."""

    read: Callable[[int, int], bytes] = lambda address, size: b""
    registers: Registers = field(default_factory=dict)
    auxv: bytes = b""
    program_key: int = 0
    libraries: Sequence[Library] = ()
    # Where the thread-locals of the module with this key start.
    thread_locals: Callable[[int], int | None] = lambda key: None


class Stub:
    """Serves `view` over gdb's remote serial protocol."""

    def __init__(self) -> None:
        self.view = View()
        self._scratch = b""

    @contextmanager
    def listening(self) -> Iterator[str]:
        """Listen on a private socket, and yield its address. Only one connection is served."""
        with tempfile.TemporaryDirectory(prefix="invivo-") as folder:
            descriptor = os.open(folder, os.O_RDONLY)
            # This name is short and plain, whatever TMPDIR is.
            address = f"/proc/{os.getpid()}/fd/{descriptor}/stub"
            with socket.socket(socket.AF_UNIX) as listener:
                try:
                    listener.bind(address)
                    listener.listen(1)
                    threading.Thread(target=self._serve, args=(listener,), daemon=True).start()
                    yield address
                finally:
                    with suppress(OSError):
                        listener.shutdown(socket.SHUT_RDWR)
                    os.close(descriptor)

    def _serve(self, listener: socket.socket) -> None:
        with suppress(OSError), listener.accept()[0] as connection:
            acknowledgement, pending = b"+", b""
            while received := connection.recv(4096):
                packets, pending = split_packets(pending + received)
                for packet in packets:
                    reply = self.answer(packet)
                    # gdb ignores checksums once acknowledgements are off.
                    checksum = sum(reply) % 256 if acknowledgement else 0
                    connection.sendall(b"%s$%s#%02x" % (acknowledgement, reply, checksum))
                    if packet == b"QStartNoAckMode":
                        acknowledgement = b""

    def answer(self, packet: bytes) -> bytes:
        try:
            return self._answer(packet.decode("ascii"))
        except (ValueError, OverflowError):
            return b"E16"

    def _answer(self, packet: str) -> bytes:
        view = self.view
        if packet.startswith("m"):
            address, size = (int(each, 16) for each in packet[1:].split(","))
            if 0 <= address - _SCRATCH < len(self._scratch):
                return self._scratch[address - _SCRATCH :][:size].hex().encode()
            return view.read(address, min(size, _PACKET_SIZE // 2)).hex().encode() or b"E0e"
        if packet.startswith("QScratch:"):
            self._scratch = bytes.fromhex(packet.partition(":")[2])
            return b"%x" % _SCRATCH
        if packet == "g":
            return _registers(view.registers)
        if packet.startswith("qXfer:"):
            _, name, _read, _annex, span = packet.split(":")
            offset, size = (int(each, 16) for each in span.split(","))
            return _part(self._document(name), offset, size)
        if packet.startswith("qGetTLSAddr:"):
            _thread, offset_text, key = packet.split(",")
            base = view.thread_locals(int(key, 16))
            return b"E01" if base is None else b"%x" % (base + int(offset_text, 16))
        if packet.startswith("qSupported"):
            documents = b"qXfer:features:read+;qXfer:auxv:read+;qXfer:libraries-svr4:read+"
            return b"PacketSize=%x;QStartNoAckMode+;%s" % (_PACKET_SIZE, documents)
        if packet.startswith(("H", "T")) or packet == "QStartNoAckMode":
            return b"OK"
        if packet.startswith(("M", "X", "G", "P", "c", "s")):
            return b"E01"
        return _FIXED.get(packet, b"")

    def _document(self, name: str) -> bytes:
        if name == "auxv":
            return self.view.auxv
        if name == "features":
            return _description()
        libraries = "".join(
            f'<library name="{path}" lm="{key:#x}" l_addr="{bias:#x}" l_ld="{dynamic:#x}"'
            # Without a namespace, gdb 13 drops the whole list.
            ' lmid="0"/>'
            for path, key, bias, dynamic in self.view.libraries
        )
        head = f'<library-list-svr4 version="1.0" main-lm="{self.view.program_key:#x}">'
        return f"{head}{libraries}</library-list-svr4>".encode()


_FIXED = {
    "?": b"T05thread:1;",
    "qC": b"QC1",
    "qfThreadInfo": b"m1",
    "qsThreadInfo": b"l",
    "qAttached": b"1",
}


def split_packets(data: bytes) -> tuple[list[bytes], bytes]:
    """The whole packets in `data`, and what is left of an incomplete one."""
    packets: list[bytes] = []
    while (start := data.find(b"$")) >= 0:
        end = data.find(b"#", start)
        if end < 0 or len(data) < end + 3:
            return packets, data[start:]
        packets.append(data[start + 1 : end])
        data = data[end + 3 :]
    return packets, b""


def _registers(registers: Registers) -> bytes:
    return "".join(
        (registers[name] % (1 << bits)).to_bytes(bits // 8, "little").hex()
        if name in registers
        else "x" * (bits // 4)
        for feature in _FEATURES.values()
        for name, bits, _type in feature
    ).encode()


def _description() -> bytes:
    features = ""
    for feature, registers in _FEATURES.items():
        tags = (f'<reg name="{x}" bitsize="{bits}" type="{kind}"/>' for x, bits, kind in registers)
        features += f'<feature name="org.gnu.gdb.i386.{feature}">{"".join(tags)}</feature>'
    head = "<architecture>i386:x86-64</architecture><osabi>GNU/Linux</osabi>"
    return f"<target>{head}{features}</target>".encode()


def _part(document: bytes, offset: int, size: int) -> bytes:
    part = document[offset : offset + size]
    for special in b"}#$*":
        part = part.replace(bytes([special]), bytes([0x7D, special ^ 0x20]))
    return (b"m" if offset + size < len(document) else b"l") + part
