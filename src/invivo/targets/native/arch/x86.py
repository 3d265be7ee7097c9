"""Decodes the few x86 instructions that debug information leaves to be read."""

from invivo.formats.binary import Read

_CALL, _CALL_INDIRECT, _JUMP_INDIRECT = b"\xe8", b"\xff\x15", b"\xff\x25"


def import_called_before(read: Read, return_address: int) -> int | None:
    """The imported function that a 32-bit call went to, directly or through a thunk."""
    code = read(return_address - 6, 6)
    if code[1:2] == _CALL:
        thunk = return_address + int.from_bytes(code[2:], "little", signed=True)
        code = read(thunk, 6).replace(_JUMP_INDIRECT, _CALL_INDIRECT, 1)
    if len(code) < 6 or not code.startswith(_CALL_INDIRECT):
        return None
    return int.from_bytes(read(int.from_bytes(code[2:], "little"), 4), "little") or None
