"""Which functions of a process the selectors mean, and how each one's calls are read."""

import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass

from invivo.core.errors import Code, InvivoError
from invivo.engines.frida.shared import Role
from invivo.formats.captures import CapturePlan, Source, Step, compile_plan
from invivo.formats.signatures import signature_from_data
from invivo.formats.symbol_names import plain_name
from invivo.formats.x86_64 import ENDBR64
from invivo.targets.api.model import DebugInfo
from invivo.targets.api.tracing import MAX_FUNCTIONS, Selector
from invivo.targets.common.processes import is_installed
from invivo.targets.common.wildcards import has_wildcards, split_scope
from invivo.targets.native.linux.control.traced_process import JUMP_SIZE
from invivo.targets.native.linux.target import NativeTarget
from invivo.targets.native.symbols.gdb.modules import Loaded
from invivo.targets.native.symbols.libraries import is_library_code
from invivo.targets.native.trace_budget import is_exact_name

ANYWHERE = range(1 << 63)

# What is jumped to and never called, or is entered without a return address.
_NO_FUNCTION = re.compile(r"\.(?:cold|part)\b|^_start$|^_dl_runtime_|^__restore_rt$|^vfork$")
_MADE_BY_THE_COMPILER = re.compile(
    r"_(?:init|fini)$|(?:de)?register_tm_clones|frame_dummy|__do_global_|_GLOBAL__|__static_init"
    r"|__clang_call_terminate|(?:non-)?virtual thunk|_dl_relocate_static|__gthread_"
)
_TYPE_NAME = 120
# From `__cxa_throw(object, type)`: the names of the type and of three bases, and the message that
# a standard exception has.
_THROWN = CapturePlan(
    (
        Step(Source.REGISTER, 8, 0),
        Step(Source.MEMORY, 8, 0, add=8),
        Step(Source.C_STRING, 300, 1),
        Step(Source.REGISTER, 8, 1),
        Step(Source.MEMORY, 24, 3),
        Step(Source.C_STRING, _TYPE_NAME, 4, 8),
        *(
            step
            for above in (4, 6, 8)
            for step in (
                Step(Source.MEMORY, 24, above, 16),
                Step(Source.C_STRING, 40, above + 2, 8),
            )
        ),
    )
)
_UNWINDING = {
    b"__cxa_throw": (Role.THROWS, _THROWN),
    b"_ZSt17rethrow_exceptionNSt15__exception_ptr13exception_ptrE": (Role.THROWS, CapturePlan()),
    b"rust_panic": (Role.THROWS, CapturePlan((Step(Source.REGISTER, 8, 0),))),
    b"__cxa_begin_catch": (Role.CATCHES, CapturePlan()),
    b"__rust_panic_cleanup": (Role.CATCHES, CapturePlan()),
    b"longjmp": (Role.LEAPS, CapturePlan()),
    b"__longjmp_chk": (Role.LEAPS, CapturePlan()),
}
_STANDARD_ERRORS = (b"St11logic_error\0", b"St13runtime_error\0")


@dataclass(eq=False)
class Function:
    """A function to hook. One without a `selector` is only watched for exceptions.

    `room` is how far it is at least from the next symbol, which can be more than its `size`.
    """

    name: str
    address: int
    size: int
    room: int
    module: Loaded
    plan: CapturePlan
    selector: Selector | None = None
    role: Role = Role.TRACED
    callers: range = ANYWHERE

    @property
    def family(self) -> str:
        return self.selector.family if self.selector else ""


def thrown_by(pieces: Sequence[bytes | None]) -> tuple[bytes, bytes]:
    """The mangled type and the message, from the pieces that a thrower's plan captured."""
    if len(pieces) != len(_THROWN.steps):
        return b"panic" if len(pieces) == 1 else b"", b""
    is_standard = any(each in _STANDARD_ERRORS for each in pieces[5::2])
    mangled, message = ((pieces[each] or b"").rstrip(b"\0") for each in (5, 2))
    return mangled, message if is_standard else b""


