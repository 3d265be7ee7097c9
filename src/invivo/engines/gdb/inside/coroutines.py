"""The frames of C++ coroutines and of Rust's async functions, blocks and closures.

Each resumption is a new call. A local that the compiler did not move into the coroutine's state
is still in scope after it, but its place on the stack holds what other code left there.
"""

from __future__ import annotations

import re
from collections.abc import Collection
from contextlib import suppress
from functools import cached_property

import gdb

from . import memory
from .code_paths import paths_of

NOT_KEPT = "not kept across an await"

_OF_RUST = re.compile(r"\{((?:async_|gen_|coroutine|generator)\w*)#(\d+)\}(<.*>)?$")
# gcc moves the body into a function that takes the coroutine's state.
_GCC_BODY = re.compile(r"\([^()]*\.[Ff]rame ?\*\)(?: \[clone [^\]]*\])*$")
_OF_THE_COMPILER = re.compile(r"_task_context|frame_ptr|(?:[IF]s|(?:Aw|Yd)\d+|T\d{3})(?:_\d+_\d+)?")


def users_name(function: str) -> str:
    """The name of a function, without the parameter that gcc gives a coroutine's body."""
    return _GCC_BODY.sub("", function)


class Coroutine:
    """One frame of a coroutine's body."""

    def __init__(self, frame: gdb.Frame) -> None:
        self._frame = frame
        # An optimiser can inline the body into the code that resumes it.
        while frame.type() == gdb.INLINE_FRAME and (older := frame.older()):
            frame = older
        self._holder = frame

    @classmethod
    def of(cls, frame: gdb.Frame, names: Collection[str]) -> Coroutine | None:
        """`names` are those of the frame's variables."""
        is_cpp = "__promise" in names or "_Coro_promise" in names
        name = frame.name() or ""
        return cls(frame) if is_cpp or _OF_RUST.search(name) or _GCC_BODY.search(name) else None

    @staticmethod
    def is_internal(name: str) -> bool:
        return bool(_OF_THE_COMPILER.fullmatch(name))

    def has_lost(self, name: str, value: gdb.Value) -> bool:
        """Whether a variable is on the stack, and this call may not have set it.

        The program never reads a lost variable. So any instruction that names its place sets it,
        or comes after one that does.
        """
        if value.address is None or not value.type.sizeof or name in self._kept_if_inlined:
            return False
        address, block = int(value.address), self._function_block()
        if block is None or address not in self._stack:
            return False
        paths, start = paths_of(block.start, block.end), None
        if (switch := paths.first_switch()) and _OF_RUST.search(self._holder.name() or ""):
            slot, cases = switch
            state = memory.word(self._register(slot.register) + slot.offset)
            if state == 0:
                # This is the first poll.
                return False
            start = cases[state] if state < len(cases) else None
        offsets = {each: address - self._register(each) for each in ("rsp", "rbp")}
        slots = {each: range(at, at + value.type.sizeof) for each, at in offsets.items()}
        return not paths.all_use(slots, start, self._position())

    @cached_property
    def _stack(self) -> range:
        caller = self._holder.older()
        top = self._register("rsp")
        # A function that calls nothing also uses 128 bytes past the top.
        return range(top - 128, int(caller.read_register("rsp")) if caller else top)

    @cached_property
    def _kept_if_inlined(self) -> set[str]:
        """The names in the state of an inlined body, which can be on the same stack."""
        name = self._frame.name() or ""
        if self._frame.type() == gdb.INLINE_FRAME and _OF_RUST.search(name):
            with suppress(gdb.error, TypeError):
                variants = gdb.lookup_type(_OF_RUST.sub(r"{\1_env#\2}\3", name)).fields()[1:]
                return {x.name or "" for each in variants if each.type for x in each.type.fields()}
        return set()

    def _function_block(self) -> gdb.Block | None:
        block = gdb.block_for_pc(self._position())
        while block and block.superblock and not block.superblock.is_static:
            block = block.superblock
        return block

    def _position(self) -> int:
        """An address in the frame's instruction. A caller's pc is just after its call."""
        newer = self._frame.newer()
        while newer and newer.type() in (gdb.INLINE_FRAME, gdb.TAILCALL_FRAME):
            newer = newer.newer()
        is_calling = newer is not None and newer.type() != gdb.SIGTRAMP_FRAME
        return self._frame.pc() - 1 if is_calling else self._frame.pc()

    def _register(self, name: str) -> int:
        try:
            return int(self._holder.read_register(name))
        except gdb.error:
            # A thread that was read asleep has no rbp, unless the function needs it.
            return 0
