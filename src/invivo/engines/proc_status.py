"""Reads /proc/TID/status. It needs only the standard library, and loads on any system."""

from collections.abc import Mapping

# The name of a guardian that has let go of all but some threads, whose system calls it finishes.
FINISHING_GUARDIAN = "invivo-finish"


def status_fields(tid: int) -> dict[str, str]:
    """There are none once the thread is gone, or on a system other than Linux."""
    try:
        with open(f"/proc/{tid}/status", errors="backslashreplace") as file:
            return {name: value.strip() for name, _, value in (x.partition(":") for x in file)}
    except OSError:
        return {}


def has_ended(tid: int) -> bool:
    """Only for Linux: elsewhere it is always true."""
    return status_fields(tid).get("State", "X")[0] in "ZX"


def is_finishing_calls(guardian: int) -> bool:
    return status_fields(guardian).get("Name") == FINISHING_GUARDIAN


def has_signal(fields: Mapping[str, str], number: int, *masks: str) -> bool:
    """Whether one of the named masks, such as `SigCgt`, holds the signal."""
    return any(int(fields.get(name, "0"), 16) >> (number - 1) & 1 for name in masks)
