"""Decides a probe's compiled `when` at the hit, from the thread's registers and memory.

The data is a tree of `[operation, *arguments]`, which `engines/gdb/inside/conditions/` makes.
It has no types: the compiler has put in each conversion. Each node becomes a closure, once.
"""

import operator
import struct
from collections.abc import Callable
from typing import Any, Protocol

# The interpreter takes a longer container for garbage.
_LARGEST_PLAUSIBLE = 1 << 36
_LONGEST_TEXT = 1 << 16
_TEXT_STEP = 256
_FLOATS = {4: struct.Struct("<f"), 8: struct.Struct("<d")}


class Undecided(Exception):  # noqa: N818
    """The condition cannot be decided here, so the server must evaluate it."""


class Thread(Protocol):
    """A thread that is stopped at a breakpoint."""

    def register(self, name: str) -> int: ...

    def read(self, address: int, size: int) -> bytes:
        """Returns fewer bytes where memory is unreadable."""


Step = Callable[[Thread], Any]
# A container's first address and its number of items.
_Span = tuple[int, int]


def load(data: Any) -> Callable[[Thread], bool]:
    """The condition as a function, which raises `Undecided` where evaluating it would fail."""
    root = _build(data)

    def holds(thread: Thread) -> bool:
        try:
            return bool(root(thread))
        except ArithmeticError:
            raise Undecided from None

    return holds


def _build(node: list[Any]) -> Step:
    name, *given = node
    arguments = [_build(each) if isinstance(each, list) else each for each in given]
    if name in _BUILDERS:
        return _BUILDERS[name](*arguments)
    apply, (left, right) = _OPERATORS[name], arguments
    return lambda thread: apply(left(thread), right(thread))


def _read(thread: Thread, address: int, size: int) -> bytes:
    if not 0 <= address < 1 << 63 or len(data := thread.read(address, size)) < size:
        raise Undecided
    return data


def _undecided(thread: Thread) -> bool:
    raise Undecided


def _integer_at(address: Step, size: int, signed: bool) -> Step:
    def step(thread: Thread) -> int:
        return int.from_bytes(_read(thread, address(thread), size), "little", signed=signed)

    return step


def _wrap(number: Step, bits: int, signed: bool) -> Step:
    mask = (1 << bits) - 1
    if not signed:
        return lambda thread: number(thread) & mask
    half = 1 << bits - 1
    return lambda thread: (number(thread) + half & mask) - half


def _float_from_bits(bits: Step, size: int) -> Step:
    unpack = _FLOATS[size].unpack
    return lambda thread: unpack(bits(thread).to_bytes(size, "little"))[0]


def _round(number: Step, size: int) -> Step:
    form = _FLOATS[size]

    def step(thread: Thread) -> float:
        exact = number(thread)
        # Such an integer would be rounded twice on its way to a `float`.
        if size == 4 and isinstance(exact, int) and float(exact) != exact:
            raise Undecided
        return float(form.unpack(form.pack(exact))[0])

    return step


def _truncate(number: Step) -> Step:
    def step(thread: Thread) -> int:
        if not abs(exact := number(thread)) < 1 << 63:
            raise Undecided
        return int(exact)

    return step


def _below(number: Step, limit: Step) -> Step:
    """An index or the count of a shift, which must be in range."""

    def step(thread: Thread) -> int:
        found: int = number(thread)
        if not 0 <= found < limit(thread):
            raise Undecided
        return found

    return step


def _within(number: Step, start: int, stop: int) -> Step:
    """A result that must fit its type without wrapping."""

    def step(thread: Thread) -> int:
        found: int = number(thread)
        if not start <= found < stop:
            raise Undecided
        return found

    return step


def _divide(left: int, right: int) -> int:
    quotient = abs(left) // abs(right)
    return quotient if (left < 0) == (right < 0) else -quotient


def _checked_span(thread: Thread, first: int, length: int, unit: int) -> _Span:
    if not 0 <= length <= _LARGEST_PLAUSIBLE:
        raise Undecided
    if length and unit:
        _read(thread, first, 1)
        _read(thread, first + length * unit - 1, 1)
    return first, length


def _span(first: Step, length: Step, unit: int) -> Step:
    return lambda thread: _checked_span(thread, first(thread), length(thread), unit)


def _vector(first: Step, finish: Step, limit: Step, unit: int) -> Step:
    def step(thread: Thread) -> _Span:
        start, end, room = first(thread), finish(thread), limit(thread)
        length, rest = divmod(end - start, unit)
        if rest or not start <= end <= room or (room and not start):
            raise Undecided
        return _checked_span(thread, start, length, unit)

    return step


def _item(span: Step, index: Step, unit: int, from_end: bool) -> Step:
    def step(thread: Thread) -> int:
        first, length = span(thread)
        if not 0 <= (position := index(thread)) < length:
            raise Undecided
        return int(first + (length - 1 - position if from_end else position) * unit)

    return step


def _content(span: Step) -> Step:
    def step(thread: Thread) -> bytes:
        first, length = span(thread)
        if length > _LONGEST_TEXT:
            raise Undecided
        return _read(thread, first, length) if length else b""

    return step


def _c_string(address: Step, capacity: int | None) -> Step:
    def step(thread: Thread) -> bytes:
        start, text = address(thread), b""
        while len(text) != capacity:
            if len(text) > _LONGEST_TEXT:
                raise Undecided
            # Stay inside one page: the next may not be mapped.
            size = _TEXT_STEP - (start + len(text)) % _TEXT_STEP
            size = min(size, capacity - len(text)) if capacity else size
            part, end, _rest = _read(thread, start + len(text), size).partition(b"\0")
            text += part
            if end:
                break
        return text

    return step


def _constant(value: object) -> Step:
    return lambda thread: value


_OPERATORS: dict[str, Callable[[Any, Any], Any]] = {
    "+": operator.add,
    "-": operator.sub,
    "*": operator.mul,
    "/": operator.truediv,
    "quotient": _divide,
    "%": lambda left, right: left - right * _divide(left, right),
    "<<": operator.lshift,
    ">>": operator.rshift,
    "&": operator.and_,
    "|": operator.or_,
    "^": operator.xor,
    "==": operator.eq,
    "!=": operator.ne,
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
    "contains": operator.contains,
    "strcmp": lambda left, right: (left > right) - (left < right),
}
_BUILDERS: dict[str, Callable[..., Step]] = {
    "undecided": lambda: _undecided,
    "number": _constant,
    "text": lambda digits: _constant(bytes.fromhex(digits)),
    "register": lambda name: lambda thread: thread.register(name),
    "integer_at": _integer_at,
    "wrap": _wrap,
    "float_from_bits": _float_from_bits,
    "round": _round,
    "truncate": _truncate,
    "below": _below,
    "within": _within,
    "!": lambda operand: lambda thread: not operand(thread),
    "&&": lambda left, right: lambda thread: bool(left(thread) and right(thread)),
    "||": lambda left, right: lambda thread: bool(left(thread) or right(thread)),
    "?": lambda test, then, other: lambda thread: (then if test(thread) else other)(thread),
    "after": lambda check, result: lambda thread: (check(thread), result(thread))[1],
    "array": lambda first, length: lambda thread: (first(thread), length),
    "span": _span,
    "vector": _vector,
    "length": lambda span: lambda thread: span(thread)[1],
    "item": _item,
    "content": _content,
    "c_string": _c_string,
    "size": lambda text: lambda thread: len(text(thread)),
    "strlen": lambda text: lambda thread: len(text(thread).partition(b"\0")[0]),
}
