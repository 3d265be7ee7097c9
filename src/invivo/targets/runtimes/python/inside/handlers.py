"""Whether a frame ran a handler for an exception: a `finally`, an `except` or a `with`'s exit.

The interpreter keeps no record of that, so it is worked out from the frame's bytecode.
"""

from __future__ import annotations

import os
import sys

from . import exception_table

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator
    from types import CodeType, TracebackType
    from typing import Any

# With these, a frame passes on an exception that none of its handlers has caught.
_PASSING_ON = ("RERAISE", "END_ASYNC_FOR", "CLEANUP_THROW")
_IN_A_TYPE = ("LOAD_", "BUILD_TUPLE", "CACHE", "EXTENDED_ARG", "NOP", "DUP_TOP")
_MATCHING = ("CHECK_EXC_MATCH", "JUMP_IF_NOT_EXC_MATCH")
# What Python 3.10 runs when an exception leaves `except E as name`.
_UNBINDING = ("LOAD_CONST", "STORE_", "DELETE_", "RERAISE")
_ENDING = ("JUMP_ABSOLUTE", "JUMP_FORWARD", "RETURN_VALUE", "RAISE_VARARGS", "RERAISE")


def _load_opcodes() -> dict[str, Any]:
    """The user may have a module named `opcode`, so the standard one is run privately."""
    if "opname" in (loaded := getattr(sys.modules.get("opcode"), "__dict__", {})):
        return loaded
    finder = sys.modules["_frozen_importlib_external"].PathFinder
    namespace: dict[str, Any] = {"__name__": "opcode"}
    spec = finder.find_spec("opcode", [os.path.dirname(os.__file__)])
    exec(spec.loader.get_code("opcode"), namespace)
    return namespace


_OPCODES = _load_opcodes()


def ran_one(entry: TracebackType, was_caught: bool) -> bool:
    """`was_caught` says that the exception did not leave the frame from this entry."""
    frame, code = entry.tb_frame, entry.tb_frame.f_code
    around = _handlers_around if sys.version_info >= (3, 11) else _blocks_around
    starts = list(around(code, entry.tb_lasti))
    if not starts:
        return False
    if was_caught or not all(_tests_a_type(code, each) for each in starts):
        return True
    # Each is an `except` with a type. One that matched has ended in a bare `raise`.
    if frame.f_lasti != entry.tb_lasti and _name_at(code, frame.f_lasti) not in _PASSING_ON:
        return True
    # The `except` of an outer `try` hides where the frame last raised.
    inner = (x for x in _instructions(code, min(starts)) if x[0] < max(starts))
    return any((name, argument) == ("RAISE_VARARGS", 0) for _offset, name, argument in inner)


def _name_at(code: CodeType, offset: int) -> str:
    return str(_OPCODES["opname"][code.co_code[offset]])


def _instructions(code: CodeType, start: int) -> Iterator[tuple[int, str, int]]:
    """The offset, name and argument of each one from `start` on."""
    content, argument = code.co_code, 0
    for offset in range(start, len(content), 2):
        name = _OPCODES["opname"][content[offset]]
        argument |= content[offset + 1]
        if name == "EXTENDED_ARG":
            argument <<= 8
        else:
            yield offset, name, argument
            argument = 0


def _tests_a_type(code: CodeType, start: int) -> bool:
    names = (name for _offset, name, _argument in _instructions(code, start))
    return next(x for x in names if not x.startswith((*_IN_A_TYPE, "PUSH_EXC_INFO"))) in _MATCHING


def _handlers_around(code: CodeType, offset: int) -> Iterator[int]:
    """Where the handlers start, the innermost first. The compiler's own are left out."""
    table = exception_table.rows(code)
    for _step in table:
        target = next((x for start, end, x, _stack in table if start <= offset < end), None)
        if target is None:
            return
        if _name_at(code, target) == "PUSH_EXC_INFO":
            yield target
        offset = target


def _blocks_around(code: CodeType, wanted: int) -> Iterator[int]:
    """The same for Python 3.10, which pushes and pops blocks. It follows each path to `wanted`."""
    waiting: list[tuple[int, tuple[int | None, ...]]] = [(0, ())]
    seen = set()
    while waiting:
        start, blocks = waiting.pop()
        for offset, name, argument in _instructions(code, start):
            if offset == wanted:
                yield from (x for x in reversed(blocks) if x and not _is_the_compilers(code, x))
                return
            if offset in seen:
                break
            seen.add(offset)
            number = _OPCODES["opmap"][name]
            target = argument * 2 + (offset + 2 if number in _OPCODES["hasjrel"] else 0)
            if name in ("SETUP_FINALLY", "SETUP_WITH", "SETUP_ASYNC_WITH"):
                # A handler runs in a block of its own, which catches nothing.
                waiting.append((target, (*blocks, None)))
                blocks += (target,)
            elif name in ("POP_BLOCK", "POP_EXCEPT", "END_ASYNC_FOR"):
                blocks = blocks[:-1]
            elif number in _OPCODES["hasjrel"] or number in _OPCODES["hasjabs"]:
                waiting.append((target, blocks))
            if name in _ENDING:
                break


def _is_the_compilers(code: CodeType, start: int) -> bool:
    names = (name for _offset, name, _argument in _instructions(code, start))
    # The agent's hook for a frame that is unwound starts with `ROT_TWO`.
    is_known = _name_at(code, start) in ("END_ASYNC_FOR", "ROT_TWO")
    return is_known or all(map(str.startswith, names, _UNBINDING))
