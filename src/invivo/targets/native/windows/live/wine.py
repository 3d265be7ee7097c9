"""Defects of Wine 8 that harm a program under any debugger."""

from contextlib import closing, suppress

from invivo.engines.win32.process import EVERYTHING, Process
from invivo.targets.native.symbols.pdb.modules import Modules

WATCH_HAZARD = "under Wine, a thread can hang if it writes this just as another stops"

_AFTER_ITS_FIRST_INSTRUCTION = 8
# A test for 32-bit code, which a 64-bit process never passes.
_TEST = bytes.fromhex("668cc86639442438 7414")
# `mov rbp, [rsp + 0xa0]`, and the same jump.
_MENDED = bytes.fromhex("488bac24a0000000 eb14")


def is_wine(modules: Modules) -> bool:
    return any(each.address_of("wine_get_version") for each in modules.named("ntdll"))


def mend(pid: int, modules: Modules) -> None:
    """Patch Wine's dispatcher, which loses `rbp` after a debugger has seen a throw.

    The patch reloads it from the CONTEXT. It must come before the attach, and stay after the
    detach, since a throw may be under way.
    """
    for ntdll in modules.named("ntdll"):
        at = (ntdll.address_of("KiUserExceptionDispatcher") or 0) + _AFTER_ITS_FIRST_INSTRUCTION
        with suppress(OSError), closing(Process(pid, EVERYTHING)) as process:
            if process.pointer_size == 8 and process.read(at, len(_TEST)) == _TEST:
                process.write(at, _MENDED)
