"""gdb's own commands, for what its Python interface does not offer."""

from __future__ import annotations

import codecs
import re

import gdb

_RECORD = re.compile(r'^~"(.*)"$', re.MULTILINE)


def console(command: str) -> str:
    """The command's output. Inside an MI command, newer versions wrap it in stream records."""
    output = gdb.execute(command, to_string=True)
    if not output.startswith('~"'):
        return output
    escaped = "".join(_RECORD.findall(output)).encode()
    return codecs.decode(escaped, "unicode_escape").encode("latin-1").decode(errors="replace")


# conda-forge builds gdb without XML, so it cannot read the stub's list of libraries.
READS_XML = "--without-expat" not in console("show configuration")
