"""Machine code that calls a few C functions in another process, for x64 and x86.

Each is followed by its data, and is made for the address that it will have.
"""

import struct
from collections.abc import Mapping

_MEM_RELEASE = 0x8000
_ROOM_FOR_CODE, _ROOM_FOR_A_CALL = 256, 32


def size_for(*texts: str) -> int:
    """Return a size that is enough for either stub with these texts."""
    return _ROOM_FOR_CODE + sum(_ROOM_FOR_A_CALL + 4 * len(each) + 2 for each in texts)


def setting_variables(
    size: int, start: int, setter: int, variables: Mapping[str, str], entry: int
) -> bytes:
    """Calls `setter(name, value)` for each, and goes on to `entry` as if it had begun there."""
    data_at = _ROOM_FOR_CODE + _ROOM_FOR_A_CALL * len(variables)
    calls, data = b"", b""
    for pair in variables.items():
        addresses = []
        for text in pair:
            addresses.append(start + data_at + len(data))
            data += f"{text}\0".encode("utf-16-le", "surrogatepass")
        calls += _call(size, setter, *addresses)
    return (_in_a_frame(size, calls) + _jump(size, entry)).ljust(data_at, b"\xcc") + data


def running_a_script(size: int, start: int, functions: Mapping[str, int], script: str) -> bytes:
    """A thread's procedure, which frees its own memory as it returns.

    It is `if (is_ready()) { state = enter(); run(script, 0); leave(state); }`.
    """
    enter = _call(size, functions["enter"]) + b"\x89\xc3"  # mov ebx, eax
    run = _call(size, functions["run"], start + _ROOM_FOR_CODE, 0)
    leave = (b"\x89\xd9" if size == 8 else b"\x53") + _call(size, functions["leave"])  # the state
    body = enter + run + leave
    # test eax, eax; jz over the body
    guarded = _call(size, functions["is_ready"]) + b"\x85\xc0\x74" + bytes([len(body)]) + body
    freeing = _arguments(size, start, 0, _MEM_RELEASE)
    if size == 4:
        # These take the place of the thread's own argument: pop edx; pop eax ... push edx
        freeing = b"\x5a\x58" + freeing + b"\x52"
    code = _in_a_frame(size, guarded) + freeing + _jump(size, functions["free"])
    return code.ljust(_ROOM_FOR_CODE, b"\xcc") + script.encode() + b"\0"


def _in_a_frame(size: int, code: bytes) -> bytes:
    """It keeps `rbx` and the first argument, and on x86 suits either calling convention."""
    if size == 8:
        # push rbx; push rcx; sub rsp, 40 ... add rsp, 40; pop rcx; pop rbx
        return b"\x53\x51\x48\x83\xec\x28" + code + b"\x48\x83\xc4\x28\x59\x5b"
    # push ebx; push ebp; mov ebp, esp ... leave; pop ebx
    return b"\x53\x55\x89\xe5" + code + b"\xc9\x5b"


def _arguments(size: int, *values: int) -> bytes:
    if size == 4:
        return b"".join(struct.pack("<BI", 0x68, each) for each in reversed(values))
    moves = b"\x48\xb9", b"\x48\xba", b"\x49\xb8"  # to rcx, rdx and r8
    return b"".join(x + struct.pack("<Q", y) for x, y in zip(moves, values, strict=False))


def _call(size: int, function: int, *values: int) -> bytes:
    return _arguments(size, *values) + _to_accumulator(size, function) + b"\xff\xd0"


def _jump(size: int, address: int) -> bytes:
    return _to_accumulator(size, address) + b"\xff\xe0"


def _to_accumulator(size: int, value: int) -> bytes:
    prefix = b"\x48" if size == 8 else b""
    return prefix + b"\xb8" + value.to_bytes(size, "little")
