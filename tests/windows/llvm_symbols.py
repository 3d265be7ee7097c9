"""The functions and variables of a PDB, from the text of `llvm-pdbutil dump --symbols`.

It shares no code with invivo's reader, so that each can be held against the other.
"""

import re
import subprocess
from dataclasses import dataclass, field
from typing import NamedTuple

from tests.harness import require

FRAME = "frame"


class Range(NamedTuple):
    """Where a variable, or its part `at` an offset, is. Without `pieces`, in all its scope.

    LLVM does not list all gaps of the `unsure` part.
    """

    register: str
    offset: int | None
    at: int | None
    is_doubtful: bool
    pieces: list[range] | None
    unsure: range = range(0)

    def covers(self, address):
        return any(address in each for each in self.pieces or ())


@dataclass
class Local:
    name: str
    type: int
    flags: str
    ranges: list[Range] = field(default_factory=list)


@dataclass
class Scope:
    """A function, a block or an inlined call. `plain` has the variables without ranges."""

    kind: str
    name: str
    pieces: list[range]
    flags: str = ""
    locals: list[Local] = field(default_factory=list)
    plain: list[Local] = field(default_factory=list)
    inner: list["Scope"] = field(default_factory=list)
    bases: tuple[str, ...] = ("", "")

    def all(self):
        yield self
        for each in self.inner:
            yield from each.all()


def functions_of(path):
    sections = [
        int(x, 16) for x in re.findall(r"(\w+) virtual address", _dump(path, "section-headers"))
    ]

    def place(text):
        section, offset = re.search(r"\b(\d{4}):(\d+)", text).groups()
        return sections[int(section) - 1] + int(offset) if 0 < int(section) <= len(sections) else -1

    parts = re.split(r"^ *\d+ \| (\w+)", _dump(path, "symbols"), flags=re.M)[1:]
    opened, local = [], None
    for kind, text in zip(parts[::2], parts[1::2], strict=True):
        if kind.startswith("S_DEFRANGE_"):
            if local:
                local.ranges.append(_range(kind, text, place))
            continue
        local = None
        name = found[1] if (found := re.match(r".*?`(.*)`", text)) else ""
        if re.fullmatch(r"S_[GL]PROC32(_ID)?|S_BLOCK32|S_THUNK32|S_INLINESITE2?", kind):
            if kind.startswith("S_INLINESITE"):
                pieces = _inlined(text, opened[0].pieces[0].start)
            else:
                pieces = [range(place(text), place(text) + _number(r"size = (\d+)(?!\d*\])", text))]
            scope = Scope(kind, name, pieces, text.rpartition("flags = ")[2])
            if opened:
                opened[-1].inner.append(scope)
            opened.append(scope)
        elif kind in ("S_END", "S_INLINESITE_END", "S_PROC_ID_END") and opened:
            if "PROC32" in (closed := opened.pop()).kind and closed.pieces[0].start >= 0:
                yield closed
        elif kind == "S_FRAMEPROC":
            opened[0].bases = tuple(re.findall(r"fp reg = (\w+)", text))
            opened[0].flags += text.rpartition("flags =")[2]
        elif kind == "S_LOCAL":
            local = Local(name, _type(text), text.rpartition("flags = ")[2])
            opened[-1].locals.append(local)
        elif kind in ("S_REGREL32", "S_BPREL32") and opened:
            register = found[1] if (found := re.search(r"register = (\w+)", text)) else "EBP"
            where = Range(register, _signed(_number(r"offset = (-?\d+)", text)), None, False, None)
            opened[-1].plain.append(Local(name, _type(text), "", [where]))


def _dump(path, what):
    command = [require("llvm-pdbutil-19"), "dump", f"--{what}", path]
    return subprocess.check_output(command, text=True, errors="replace")


def _number(pattern, text):
    found = re.search(pattern, text)[1]
    return int(found, 16 if found.startswith("0x") else 10)


def _signed(number):
    return number - 2**32 if number >= 2**31 else number


def _range(kind, text, place):
    found = re.search(r"register = (?:unknown \()?(\w+)", text)
    offset = _number(r"offset = (-?\d+)", text) if "_REL" in kind else None
    is_part = "SUBFIELD" in kind or "spilled udt = true" in text
    at = _number(r"in parent = (\d+)", text) if is_part else None
    pieces, unsure = None, range(0)
    if "FULL_SCOPE" not in kind:
        start, size = place(text), _number(r"(?:length = |,\+)(\d+)", text)
        edges = [start]
        for gap, length in re.findall(r"\((\d+),(\d+)\)", text.partition("gaps")[2]):
            edges += start + int(gap), start + int(gap) + int(length)
        pieces = list(map(range, edges[::2], [*edges[1::2], start + size]))
        # LLVM 19 takes a gap whose first byte is 0xF0 or more for the record's padding.
        head = 20 if "SUBFIELD" in kind or "REGISTER_REL" in kind else 16
        if _number(r"size = (\d+)", text) > head + 4 * (len(pieces) - 1):
            unsure = pieces[-1]
    # It also prints this flag of a subfield the wrong way round.
    is_doubtful = f"no name = {'false' if 'SUBFIELD' in kind else 'true'}" in text
    return Range(found[1] if found else FRAME, offset, at, is_doubtful, pieces, unsure)


def _inlined(text, start):
    pieces, begin = [], None
    for is_end, number in re.findall(r"code( end)? (0x\w+)", text):
        if is_end and begin is not None:
            pieces.append(range(begin, start + int(number, 16)))
            begin = None
        elif begin is None and not is_end:
            begin = start + int(number, 16)
    return pieces


def _type(text):
    return int(found[1], 16) if (found := re.search(r"type ?= ?(0x\w+)", text)) else 0
