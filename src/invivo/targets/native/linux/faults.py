"""Why a thread received its signal, from the process alone. Output can add to it later."""

import re
import signal
from collections.abc import Sequence

from invivo.core.text import decode
from invivo.formats import crash_output
from invivo.formats.linux import Mapping, SignalInfo, mapping_at
from invivo.formats.x86_64 import Registers
from invivo.targets.api.model import Failure, FailureKind, Thread
from invivo.targets.native.arch import X86_64
from invivo.targets.native.image import read_word
from invivo.targets.native.linux.unloaded import UnloadedLibraries
from invivo.targets.native.streams import signal_name
from invivo.targets.native.symbols import failures
from invivo.targets.native.symbols.gdb.image import Snapshot
from invivo.targets.native.symbols.gdb.reader import Reader
from invivo.targets.native.symbols.gdb.stacks import Unwinder

_STACK_REACH = 1 << 28
_SEGV_MAPERR = 1
_PANICKING = re.compile(r"rust_panic$|rust_begin_unwind|panic_with_hook")
_THROWING = re.compile(r"__cxa_(?:re)?throw|rethrow_exception")
_ARITHMETIC = {1: "integer division by zero or overflow", 3: "floating-point division by zero"}
_BUS_ERRORS = {1: "misaligned", 2: "beyond the end of a mapped file"}
_ONLY_READS = re.compile(r"cmp|test|bt$|push|call|jmp|fi?ld|i?div|i?mul|v?u?comis|v?ptest")


def is_failure(info: SignalInfo | None) -> bool:
    """False for the signals with which a debugger stops a process to write its core."""
    return info is not None and info.number not in (0, signal.SIGSTOP, signal.SIGINT)


def bare_failure(pid: int, info: SignalInfo | None) -> Failure:
    """Describe a failure without gdb."""
    if info is None:
        return Failure(FailureKind.SANITIZER, "a sanitizer's report", "", pid=pid)
    name = signal_name(info.number)
    summary = name if info.address is None else f"{name} at {info.address:#x}"
    return Failure(FailureKind.SIGNAL, summary, name, pid=pid)


async def explain(
    reader: Reader,
    unwinder: Unwinder,
    snapshot: Snapshot,
    threads: Sequence[Thread],
    unloaded: UnloadedLibraries | None = None,
) -> Failure:
    """Decode the signal, and add the variables of the first thread, which failed."""
    stored = failures.frames_to_store(threads[0])
    thread = await unwinder.with_variables(threads[0], stored, failures.STORED_VALUES)
    kind, summary, identity, message = await _cause(reader, snapshot, thread, unloaded)
    return Failure(kind, summary, identity, message, reader.image.pid, (), (thread, *threads[1:]))


async def _cause(
    reader: Reader, snapshot: Snapshot, thread: Thread, unloaded: UnloadedLibraries | None
) -> tuple[FailureKind, str, str, str]:
    info, registers = snapshot.signal, snapshot.threads[0].registers
    functions = [each.function for each in thread.frames]
    if any(map(_PANICKING.search, functions)) and (info is None or info.number == signal.SIGABRT):
        return FailureKind.PANIC, "panic", "", ""
    if info is None:
        return FailureKind.SANITIZER, "a sanitizer's report, which is not in the output", "", ""
    name = signal_name(info.number)
    if info.number == signal.SIGABRT and info.sender is not None and _is_own(info, snapshot):
        return _abort(reader, functions)
    if info.sender is not None:
        origin = "itself" if _is_own(info, snapshot) else f"process {info.sender}"
        how = "writing to a closed pipe or socket" if name == "SIGPIPE" else f"sent by {origin}"
        return FailureKind.SIGNAL, f"{name} {how}", name, ""
    mappings = reader.image.mappings()
    if info.number == signal.SIGSEGV and _overflows_stack(info.address, registers, mappings):
        return FailureKind.STACK_OVERFLOW, "stack overflow", "", ""
    detail = {"SIGILL": "illegal instruction", "SIGTRAP": "trap instruction"}.get(name, "")
    if info.number == signal.SIGFPE:
        detail = _ARITHMETIC.get(info.code, "floating-point exception")
    elif info.number in (signal.SIGSEGV, signal.SIGBUS):
        detail = await _bad_access(reader, info, registers, thread, mappings, unloaded)
    return FailureKind.SIGNAL, f"{name} {detail}".strip(), name, ""


