"""What an exception says, and why it happened."""

import dataclasses
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress

from invivo.core.text import decode
from invivo.formats.binary import DamagedError, read_as
from invivo.formats.cpp_types import TypeKind
from invivo.formats.windows import exceptions
from invivo.formats.windows.decoration import class_name, readable, vtable_owners
from invivo.formats.windows.minidump import Raised
from invivo.targets.api.model import Failure, FailureKind, Thread
from invivo.targets.native.symbols import failures
from invivo.targets.native.symbols.pdb.modules import Module, Modules
from invivo.targets.native.symbols.pdb.search import variable_in
from invivo.targets.native.symbols.pdb.stacks import StackFrame, Unwinder
from invivo.targets.native.symbols.pdb.typed import objects, records

_MAX_BASES, _MAX_UNLOADED = 32, 4
_BAD_ACCESSES = exceptions.ACCESS_VIOLATION, exceptions.PAGE_ERROR
_WITH_A_MESSAGE = {"std::runtime_error", "std::logic_error"}


def explain(
    unwinder: Unwinder, raised: Raised, threads: Sequence[Thread], frames: Sequence[StackFrame]
) -> Failure:
    """Decode an exception. The first of `threads` raised it, and `frames` are that one's."""
    summary, identity = summary_of(unwinder, raised, frames), name_of(raised.code)
    kind, message = FailureKind.SIGNAL, ""
    if raised.code == exceptions.STACK_OVERFLOW:
        kind = FailureKind.STACK_OVERFLOW
    elif raised.code == exceptions.ABORT:
        kind = FailureKind.ABORT
    elif raised.code == exceptions.FAST_FAIL and raised.parameters:
        reason = raised.parameters[0]
        summary = identity = exceptions.FAST_FAILS.get(reason, f"{summary} {reason}")
        kind = FailureKind.ABORT
    elif raised.code == exceptions.CPP_EXCEPTION:
        kind = FailureKind.EXCEPTION
        types, message = thrown_by_msvc(unwinder.program, raised)
        summary, identity = (f"uncaught {types[0]}", types[0]) if types else (summary, "")
    failed = dataclasses.replace(threads[0], wait=None)
    stored = failures.frames_to_store(failed)
    failed = unwinder.with_variables(failed, frames, stored, failures.STORED_VALUES)
    return Failure(kind, summary, identity, message, unwinder.image.pid, (), (failed, *threads[1:]))


def summary_of(unwinder: Unwinder, raised: Raised, frames: Sequence[StackFrame]) -> str:
    if raised.code in _BAD_ACCESSES and raised.parameters[1:]:
        return f"{name_of(raised.code)} {_bad_access(unwinder, raised, frames)}"
    return name_of(raised.code)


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


def raised_by_gcc(program: objects.Program, raised: Raised) -> tuple[list[str], str]:
    header = raised.parameters[0] if raised.parameters else 0
    type_info = _word(program, header + exceptions.GCC_TYPE_AT)
    return thrown_by_gcc(program, header + exceptions.GCC_OBJECT_AT, type_info)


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
        if not protection and unwinder.modules.at(address) is None:
            reason = _what_was_at(unwinder.modules, address) or reason
    elif verb == "executing":
        reason = "call through a null pointer"
    else:
        member = _null_member(unwinder, frames[0], address) if frames else ""
        reason = failures.why_null(address, member)
    return f"{verb} {address:#x} ({reason})" if reason else f"{verb} {address:#x}"


def _what_was_at(modules: Modules, address: int) -> str:
    """Name an address in a library that was unloaded. It may have been in several."""
    names, found = [], modules.once_at(address)
    # The system loads its own for a moment, as for their texts.
    for module in ([each for each in found if each.is_users] or found)[:_MAX_UNLOADED]:
        symbol = readable(_symbol_at(module, address))
        names.append(f"{symbol} of {module.name}" if symbol else f"in {module.name}")
    return f"{' or '.join(dict.fromkeys(names))}, which FreeLibrary has unloaded" if names else ""


def _symbol_at(module: Module, address: int) -> str:
    offset, pdb = address - module.start, module.pdb
    if pdb and (function := pdb.function_at(offset)):
        return function.name
    if (section := module.pe.section_at(offset) if module.pe else None) and section.is_code:
        return module.function_name(address)
    if found := variable_in(module, address):
        return found[0]
    nearest = pdb.globals.publics_at(offset) if pdb else []
    owners = (class_name(x) for each in nearest for x in vtable_owners(each.name))
    return next((f"the vtable for {each}" for each in owners if each), "")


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
