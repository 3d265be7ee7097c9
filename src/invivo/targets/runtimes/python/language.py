"""Which probes and expressions are Python's."""

import os
import re
import sys
from typing import Any

from invivo.targets.api.runtime import Language

# The names of the interpreters into which no code of invivo's can be loaded.
TOO_OLD = re.compile(r"python(?:2|3\.\d(?!\d))")
# The machine code of uvloop, greenlet and gevent, whose threads the tasks explain.
_OF_EVENT_LOOPS = ("loop.cpython-", "_greenlet.", "corecext.", "_corecffi.", "_gevent_c")


def _check(text: str) -> Any:
    from invivo.targets.runtimes.python.expressions import tree_of

    return tree_of(text)


def _is_own_module(name: str) -> bool:
    name = os.path.normcase(name)
    return (
        name.startswith(("python", "libpython", *_OF_EVENT_LOOPS))
        or name.partition(".")[0] in sys.stdlib_module_names
    )


PYTHON = Language(
    "python",
    "Python",
    (".py", ".pyw"),
    _check,
    native_names=re.compile(r"^(?:_Py|Py[A-Za-z]*_)|::|!"),
    program_names=re.compile(r"(?:python|pypy)[\d.]*[dtw]?"),
    is_own_module=_is_own_module,
    can_probe=True,
    can_trace=True,
)
