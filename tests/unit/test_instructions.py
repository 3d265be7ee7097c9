"""The x86-64 decoder, against objdump."""

import random
import re
import subprocess

import psutil
import pytest

from invivo.formats.x86_64_instructions import LONGEST, Call, Kind, decode, decode_call, relocate
from tests.harness import require

LINE = re.compile(r"^ *([0-9a-f]+):\t([0-9a-f ]+)\t(.*)$", re.MULTILINE)
BRANCH = re.compile(r"\b(call|j[a-z]+|loop[a-z]*)q?(?:,p[nt])? +(?:0x)?([0-9a-f]+)\b")
KINDS = {"call": Kind.CALL, "jmp": Kind.JUMP}
# They trap, enter the kernel, or would show their address.
UNSAFE = re.compile(r"\b(syscall|sysenter|int3?|int1|icebp|ud[012]|hlt|xbegin|l?call +\*|popf)")
MASK = (1 << 64) - 1


def disassembled(*arguments):
    command = [require("objdump"), "--insn-width=16", *arguments]
    text = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    return [(int(at, 16), bytes.fromhex(code), said) for at, code, said in LINE.findall(text)]


def disassembled_bytes(path, code):
    path.write_bytes(code)
    return disassembled("-D", "-bbinary", "-mi386:x86-64", path)


def check(found, code, said):
    expected = Kind.PLAIN, 0
    if branch := BRANCH.search(said):
        expected = KINDS.get(branch[1], Kind.CONDITIONAL_JUMP), int(branch[2], 16)
    elif "(%rip)" in said:
        expected = Kind.RIP_RELATIVE, int(re.search(r"# (?:0x)?([0-9a-f]+)", said)[1], 16)
    assert (found.code, found.kind, found.target & MASK) == (code, *expected), said
    assert not UNSAFE.search(said)


def test_the_c_library_is_decoded_as_objdump_decodes_it():
    paths = (each.path for each in psutil.Process().memory_maps())
    if not (library := next((x for x in paths if re.search(r"x86_64.*/libc\.so", x)), None)):
        pytest.skip("there is no C library for x86-64")
    everything = disassembled("-d", "-j.text", library)
    sample, known = random.Random(1).sample(everything, 40_000), 0
    for address, code, said in sample:
        if found := decode(code + b"\x90" * LONGEST, address):
            check(found, code, said)
            assert decode(code[:-1], address) is None
            known += 1
    assert known > 0.98 * len(sample)


def random_instructions(count):
    chance = random.Random(2)
    starts = [b"", b"\x0f", b"\x66", b"\x48", b"\x66\x0f", b"\xf3\x0f", b"\x66\x0f\x3a", b"\xc5"]
    found = (decode(chance.choice(starts) + chance.randbytes(LONGEST), 0) for _ in range(count))
    return [each.code for each in found if each]


def test_random_instructions_are_decoded_as_objdump_decodes_them(tmp_path):
    instructions = random_instructions(8000)
    # After an invalid one, the no-ops bring objdump back into step.
    padded = b"".join(each.ljust(32, b"\x90") for each in instructions)
    listed = {at: rest for at, *rest in disassembled_bytes(tmp_path / "code", padded)}
    valid = [at for at in range(0, len(padded), 32) if not re.search(r"bad|^rex", listed[at][1])]
    for at in valid:
        check(decode(padded[at : at + 32], at), *listed[at])
    assert len(valid) > 3000


def test_indirect_calls_are_decoded_as_objdump_decodes_them(tmp_path):
    chance, known = random.Random(3), 0
    operands = [bytes([0xFF, modrm]) for modrm in range(256)]
    calls = [rex + x + chance.randbytes(5) for rex in (b"", b"\x41", b"\x48") for x in operands]
    padded = b"".join(each.ljust(32, b"\x90") for each in calls)
    for at, code, said in disassembled_bytes(tmp_path / "code", padded):
        if at % 32 == 0 and (found := decode_call(padded[at : at + LONGEST], at)):
            value, loads, name = re.search(r"\bcallq? +\*(-?\w*)(\(?)%(\w+)", said).groups()
            end, value, known = at + len(code), int(value or "0", 16), known + 1
            operand = (end + value, "") if name == "rip" else (value, name)
            assert found == Call(end, *operand, bool(loads)), said
    # Each operand but the three with an index.
    assert known == 3 * 29


@pytest.mark.parametrize("distance", [1 << 12, 1 << 40])
def test_a_relocated_instruction_refers_to_the_same_addresses(distance):
    for code in random_instructions(8000):
        original, place = decode(code, 1 << 32), (1 << 32) + distance
        if (moved := relocate(original, place)) is None:
            is_far = abs(original.target - place) >= (1 << 31) - LONGEST
            assert original.kind is Kind.CALL or (original.kind is Kind.RIP_RELATIVE and is_far)
            continue
        first, *jumps = (decode(moved.code[at - place :], at) for at in moved.origins)
        assert list(moved.origins.values())[1:] == [goal_of(x, moved.code, place) for x in jumps]
        assert moved.origins[place] == original.address
        if original.kind is Kind.JUMP:
            assert goal_of(first, moved.code, place) == original.target
            continue
        assert moved.origins[first.end] == original.end
        if original.kind is Kind.CONDITIONAL_JUMP:
            assert moved.origins[first.target] == original.target
            assert first.code[0] & 15 == code[original.offset - 1] & 15
        else:
            assert (first.target, len(first.code)) == (original.target, len(code))


def goal_of(jump, code, place):
    if jump.kind is Kind.JUMP:
        return jump.target
    return int.from_bytes(code[jump.target - place :][:8], "little")
