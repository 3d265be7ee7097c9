"""What an exception says, and why it happened."""

import dataclasses
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress

from invivo.core.text import decode
from invivo.formats.binary import DamagedError, read_as
from invivo.formats.cpp_types import TypeKind
from invivo.formats.windows import exceptions
from invivo.formats.windows.decoration import class_name
from invivo.formats.windows.minidump import Raised
from invivo.targets.api.model import Failure, FailureKind, Thread
from invivo.targets.native.symbols import failures
from invivo.targets.native.symbols.pdb.stacks import StackFrame, Unwinder
from invivo.targets.native.symbols.pdb.typed import objects, records

_MAX_BASES = 32
_BAD_ACCESSES = exceptions.ACCESS_VIOLATION, exceptions.PAGE_ERROR
_WITH_A_MESSAGE = {"std::runtime_error", "std::logic_error"}


def explain(
    unwinder: Unwinder, raised: Raised, threads: Sequence[Thread], frames: Sequence[StackFrame]
) -> Failure:
    """Decode an exception. The first of `threads` raised it, and `frames` are that one's."""
    summary = identity = name = name_of(raised.code)
    kind, message = FailureKind.SIGNAL, ""
    if raised.code in _BAD_ACCESSES and raised.parameters[1:]:
        summary = f"{name} {_bad_access(unwinder, raised, frames)}"
    elif raised.code == exceptions.STACK_OVERFLOW:
        kind = FailureKind.STACK_OVERFLOW
    elif raised.code == exceptions.ABORT:
        kind = FailureKind.ABORT
    elif raised.code == exceptions.FAST_FAIL and raised.parameters:
        reason = raised.parameters[0]
        summary = identity = exceptions.FAST_FAILS.get(reason, f"{name} {reason}")
        kind = FailureKind.ABORT
    elif raised.code == exceptions.CPP_EXCEPTION:
        kind = FailureKind.EXCEPTION
        types, message = thrown_by_msvc(unwinder.program, raised)
        summary, identity = (f"uncaught {types[0]}", types[0]) if types else (name, "")
    failed = dataclasses.replace(threads[0], wait=None)
    stored = failures.frames_to_store(failed)
    failed = unwinder.with_variables(failed, frames, stored, failures.STORED_VALUES)
    return Failure(kind, summary, identity, message, unwinder.image.pid, (), (failed, *threads[1:]))


def name_of(code: int) -> str:
    return exceptions.NAMES.get(code, f"exception {code:#010x}")


def thrown_by_msvc(program: objects.Program, raised: Raised) -> tuple[list[str], str]:
    """Read a thrown type with its bases, and the message if it is a standard exception."""
    types: list[str] = []
    message, size = "", program.pointer_size
    _magic, thrown, info, base = (*raised.parameters, 0, 0, 0, 0)[:4]
    with suppress(DamagedError):
        table = base + read_as("12xI", program.read, info)[0]
        count = min(read_as("I", program.read, table)[0], _MAX_BASES)
        for entry in read_as(f"4x{count}I", program.read, table):
            descriptor, offset = read_as("4xIi", program.read, base + entry)
            unique = _text(program, base + descriptor + 2 * size)
            types.append(class_name(unique) or unique)
            if types[-1] == "std::exception":
                message = _text(program, _word(program, thrown + offset + size))
    return types, message


def thrown_by_gcc(program: objects.Program, thrown: int, type_info: int) -> tuple[list[str], str]:
    types, size = list[str](), program.pointer_size
    # The word after a class's name is its base's type_info, if it has just one.
    while len(types) < _MAX_BASES:
        unique = _text(program, _word(program, type_info + size)).lstrip("*")
        name = class_name(unique)
        if not name and (types or not unique):
            break
        types.append(name or unique)
        kind = program.function_at(_word(program, _word(program, type_info)))
        if "__si_class_type_info" not in kind:
            break
        type_info = _word(program, type_info + 2 * size)
    has_message = not _WITH_A_MESSAGE.isdisjoint(types)
    return types, _text(program, _word(program, thrown + size)) if has_message else ""


def _bad_access(unwinder: Unwinder, raised: Raised, frames: Sequence[StackFrame]) -> str:
    verb, address = exceptions.ACCESSES.get(raised.parameters[0], "accessing"), raised.parameters[1]
    if address == (1 << 8 * unwinder.image.pointer_size) - 1:
        return "at an invalid or misaligned address"
    if address == raised.address:
        verb = "executing"
    if address >= failures.NULL_PAGES:
        protection = unwinder.image.protection(address)
        reason = "" if protection is None else failures.why_protected(protection)
    elif verb == "executing":
        reason = "call through a null pointer"
    else:
        member = _null_member(unwinder, frames[0], address) if frames else ""
        reason = failures.why_null(address, member)
    return f"{verb} {address:#x} ({reason})" if reason else f"{verb} {address:#x}"


def _null_member(unwinder: Unwinder, frame: StackFrame, offset: int) -> str:
    """Name the field at `offset`, if just one null pointer that the line mentions has one."""
    words, found = {*re.findall(r"\w+", unwinder.describe(frame).source), "this"}, set[str]()
    for name, fetch in unwinder.interpreter(frame).variables.items():
        if name in words:
            with suppress(objects.BadValueError):
                found.update(_null_members(unwinder.program, fetch(), offset, words, 3))
    return found.pop() if len(found) == 1 else ""


def _null_members(
    program: objects.Program, item: objects.Object, offset: int, words: set[str], room: int
) -> Iterator[str]:
    if item.type.kind in (TypeKind.POINTER, TypeKind.REFERENCE):
        item = objects.followed(program, item)
    if item.address == 0:
        if (path := records.path_to(item.type, offset)).startswith("."):
            yield f"{objects.plain_name(item.type.name)}::{path[1:]}"
    elif room:
        for name, route in records.members(item.type):
            if name in words:
                inner = records.along(program, item, route)
                yield from _null_members(program, inner, offset, words, room - 1)


def _word(program: objects.Program, address: int) -> int:
    return int.from_bytes(program.read(address, program.pointer_size), "little")


def _text(program: objects.Program, address: int) -> str:
    return decode(program.read(address, 2000).partition(b"\0")[0])
