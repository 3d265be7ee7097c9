"""The gdb commands that `debugger_command` passes on. gdb would evaluate what it is given."""

import re
from typing import NamedTuple

from invivo.core.errors import Code, InvivoError
from invivo.targets.native.arch import Arch

# Each query, and whether it is about the selected frame even when it has arguments.
_QUERIES = {
    **dict.fromkeys(("backtrace", "info frame", "info registers", "info source"), True),
    **dict.fromkeys(("disassemble", "list", "ptype", "whatis", "info line", "info symbol"), False),
    **dict.fromkeys(("info address", "info scope", "info functions", "info variables"), False),
    **dict.fromkeys(("info types", "info sources", "info sharedlibrary", "info files"), False),
}
_ALIASES = {
    "bt": "backtrace",
    "where": "backtrace",
    "disas": "disassemble",
    "i": "info",
    "reg": "registers",
}
_RIGHT_TOOLS = {
    "evaluate": "p print output printf display call",
    "inspect": "frame f up down thread threads locals args",
    "read_memory": "x find dump",
    "control": "c continue cont n next s step ni nexti si stepi finish until advance interrupt",
    "breakpoints": "b br break breakpoints tbreak hbreak watch catch delete clear condition",
    "set_value": "set",
    "launch": "r run start starti",
    "detach": "detach kill quit q",
    "attach": "attach",
}
# No assignment, call, quote, debugger variable or option is left in these.
_PLAIN = re.compile(r"(?!.*(?:--|\+\+|(?:^| )-[a-z]))[\w:.,*/<>^ +-]*")


class Query(NamedTuple):
    """A command that has been checked, with its aliases expanded."""

    command: str
    needs_frame: bool


def check(command: str, arch: Arch) -> Query:
    spaced = re.sub(r"^(\w+)/", r"\1 /", command)
    words = [each for each in spaced.split(" ") if each]
    first = [_ALIASES.get(each, each) for each in words[:2]]
    name = " ".join(first if first[:1] == ["info"] else first[:1])
    arguments = " ".join(words[len(name.split()) :])
    # `backtrace full` would show values past the redaction.
    if name not in _QUERIES or (name == "backtrace" and not re.fullmatch(r"-?\d*", arguments)):
        word = "locals" if name == "backtrace" else name.rpartition(" ")[2]
        tool = next((tool for tool, names in _RIGHT_TOOLS.items() if word in names.split()), None)
        next_step = f"Use `{tool}`" if tool else f"The queries are: {', '.join(_QUERIES)}"
        what = f"`{command[:60]}` is not a listed query"
        raise InvivoError(Code.PERMISSION_DENIED, what, next_step)
    if not _PLAIN.fullmatch(re.sub(rf"\$(?:pc|sp|{arch.register_pattern})\b", "0", arguments)):
        what = f"`{name}` takes only names, numbers and file:line here"
        raise InvivoError(Code.PERMISSION_DENIED, what, "Use `evaluate` for an expression")
    implicit = not arguments.partition(" ")[2] if arguments.startswith("/") else not arguments
    means_here = implicit and name in ("disassemble", "list", "info line")
    needs_frame = _QUERIES[name] or "$" in arguments or means_here
    if name == "backtrace":
        arguments = arguments or "200"
    return Query(f"{name} {arguments}", needs_frame)
