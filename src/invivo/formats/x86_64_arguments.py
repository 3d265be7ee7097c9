"""The arguments of an x64 call that has not returned, from the instructions that set them.

The callee has reused their registers. But its caller copies them from registers that calls
preserve, or from its frame, and those still have their values.
"""

from collections.abc import Collection, Mapping

from invivo.formats.binary import Read
from invivo.formats.windows.registers import GENERAL
from invivo.formats.x86_64_instructions import LONGEST, Instruction, Kind, decode, decode_call

_STORE, _LOAD, _LEA, _TEST, _XORS = 0x89, 0x8B, 0x8D, 0x85, (0x31, 0x33)
_MOVZX, _SETE, _SETNE, _MOVE_NUMBER = 0x0FB6, 0x0F94, 0x0F95, 0xB8
_STORES = 0x88, 0x89, 0xC6, 0xC7
_INT3 = 0xCC
_BRANCHES = Kind.JUMP, Kind.CONDITIONAL_JUMP


def registers_at_call(
    function: range, returns_to: int, preserved: Mapping[str, int], read: Read
) -> dict[str, int]:
    """The registers that are sure to have had these values. `preserved` are the caller's now."""
    instructions = _instructions(read(function.start, len(function)), function.start)
    before = [each for each in instructions if each.end <= returns_to]
    if not before or before[-1].end != returns_to:
        return {}
    # What comes before the target of a jump need not have run.
    joins = [x.target for x in instructions if x.kind in _BRANCHES and x.target < returns_to]
    start = max(joins, default=function.start)
    machine = _Machine(preserved, read)
    for each in before[:-1]:
        if each.address >= start:
            machine.run(each)
    return machine.known


def _instructions(code: bytes, start: int) -> list[Instruction]:
    """All of them or none, since any could be a jump."""
    found, at = [], 0
    while at < len(code):
        rest, address = code[at : at + LONGEST], start + at
        if call := decode_call(rest, address):
            found.append(Instruction(address, rest[: call.returns_to - address], Kind.CALL))
        elif each := Instruction(address, rest[:1]) if rest[0] == _INT3 else decode(rest, address):
            found.append(each)
        else:
            return []
        at += len(found[-1].code)
    return found


class _Machine:
    """Follows moves. Any other instruction could change anything, so it starts again there."""

    def __init__(self, preserved: Mapping[str, int], read: Read) -> None:
        self._preserved, self._read = preserved, read
        self.known = dict(preserved)
        self._is_zero: bool | None = None

    def run(self, instruction: Instruction) -> None:
        written = self._effect(instruction)
        # A preserved register had another value before, so what was made of it is wrong.
        if written is None or not self._preserved.keys().isdisjoint(written):
            self.known, self._is_zero = dict(self._preserved), None

    def _effect(self, instruction: Instruction) -> Collection[str] | None:
        """The registers that it writes, or None if it is not understood."""
        code = instruction.code
        rex, code = (code[0], code[1:]) if code[0] & 0xF0 == 0x40 else (0, code)
        length = 2 if code[0] == 0x0F else 1
        opcode, code = int.from_bytes(code[:length]), code[length:]
        size = 8 if rex & 8 else 4
        if opcode & ~7 == _MOVE_NUMBER:
            return self._set(
                GENERAL[opcode & 7 | (rex & 1) << 3], int.from_bytes(code, "little"), 8
            )
        if not code:
            return None
        named = GENERAL[code[0] >> 3 & 7 | (rex & 4) << 1]
        other = GENERAL[code[0] & 7 | (rex & 1) << 3] if code[0] >> 6 == 3 else ""
        # Without a prefix, these numbers mean the second byte of another register.
        if opcode > 0xFF and other in GENERAL[4:8] and not rex:
            return None
        if opcode in _STORES and not other:
            return ()
        if opcode == _STORE:
            return self._set(other, self.known.get(named), size)
        if opcode in (_LOAD, _MOVZX):
            size = 1 if opcode == _MOVZX else size
            value = self.known.get(other) if other else self._load(instruction, rex, code, size)
            return self._set(named, value, size)
        if opcode == _LEA:
            return self._set(named, self._address(instruction, rex, code), size)
        if opcode in _XORS and named == other:
            self._is_zero = True
            return self._set(named, 0, size)
        if opcode == _TEST and named == other:
            value = self.known.get(named)
            self._is_zero = None if value is None else value % (1 << 8 * size) == 0
            return ()
        if opcode in (_SETE, _SETNE) and other:
            # Only its lowest byte is meant afterwards.
            is_set = None if self._is_zero is None else self._is_zero == (opcode == _SETE)
            return self._set(other, is_set, 1)
        return None

    def _set(self, register: str, value: int | None, size: int) -> Collection[str]:
        self.known.pop(register, None)
        if value is not None:
            self.known[register] = value % (1 << 8 * size)
        return (register,)

    def _load(self, instruction: Instruction, rex: int, operand: bytes, size: int) -> int | None:
        address = self._address(instruction, rex, operand)
        data = b"" if address is None else self._read(address, size)
        return int.from_bytes(data, "little") if len(data) == size else None

    def _address(self, instruction: Instruction, rex: int, operand: bytes) -> int | None:
        if instruction.kind is Kind.RIP_RELATIVE:
            return instruction.target
        base, distance = operand[0] & 7, operand[1:]
        if base == 4:
            if distance[:1] != b"\x24" or rex & 2:
                return None
            distance = distance[1:]
        start = self.known.get(GENERAL[base | (rex & 1) << 3])
        return None if start is None else start + int.from_bytes(distance, "little", signed=True)
