"""What a thread holds, by the guards and the ends of channels among its variables."""

from __future__ import annotations

import re
from collections.abc import Iterator
from contextlib import suppress
from typing import NamedTuple

import gdb

from . import frames, memory, records, scope, symbols
from .instructions import CALLEE_SAVED, call_before, callee_of, register
from .interpreter import Interpreter
from .problems import Json
from .reach import GUARD, UNREADABLE, Reached, template_of, walk
from .records import REFERENCES, bare

# A Rust lock starts with its state. What it protects comes after, and can have other locks.
RUST_LOCK_SIZE = 1

_CHANNEL_END = re.compile(r"(?:std::sync::mpmc|crossbeam_channel)::counter::(Sender|Receiver)$")
_HOLDER = re.compile(f"{GUARD.pattern}|{_CHANNEL_END.pattern}|.*::(?:ManuallyDrop|MaybeUninit)$")
_SHARED = re.compile(r"shared_lock$|ReadGuard")
_LOCK_TYPE = re.compile(r"(?i)mutex|lock|mtx")
_LARGEST_FRAME = 4096
# A mutex and a condition variable.
_LIBCXX_TIMED_MUTEX = 88


class Hold(NamedTuple):
    """A lock or a channel that is held, as "exclusive", "shared", "sender" or "receiver"."""

    start: int
    size: int
    role: str


def holds_in(value: gdb.Value) -> Iterator[Hold]:
    """What the guards in this value hold. One that is only borrowed is its owner's."""
    for each in walk([Reached(value, "")], pointers=0, stop_at=_HOLDER):
        with suppress(*UNREADABLE):
            template = template_of(each.value.type)
            if end := _CHANNEL_END.match(template):
                yield Hold(int(each.value["counter"]), 1, end[1].lower())
            elif GUARD.match(template):
                yield from _locks_of(each.value, template)


def held_guards(indexes: list[int]) -> list[Json]:
    """For each frame, the line of its function, and its variables that hold something."""
    return [_guards_of(frames.frame_at(index)) for index in indexes]


def locks_named(frame: int, trees: list[Json]) -> list[tuple[int, int, bool] | None]:
    """The start and the size of what each expression means, and whether its type is a lock's."""
    interpreter = Interpreter(frame, {}, {})
    return [_lock_named(interpreter, each) for each in trees]


def statics(index: int) -> list[tuple[str, int, int]]:
    """The name, the address and the line of each static variable that a frame's function has."""
    found = []
    for name, variable in scope.visible(frames.frame_at(index)).items():
        if variable.symbol.addr_class == gdb.SYMBOL_LOC_STATIC and not variable.is_internal:
            with suppress(*UNREADABLE):
                found.append(
                    (name, int(records.pointer_to(variable.value())), variable.symbol.line)
                )
    return found


def frame_words(index: int) -> list[int]:
    """The words in a frame's registers and on its part of the stack."""
    frame = frames.frame_at(index)
    words = [register(frame, name) or 0 for name in CALLEE_SAVED]
    with suppress(gdb.error):
        start, caller = register(frame, "rsp"), frame.older()
        while caller and register(caller, "rsp") == start:
            caller = caller.older()
        if start and (end := caller and register(caller, "rsp")):
            words += map(memory.word, range(start, min(end, start + _LARGEST_FRAME), 8))
    return words


def called(return_addresses: list[int]) -> list[str]:
    """The function that each call names. It may have gone on in another, which has no name."""
    names = []
    for each in return_addresses:
        call = call_before(each)
        entry = call and callee_of(call)
        name, offset = symbols.linker_symbol(entry) if entry else ("", 0)
        names.append("" if offset else name)
    return names


def _guards_of(frame: gdb.Frame) -> Json:
    found = []
    for name, variable in scope.visible(frame).items():
        with suppress(*UNREADABLE):
            value = variable.value()
            holds = list(holds_in(value))
            is_bare = bool(GUARD.match(template_of(value.type)))
            if holds or (is_bare and _is_unlocked(value)):
                line = variable.symbol.line
                found.append({"name": name, "line": line, "is_bare": is_bare, "holds": holds})
    function = frame.function()
    return {"start": function.line if function else 0, "guards": found}


def _is_unlocked(guard: gdb.Value) -> bool:
    flags = (x for name, x in records.members(guard) if re.search("owns|is_locked", name))
    return not all(flags)


def _locks_of(guard: gdb.Value, template: str) -> Iterator[Hold]:
    role = "shared" if _SHARED.search(template) else "exclusive"
    if template.endswith("ReentrantLockGuard"):
        # That is the lock of `stdout`.
        yield Hold(int(records.pointer_to(guard["lock"]["mutex"])), RUST_LOCK_SIZE, role)
    elif "Guard" in template:
        for name, member in records.members(guard):
            if name in ("lock", "inner_lock", "mutex", "rwlock", "raw"):
                is_wide = bare(member).code == gdb.TYPE_CODE_STRUCT
                start = member[bare(member).fields()[0]] if is_wide else member
                yield Hold(int(start), RUST_LOCK_SIZE, role)
    elif not _is_unlocked(guard):
        for each in walk([Reached(guard, "")], pointers=0):
            if bare(each.value).code in (gdb.TYPE_CODE_PTR, *REFERENCES):
                lock = each.value.referenced_value()
                yield Hold(int(records.pointer_to(lock)), _size_of(lock.type), role)


def _size_of(lock: gdb.Type) -> int:
    """clang only declares the locks whose constructors are in libc++."""
    is_timed = re.fullmatch(r"std::__\d+::\w*timed_mutex", template_of(lock))
    return max(lock.sizeof, _LIBCXX_TIMED_MUTEX if is_timed else 1)


def _lock_named(interpreter: Interpreter, tree: Json) -> tuple[int, int, bool] | None:
    with suppress(*UNREADABLE):
        value = interpreter.value(tree)
        while bare(value).code in (gdb.TYPE_CODE_PTR, *REFERENCES):
            value = value.referenced_value()
        if GUARD.match(template := template_of(value.type)):
            return next(((x.start, x.size, True) for x in _locks_of(value, template)), None)
        is_a_lock = bool(_LOCK_TYPE.search(f"{value.type} {template}"))
        return int(records.pointer_to(value)), _size_of(value.type), is_a_lock
    return None
