"""Where a `longjmp` is about to take a thread."""

from collections.abc import Callable

from invivo.formats.x86_64 import Registers

FUNCTIONS = ("longjmp", "__longjmp_chk")

_SP_IN_JMP_BUF, _POINTER_GUARD, _ROTATION = 48, 0x30, 17


def target_sp(registers: Registers, read: Callable[[int, int], bytes]) -> int | None:
    """For a thread at the entry of one of the `FUNCTIONS`."""
    stored = int.from_bytes(read(registers["rdi"] + _SP_IN_JMP_BUF, 8), "little")
    guard = int.from_bytes(read(registers["fs_base"] + _POINTER_GUARD, 8), "little")
    # glibc scrambles it, and musl does not.
    unscrambled = (stored >> _ROTATION | stored << 64 - _ROTATION) % (1 << 64) ^ guard
    return next((each for each in (unscrambled, stored) if read(each, 1)), None)
