"""What a Go program prints when a signal ends it, as one in C code does."""

import re
from collections.abc import Sequence

from invivo.formats import tracebacks
from invivo.formats.tracebacks import Printed

_HEAD = re.compile(r"(SIG[A-Z]+): (.*)")
_REGISTER = re.compile(r"\w{2,6} +0x[0-9a-f]+|")


def fatal_signals(lines: Sequence[str]) -> list[Printed]:
    """Each has the signal as its type, and the goroutine that Go names first."""
    heads = [
        (at, head)
        for at, line in enumerate(lines[:-1])
        if (head := _HEAD.fullmatch(line)) and lines[at + 1].startswith("PC=0x")
    ]
    found = []
    for (start, head), limit in zip(heads, [*(at for at, _ in heads[1:]), None], strict=False):
        # The rest has the form of a fatal error.
        for each in tracebacks.go([f"fatal error: {head[2]}", *lines[start + 1 : limit]])[:1]:
            end = start + each.lines.stop
            while end < len(lines) and _REGISTER.fullmatch(lines[end]):
                end += 1
            found.append(each._replace(type=head[1], lines=range(start, end)))
    return found
