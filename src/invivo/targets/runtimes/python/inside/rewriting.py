"""Makes a copy of a code object with hooks in it, for Python 3.10 and 3.11.

A hook is a call of `sys.audit`. That adds no frame to the stack, is hidden from trace functions,
and does nothing in a process to which the code is sent by a pickler.
"""

from __future__ import annotations

import itertools
import opcode
import sys
from collections.abc import Iterator
from types import CodeType
from typing import Any, NamedTuple

from . import instructions

# The places of hooks that are not at a point. Those of points are their offsets.
ENTER, START, YIELD, RETURN, UNWIND = -1, -2, -3, -4, -5

_IS_310 = sys.version_info < (3, 11)
_CACHES = getattr(opcode, "_inline_cache_entries", [0] * 256)
_NOWHERE = (None, None, None, None)
# A hook's arguments, on top of what the handler of an exception gets.
_EXTRA_STACK = 12
# 3.10 aborts past 20 nested blocks, and a handler takes two.
_MAX_NESTED_BLOCKS = 9
# These go together, with nothing between them.
_CALLING = ("KW_NAMES", "PRECALL")


class Hooks(NamedTuple):
    """The hooks that a code object is to have."""

    enters: bool = False  # Only at the start, as `ENTER`.
    calls: bool = False  # At the start, at each yield and return, and where an exception leaves.
    points: frozenset[int] = frozenset()


class _Op:
    """An instruction. A jump's `target` is an offset in the original, or `UNWIND`."""

    __slots__ = ("argument", "name", "position", "prefixes", "target")

    def __init__(self, name: str, argument: int = 0, position: Any = _NOWHERE) -> None:
        self.name, self.argument, self.position = name, argument, position
        self.target: int | None = None
        self.prefixes = 0

    @property
    def units(self) -> int:
        return int(self.prefixes + 1 + _CACHES[opcode.opmap[self.name]])


def with_hooks(
    code: CodeType, hooks: Hooks, event: str, tag: str
) -> tuple[CodeType, dict[int, int]]:
    """The copy, and for each instruction its offset there, or that of the hook before it.

    A hook raises `event` with `(tag, place)` and any value. The copy's last constant is `tag`.
    """
    return _Rewriter(code, event, tag).rewrite(hooks)


class _Rewriter:
    def __init__(self, code: CodeType, event: str, tag: str) -> None:
        self._code, self._tag = code, tag
        self._constants = [*code.co_consts, sys.audit, event]
        self._ops: list[_Op] = []
        # For each offset in the original, the index of the first instruction that stands for it.
        self._labels: dict[int, int] = {}

    def rewrite(self, hooks: Hooks) -> tuple[CodeType, dict[int, int]]:
        code, original = self._code, dict(_decode(self._code))
        names = [each.name for each in original.values()]
        setup = next((at + 1 for at, x in enumerate(names) if x in ("RESUME", "GEN_START")), 0)
        body = list(original)[setup]
        unwinds = hooks.calls and not _is_deeply_nested(original)
        # 3.10 yields from inside one instruction. No count is better than a part of it.
        yields = hooks.calls and "YIELD_FROM" not in names
        for offset, op in original.items():
            if offset == body:
                self._begin(hooks, unwinds)
            self._labels[offset] = len(self._ops)
            if offset in hooks.points:
                self._add_point(offset, op.position)
            if op.name == "RETURN_VALUE" and hooks.calls:
                if unwinds and _IS_310:
                    self._ops.append(_Op("POP_BLOCK", 0, op.position))
                self._ops += self._hook(RETURN, op.position, with_value=True)
            elif op.name == "YIELD_VALUE" and yields:
                self._add_yield(op.position)
            self._ops.append(op)
        self._labels[len(code.co_code)] = self._labels[UNWIND] = len(self._ops)
        if unwinds:
            # These tell `handlers.py` that it is no handler of the program's.
            self._ops += [_Op("ROT_TWO"), _Op("ROT_TWO")] if _IS_310 else []
            self._ops += [*self._hook(UNWIND, _NOWHERE, with_value=not _IS_310), _Op("RERAISE", 1)]
        return self._assemble(body if unwinds else None)

    def _begin(self, hooks: Hooks, unwinds: bool) -> None:
        if hooks.enters or hooks.calls:
            # With a line, it would be one more line event for a coverage tool.
            self._ops += self._hook(START if hooks.calls else ENTER, _NOWHERE)
        if unwinds and _IS_310:
            self._ops.append(_Op("SETUP_FINALLY"))
            self._ops[-1].target = UNWIND

    def _add_point(self, offset: int, position: Any) -> None:
        at = len(self._ops)
        while at and self._ops[at - 1].name in _CALLING:
            at -= 1
        self._ops[at:at] = self._hook(offset, position)

    def _add_yield(self, position: Any) -> None:
        send = self._ops[-1] if self._ops and self._ops[-1].name == "SEND" else None
        self._ops += self._hook(YIELD, position)
        if send:
            # `throw` reads where to go on from the instruction before the yield. It never runs.
            again = _Op("SEND", 0, position)
            again.target = send.target
            self._ops += [_Op("JUMP_FORWARD", 1, position), again]

    def _hook(self, place: int, position: Any, with_value: bool = False) -> list[_Op]:
        """A call that leaves the stack as it was. The value is the one on top."""
        first = len(self._code.co_consts)
        self._constants.append((self._tag, place))
        loads = [("LOAD_CONST", each) for each in (first, first + 1, len(self._constants) - 1)]
        if _IS_310 and with_value:
            below = (each for load in loads for each in (load, ("ROT_TWO", 0)))
            steps = [("DUP_TOP", 0), *below, ("CALL_FUNCTION", 3)]
        elif _IS_310:
            steps = [*loads, ("CALL_FUNCTION", 2)]
        elif with_value:
            steps = [("PUSH_NULL", 0), *loads, ("COPY", 5), ("PRECALL", 3), ("CALL", 3)]
        else:
            steps = [("PUSH_NULL", 0), *loads, ("PRECALL", 2), ("CALL", 2)]
        return [_Op(name, argument, position) for name, argument in (*steps, ("POP_TOP", 0))]

    def _assemble(self, guarded_from: int | None) -> tuple[CodeType, dict[int, int]]:
        code, starts = self._code, self._resolve_jumps()
        offsets = {label: 2 * starts[index] for label, index in self._labels.items()}
        content = bytearray()
        for op in self._ops:
            for shift in range(op.prefixes, 0, -1):
                content += bytes((opcode.EXTENDED_ARG, op.argument >> 8 * shift & 255))
            content += bytes((opcode.opmap[op.name], op.argument & 255))
            content += bytes(2 * (op.units - op.prefixes - 1))
        table = _line_table if _IS_310 else _location_table
        parts: dict[str, Any] = {
            "co_code": bytes(content),
            "co_consts": (*self._constants, self._tag),
            "co_stacksize": code.co_stacksize + _EXTRA_STACK,
            "co_linetable": bytes(table(self._ops, code.co_firstlineno)),
        }
        if not _IS_310:
            rows = _handlers(code, guarded_from)
            parts["co_exceptiontable"] = bytes(_exception_table(rows, offsets))
        return code.replace(**parts), offsets

    def _resolve_jumps(self) -> list[int]:
        """Set the arguments of jumps. Returns where each instruction starts, in units."""
        has_grown = True
        while has_grown:
            has_grown = False
            starts = [0, *itertools.accumulate(each.units for each in self._ops)]
            for index, op in enumerate(self._ops):
                if op.target is not None:
                    to = starts[self._labels[op.target]]
                    is_absolute = opcode.opmap[op.name] in opcode.hasjabs
                    op.argument = to if is_absolute else abs(to - starts[index + 1])
                if op.argument >> 8 * (op.prefixes + 1):
                    op.prefixes += 1
                    has_grown = True
        return starts


