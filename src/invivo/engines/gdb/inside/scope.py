"""The variables that a frame can see, and whether they hold anything yet."""

from __future__ import annotations

from typing import NamedTuple

import gdb

from .problems import BadValueError
from .records import pointer_to

_NOT_YET = "not yet initialised"


class Variable(NamedTuple):
    symbol: gdb.Symbol
    frame: gdb.Frame
    # Where the block that declares it starts.
    block_start: int

    def value(self) -> gdb.Value:
        if self._is_ahead():
            raise BadValueError(f"{_NOT_YET}: declared at line {self.symbol.line}")
        value = self.symbol.value(self.frame)
        if self._in_prologue() and not value.is_optimized_out and value.address is not None:
            raise BadValueError(f"{_NOT_YET}: the function has only just been entered")
        return value

    @property
    def uninitialised(self) -> bool:
        """Whether the stack slot holds, or may hold, what was there before."""
        if self._is_ahead() or self._in_prologue():
            return True
        line = self.frame.find_sal().line
        # The variable of a `for` has a block of its own, which starts on the same line.
        return (
            self._is_declared()
            and self.symbol.line == line
            and gdb.find_pc_line(self.block_start).line != line
        )

    def _is_declared(self) -> bool:
        """Rust's scopes start after the initialiser, so its variables are always set."""
        symbol = self.symbol
        static = symbol.addr_class in (gdb.SYMBOL_LOC_STATIC, gdb.SYMBOL_LOC_CONST)
        return not symbol.is_argument and not static and self.frame.language() != "rust"

    def _is_ahead(self) -> bool:
        place = self.frame.find_sal()
        return (
            self._is_declared()
            and place.symtab is not None
            and self.symbol.symtab.filename == place.symtab.filename
            and self.symbol.line > place.line
        )

    def _in_prologue(self) -> bool:
        function = self.frame.function()
        if self.frame.level() or function is None or self.frame.type() != gdb.NORMAL_FRAME:
            return False
        if self.symbol.addr_class != gdb.SYMBOL_LOC_COMPUTED:
            return False
        return gdb.find_pc_line(self.frame.pc()).pc == int(pointer_to(function.value()))


def block_of(frame: gdb.Frame) -> gdb.Block | None:
    try:
        return frame.block()
    except RuntimeError:
        return None


def visible(frame: gdb.Frame) -> dict[str, Variable]:
    """Arguments first, then locals from the outside in, without those that are shadowed."""
    blocks = []
    block = block_of(frame)
    while block is not None and not block.is_static and not block.is_global:
        blocks.append(block)
        block = None if block.function else block.superblock
    found = {}
    for each in reversed(blocks):
        for symbol in sorted(each, key=lambda s: 0 if s.is_argument else s.line):
            is_data = symbol.is_argument or symbol.is_variable or symbol.is_constant
            if is_data and symbol.addr_class != gdb.SYMBOL_LOC_UNRESOLVED:
                found[symbol.name] = Variable(symbol, frame, each.start)
    return found
