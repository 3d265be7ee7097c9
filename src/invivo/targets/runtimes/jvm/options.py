"""The options of a `java` command."""

import os
from contextlib import suppress

from invivo.engines.children import JVM_OPTION_VARIABLES
from invivo.targets.api.platform import Program

LISTENING_AGENT = "-agentlib:jdwp=transport=dt_socket,server=y,suspend=n,address=127.0.0.1"
NEEDS_JDWP = f"Use `launch`, or start it with {LISTENING_AGENT}:0"

_LARGEST_FILE = 1 << 20


def agent_option(port: int) -> str:
    """The option with which a JVM connects to a debugger, and waits for it."""
    return f"-agentlib:jdwp=transport=dt_socket,server=n,suspend=y,address=127.0.0.1:{port}"


def options_of(program: Program) -> str:
    """All the options of the JVM as one text, wherever they were given."""
    words = words_of(program)
    return " ".join(each for each in words if each.lstrip("\"'").startswith(("-agent", "-X")))


def words_of(program: Program) -> list[str]:
    """Its arguments, and those in variables and in `@` files."""
    words = list(program.command[1:])
    for variable in JVM_OPTION_VARIABLES:
        words += program.env.get(variable, "").split()
    for name in [each[1:] for each in words if each.startswith("@")]:
        with suppress(OSError, ValueError):
            if os.path.isfile(path := os.path.join(program.cwd, name)):
                with open(path, errors="replace") as file:
                    words += file.read(_LARGEST_FILE).split()
    return words
