"""The variables that a frame can see, and whether they hold anything yet."""

from __future__ import annotations

from typing import NamedTuple

import gdb

from .coroutines import NOT_KEPT, Coroutine
from .problems import BadValueError
from .records import pointer_to

_NOT_YET = "not yet initialised"
_RESERVED = ("__", "_.", "_Coro_")


class _Here(NamedTuple):
    """What is the same for all variables of a frame."""

    frame: gdb.Frame
    file: str | None
    line: int
    in_prologue: bool
    # Rust's scopes start after the initialiser, so its variables are always set.
    declares_early: bool
    coroutine: Coroutine | None


class Variable(NamedTuple):
    """A local variable or an argument in one frame."""

    symbol: gdb.Symbol
    here: _Here
    block_start: int  # Where the block that declares it starts.

    def value(self) -> gdb.Value:
        if self._is_ahead() and self._is_on_the_stack():
            raise BadValueError(f"{_NOT_YET}: declared at line {self.symbol.line}")
        if self._in_prologue() and self._is_on_the_stack():
            raise BadValueError(f"{_NOT_YET}: the function has only just been entered")
        value, coroutine = self.symbol.value(self.here.frame), self.here.coroutine
        if coroutine and not self.uninitialised and coroutine.has_lost(self.symbol.name, value):
            raise BadValueError(NOT_KEPT, "optimized_out")
        return value

    @property
    def is_internal(self) -> bool:
        """Whether the compiler added it, as it does `__for_range`."""
        name, coroutine = self.symbol.name, self.here.coroutine
        return name.startswith(_RESERVED) or bool(coroutine and coroutine.is_internal(name))

    @property
    def uninitialised(self) -> bool:
        """Whether the stack slot holds, or may hold, what was there before."""
        line = self.here.line
        # The variable of a `for` has a block of its own, which starts on the same line.
        being_declared = (
            self.symbol.line == line
            and self._is_declared()
            and gdb.find_pc_line(self.block_start).line != line
        )
        early = being_declared or self._is_ahead() or self._in_prologue()
        return early and self._is_on_the_stack()

    def _is_on_the_stack(self) -> bool:
        """False in a register, where the compiler records exactly when a value is valid."""
        try:
            value = self.symbol.value(self.here.frame)
            return not value.is_optimized_out and value.address is not None
        except gdb.error:
            return True

    def _is_declared(self) -> bool:
        static = self.symbol.addr_class in (gdb.SYMBOL_LOC_STATIC, gdb.SYMBOL_LOC_CONST)
        return self.here.declares_early and not self.symbol.is_argument and not static

    def _is_ahead(self) -> bool:
        symbol, here = self.symbol, self.here
        is_below = symbol.line > here.line and symbol.symtab.filename == here.file
        return is_below and self._is_declared()

    def _in_prologue(self) -> bool:
        return self.here.in_prologue and self.symbol.addr_class == gdb.SYMBOL_LOC_COMPUTED


def _here(frame: gdb.Frame, names: set[str]) -> _Here:
    place, function = frame.find_sal(), frame.function()
    in_prologue = (
        function is not None
        and frame.level() == 0
        and frame.type() == gdb.NORMAL_FRAME
        and gdb.find_pc_line(frame.pc()).pc == int(pointer_to(function.value()))
    )
    file = place.symtab.filename if place.symtab else None
    declares_early = frame.language() != "rust"
    return _Here(frame, file, place.line, in_prologue, declares_early, Coroutine.of(frame, names))


def block_of(frame: gdb.Frame) -> gdb.Block | None:
    try:
        return frame.block()
    except RuntimeError:
        return None


def is_of_an_outer_function(symbol: gdb.Symbol, block: gdb.Block) -> bool:
    """gdb finds the locals around a lambda from inside it, and reads them in the wrong frame."""
    outer: gdb.Block | None = block
    is_outside = False
    while symbol.needs_frame and outer is not None and not (outer.is_static or outer.is_global):
        if any(each.name == symbol.name for each in outer):
            return is_outside
        is_outside, outer = is_outside or outer.function is not None, outer.superblock
    return False


def _is_data(symbol: gdb.Symbol) -> bool:
    # gdb takes a label whose code is gone for a variable.
    is_label = symbol.type is not None and symbol.type.name == "__CORE_ADDR"
    has_value = symbol.is_argument or symbol.is_variable or symbol.is_constant
    return has_value and not is_label and symbol.addr_class != gdb.SYMBOL_LOC_UNRESOLVED


def visible(frame: gdb.Frame) -> dict[str, Variable]:
    """Return the arguments, then the locals from the outside in, without shadowed ones."""
    blocks = []
    block = block_of(frame)
    while block is not None and not block.is_static and not block.is_global:
        blocks.append(block)
        block = None if block.function else block.superblock
    found, here = {}, _here(frame, {symbol.name for each in blocks for symbol in each})
    for each in reversed(blocks):
        for symbol in sorted(each, key=lambda s: 0 if s.is_argument else s.line):
            if _is_data(symbol):
                found[symbol.name] = Variable(symbol, here, each.start)
    return found
