"""Values that are made of given bytes, and lie in no memory of the target's."""

from __future__ import annotations

import gdb

from .console import console


def value_of(content: bytes, kind: gdb.Type) -> gdb.Value:
    """A value that lasts until the next one is made.

    gdb finds the variant of a Rust enum only by reading memory, so the stub serves the bytes.
    """
    reply = console(f"maintenance packet QScratch:{content.hex()}")
    address = int(reply.rpartition("received:")[2].strip(' "\n'), 16)
    return gdb.Value(address).cast(kind.pointer()).dereference()
