"""What a minidump says of its handles."""

import struct
from contextlib import closing

from invivo.formats.binary import File
from invivo.formats.windows.handles import KernelObject, Record
from invivo.formats.windows.minidump import Minidump
from invivo.formats.windows.minidump_writing import Contents, write_minidump

OBJECTS = {
    4: KernelObject("Thread", pid=8, tid=12, has_ended=True),
    8: KernelObject("Mutant", "\\BaseNamedObjects\\账本", 16, 20),
    12: KernelObject("Process", pid=24),
    16: KernelObject("Event"),
}


def test_handles_are_kept_and_a_damaged_one_fails_alone(tmp_path):
    def read_back():
        with closing(File(path)) as file:
            return {each: Minidump(file).object_of(each) for each in (*OBJECTS, 20)}

    with (path := tmp_path / "hung.dmp").open("wb") as file:
        write_minidump(file, Contents(8, 8, [], [], None, [], handles=[*OBJECTS.items()]), bytes)
    assert read_back() == {**OBJECTS, 20: None}
    # The thread's record now says that another follows, beyond the end of the file.
    path.write_bytes(
        path.read_bytes().replace(*(struct.pack("<III", x, 1, 48) for x in (0, 1 << 30)))
    )
    assert read_back() == {**OBJECTS, 4: None, 20: None}


def test_the_records_of_a_32_bit_writer():
    thread = struct.pack("<7I", 259, 0x7FFD0000, 8, 12, 1, 0, 0)
    process = struct.pack("<8I", 32, 259, 0x7FFDF000, 1, 8, 24, 4, 0)
    assert KernelObject("Thread").with_record(Record.THREAD, thread)[2:] == (8, 12, False)
    assert KernelObject("Process").with_record(Record.EXTENDED_PROCESS, process).pid == 24
