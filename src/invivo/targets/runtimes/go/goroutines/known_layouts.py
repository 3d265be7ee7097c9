"""The runtime's layout in a program that has no debug information to tell it."""

import dataclasses
import os
import re
from collections.abc import Iterator
from itertools import pairwise
from pathlib import Path

from invivo.formats.go_builds import build_of
from invivo.formats.go_tables import HEADER
from invivo.targets.runtimes.go.goroutines.layout import Layout, UnknownRuntimeError
from invivo.targets.runtimes.go.goroutines.memory import LARGEST_DATA, Memory, words

# For each version of Go 1, the offsets that differ from the one before, as `layout_of` reads
# them from a build with debug information.
_CHANGES = {
    20: (
        "_defer.fn=24 _defer.link=40 _defer.sp=8 g._defer=40 g.atomicstatus=144 g.goid=152 "
        "g.m=48 g.sched.g=72 g.sched.pc=64 g.sched.sp=56 g.stack.hi=8 g.stack.lo=0 "
        "g.syscallpc=120 g.syscallsp=112 g.waiting=328 hchan.elemtype=32 hchan.sendq=72 "
        "m.procid=72 moduledata.bss=224 moduledata.data=208 moduledata.gofunc=320 "
        "moduledata.pclntable=104 moduledata.text=176 moduledata.types=296 pollDesc.fd=8 "
        "pollDesc.rd=136 pollDesc.wd=224 sudog.c=80 sudog.next=8 sudog.waitlink=64 timer.when=8"
    ),
    21: "g.parentGoid=272 g.waiting=312 pollDesc.rd=144 pollDesc.wd=232",
    22: "_defer.link=32",
    23: (
        "g.atomicstatus=152 g.goid=160 g.parentGoid=280 g.waiting=320 hchan.elemtype=40 "
        "hchan.sendq=80 hchan.timer=32 pollDesc.rd=160 pollDesc.wd=264 timer.when=16"
    ),
    24: "",
    25: (
        "g.atomicstatus=144 g.goid=152 g.parentGoid=272 g.syscallpc=112 g.syscallsp=104 "
        "g.waiting=312 m.procid=64 pollDesc.rd=168 pollDesc.wd=280 timer.when=24"
    ),
    26: "g.parentGoid=280 g.waiting=320 sudog.c=88 sudog.waitlink=72",
}
# The names of the functions come right after the header of their table.
_HEADER_BYTES = range(len(HEADER), 257)
_WRITABLE = re.compile(r"(\w+)-(\w+) rw\S+ \S+ \S+ (\d+)")


def find_layout(pid: int, path: str, descriptor: int) -> Layout:
    minor = build_of(path).minor
    if minor not in _CHANGES:
        raise UnknownRuntimeError(f"it was not built by Go 1.{min(_CHANGES)} to 1.{max(_CHANGES)}")
    changes = " ".join(own for each, own in _CHANGES.items() if each <= minor)
    offsets = {name: int(at) for name, at in re.findall(r"(\S+)=(\d+)", changes)}
    memory = Memory(descriptor, Layout(minor, offsets, 0, 0, range(0), (), 0, 0, 0))
    if not (module := next(_modules(memory, pid, path), 0)):
        raise UnknownRuntimeError("its table of functions was not found")

    def own(name: str, word: int = 0) -> int:
        return memory.field(module + 8 * word, f"moduledata.{name}")

    layout = dataclasses.replace(
        memory.layout,
        tables=range(memory.word(module), own("pclntable") + own("pclntable", 1)),
        data=tuple(range(own(each), own(each, 1)) for each in ("data", "bss")),
        text=own("text"),
        function_data=own("gofunc"),
        types=own("types"),
    )
    return dataclasses.replace(layout, goroutines=next(_lists(memory, layout.data[1]), 0))


def _modules(memory: Memory, pid: int, path: str) -> Iterator[int]:
    """The runtime's description of the program begins with two pointers into that table."""
    inode = os.stat(path).st_ino
    for start, end, own in _WRITABLE.findall(Path(f"/proc/{pid}/maps").read_text(errors="replace")):
        if int(own) == inode:
            first = int(start, 16)
            content = memory.read(first, min(int(end, 16) - first, LARGEST_DATA))
            for at, (table, names) in enumerate(pairwise(words(content))):
                if names - table in _HEADER_BYTES and memory.read(table, len(HEADER)) == HEADER:
                    yield first + 8 * at


def _lists(memory: Memory, variables: range) -> Iterator[int]:
    """`allgs` is a slice that begins with goroutine 1. A goroutine's record points to itself."""
    content = list(words(memory.read(variables.start, min(len(variables), LARGEST_DATA))))
    for at, (start, (count, room)) in enumerate(zip(content, pairwise(content[1:]), strict=False)):
        if start and 1 < count <= room <= 4 * count:
            first, last = memory.word(start), memory.word(start + 8 * (count - 1))
            are_records = all(x and memory.field(x, "g.sched.g") == x for x in (first, last))
            if are_records and memory.field(first, "g.goid") == 1:
                yield variables.start + 8 * at
