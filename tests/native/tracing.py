"""What the tests of traces share."""

import os
from contextlib import suppress
from pathlib import Path

from invivo.formats.linux import parse_maps


def engines_of(trace):
    return {each.engine for each in trace.functions}


def is_unhooked(pid):
    """Its code is that of its files, and Frida is gone. That may be unmapping itself meanwhile."""
    with suppress(OSError), open(f"/proc/{pid}/mem", "rb") as memory:
        mappings = parse_maps(Path(f"/proc/{pid}/maps").read_bytes(), files_only=True)
        for each in (x for x in mappings if "x" in x.permissions and not x.deleted):
            size = each.end - each.start
            stored = Path(each.path).read_bytes()[each.offset :][:size]
            if os.pread(memory.fileno(), len(stored), each.start) != stored:
                return False
        return not any("frida" in each.path for each in mappings)
    return False
