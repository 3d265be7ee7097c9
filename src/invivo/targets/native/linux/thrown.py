"""The C++ exceptions that a failed thread is handling, each with the stack of its first `throw`."""

import dataclasses
import re
from collections.abc import Iterator
from itertools import pairwise
from typing import NamedTuple

from invivo.core.values import Kind, Status, Value
from invivo.engines.preload import records
from invivo.engines.preload.records import Throw
from invivo.formats.binary import Read
from invivo.formats.crash_output import without_nesting
from invivo.formats.linux import Mapping, mapping_at
from invivo.targets.api.model import Frame, RelatedStack, Thread
from invivo.targets.native.arch import X86_64
from invivo.targets.native.image import read_word
from invivo.targets.native.symbols.failures import STORED_VALUES, frames_to_store
from invivo.targets.native.symbols.gdb.image import Snapshot, ThreadState
from invivo.targets.native.symbols.gdb.reader import Reader
from invivo.targets.native.symbols.gdb.stacks import Unwinder
from invivo.targets.native.symbols.gdb.tls import thread_locals

MAX_EXCEPTIONS = 4

_DEPTH = 256
_MAX_THREAD_LOCAL_BYTES = 1 << 16
_DESCRIPTOR_BYTES = 2048
_RUNTIMES = ("libstdc++", "libc++")
# Without symbols for `std::terminate`, its callers show it.
_UNWOUND = re.compile(r"__cxa_rethrow|std::rethrow_exception|__\w+_call_terminate|_Unwind_Resume")
_TERMINATING = re.compile(rf"std::terminate|__cxa_throw|__gxx_personality|{_UNWOUND.pattern}")
_NOT_RECORDED = "the exception's first `throw` was not recorded; a probe with `throws` shows it"

# The Itanium ABI puts a header before each thrown object, which ends in an `_Unwind_Exception`.
# These are offsets from that.
_TYPE, _NEXT_CAUGHT, _HANDLER_TABLE, _HANDLERS_FRAME, _OBJECT = -80, -48, -24, 24, 32
# Its first field is a class: "GNUCC++" or "CLNGC++" backwards, after one more byte.
_GNU, _LLVM = b"++CCUNG", b"++CGNLC"
_HEADER_SIZES = {_GNU: 80, _LLVM: 96}
# What `rethrow_exception` throws has a header of its own, which points to the object.
_PRIMARY_OBJECT = {b"\1" + _GNU: -80, b"\1" + _LLVM: -88}


class _Exception(NamedTuple):
    """`address` is that of the thrown object. `is_nested` if the one before it holds it."""

    address: int
    type: str
    message: str
    is_nested: bool


