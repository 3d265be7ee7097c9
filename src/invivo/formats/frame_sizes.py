"""How far rsp is below rbp at an instruction, from a function's listing in Intel syntax."""

import math
import re
from collections.abc import Sequence
from typing import NamedTuple

_WORD = 8
_PREFIXES = re.compile(r"^(?:(?:notrack|bnd|addr32|data16|cs|ds|rex\S*|repz?|lock) +)+")
_NUMBER = re.compile(r"0x[0-9a-f]+")
_OFFSET = re.compile(r"\[(rsp|rbp)([-+]0x[0-9a-f]+)?\]")
_ENDS = {"ret", "ud2", "hlt", "leave"}
_READS_ONLY = {"cmp", "test"}
# A loop that moves rsp would otherwise be followed for ever.
_MAX_VISITS = 4


class Instruction(NamedTuple):
    """One line of a listing."""

    address: int
    name: str
    operands: tuple[str, ...]

    @classmethod
    def parse(cls, address: int, text: str) -> "Instruction":
        name, _, rest = _PREFIXES.sub("", text).partition(" ")
        operands = re.split(r" *[#<]", rest.strip(), maxsplit=1)[0]
        return cls(address, name, tuple(operands.split(",")))

    @property
    def is_a_jump(self) -> bool:
        return self.name.startswith(("j", "loop"))

    @property
    def target(self) -> int | None:
        """Where a jump leads, unless that is computed."""
        return _number(self.operands[0])


class Size(NamedTuple):
    """The bounds of rbp - rsp. They differ after a realignment, and `alloca` leaves no `most`."""

    least: int
    most: float

    def plus(self, size: int) -> "Size":
        return Size(max(self.least + size, 0), max(self.most + size, 0))

    def including(self, other: "Size") -> "Size":
        return Size(min(self.least, other.least), max(self.most, other.most))


_UNKNOWN = Size(0, math.inf)


def frame_size(listing: Sequence[Instruction], pc: int) -> Size | None:
    """The size of the frame that resumes at `pc`. None if the function sets up no frame pointer."""
    flow = _Flow(listing)
    flow.follow_all()
    earlier = [at for at, each in enumerate(listing) if 0 < pc - each.address < 16]
    # What follows a call that never returns is other code, or none.
    if earlier and listing[earlier[-1]].name in ("call", "syscall"):
        return flow.sizes.get(earlier[-1])
    return flow.sizes.get(flow.index.get(pc, -1))


class _Flow:
    """Follows every path through a function. `sizes` has the size before each instruction."""

    def __init__(self, listing: Sequence[Instruction]) -> None:
        self._listing = listing
        self._visits = [0] * len(listing)
        self.index = {each.address: at for at, each in enumerate(listing)}
        self.sizes: dict[int, Size] = {}
        self._prologues = set(filter(self._sets_up_the_frame, range(len(listing))))

    def follow_all(self) -> None:
        for at in self._prologues:
            self._follow(at + 1, Size(0, 0))
        # No jump names the cases of a `switch` or the handlers of exceptions.
        if (body := self._size_in_the_body()) is not None:
            for at, each in enumerate(self._listing):
                if at not in self.sizes and not _is_padding(each):
                    self._follow(at, body)

    def _sets_up_the_frame(self, at: int) -> bool:
        if self._listing[at][1:] != ("mov", ("rbp", "rsp")):
            return False
        before = (self._listing[each] for each in reversed(range(at)))
        moves = (each for each in before if each.name == "push" or each.operands[0] == "rsp")
        return next((each[1:] for each in moves), None) == ("push", ("rbp",))

    def _size_in_the_body(self) -> Size | None:
        found = [(self._listing[at], size) for at, size in self.sizes.items()]
        sizes = [size for each, size in found if each.is_a_jump and each.target is None]
        if calls := [size for each, size in found if each.name == "call"]:
            # The larger ones have pushed arguments, which a handler finds removed.
            sizes += [min(calls), *(each for each in calls if each.least != each.most)]
        if not sizes:
            return None
        return Size(min(each.least for each in sizes), max(each.most for each in sizes))

    def _follow(self, start: int, size: Size) -> None:
        pending = [(start, size)]
        while pending:
            at, size = pending.pop()
            if at >= len(self._listing) or at in self._prologues:
                continue
            if (known := self.sizes.get(at)) is not None:
                if (size := size.including(known)) == known:
                    continue
                self._visits[at] += 1
                if self._visits[at] > _MAX_VISITS:
                    size = Size(size.least if size.least == known.least else 0, math.inf)
            self.sizes[at] = size
            pending += self._successors(at, size)

    def _successors(self, at: int, size: Size) -> list[tuple[int, Size]]:
        each = self._listing[at]
        if each.name in _ENDS or each[1:] == ("pop", ("rbp",)):
            return []
        if probing := self._probing_loop(at):
            end, probed = probing
            self.sizes |= dict.fromkeys(range(at + 1, end), Size(size.least, size.most + probed))
            return [(end, size.plus(probed))]
        following = [] if each.name == "jmp" else [(at + 1, _after(each, size))]
        if each.is_a_jump and each.target in self.index:
            following.append((self.index[each.target], size))
        return following

    def _probing_loop(self, at: int) -> tuple[int, int] | None:
        """The end and the size of a loop that touches each page of a large frame, down to r11."""
        lines = self._listing[at : at + 6]
        if lines[0].operands[0] != "r11" or len(lines) < 6:
            return None
        match [line[1:] for line in lines[:2]]:
            case [("lea", (_, place)), _] if (found := _OFFSET.match(place)) and found[1] == "rsp":
                first, size = 1, -int(found[2] or "0", 16)
            case [("mov", (_, "rsp")), ("sub", ("r11", amount))] if _NUMBER.match(amount):
                first, size = 2, int(amount, 16)
            case _:
                return None
        step, _touch, compare, jump = lines[first : first + 4]
        is_a_loop = step.name == "sub" and jump.name == "jne" and jump.target == step.address
        return (
            (at + first + 4, size) if is_a_loop and {*compare.operands} == {"rsp", "r11"} else None
        )


def _after(instruction: Instruction, size: Size) -> Size:
    name, operands = instruction[1:]
    if name in ("push", "pushf", "pop", "popf") and operands != ("rsp",):
        return size.plus(_WORD if name.startswith("push") else -_WORD)
    if name in _READS_ONLY or "rsp" not in (operands if name == "xchg" else operands[:1]):
        return size
    source = operands[-1]
    amount = _number(source)
    if name in ("sub", "add") and amount is not None:
        return size.plus(amount if name == "sub" else -amount)
    if name == "sub":
        return Size(size.least, math.inf)
    if name == "and" and amount is not None and amount < 0:
        return Size(size.least, size.most + max(-amount - _WORD, 0))
    if name == "lea" and (found := _OFFSET.fullmatch(source)):
        return (size if found[1] == "rsp" else Size(0, 0)).plus(-int(found[2] or "0", 16))
    return Size(0, 0) if (name, source) == ("mov", "rbp") else _UNKNOWN


def _is_padding(instruction: Instruction) -> bool:
    return instruction.name in ("nop", "int3") or instruction[1:] == ("xchg", ("ax", "ax"))


def _number(operand: str) -> int | None:
    if not _NUMBER.fullmatch(operand):
        return None
    number = int(operand, 16)
    return number - (1 << 64) if number >> 63 else number
