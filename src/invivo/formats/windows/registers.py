"""The registers in a Windows CONTEXT. Those of x86 have the names of x64's."""

from typing import NamedTuple

from invivo.formats.binary import unpack

Registers = dict[str, int]

# In the order of their numbers in instructions, which CONTEXT and unwind codes share.
GENERAL = ("rax", "rcx", "rdx", "rbx", "rsp", "rbp", "rsi", "rdi", *(f"r{n}" for n in range(8, 16)))
PRESERVED = {"rbx", "rsp", "rbp", "rsi", "rdi", "r12", "r13", "r14", "r15"}
PRESERVED_VECTORS = {f"xmm{n}" for n in range(6, 16)}
_WIDE = ("rax", "rbx", "rcx", "rdx", "rsi", "rdi", "rbp", "rsp")
_VECTORS = tuple(f"xmm{n}" for n in range(16))


class RegisterPart(NamedTuple):
    """The `size` bytes of a register from its byte `start` on."""

    name: str
    size: int
    start: int = 0

    def bytes_in(self, registers: Registers) -> bytes | None:
        if (whole := registers.get(self.name)) is None:
            return None
        return whole.to_bytes(16, "little")[self.start : self.start + self.size]


# By CodeView's numbers, which come in runs.
CODEVIEW = {
    number: part
    for first, names, size, starts in (
        (1, GENERAL[:4], 1, [0]),
        (5, GENERAL[:4], 1, [1]),
        (9, GENERAL[:8], 2, [0]),
        (17, GENERAL[:8], 4, [0]),
        (154, _VECTORS[:8], 16, [0]),
        (162, _VECTORS[:8], 4, [0, 4, 8, 12]),
        (194, _VECTORS[:8], 8, [0]),
        (202, _VECTORS[:8], 8, [8]),
        (252, _VECTORS[8:], 16, [0]),
        (260, _VECTORS[8:], 4, [0, 4, 8, 12]),
        (292, _VECTORS[8:], 8, [0]),
        (300, _VECTORS[8:], 8, [8]),
        (324, _WIDE[4:], 1, [0]),
        (328, _WIDE + GENERAL[8:], 8, [0]),
        (344, GENERAL[8:], 1, [0]),
        (352, GENERAL[8:], 2, [0]),
        (360, GENERAL[8:], 4, [0]),
        # A CONTEXT has only the lower half of a YMM register.
        (368, _VECTORS, 16, [0]),
    )
    for number, part in enumerate((RegisterPart(x, size, y) for x in names for y in starts), first)
}
# The size of a CONTEXT, where its flags are, and those that ask for all but the debug registers.
CONTEXTS = {4: (716, 0, 0x10027), 8: (1232, 48, 0x10000F)}
_X86 = "rdi", "rsi", "rbx", "rdx", "rcx", "rax", "rbp", "rip", "cs", "flags", "rsp", "ss"
_DEBUG = "dr0", "dr1", "dr2", "dr3", "dr6", "dr7"
_PLACES = {
    4: {name: (156 + 4 * n, 4) for n, name in enumerate(_X86)}
    | {name: (4 + 4 * n, 4) for n, name in enumerate(_DEBUG)}
    | {f"xmm{n}": (364 + 16 * n, 16) for n in range(8)}
    | {"st0": (236, 10)},
    8: {name: (72 + 8 * n, 8) for n, name in enumerate((*_DEBUG, *GENERAL, "rip"))}
    | {f"xmm{n}": (416 + 16 * n, 16) for n in range(16)}
    | {"cs": (56, 2), "ss": (66, 2), "flags": (68, 4)},
}


def from_context(context: bytes, pointer_size: int) -> Registers:
    places = _PLACES[pointer_size]
    # Only what follows these is optional.
    unpack("Q", context, max(places["rsp"], places["rip"])[0])
    stored = ((name, context[at : at + size], size) for name, (at, size) in places.items())
    return {name: int.from_bytes(x, "little") for name, x, size in stored if len(x) == size}


def to_context(registers: Registers, pointer_size: int) -> bytes:
    size, at, flags = CONTEXTS[pointer_size]
    context = bytearray(size)
    context[at : at + 4] = flags.to_bytes(4, "little")
    for name, (at, size) in _PLACES[pointer_size].items():
        context[at : at + size] = registers.get(name, 0).to_bytes(size, "little")
    return bytes(context)


def place_of(register: str, pointer_size: int) -> tuple[int, int]:
    """Return a register's offset and size in a CONTEXT."""
    return _PLACES[pointer_size][register]