class ThrownExceptions:
    """Reads the exceptions of a snapshot's first thread. `notes` says what could not be had."""

    def __init__(self, reader: Reader, snapshot: Snapshot) -> None:
        self.notes: list[str] = []
        self._reader = reader
        self._read = snapshot.read
        self._thread_pointer = X86_64.thread_pointer(snapshot.threads[0].registers)

    async def stacks(self, thread: Thread) -> tuple[RelatedStack, ...]:
        """Their frames are numbered on from those of `thread`."""
        functions = [each.function for each in thread.frames]
        is_uncaught = any(map(_TERMINATING.match, functions))
        stacks: list[RelatedStack] = []
        next_index = thread.frames[-1].index + 1 if thread.frames else 0
        for position, exception in enumerate(await self._exceptions()):
            throw = self._throw_of(exception.address)
            frames = await self._frames(throw, next_index) if throw else ()
            is_the_failure = is_uncaught and not position
            is_lost = not frames and self._was_thrown(exception.address)
            if is_the_failure and is_lost and any(map(_UNWOUND.match, functions)):
                self.notes.append(_NOT_RECORDED)
            if (is_the_failure and not frames) or (not position and _is_on(frames, thread)):
                continue
            is_own = throw is None or throw.thread == self._thread_pointer
            where = "" if is_own else " in another thread"
            if is_the_failure:
                stacks.append(RelatedStack(f"first thrown{where}", frames, comes_first=True))
            else:
                link = "caused by" if exception.is_nested else "while handling"
                title = f"{link} {exception.type}" + (f", thrown{where}" if where else "")
                stacks.append(RelatedStack(title, frames, exception.message))
            next_index = frames[-1].index + 1 if frames else next_index
        return tuple(stacks)

    async def _exceptions(self) -> list[_Exception]:
        """The current one first. Each is followed by the one that is nested in it."""
        found: dict[int, _Exception] = {}
        for caught in self._caught():
            address, is_nested = caught, False
            while address and address not in found and len(found) < MAX_EXCEPTIONS:
                type_info = self._word(address - _OBJECT + _TYPE)
                if not self._read(self._word(type_info + 8), 1):
                    break
                thrown = await self._reader.ask(
                    "thrown", type_info=type_info, thrown_object=address
                )
                name = without_nesting(thrown["types"][0])
                found[address] = _Exception(address, name, thrown["message"], is_nested)
                nested_at = thrown["nested_at"]
                address = self._word(address + nested_at + 8) if nested_at is not None else 0
                is_nested = True
        return list(found.values())

    def _caught(self) -> Iterator[int]:
        """The objects whose handlers the thread is in. `std::terminate` counts as one."""
        unwind = next(filter(None, map(self._behind_header, self._thread_local_words())), None)
        for _exception in range(MAX_EXCEPTIONS):
            if unwind is None:
                return
            primary_at = _PRIMARY_OBJECT.get(self._read(unwind, 8))
            yield self._word(unwind + primary_at) if primary_at else unwind + _OBJECT
            unwind = self._behind_header(self._word(unwind + _NEXT_CAUGHT))

    def _behind_header(self, header: int) -> int | None:
        """The `_Unwind_Exception` of a header, if there is one at this address."""
        for maker, size in _HEADER_SIZES.items():
            if self._read(header + size, 8) in (b"\0" + maker, b"\1" + maker):
                return header + size
        return None

    def _thread_local_words(self) -> Iterator[int]:
        """The runtime's list of caught exceptions starts in a variable that has no symbol."""
        modules = self._reader.modules
        runtimes = [x for x in modules.loaded if x.is_program or x.name.startswith(_RUNTIMES)]
        for module in runtimes:
            segment = module.binary and module.binary.elf.thread_locals
            block = thread_locals(modules, module, self._thread_pointer, self._read)
            if segment and block:
                data = self._read(block, min(segment.memory_size, _MAX_THREAD_LOCAL_BYTES))
                yield from filter(None, _words(data))
        if any(each.binary and each.binary.mentions(b"_ZNSt3__1") for each in runtimes):
            # libc++abi may use a pthread key. The descriptor has generations and values.
            descriptor = _words(self._read(self._thread_pointer, _DESCRIPTOR_BYTES))
            yield from (self._word(x) for number, x in pairwise(descriptor) if _is_set(number, x))

    def _was_thrown(self, address: int) -> bool:
        """One from `make_exception_ptr` was not, though an earlier one at its address may be."""
        return any(self._word(address - _OBJECT + x) for x in (_HANDLER_TABLE, _HANDLERS_FRAME))

    def _throw_of(self, address: int) -> Throw | None:
        variable = self._reader.modules.address_of(records.THROWS)
        table, unwind = variable and self._word(variable), address - _OBJECT
        if not (table and self._was_thrown(address)):
            return None
        throw = records.last_throw(self._read, table, unwind)
        return throw if throw and throw.type_info == self._word(unwind + _TYPE) else None

    async def _frames(self, throw: Throw, first_index: int) -> tuple[Frame, ...]:
        read = _as_it_was(throw, self._read, self._reader.image.mappings())
        state = ThreadState(0, "", throw.registers)
        unwinder = Unwinder(self._reader, Snapshot([state], read, read))
        with self._reader.looking_at(read, throw.registers):
            thread = await unwinder.thread(state, _DEPTH)
            thread = await unwinder.with_variables(thread, frames_to_store(thread), STORED_VALUES)
        if thread.partial and len(throw.stack) == records.STACK_BYTES:
            self.notes.append(f"only {records.STACK_BYTES >> 10} KB of a `throw`'s stack are kept")
        return tuple(
            dataclasses.replace(
                each,
                index=first_index + each.index,
                variables=each.variables and tuple(map(_as_far_as_kept, each.variables)),
            )
            for each in thread.frames
        )

    def _word(self, address: int) -> int:
        return read_word(self._read, address) or 0


def _words(data: bytes) -> list[int]:
    return memoryview(data[: len(data) & ~7]).cast("Q").tolist()


def _is_set(generation: int, value: int) -> bool:
    return bool(value) and generation % 2 == 1 and generation < 1 << 16


def _is_on(throw: tuple[Frame, ...], thread: Thread) -> bool:
    """Whether the thread is still in that call of `__cxa_throw`."""
    callers = (each.address for each in throw if each.address != throw[0].address)
    return next(callers, -1) in {each.address for each in thread.frames}


def _as_far_as_kept(value: Value) -> Value:
    """What cannot be read was most likely sound, but not on the stack."""
    if value.status is Status.UNREADABLE:
        return dataclasses.replace(value, note="not kept")
    children = tuple(map(_as_far_as_kept, value.children))
    if value.kind is Kind.POINTER and any(x.status is Status.UNREADABLE for x in children):
        children = ()
    return dataclasses.replace(value, children=children)


def _as_it_was(throw: Throw, now: Read, mappings: list[Mapping]) -> Read:
    """The memory of that moment, as far as it is known: the stack, and what cannot change."""

    def read(address: int, size: int) -> bytes:
        if 0 <= (at := address - throw.start) < len(throw.stack):
            return throw.stack[at : at + size]
        mapping = mapping_at(mappings, address)
        if mapping is None or not mapping.inode or "w" in mapping.permissions:
            return b""
        return now(address, min(size, mapping.end - address))

    return read
