"""Reads a process's modules and start-up parameters from its PEB."""

from collections.abc import Iterator
from typing import NamedTuple

from invivo.formats.binary import Read, read_as
from invivo.formats.windows.minidump import LoadedModule

_MAX_MODULES = 8192
_LARGEST_ENVIRONMENT = 1 << 20
# For each size of a pointer: where the parameters have the folder, program, command and variables.
_PARAMETERS = {4: (0x24, 0x38, 0x40, 0x48), 8: (0x38, 0x60, 0x70, 0x80)}


class Parameters(NamedTuple):
    """The folder, program, command line and environment of a process."""

    folder: str
    program: str
    command_line: str
    environment: dict[str, str]


def loaded_modules(read: Read, size: int, block: int) -> Iterator[LoadedModule]:
    """Yield the modules in load order, so the program is first."""
    head = _word(read, size, block + 3 * size) + 8 + size
    entry = _word(read, size, head)
    for _module in range(_MAX_MODULES):
        if entry in (head, 0):
            return
        start, length = _word(read, size, entry + 6 * size), read_as("I", read, entry + 8 * size)[0]
        yield LoadedModule(_text(read, size, entry + 9 * size), start, length, 0, None)
        entry = _word(read, size, entry)


def parameters(read: Read, size: int, block: int) -> Parameters:
    start = _word(read, size, block + 4 * size)
    *texts, variables = (start + each for each in _PARAMETERS[size])
    address, data = _word(read, size, variables), b""
    while "\0\0" not in (text := data.decode("utf-16-le", "replace")):
        if len(data) > _LARGEST_ENVIRONMENT or not (more := read(address + len(data), 1 << 14)):
            break
        data += more
    pairs = (each.partition("=") for each in text.partition("\0\0")[0].split("\0"))
    folder, program, command_line = (_text(read, size, each) for each in texts)
    return Parameters(folder, program, command_line, {x.upper(): y for x, _, y in pairs if x})


def output_handles(read: Read, size: int, block: int) -> tuple[int, int]:
    """Its standard output and standard error."""
    output = _word(read, size, block + 4 * size) + 16 + 3 * size
    return _word(read, size, output), _word(read, size, output + size)


def _word(read: Read, size: int, address: int) -> int:
    return int(read_as("I" if size == 4 else "Q", read, address)[0])


def _text(read: Read, size: int, address: int) -> str:
    (length,) = read_as("H", read, address)
    return read(_word(read, size, address + size), length).decode("utf-16-le", "replace")
