"""Finds where in a program the preloaded library is to hear of throws and of failed checks."""

from typing import NamedTuple

from invivo.engines.preload.run_memory import Hooks
from invivo.targets.native.symbols.gdb.binaries import Binary

_CALL, _CALL_SIZE = 0xE8, 5


class _Reporter(NamedTuple):
    """The class whose output `targets/testing` reads, so both count a process's tests alike.

    `symbols` are in the order of library/checks.c, with `{}` for the class.
    """

    letter: str
    namespace: bytes
    classes: tuple[str, ...]
    symbols: tuple[str, ...]


_REPORTERS = (
    _Reporter(
        "g",
        b"_ZN7testing",
        # It tells the listener that streams the events, whose own methods a library hides.
        ("7testing8internal17TestEventRepeater",),
        (
            "_ZTVN{}E",
            "_ZN{}11OnTestStartERKNS_8TestInfoE",
            "_ZN{}16OnTestPartResultERKNS_14TestPartResultE",
        ),
    ),
    _Reporter(
        "c",
        b"_ZN5Catch",
        ("5Catch11XmlReporter",),
        (
            "_ZTVN{}E",
            "_ZN{}16testCaseStartingERKNS_12TestCaseInfoE",
            "_ZN{}14assertionEndedERKNS_14AssertionStatsE",
            *("-", "-"),
            "_ZNK5Catch15AssertionResult4isOkEv",
            "_ZTVN5Catch14AssertionStatsE",
        ),
    ),
    _Reporter(
        "d",
        b"_ZN7doctest",
        # The second is from before version 2.5.
        ("7doctest11XmlReporter", "7doctest12_GLOBAL__N_111XmlReporter"),
        (
            "_ZTVN{}E",
            "_ZN{}15test_case_startERKNS_12TestCaseDataE",
            "_ZN{}10log_assertERKNS_10AssertDataE",
            "_ZN{}11log_messageERKNS_11MessageDataE",
            "_ZN{}19test_case_exceptionERKNS_17TestCaseExceptionE",
        ),
    ),
)


def hooks_of(program: Binary) -> Hooks:
    return Hooks(_unwinding_call(program), _reporter(program))


def _unwinding_call(program: Binary) -> int:
    """Where `__cxa_throw` calls the unwinder, if both are linked in."""
    throw = program.find_symbol(b"__cxa_throw")
    unwinder = throw and program.find_symbol(b"_Unwind_RaiseException")
    text = program.section(".text")
    if not (throw and unwinder and throw in text):
        return 0
    size = program.symbol_sizes([throw]).get(throw, 0)
    code = program.read(program.elf.sections[".text"].offset + throw - text.start, size)
    for at, octet in enumerate(code):
        distance = int.from_bytes(code[at + 1 : at + _CALL_SIZE], "little", signed=True)
        if octet == _CALL and throw + at + _CALL_SIZE + distance == unwinder:
            return throw + at
    return 0


def _reporter(program: Binary) -> str:
    """What the library is told of the program's test framework, or "" if it has none.

    The library can look up what another library exports, but not the program's own symbols.
    """
    reporter = next((each for each in _REPORTERS if program.mentions(each.namespace)), None)
    if reporter is None:
        return ""
    linked_in = (x for x in reporter.classes if _address(program, f"_ZTVN{x}E"))
    chosen = next(linked_in, reporter.classes[0])
    names = (each.format(chosen) for each in reporter.symbols)
    words = (x if x == "-" else str(_address(program, x) or x) for x in names)
    return " ".join([reporter.letter, *words])


def _address(program: Binary, name: str) -> int | None:
    """Link-time optimisation renames what it makes local."""
    return program.find_symbol(name.encode()) or program.find_symbol(f"{name}.lto_priv.0".encode())
