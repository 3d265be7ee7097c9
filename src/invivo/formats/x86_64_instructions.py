"""Measures an x86-64 instruction, and rewrites it to run at another address.

It knows only the instructions that do the same anywhere, and direct branches. For the rest, such
as system calls and traps, the answer is None. `decode_call` knows the usual indirect calls too.
"""

import struct
from enum import Enum, auto
from typing import NamedTuple

LONGEST = 15

_PREFIXES = frozenset(b"\x26\x2e\x36\x3e\x64\x65\x66\xf0\xf2\xf3")
_OPERAND_SIZE = 0x66
_NEAR = range(-(1 << 31), 1 << 31)
_REGISTERS = (
    *("rax", "rcx", "rdx", "rbx", "rsp", "rbp", "rsi", "rdi"),
    *(f"r{number}" for number in range(8, 16)),
)

# What follows each opcode, in rows of 16 as in the manuals' tables:
#   .  nothing            m  a ModRM operand     -  not known here
#   b  a byte             B  ModRM and a byte    w  two bytes
#   z  two or four bytes  Z  ModRM and those     v  two, four or eight bytes     a  an address
#   j, J  the distance of a short or near branch
_ONE_BYTE = (
    "mmmmbz--mmmmbz--"
    "mmmmbz--mmmmbz--"
    "mmmmbz--mmmmbz--"
    "mmmmbz--mmmmbz--"
    "----------------"
    "................"
    "---m----zZbB----"
    "jjjjjjjjjjjjjjjj"
    "BZ-Bmmmmmmmm-m-m"
    "..........--.-.."
    "aaaa....bz......"
    "bbbbbbbbvvvvvvvv"
    "BBw.--BZ-.------"
    "mmmm---.mmmmmmmm"
    "jjjj----JJ-j----"
    "-----.mm..--..mm"
)
_AFTER_0F = (
    "-------------m--"
    "mmmmmmmmmmmmmmmm"
    "--------mmmmmmmm"
    "-.--------------"
    "mmmmmmmmmmmmmmmm"
    "mmmmmmmmmmmmmmmm"
    "mmmmmmmmmmmmmmmm"
    "BBBBmmm.----mmmm"
    "JJJJJJJJJJJJJJJJ"
    "mmmmmmmmmmmmmmmm"
    "--.mBm-----mBmmm"
    "mm-m--mmm-Bmmmmm"
    "mmBmBBBm........"
    "mmmmmmmmmmmmmmmm"
    "mmmmmmmmmmmmmmmm"
    "mmmmmmmmmmmmmmm-"
)
# The opcodes that stand for several instructions, with the values of ModRM's `reg` that are known.
_GROUPS = {0x8F: (0,), 0xC6: (0,), 0xC7: (0,), 0xFE: (0, 1), 0xFF: (0, 1, 4, 6)}
# Their `reg` 0 and 1 are `test`, which has an immediate.
_TESTS = {0xF6: "B", 0xF7: "Z"}
# How many bytes follow a VEX or EVEX prefix, and the mask of the opcode map in the first.
_VECTOR_PREFIXES = {0xC5: (1, 0), 0xC4: (2, 0x1F), 0x62: (3, 7)}


class Kind(Enum):
    """How an instruction depends on its address."""

    PLAIN = auto()
    RIP_RELATIVE = auto()
    JUMP = auto()
    CALL = auto()
    CONDITIONAL_JUMP = auto()


class Instruction(NamedTuple):
    """`target` is the address that it branches to or refers to, by a distance at `offset`."""

    address: int
    code: bytes
    kind: Kind = Kind.PLAIN
    target: int = 0
    offset: int = 0

    @property
    def end(self) -> int:
        return self.address + len(self.code)


class Call(NamedTuple):
    """It goes to `register` plus `value`, or with `loads` to the address that is stored there."""

    returns_to: int
    value: int
    register: str = ""
    loads: bool = False


class Relocated(NamedTuple):
    """Code that does what an instruction does, and then jumps to where that would go on.

    `origins` has the address of each of its instructions, and the program counter that it means.
    """

    code: bytes
    origins: dict[int, int]


def decode(code: bytes, address: int) -> Instruction | None:
    """The instruction that `code` starts with."""
    try:
        return _decode(code[:LONGEST], address)
    except IndexError:
        return None


def decode_call(code: bytes, address: int) -> Call | None:
    """None for any other instruction, and for an operand with an index or a prefix."""
    if (direct := decode(code, address)) and direct.kind is Kind.CALL:
        return Call(direct.end, direct.target)
    rex = code[0] if code and code[0] & 0xF0 == 0x40 else 0
    at = 2 if rex else 1
    if len(code) <= at or code[at - 1] != 0xFF or code[at] >> 3 & 7 != 2:
        return None
    mode, base = code[at] >> 6, code[at] & 7
    if (base == 4 and mode != 3) or (size := at + _modrm_size(code, at)) > len(code):
        return None
    end, value = address + size, int.from_bytes(code[at + 1 : size], "little", signed=True)
    if (mode, base) == (0, 5):
        return Call(end, end + value, loads=True)
    return Call(end, value, _REGISTERS[base + 8 * (rex & 1)], loads=mode != 3)