class Finder:
    """Finds the functions of selectors. It remembers each module's, so only new ones cost."""

    def __init__(self, target: NativeTarget, is_the_subject: bool) -> None:
        """If it `is_the_subject`, its program is no wrapper or interpreter, even if installed."""
        self._target = target
        self._is_the_subject = is_the_subject
        self._found: dict[tuple[Selector, Loaded], list[Function]] = {}
        self._unwinding: dict[Loaded, list[Function]] = {}
        self.notes: dict[str, None] = {}
        # Several names can mean one function.
        self.labels: list[tuple[str, Function]] = []

    async def find(self, selectors: Sequence[Selector]) -> dict[int, Function]:
        modules = [each for each in self._target.reader.modules.loaded if each.binary]
        self._found = {key: each for key, each in self._found.items() if key[1] in modules}
        chosen: dict[int, Function] = {}
        self.labels = []
        # A signature or a set knows more of a function than a wildcard does, and an exact name
        # has a larger budget.
        for selector in sorted(selectors, key=lambda x: (not x.signature, not is_exact_name(x))):
            for function in await self._matches(selector, modules):
                self.labels.append((selector.label, chosen.setdefault(function.address, function)))
            if len(chosen) > MAX_FUNCTIONS:
                raise _too_many(selector)
        if chosen:
            self._unwinding = {x: self._unwinding.get(x) or _unwinders(x) for x in modules}
            for function in (each for found in self._unwinding.values() for each in found):
                chosen.setdefault(function.address, function)
        return chosen

    async def _matches(self, selector: Selector, modules: list[Loaded]) -> list[Function]:
        scope, pattern = split_scope(selector.pattern)
        callers = ANYWHERE
        if selector.called_from:
            if (caller := next(iter(self._named(selector.called_from)), None)) is None:
                return []
            callers = range(caller.start, caller.end)
        found: list[Function] = []
        in_order = _in_order(pattern, modules, self._is_the_subject)
        for group in [self._named(scope)] if scope else in_order:
            for module in group:
                if (selector, module) not in self._found:
                    self._found[selector, module] = await self._search(selector, module, callers)
                found += self._found[selector, module]
            if found:
                break
        return found

    def _named(self, scope: str) -> list[Loaded]:
        index = self._target.index
        return index.modules_named(scope) or index.modules_named(f"{scope}-gnutls")

    async def _search(self, selector: Selector, module: Loaded, callers: range) -> list[Function]:
        scope, pattern = split_scope(selector.pattern)
        # What was inlined everywhere has no symbol.
        may_be_inlined = module.is_users and module.debug_info is DebugInfo.FULL
        may_be_inlined &= not has_wildcards(pattern) and not selector.signature
        if not may_be_inlined and not _may_define(module, pattern):
            return []
        if not self._target.reader.is_ready:
            await self._target.reader.refresh(modules=False)
        symbols = await self._target.index.functions(module, pattern)
        if module.is_runtime and module.binary and not scope:
            # Its debug file has the names of its private functions too.
            symbols = [
                x for x in symbols if "::" in x[0] or module.binary.find_symbol(x[0].encode())
            ]
        only_own = module.is_users and not is_library_code("", pattern)
        names = {
            address: name
            for name, address in sorted(symbols, key=lambda each: -len(each[0]))
            if not _NO_FUNCTION.search(name) and not (only_own and _is_foreign(name))
        }
        if len(names) > 20 * MAX_FUNCTIONS:
            raise _too_many(selector)
        listed = [(name, address) for address, name in names.items()]
        details = await self._target.reader.ask("signatures", functions=listed) if listed else []
        bodies = _bodies(module, names)
        found = []
        for (name, address), detail in zip(listed, details, strict=True):
            if only_own and _is_linked_in(detail, module, pattern):
                continue
            name, signature = plain_name(name), selector.signature
            if signature is None and detail:
                signature = signature_from_data(detail["signature"])
            if signature is None:
                note = f"{module.name} lacks debug information: for values, give `signatures`"
                self.notes[note] = None
            plan = compile_plan(name, signature)
            found.append(Function(name, *bodies[address], module, plan, selector, callers=callers))
        if may_be_inlined:
            await self._look_for_inlining(pattern, module, found)
        return found

    async def _look_for_inlining(self, name: str, module: Loaded, found: list[Function]) -> None:
        places = await self._target.reader.ask("function_locations", name=name)
        own = (x["address"] for x in places if x["file"] and not is_library_code(x["file"], ""))
        bodies = [range(x.address - len(ENDBR64), x.address + x.size) for x in found]
        if any(module.start <= x < module.end and not any(x in y for y in bodies) for x in own):
            note = f"where {name} was inlined, its calls are not seen; a probe shows them"
            self.notes[note] = None


