"""Makes an untraced program stop itself as it enters a function, so that a debugger can attach."""

import asyncio
import struct
from collections.abc import Mapping, Sequence
from contextlib import closing, suppress

from invivo.core.errors import InvivoError
from invivo.formats.x86_64 import PAGE
from invivo.targets.native.linux import procfs
from invivo.targets.native.linux.process import LiveProcess
from invivo.targets.native.symbols.gdb.modules import Modules

_POLL_S = 0.02
_CALL, _JUMP, _BRANCH_SIZE = b"\xe8", b"\xe9", 5
# push rax, rcx, rsi, rdi, r11; gettid; tkill(tid, SIGSTOP)
_STOP = bytes.fromhex("50 51 56 57 4153 b8ba000000 0f05 89c7 be13000000 b8c8000000 0f05")
# pop them; ret
_RETURN = bytes.fromhex("415b 5f 5e 59 58 c3")
# cmp eax, imm8; je rel8
_COMPARE, _IF_EQUAL = b"\x83\xf8", b"\x74"
# How a Go function begins: cmp rsp, [r14+16]; jbe rel32
_STACK_CHECK, _STACK_CHECK_SIZE = bytes.fromhex("493b6610 0f86"), 10
_TWO_BYTE_NOP = b"\x66\x90"


class SelfStop:
    """A jump at the start of each function, to code in the padding behind the program's own."""

    def __init__(self, pid: int, padding: int, functions: Mapping[int, Sequence[int]]) -> None:
        self._pid = pid
        self._stopped_at = padding + len(_STOP)
        self._originals: dict[int, bytes] = {}
        self._auxv = procfs.read(pid, "auxv")
        code = _STOP + _RETURN
        with closing(LiveProcess(pid)) as process:
            entries = {}
            for function, numbers in functions.items():
                start = process.read_raw(function, _STACK_CHECK_SIZE)
                if numbers and not start.startswith(_STACK_CHECK):
                    continue
                entries[function] = padding + len(code)
                if numbers:
                    code += _unless_among(numbers, start, padding + len(code), function)
                at = padding + len(code)
                code += _branch(_CALL, at, padding) + _branch(_JUMP, at + _BRANCH_SIZE, function)
            process.write(padding, code)
            for function, entry in entries.items():
                self._originals[function] = process.read_raw(function, _BRANCH_SIZE)
                process.write(function, _branch(_JUMP, function, entry))

    async def wait(self) -> bool:
        """Returns False if the program ends first. Otherwise it is stopped, and as it was."""
        while procfs.is_alive(self._pid) and procfs.read(self._pid, "auxv") == self._auxv:
            if procfs.state(self._pid) == "T" and self._has_stopped_itself():
                with suppress(InvivoError), closing(LiveProcess(self._pid)) as process:
                    for address, original in self._originals.items():
                        process.write(address, original)
                    # Another thread may be about to stop it again.
                    process.write(self._stopped_at - len(_TWO_BYTE_NOP), _TWO_BYTE_NOP)
                    return True
            await asyncio.sleep(_POLL_S)
        return False

    def _has_stopped_itself(self) -> bool:
        threads = list(filter(procfs.is_alive, procfs.threads(self._pid)))
        places = (procfs.blocked_registers(tid).get("rip") for tid in threads)
        return all(procfs.state(tid) != "R" for tid in threads) and self._stopped_at in places


def insert(pid: int, names: Mapping[str, Sequence[int]]) -> SelfStop | None:
    """For a process at its exec. None if it has none of these functions, or no room."""
    # The first process of a pid namespace cannot stop itself.
    if procfs.outer_ids([pid]) != {pid: pid}:
        return None
    with (
        suppress(InvivoError),
        closing(LiveProcess(pid)) as process,
        closing(Modules(process, ())) as modules,
    ):
        modules.update()
        if not ((program := modules.program) and program.binary):
            return None
        found = ((program.address_of(name.encode()), numbers) for name, numbers in names.items())
        functions = {address: numbers for address, numbers in found if address}
        ends = (program.bias + x.address + x.memory_size for x in program.binary.elf.loads)
        end = min((each for each in ends if functions and each > max(functions)), default=0)
        filters = (
            _unless_among(x, bytes(_STACK_CHECK_SIZE), 0, 0) for x in functions.values() if x
        )
        size = len(_STOP + _RETURN) + 2 * _BRANCH_SIZE * len(functions) + sum(map(len, filters))
        if -end % PAGE >= size:
            return SelfStop(pid, end, functions)
    return None


def _unless_among(numbers: Sequence[int], check: bytes, at: int, function: int) -> bytes:
    """Code that goes on in the function, or past its own end if `eax` is one of the numbers."""
    size, resume = 5 * len(numbers) + len(check), function + len(check)
    code = b""
    for each in numbers:
        code += _COMPARE + bytes([each]) + _IF_EQUAL
        code += bytes([size + _BRANCH_SIZE - len(code) - 1])
    (distance,) = struct.unpack_from("<i", check, len(_STACK_CHECK))
    code += _STACK_CHECK + struct.pack("<i", resume + distance - (at + size))
    return code + _branch(_JUMP, at + size, resume)


def _branch(opcode: bytes, at: int, destination: int) -> bytes:
    return opcode + struct.pack("<i", destination - at - _BRANCH_SIZE)