def _decode(code: Any) -> Iterator[tuple[int, _Op]]:
    content = code.co_code
    if _IS_310:
        lines = {at: line for start, end, line in code.co_lines() for at in range(start, end, 2)}
        positions: list[Any] = [(lines.get(at),) for at in range(0, len(content), 2)]
    else:
        positions = list(code.co_positions())
    start = at = argument = 0
    while at < len(content):
        kind, argument, position = content[at], argument << 8 | content[at + 1], positions[at // 2]
        at += 2 + 2 * _CACHES[kind]
        if kind == opcode.EXTENDED_ARG:
            continue
        op = _Op(opcode.opname[kind], argument, position)
        if kind in opcode.hasjabs:
            op.target = 2 * argument
        elif kind in opcode.hasjrel:
            op.target = at - 2 * argument if "BACKWARD" in op.name else at + 2 * argument
        yield start, op
        start, argument = at, 0


def _is_deeply_nested(ops: dict[int, _Op]) -> bool:
    blocks = [range(at, x.target) for at, x in ops.items() if x.target and "SETUP_" in x.name]
    if len(blocks) <= 2 * _MAX_NESTED_BLOCKS:
        return False
    return any(sum(x.start in each for each in blocks) > _MAX_NESTED_BLOCKS for x in blocks)


def _handlers(code: CodeType, guarded_from: int | None) -> list[instructions.Handler]:
    """The code's handlers. From that offset on, the gaps between them lead to `UNWIND`."""
    rows = instructions.handlers(code)
    if guarded_from is None:
        return rows
    starts = [guarded_from, *(each.end for each in rows)]
    ends = [*(each.start for each in rows), len(code.co_code)]
    gaps = [instructions.Handler(x, y, UNWIND, 1) for x, y in zip(starts, ends, strict=True)]
    return sorted([*rows, *(each for each in gaps if each.start < each.end)])


def _exception_table(rows: list[instructions.Handler], offsets: dict[int, int]) -> Iterator[int]:
    for row in rows:
        start, end, target = (offsets[each] // 2 for each in row[:3])
        mark = 128
        for number in (start, end - start, target, row.stack):
            for shift in range(max(number.bit_length() - 1, 0) // 6, -1, -1):
                yield mark | (64 if shift else 0) | number >> 6 * shift & 63
                mark = 0


def _line_table(ops: list[_Op], last: int) -> Iterator[int]:
    """As CPython 3.10's `Objects/lnotab_notes.txt` describes it."""
    for line, run in itertools.groupby(ops, lambda each: each.position[0]):
        size, step = 2 * sum(each.units for each in run), -128
        if line is not None:
            step, last = line - last, line
            while abs(step) > 127:
                part = 127 if step > 0 else -127
                yield from (0, part & 255)
                step -= part
        while size:
            yield from (min(size, 254), step & 255)
            size, step = max(size - 254, 0), -128 if line is None else 0


def _location_table(ops: list[_Op], last: int) -> Iterator[int]:
    """As CPython 3.11's `Objects/locations.md` describes it, in its long form only."""
    for position, run in itertools.groupby(ops, lambda each: each.position):
        line, end_line, *columns = position
        for units in range(sum(each.units for each in run), 0, -8):
            yield 128 | (15 if line is None else 14) << 3 | min(units, 8) - 1
            if line is None:
                continue
            step, last = line - last, line
            numbers = [-step << 1 | 1 if step < 0 else step << 1, max((end_line or 0) - line, 0)]
            for number in numbers + [0 if each is None else each + 1 for each in columns]:
                while number >= 64:
                    yield 64 | number & 63
                    number >>= 6
                yield number
