"""Fails inside every nesting of some statements, and prints where invivo misjudges the handlers.

Its argument is the folder of invivo's code for targets. Each handler calls `ran`.
"""

import importlib
import itertools
import sys
import textwrap
import types

AROUND = [
    "try:\n{}\nfinally:\n ran()",
    "try:\n pass\nfinally:\n{}",
    "try:\n{}\nexcept (KeyError, errors.Other):\n ran()",
    "try:\n{}\nexcept ZeroDivisionError as error:\n ran()\n raise",
    "try:\n{}\nexcept:\n ran()\n raise",
    "try:\n [][0]\nexcept IndexError as error:\n{}",
    "try:\n pass\nexcept ZeroDivisionError:\n ran()\nelse:\n{}",
    "with Exit():\n{}",
    "with Exit():\n pass\nRAN.clear()\nif RAN == []:\n{}",
    "async with Exit():\n{}",
    "async for each in items():\n{}",
    "for each in 'a':\n{}",
]
FAILING = ["RAN.clear(); 1 / 0", "RAN.clear(); [1 / n for n in (0,)]", "await fail()"]
RAN = []
errors = types.SimpleNamespace(Other=OSError)


def ran(*_arguments):
    RAN.append(True)


class Exit:
    def __enter__(self):
        pass

    async def __aenter__(self):
        pass

    async def __aexit__(self, *_error):
        ran()

    __exit__ = ran


async def items():
    yield 1


async def fail():
    RAN.clear()
    return 1 / 0


package = sys.modules["inside"] = types.ModuleType("inside")
package.__path__ = [sys.argv[1]]
handlers = importlib.import_module("inside.handlers")
count = 0
for source, *statements in itertools.product(FAILING, AROUND, AROUND):
    for each in (*statements, "async def function():\n{}"):
        source = each.format(textwrap.indent(source, " "))
    exec(source)
    try:
        globals()["function"]().send(None)
    except ZeroDivisionError as error:
        count += 1
        if handlers.ran_one(error.__traceback__.tb_next, was_caught=False) != bool(RAN):
            print(source, bool(RAN))
print(count, "failures")