def _is_own(info: SignalInfo, snapshot: Snapshot) -> bool:
    return info.sender in snapshot.thread_ids


def _abort(reader: Reader, functions: list[str]) -> tuple[FailureKind, str, str, str]:
    message = _abort_message(reader)
    if (assertion := crash_output.failed_assertion(message)) is not None:
        return FailureKind.ASSERTION, "assertion failed", " ".join(assertion.split()), assertion
    if any(map(_THROWING.search, functions)):
        return FailureKind.EXCEPTION, "uncaught C++ exception", "", ""
    return FailureKind.ABORT, "SIGABRT", "", message


def _abort_message(reader: Reader) -> str:
    """Read the message of a failed assert or heap check, which glibc keeps in memory."""
    pointer = reader.modules.address_of(b"__abort_msg")
    record = pointer and read_word(reader.image.read, pointer)
    text = reader.image.read(record + 4, 2000) if record else b""
    return decode(text.partition(b"\0")[0]).strip()


def _overflows_stack(address: int | None, registers: Registers, mappings: list[Mapping]) -> bool:
    """Whether the access was just below a stack, and the stack pointer has got there too."""
    sp = X86_64.sp(registers)
    above = (each for each in mappings if address is not None and each.start > address)
    stack = next((each for each in above if "w" in each.permissions), None)
    if address is None or stack is None:
        return False
    reached = sp - failures.NULL_PAGES <= address and sp < stack.start + failures.NULL_PAGES
    return reached and stack.start - sp < _STACK_REACH and address != X86_64.pc(registers)


async def _bad_access(
    reader: Reader,
    info: SignalInfo,
    registers: Registers,
    thread: Thread,
    mappings: list[Mapping],
    unloaded: UnloadedLibraries | None,
) -> str:
    address, pc = info.address, X86_64.pc(registers)
    instruction = await reader.ask("instruction", address=pc)
    if address is None:
        if instruction.startswith("ret"):
            return "returning to an invalid address (the stack was overwritten)"
        return "at an invalid or misaligned address"
    verb = "executing" if address == pc else access_of(instruction)
    # A handler that has run since, such as a sanitizer's, may have mapped something there.
    was_unmapped = (info.number, info.code) == (signal.SIGSEGV, _SEGV_MAPERR)
    mapping = None if was_unmapped else mapping_at(mappings, address)
    if info.number == signal.SIGBUS:
        reason = _BUS_ERRORS.get(info.code, "hardware error")
    elif mapping:
        reason = failures.why_protected(mapping.permissions)
    elif address >= failures.NULL_PAGES:
        was = await unloaded.what_was_at(reader.image.pid, address) if unloaded else ""
        reason = was or "not mapped"
    elif verb == "executing":
        reason = "call through a null pointer"
    else:
        reason = await _null_member(reader, thread, address)
    return f"{verb} {address:#x} ({reason})"


def access_of(instruction: str) -> str:
    """What an instruction in Intel syntax does with its memory operand."""
    bare = re.sub(r"^(?:(?:lock|rep\w*|notrack) +)+", "", instruction)
    mnemonic, _, operands = bare.partition(" ")
    in_memory = ["[" in each or "s:" in each for each in operands.partition("#")[0].split(",")]
    if in_memory.count(True) != 1:
        return "accessing"
    writes = in_memory[0] and (mnemonic.startswith("cmpxchg") or not _ONLY_READS.match(mnemonic))
    return "writing" if writes else "reading"


async def _null_member(reader: Reader, thread: Thread, offset: int) -> str:
    frame = thread.frames[0]
    words = re.findall(r"\w+", frame.source)
    member = await reader.ask("null_member", frame=0, offset=offset, words=words) if words else ""
    return failures.why_null(offset, member)
