"""What differs between processors: the roles of registers, and hardware watchpoints."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace

Registers = Mapping[str, int]


@dataclass(frozen=True)
class Arch:
    """One processor. Code outside this package and the ports names no register, but asks here."""

    pointer_size: int
    pc_register: str
    sp_register: str
    frame_register: str
    thread_register: str
    # A regular expression for the names of its general registers.
    register_pattern: str
    vector_registers: tuple[str, ...]
    watchpoints: int

    def pc(self, registers: Registers) -> int:
        return registers[self.pc_register]

    def sp(self, registers: Registers) -> int:
        return registers[self.sp_register]

    def thread_pointer(self, registers: Registers) -> int:
        """Where ELF's thread-local variables are counted from, or 0 if that is not known."""
        return registers.get(self.thread_register, 0)

    def at_last_write(self, registers: Registers) -> dict[str, int]:
        """A watchpoint stops a thread after the write, which can be on the next line already."""
        return {**registers, self.pc_register: self.pc(registers) - 1}

    def watch_spans(self, address: int, size: int) -> Iterator[tuple[int, int]]:
        """Split memory into what one watchpoint covers: a word or less, aligned to its size."""
        end = address + size
        while address < end:
            length = self.pointer_size
            while address % length or address + length > end:
                length //= 2
            yield address, length
            address += length


_XMM = tuple(f"xmm{number}" for number in range(16))
X86_64 = Arch(8, "rip", "rsp", "rbp", "fs_base", "r[a-z]{2}|r[0-9]{1,2}", _XMM, watchpoints=4)
# Its registers go by the names of x86-64's.
X86 = replace(X86_64, pointer_size=4, thread_register="gs_base")


def x86_of(pointer_size: int) -> Arch:
    return X86_64 if pointer_size == 8 else X86
