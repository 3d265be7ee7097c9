"""What a handle stands for. A minidump keeps the same records that ntdll's queries return."""

import struct
from enum import IntEnum
from typing import NamedTuple

STILL_ACTIVE = 259


class Record(IntEnum):
    """The type of a record about a kernel object, as a minidump numbers them."""

    THREAD = 1
    MUTEX_OWNER = 3
    PROCESS = 4
    EXTENDED_PROCESS = 5


# The size of each record on x64, and which of its words have the exit status, the pid and the tid.
LAYOUTS = {
    Record.THREAD: (48, 0, 2, 3),
    Record.MUTEX_OWNER: (16, None, 0, 1),
    Record.PROCESS: (48, 0, 4, None),
    Record.EXTENDED_PROCESS: (64, 1, 5, None),
}
RECORD_OF = {"Thread": Record.THREAD, "Mutant": Record.MUTEX_OWNER, "Process": Record.PROCESS}


class KernelObject(NamedTuple):
    """`type` is the kernel's, such as `Mutant`. The ids are its own or its owner's, or else 0."""

    type: str
    name: str = ""
    pid: int = 0
    tid: int = 0
    has_ended: bool = False

    def with_record(self, kind: int, data: bytes) -> "KernelObject":
        if kind not in LAYOUTS:
            return self
        size, *places = LAYOUTS[Record(kind)]
        word = 8 if len(data) >= size else 4
        status, pid, tid = (
            None if at is None else int.from_bytes(data[at * word :][:4], "little") for at in places
        )
        return self._replace(
            pid=pid or 0, tid=tid or 0, has_ended=status not in (None, STILL_ACTIVE)
        )

    def record(self) -> tuple[Record, bytes] | None:
        if not self.pid or (kind := RECORD_OF.get(self.type)) is None:
            return None
        size, *places = LAYOUTS[kind]
        data, status = bytearray(size), 0 if self.has_ended else STILL_ACTIVE
        for at, value in zip(places, (status, self.pid, self.tid), strict=True):
            if at is not None:
                struct.pack_into("<I", data, 8 * at, value)
        return kind, bytes(data)
