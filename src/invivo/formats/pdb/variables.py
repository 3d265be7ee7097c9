"""Where the locals of one scope are, at one place in a function's code."""

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field
from enum import IntEnum
from typing import NamedTuple

from invivo.formats.binary import text_at, unpack
from invivo.formats.pdb.globals import Global, Locate, Role, parse
from invivo.formats.windows.registers import CODEVIEW, PRESERVED, PRESERVED_VECTORS


class Record(IntEnum):
    """The kind of a record that declares a variable, or that locates the last one declared."""

    IN_REGISTER = 0x1106
    FRAME_RELATIVE = 0x110B
    REGISTER_RELATIVE = 0x1111
    LOCAL = 0x113E
    RANGE_IN_REGISTER = 0x1141
    RANGE_IN_FRAME = 0x1142
    RANGE_OF_A_PART = 0x1143
    ALWAYS_IN_FRAME = 0x1144
    RANGE_RELATIVE = 0x1145
    FILE_STATIC = 0x1153
    FRAME_INDIRECT = 0x1170
    REGISTER_INDIRECT = 0x1171
    RANGE_INDIRECT = 0x1177


# A register that is made up: where the frame of a function starts.
VIRTUAL_FRAME = 30006
EBP = 22
# Where each record with a range has that.
RANGES_AT: dict[int, int] = {Record.RANGE_IN_REGISTER: 4, Record.RANGE_IN_FRAME: 4}
RANGES_AT |= {Record.RANGE_OF_A_PART: 8, Record.RANGE_RELATIVE: 8, Record.RANGE_INDIRECT: 12}
_IS_PARAMETER, _IS_GLOBAL_OR_STATIC = 0x1, 0x600
# Stands for the register of the function's frame, which MSVC names only after the variables.
_FRAME = -1


class Place(NamedTuple):
    """A `register`, or the memory at an `offset` from it.

    With `then`, that memory has a pointer, and the place is so far past where it points. A frame's
    register counts with the value that it has after the prologue, unless the place `is_momentary`.
    """

    register: int
    offset: int | None = None
    then: int | None = None
    is_momentary: bool = False


class Variable(NamedTuple):
    """A local: in one `place`, in `pieces` by their offsets in it, `fixed` like a global, or lost.

    `is_in_its_slot` says that no range has it, so that `place` is only the memory reserved for it.
    `namesakes` counts the other variables of its name and scope that it may be mistaken for.
    `incoming` is a parameter's first place, which may be where the caller has put it. With a
    `member`, the variable is only that part of the object.
    """

    name: str
    type: int
    place: Place | None = None
    pieces: tuple[tuple[int, Place], ...] = ()
    fixed: Global | None = None
    is_parameter: bool | None = None  # Only the newer records say.
    is_in_its_slot: bool = False
    namesakes: int = 0
    incoming: Place | None = None
    member: str = ""


class Frame(NamedTuple):
    """What holds for all variables of a function.

    It counts them from the registers `locals` and `parameters`. It `has_ranges` if it has the newer
    records, and the `first_range` on the stack begins at that offset.
    """

    locals: int
    parameters: int
    is_optimised: bool
    has_ranges: bool
    first_range: int | None


@dataclass
class _Local:
    variable: Variable
    places: list[Place] = field(default_factory=list)
    pieces: dict[int, Place] = field(default_factory=dict)
    slot: Place | None = None
    first: Place | None = None

    def placed(self, frame: Frame, has_virtual_frame: bool) -> Variable:
        def based(place: Place) -> Place:
            if place.register == _FRAME:
                base = frame.parameters if self.variable.is_parameter else frame.locals
                return place._replace(register=base)
            if place.register == VIRTUAL_FRAME and not has_virtual_frame:
                return place._replace(register=frame.locals)
            return place

        if self.places:
            # Memory outlasts a call, and most registers do not.
            best = max(reversed(self.places), key=_lasts)
            return self.variable._replace(place=based(best))
        pieces = tuple((at, based(each)) for at, each in sorted(self.pieces.items()))
        if self.slot:
            return self.variable._replace(
                place=based(self.slot), pieces=pieces, is_in_its_slot=True
            )
        is_incoming = self.variable.is_parameter and self.first and self.first.register == _FRAME
        incoming = based(self.first) if self.first and is_incoming else None
        return self.variable._replace(pieces=pieces, incoming=incoming)


