"""The reader of DWARF's line tables, against pyelftools."""

from contextlib import closing

import pytest
from elftools.elf.elffile import ELFFile

from invivo.formats import line_tables
from invivo.formats.binary import DamagedError
from invivo.targets.native.symbols.gdb.binaries import Binary


def sections(program):
    with closing(Binary.open(str(program))) as binary:
        spans = (binary.elf.sections.get(each) for each in (".debug_line", ".debug_line_str"))
        return [line_tables.uncompressed(binary.read(*each)) if each else b"" for each in spans]


@pytest.mark.parametrize("flag", ["-gdwarf-4", "-gdwarf-5", "-gz"])
def test_statements_are_those_of_pyelftools(build, flag):
    program = build("accounts.c", "-O2", flag)
    with program.open("rb") as stream:
        dwarf = ELFFile(stream).get_dwarf_info()
        entries = dwarf.line_program_for_CU(next(dwarf.iter_CUs())).get_entries()
    states = [x.state for x in entries if x.state and x.state.is_stmt and not x.state.end_sequence]
    table, strings = sections(program)
    (unit,) = line_tables.units_with(table, [states[-1].address])
    found = line_tables.statements(table[unit.start : unit.stop], strings)
    assert [(x.address, x.line, x.column) for x in found] == [
        (x.address, x.line, x.column) for x in states
    ]
    assert all(each.file.endswith("programs/accounts.c") for each in found)


def test_a_damaged_table_is_refused_or_read_in_part(build):
    table, strings = sections(build("accounts.c", "-O2", "-gdwarf-5"))
    refused = 0
    for at in range(len(table)):
        for damaged in (table[:at], table[:at] + b"\xff" + table[at + 1 :]):
            try:
                line_tables.statements(damaged, strings)
            except DamagedError:
                refused += 1
    assert refused > 30