def relocate(instruction: Instruction, address: int) -> Relocated | None:
    """None for a call, whose return address would be wrong, and if an operand is out of reach."""
    code, onwards = instruction.code, [instruction.end]
    if instruction.kind is Kind.CALL:
        return None
    if instruction.kind is Kind.JUMP:
        return Relocated(_jump(address, instruction.target), {address: instruction.address})
    if instruction.kind is Kind.RIP_RELATIVE:
        if (distance := instruction.target - address - len(code)) not in _NEAR:
            return None
        offset = instruction.offset
        code = code[:offset] + struct.pack("<i", distance) + code[offset + 4 :]
    elif instruction.kind is Kind.CONDITIONAL_JUMP:
        # Its short form, which skips the first of two jumps.
        opcode = code[instruction.offset - 1]
        short = opcode - 0x10 if 0x80 <= opcode < 0x90 else opcode
        code = bytes([short, len(_jump(address + 2, instruction.end))])
        onwards.append(instruction.target)
    origins = {address: instruction.address}
    for each in onwards:
        origins[address + len(code)] = each
        code += _jump(address + len(code), each)
    return Relocated(code, origins)


def _jump(address: int, target: int) -> bytes:
    if (distance := target - address - 5) in _NEAR:
        return struct.pack("<Bi", 0xE9, distance)
    return b"\xff\x25\0\0\0\0" + struct.pack("<Q", target % (1 << 64))


def _decode(code: bytes, address: int) -> Instruction | None:
    at = 0
    while code[at] in _PREFIXES:
        at += 1
    has_size_prefix, is_wide = _OPERAND_SIZE in code[:at], code[at] & 0xF8 == 0x48
    if code[at] & 0xF0 == 0x40:
        at += 1
    form, at = _operands(code, at)
    # Processors disagree about a branch with an operand size.
    if form == "-" or (form in "jJ" and has_size_prefix and not is_wide):
        return None
    kind, offset = Kind.PLAIN, at
    if form in "jJ":
        kinds = {0xE8: Kind.CALL, 0xE9: Kind.JUMP, 0xEB: Kind.JUMP}
        kind = kinds.get(code[at - 1], Kind.CONDITIONAL_JUMP)
    elif form in "mBZ":
        if code[at] & 0xC7 == 5:
            kind, offset = Kind.RIP_RELATIVE, at + 1
        at += _modrm_size(code, at)
    word = 2 if has_size_prefix and not is_wide else 4
    sizes = {"b": 1, "B": 1, "j": 1, "w": 2, "J": 4, "a": 8, "z": word, "Z": word}
    at += (8 if is_wide else word) if form == "v" else sizes.get(form, 0)
    if at > len(code):
        return None
    if kind is Kind.PLAIN:
        return Instruction(address, code[:at])
    (distance,) = struct.unpack_from("<b" if form == "j" else "<i", code, offset)
    return Instruction(address, code[:at], kind, address + at + distance, offset)


def _operands(code: bytes, at: int) -> tuple[str, int]:
    """The letter for what follows the opcode at `at`, and where that begins."""
    opcode = code[at]
    if opcode in _VECTOR_PREFIXES:
        size, mask = _VECTOR_PREFIXES[opcode]
        table, at = code[at + 1] & mask if mask else 1, at + size + 1
        form = _AFTER_0F[code[at]] if table == 1 else {2: "m", 3: "B"}.get(table, "-")
        is_vzeroupper = (table, code[at]) == (1, 0x77)
        return form if form in "mB" or is_vzeroupper else "-", at + 1
    if opcode == 0x0F:
        form = {0x38: "m", 0x3A: "B"}.get(code[at + 1], "")
        return (form, at + 3) if form else (_AFTER_0F[code[at + 1]], at + 2)
    if opcode in _GROUPS and code[at + 1] >> 3 & 7 not in _GROUPS[opcode]:
        return "-", at
    if opcode in _TESTS and code[at + 1] >> 3 & 7 < 2:
        return _TESTS[opcode], at + 1
    return _ONE_BYTE[opcode], at + 1


def _modrm_size(code: bytes, at: int) -> int:
    """With the SIB byte and the displacement."""
    mode, base = code[at] >> 6, code[at] & 7
    if mode == 3:
        return 1
    size = 1
    if base == 4:
        size, base = 2, code[at + 1] & 7
    return size + (4 if base == 5 else 0, 1, 4)[mode]
