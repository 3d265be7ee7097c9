"""What a hook must copy, so that the values can be shown after the program has gone on."""

from collections.abc import Iterator, Sequence

from invivo.engines.win32.hooks import MAX_STEPS, Hook, Step
from invivo.formats.binary import Read
from invivo.formats.cpp_types import Type, TypeKind
from invivo.formats.windows import wrappers
from invivo.targets.api.tracing import IN_A_CALL
from invivo.targets.native.windows.conventions import returns_in_memory
from invivo.targets.native.windows.live.tracing.clicks import CLICK
from invivo.targets.native.windows.live.tracing.functions import Traced

_SAVED, _LARGEST_RECORD, _MAX_STACK_WORDS = -1, 512, 64
_LARGEST_FUNCTION = 1 << 16
_ADDRESSES = TypeKind.POINTER, TypeKind.REFERENCE


def hook_for(traced: Traced, size: int, read: Read) -> Hook | None:
    """Plan a hook. Its wrapper copies the arguments on the stack, so it must know how many."""
    prototype, words = traced.prototype, traced.stack_words
    if prototype is None or prototype.is_variadic or words > _MAX_STACK_WORDS:
        return None
    if not 0 < traced.size <= _LARGEST_FUNCTION:
        return None
    # A class that the PDB only declares may be passed by value.
    if any(x.kind is TypeKind.OPAQUE for x in (prototype.result, *prototype.parameters)):
        return None
    slot, saved = wrappers.saved_size(size) + size, wrappers.SAVED[size]
    # On x64, the caller leaves room for the four arguments that are in registers.
    home_words = 4 if size == 8 else 0
    steps = [Step(_SAVED, slot, False, size * (1 + home_words + words))]
    for name, kind, place in zip(traced.names, prototype.parameters, traced.locations, strict=True):
        if place and (not place.register or place.register in saved):
            at = saved.index(place.register) * size if place.register else slot + place.stack
            if name in traced.lengths:
                steps.append(Step(_SAVED, at, True, IN_A_CALL.text + 256))
            else:
                _follow(steps, _SAVED, at, kind.pointer(size) if place.is_indirect else kind, 2)
    at_return: list[Step] = []
    result = prototype.result.pointer(size) if returns_in_memory(prototype) else prototype.result
    _follow(at_return, _SAVED, 0, result, 2)
    returns_a_float = result.kind is TypeKind.FLOAT and prototype.convention != "vectorcall"
    wrapper = wrappers.wrapper(size, words, returns_a_float)
    code, is_a_click = read(traced.address, traced.size), traced.selector is CLICK
    return Hook(traced.address, code, wrapper, steps[:MAX_STEPS], at_return[:MAX_STEPS], is_a_click)


def reading(pieces: Sequence[tuple[int, bytes]]) -> Read:
    def read(address: int, size: int) -> bytes:
        parts = (data[address - at :][:size] for at, data in pieces if at <= address)
        return max(parts, key=len, default=b"")

    return read


def _follow(steps: list[Step], source: int, offset: int, kind: Type, room: int) -> None:
    for at, pointer in _pointers(kind, offset):
        target, number = pointer.target, len(steps)
        if target.kind is TypeKind.CHARACTER:
            steps.append(Step(source, at, True, (IN_A_CALL.text + 1) * target.size, target.size))
        elif room and target.size and number < MAX_STEPS:
            # A container points to the first of several.
            size = target.size * (1 if source == _SAVED else IN_A_CALL.items)
            steps.append(Step(source, at, True, min(size, _LARGEST_RECORD)))
            _follow(steps, number, 0, target, room - 1)


def _pointers(kind: Type, offset: int, room: int = 8) -> Iterator[tuple[int, Type]]:
    if kind.kind in _ADDRESSES:
        yield offset, kind
    for field in kind.body.fields if room and kind.kind is TypeKind.RECORD else ():
        if not field.virtual and field.offset < _LARGEST_RECORD:
            yield from _pointers(field.type, offset + field.offset, room - 1)
