"""Where to stop a program whose failures raise no signal: panics, findings and failed checks."""

import dataclasses
import re
from dataclasses import dataclass, field
from enum import Enum
from typing import NamedTuple

from invivo.engines.preload.build import LOADER
from invivo.engines.preload.records import FAILED_CHECK
from invivo.engines.preload.run_memory import Hooks
from invivo.formats import linux
from invivo.targets.native.linux.library_hooks import hooks_of
from invivo.targets.native.symbols.gdb.binaries import Binary
from invivo.targets.native.symbols.gdb.modules import Modules

_SLOTS = 4
_MAX_REMEMBERED = 4096
# The method with which each of libtest's formatters prints the failures and the counts.
_SUMMARY = b"16write_run_finish"
_THROWS_OR_UNLOADS = re.compile(rb"\0(?:libstdc\+\+|libc\+\+|dlclose\0)")
_SANITIZER_LIBRARY = re.compile(rb"\0(lib(?:[alt]|clang_rt\.[alt])san[\w.-]*\.so[\d.]*)(?=\0)")


class Trap(Enum):
    """What a hardware breakpoint of a run is for."""

    # The libraries are loaded by the time that the program's entry point is reached.
    ENTRY = "entry"
    PANIC = "panic"
    REPORT = "report"
    CHECK = "check"
    # LeakSanitizer must trace the process itself, so invivo detaches before it looks for leaks.
    LEAK_CHECK = "leak check"
    # Likewise, a process has to be let go before the program's own tracer can have it.
    PTRACE = "ptrace"


@dataclass(frozen=True)
class BinaryFeatures:
    """What a program's file says about how it can fail.

    One that `needs_tracer` cannot load our library, or would get past it. `sanitizer_libraries`
    have to be loaded before any other. One that `needs_records` throws or unloads, so the
    library's records can explain its crash.
    """

    sanitized: bool = False
    checks_leaks: bool = False
    panics: bool = False
    has_libtest: bool = False
    calls_ptrace: bool = False
    needs_tracer: bool = True
    sanitizer_libraries: tuple[str, ...] = ()
    needs_records: bool = False
    hooks: Hooks = field(default_factory=Hooks)


class TapPoints(NamedTuple):
    """Where a test runner writes, and where it begins its summary."""

    write: int
    summary: list[int]


_features: dict[tuple[int, ...], BinaryFeatures] = {}


def features_of(program: Binary, environment: bytes) -> BinaryFeatures:
    if program.key not in _features:
        if len(_features) >= _MAX_REMEMBERED:
            _features.clear()
        _features[program.key] = _examine(program)
    if b"LD_PRELOAD=" in environment and (b"libasan" in environment or b"liblsan" in environment):
        return dataclasses.replace(_features[program.key], sanitized=True, checks_leaks=True)
    return _features[program.key]


def _examine(program: Binary) -> BinaryFeatures:
    is_go = ".go.buildinfo" in program.elf.sections
    leaks = any(map(program.mentions, (b"__asan_init", b"liblsan.so", b"__lsan_init")))
    # Go's race detector is ThreadSanitizer, but runs on a stack without the program's frames.
    others = not is_go and any(map(program.mentions, (b"__tsan_init", b"__ubsan_handle_")))
    panics = program.mentions(b"rust_panic\0")
    loader, names = (
        program.read(*program.elf.sections.get(each, (0, 0))) for each in (".interp", ".dynstr")
    )
    # Go makes its own system calls, and a panic is seen only on its way to a shared unwinder.
    gets_past = is_go or (panics and b"\0_Unwind_" not in names)
    return BinaryFeatures(
        sanitized=leaks or others,
        checks_leaks=leaks,
        panics=panics,
        has_libtest=panics and program.mentions(_SUMMARY),
        calls_ptrace=not is_go and program.mentions(b"ptrace\0"),
        needs_tracer=gets_past or loader.rstrip(b"\0") != LOADER,
        sanitizer_libraries=tuple(each.decode() for each in _SANITIZER_LIBRARY.findall(names)),
        needs_records=bool(_THROWS_OR_UNLOADS.search(names)) or program.mentions(b"__cxa_throw\0"),
        hooks=hooks_of(program),
    )


def at_exec(auxv: bytes) -> dict[int, Trap]:
    return {linux.parse_auxv(auxv)[linux.AT_ENTRY]: Trap.ENTRY}


def at_entry(modules: Modules, features: BinaryFeatures) -> dict[int, Trap] | None:
    """The traps to set once the libraries are loaded. None if tracing would break a leak check."""
    wanted: list[tuple[int | None, Trap]] = []
    if features.checks_leaks:
        if (exit_address := modules.address_of(b"exit")) is None:
            return None
        wanted.append((exit_address, Trap.LEAK_CHECK))
        for name in (b"__lsan_do_leak_check", b"__lsan_do_recoverable_leak_check"):
            wanted.append((modules.address_of(name), Trap.LEAK_CHECK))
    if features.panics and (program := modules.program):
        # Rust mangles the name since 1.87.
        wanted.append((program.address_of(b"___rustc10rust_panic", as_suffix=True), Trap.PANIC))
        wanted.append((program.address_of(b"rust_panic"), Trap.PANIC))
    if features.hooks.reporter:
        wanted.append((modules.address_of(FAILED_CHECK), Trap.CHECK))
    if features.sanitized:
        for name in (b"__tsan_on_report", b"__ubsan_on_report"):
            wanted.append((modules.address_of(name), Trap.REPORT))
    if features.calls_ptrace:
        wanted.append((modules.address_of(b"ptrace"), Trap.PTRACE))
    return dict([(address, trap) for address, trap in wanted if address][:_SLOTS])


def tap_points(modules: Modules, traps: dict[int, Trap]) -> TapPoints | None:
    """Find where to tap a test runner. None if it cannot be tapped beside these traps."""
    write, program = modules.address_of(b"write"), modules.program
    if not (write and program and program.binary) or len(traps) >= _SLOTS:
        return None
    summary = {
        address
        for name in program.binary.symbol_names(_SUMMARY)
        if (b"PrettyFormatter" in name or b"TerseFormatter" in name)
        and (address := program.address_of(name))
    }
    return TapPoints(write, sorted(summary) if len(summary) <= _SLOTS else [])
