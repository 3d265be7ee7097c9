"""Minidumps that are put together here, so that reading them needs no Wine."""

from contextlib import closing

from invivo.formats.binary import File
from invivo.formats.windows.minidump import LoadedModule
from invivo.formats.windows.minidump_writing import Contents, Region, write_minidump
from invivo.formats.windows.pe import Pe


def dump_before_it_runs(program):
    """A dump of a program as it is loaded, in which its globals have their first values."""
    path = program.with_suffix(".dmp")
    with closing(File(program)) as binary, path.open("wb") as file:
        pe = Pe(binary.read, is_file=True)
        image = bytearray(binary.read(0, 1024).ljust(pe.size, b"\0"))
        for each in pe.sections:
            data = binary.read(each.file_offset, min(each.file_size, each.size))
            image[each.start : each.start + len(data)] = data
        module = LoadedModule(str(program), pe.base, pe.size, pe.timestamp, pe.pdb)
        regions = [Region(pe.base, pe.size, 4, 0, True)]
        contents = Contents(pe.pointer_size, 4, [module], [], None, regions)
        write_minidump(file, contents, lambda at, size: bytes(image[at - pe.base :][:size]))
    return path