def _may_define(module: Loaded, pattern: str) -> bool:
    """Check its names quickly. A mangled name still has each identifier whole."""
    plain = re.sub(r"\boperator\b.*|\bstd\b|\(.*", "", pattern)
    word = max(re.findall(r"\w+", plain), key=len, default="")
    files = filter(None, (module.binary, module.debug))
    return not word.isascii() or "<" in pattern or any(x.mentions(word.encode()) for x in files)


def _in_order(pattern: str, modules: list[Loaded], is_the_subject: bool) -> list[list[Loaded]]:
    """Group the modules. Only the first group with a match counts: libc has an `update` too."""
    own = [each for each in modules if each.is_users and not is_installed(each.path)]
    others = [each for each in modules if each not in own and not each.is_runtime]
    # The `main` of a wrapper such as make is not the one that was meant.
    others = [x for x in others if not x.is_program or pattern != "main"]
    runtime = [each for each in modules if each.is_runtime and not each.name.startswith("[")]
    if not has_wildcards(pattern):
        return [own, others, runtime]
    if pattern[0] not in "*?":
        return [own, others]
    return [own, [each for each in others if each.is_program and is_the_subject]]


def _is_foreign(name: str) -> bool:
    bare = re.sub(r"^(?:[\w:<>,*& ]+? )(?=std::|__gnu_cxx::)", "", name)
    return is_library_code("", bare) or bool(_MADE_BY_THE_COMPILER.match(name))


def _is_linked_in(detail: dict[str, str], module: Loaded, pattern: str) -> bool:
    """Whether it is a static library's function, and the pattern too vague to mean it."""
    if not has_wildcards(pattern) or pattern[0] not in "*?":
        return "/include/c++/" in detail.get("file", "")
    return is_library_code(detail["file"], "") if detail else module.debug_info is DebugInfo.FULL


def _unwinders(module: Loaded) -> list[Function]:
    if not (module.is_users or module.is_runtime):
        return []
    found = {}
    for name, (role, plan) in _UNWINDING.items():
        # Rust mangles its names since 1.87.
        mangled = b"___rustc%d%s%s" % (len(name), b"_" if name.startswith(b"_") else b"", name)
        if address := module.address_of(name) or module.address_of(mangled, as_suffix=True):
            found[address] = name.decode(), plan, role
    bodies = _bodies(module, found)
    return [
        Function(name, *bodies[address], module, plan, role=role)
        for address, (name, plan, role) in found.items()
    ]


def _bodies(module: Loaded, addresses: Collection[int]) -> dict[int, tuple[int, int, int]]:
    """The address, size and room of each, past any `endbr64`, which has to stay the first."""
    reach = range(len(ENDBR64) + JUMP_SIZE)
    sizes = module.function_sizes(address + ahead for address in addresses for ahead in reach)
    bodies = {}
    for address in addresses:
        skipped = len(ENDBR64) if module.stored(address, len(ENDBR64)) == ENDBR64 else 0
        start, size = address + skipped, sizes.get(address, 0) - skipped
        room = next((x for x in range(1, JUMP_SIZE) if start + x in sizes), max(size, JUMP_SIZE))
        bodies[address] = start, size, room
    return bodies


def _too_many(selector: Selector) -> InvivoError:
    what = f"with `{selector.label}`, more than {MAX_FUNCTIONS} functions match"
    return InvivoError(Code.TOO_LARGE, what, "Narrow it; `symbols` shows what a pattern matches")