class ScopeReader:
    """Takes the records of one scope in order. `covers` tests the range at an offset of one."""

    def __init__(
        self, locate: Locate, covers: Callable[[bytes, int], bool], is_by_msvc: bool
    ) -> None:
        self._locate, self._covers, self._is_by_msvc = locate, covers, is_by_msvc
        self._locals: list[_Local] = []
        self._owner: _Local | None = None

    def add(self, kind: int, data: bytes) -> None:
        if kind in RANGES_AT:
            if self._owner and self._owner.first is None:
                is_in_frame = kind == Record.RANGE_IN_FRAME
                self._owner.first = Place(_FRAME, unpack("i", data)[0]) if is_in_frame else Place(0)
            if self._owner and self._covers(data, RANGES_AT[kind]):
                _add_range(self._owner, kind, data, self._is_by_msvc)
        elif kind == Record.ALWAYS_IN_FRAME:
            if self._owner:
                self._owner.slot = Place(_FRAME, unpack("i", data)[0])
        elif kind == Record.LOCAL:
            number, flags = unpack("IH", data)
            is_parameter = bool(flags & _IS_PARAMETER)
            self._owner = _Local(Variable(text_at(data, 6)[0], number, is_parameter=is_parameter))
            # A global that is in a register for a while is still read from its memory.
            if not flags & _IS_GLOBAL_OR_STATIC:
                self._locals.append(self._owner)
        elif kind == Record.FILE_STATIC:
            self._owner = None
        elif variable := self._without_ranges(kind, data):
            self._owner = None
            self._locals.append(_Local(variable))

    def variables(self, frame: Frame, pointer_size: int) -> list[Variable]:
        """One variable for each name."""
        found = [each.placed(frame, pointer_size == 4) for each in self._locals]
        if frame.is_optimised and not self._is_by_msvc:
            # clang calls a variable a constant if it is one anywhere, as a sum is before its loop.
            found = [_lost(x) if x.fixed and x.fixed.role is Role.CONSTANT else x for x in found]
        if frame.has_ranges:
            # MSVC repeats each slot in the older form, those of inlined calls too.
            found = [x for x in found if not _is_a_plain_slot(x)]
        counts = Counter(each.name for each in found if each.name)
        if len(counts) == len(found):
            return found
        # Optimised code has no blocks, so a name can be declared many times in one scope.
        best: dict[object, Variable] = {}
        for position, each in enumerate(found):
            key = each.name or position
            if key not in best or _rank(each) >= _rank(best[key]):
                best[key] = each._replace(namesakes=max(counts[each.name] - 1, 0))
        return list(best.values())

    def _without_ranges(self, kind: int, data: bytes) -> Variable | None:
        match kind:
            case Record.REGISTER_RELATIVE:
                offset, number, register = unpack("iIH", data)
                place, at = Place(register, offset), 10
            case Record.FRAME_RELATIVE:
                offset, number = unpack("iI", data)
                place, at = Place(EBP, offset), 8
            case Record.REGISTER_INDIRECT:
                offset, number, then, register = unpack("iIiH", data)
                place, at = Place(register, offset, then), 14
            case Record.FRAME_INDIRECT:
                offset, number, then = unpack("iIi", data)
                place, at = Place(EBP, offset, then), 12
            case Record.IN_REGISTER:
                number, register = unpack("IH", data)
                place, at = Place(register), 6
            case _:
                fixed = parse(kind, data, self._locate)
                is_value = fixed and fixed.name and fixed.role is not Role.TYPEDEF
                return Variable(fixed.name, fixed.type, fixed=fixed) if fixed and is_value else None
        is_a_slot = place.offset is not None and place.then is None
        return Variable(text_at(data, at)[0], number, place, is_in_its_slot=is_a_slot)


def _add_range(local: _Local, kind: int, data: bytes, is_by_msvc: bool) -> None:
    if kind == Record.RANGE_IN_FRAME:
        local.places.append(Place(_FRAME, unpack("i", data)[0]))
        return
    register, flags = unpack("HH", data)
    if kind in (Record.RANGE_IN_REGISTER, Record.RANGE_OF_A_PART):
        if flags & 1:
            # The register has it only if the program came here by some of the paths.
            return
        place = Place(register)
        at = unpack("I", data, 4)[0] & 0xFFF if kind == Record.RANGE_OF_A_PART else None
    else:
        then = unpack("i", data, 8)[0] if kind == Record.RANGE_INDIRECT else None
        is_momentary = is_by_msvc and register != VIRTUAL_FRAME
        place = Place(register, unpack("i", data, 4)[0], then, is_momentary)
        at = flags >> 4 if flags & 1 else None
    if at is None:
        local.places.append(place)
    else:
        local.pieces[at] = max(place, local.pieces.get(at, place), key=_lasts)


def _lasts(place: Place) -> tuple[bool, bool]:
    """How likely a place is to be known in a frame that has made a call."""
    register = CODEVIEW.get(place.register)
    is_preserved = register is None or register.name in PRESERVED | PRESERVED_VECTORS
    return is_preserved, place.offset is not None


def _lost(variable: Variable) -> Variable:
    return Variable(variable.name, variable.type, is_parameter=False)


def _is_a_plain_slot(variable: Variable) -> bool:
    place = variable.place
    return variable.is_parameter is None and place is not None and place.then is None


def _rank(variable: Variable) -> tuple[bool, bool]:
    is_somewhere = bool(variable.place or variable.pieces or variable.fixed)
    return is_somewhere and not variable.is_in_its_slot, is_somewhere
