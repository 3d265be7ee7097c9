"""Calls and other references to functions, in the bytes of x86-64 code."""

import re
import struct
from typing import NamedTuple

LONGEST_CALL = 7
LONGEST_STUB = 11

_DISTANCE = struct.Struct("<i")
# ff /2, with each way to address its operand.
_COMPUTED_CALL = re.compile(
    rb"\xff(?:[\xd0-\xd7\x10-\x13\x16\x17]|[\x14\x50-\x53\x55-\x57].|\x54.."
    rb"|[\x90-\x93\x95-\x97].{4}|[\x14\x94].{5})\Z",
    re.DOTALL,
)
# Where a signal handler returns to (mov rax, 15; syscall), and where a function of makecontext
# does (mov rsp, rbx). No call precedes them.
_TRAMPOLINE = re.compile(rb"\x48\xc7\xc0\x0f\0\0\0\x0f\x05|(?:\xf3\x0f\x1e\xfa)?\x48\x89\xdc")
_STUB = re.compile(rb"(?:\xf3\x0f\x1e\xfa)?\xf2?\xff\x25(.{4})", re.DOTALL)
# lea of a place relative to rip, jmp, and the conditional jumps.
_REFERENCE = re.compile(
    rb"(?:\x8d[\x05\x0d\x15\x1d\x25\x2d\x35\x3d]|\xe9|\x0f[\x80-\x8f])(?=.{4})", re.DOTALL
)
_SHORT_JUMP = 0xEB


class Call(NamedTuple):
    """A call of `target`, or of the pointer at `slot`. With neither, the callee is computed."""

    target: int | None = None
    slot: int | None = None


def calls_before(code: bytes, end: int) -> list[Call]:
    """Each call that `code` could end in. x86 cannot be decoded backwards with certainty."""
    calls = []
    if code[-5:-4] == b"\xe8":
        calls.append(Call(target=end + _DISTANCE.unpack(code[-4:])[0]))
    if code[-6:-4] == b"\xff\x15":
        calls.append(Call(slot=end + _DISTANCE.unpack(code[-4:])[0]))
    if _COMPUTED_CALL.search(code):
        calls.append(Call())
    return calls


def is_a_trampoline(code: bytes) -> bool:
    return bool(_TRAMPOLINE.match(code))


def slot_of_stub(code: bytes, address: int) -> int | None:
    """The pointer that code jumps through at once, as an entry of the PLT does."""
    found = _STUB.match(code)
    return address + found.end() + int(_DISTANCE.unpack(found[1])[0]) if found else None


def may_refer_to(code: bytes, address: int, function: range) -> bool:
    """Whether code at `address` may take a function's address, or jump to it from outside."""
    wanted = function.start - address
    ends = [
        each.end() + 4
        for each in _REFERENCE.finditer(code)
        if each.end() + 4 + _DISTANCE.unpack_from(code, each.end())[0] == wanted
    ]
    near = range(max(wanted - 127, 2), min(wanted + 128, len(code)) + 1)
    ends += [x for x in near if code[x - 2] == _SHORT_JUMP and code[x - 1] == (wanted - x) % 256]
    return any(address + end - 1 not in function for end in ends)
