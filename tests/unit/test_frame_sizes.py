"""The readers of machine code by which a frame pointer is found without a stop."""

import math
import struct

import pytest
from hypothesis import given
from hypothesis import strategies as st

from invivo.formats.call_sites import Call, calls_before, may_refer_to, slot_of_stub
from invivo.formats.eh_frame import function_ranges
from invivo.formats.frame_sizes import Instruction, Size, frame_size

PROLOGUE = "push rbp; mov rbp,rsp; "
COMMON_ENTRY = bytes.fromhex("14000000 00000000 01 7a5200 01 78 10 01 1b 0c0708 9001 0000")


def size_at_the_wait(text):
    """Each instruction's address is its position."""
    lines = text.split("; ")
    listing = [Instruction.parse(at, each) for at, each in enumerate(lines)]
    return frame_size(listing, lines.index("syscall") + 1)


@pytest.mark.parametrize(
    ("body", "least", "most"),
    [
        ("push rbx; add rsp,0xffffffffffffff80; syscall", 136, 136),
        ("push 0x1; push 0x2; call 0x99 <f<a, b>(int)>; add rsp,0x10; syscall", 0, 0),
        ("sub rsp,0x10; je 0x6 <f+6>; leave; ret; syscall", 16, 16),
        ("sub rsp,0x20; notrack jmp rax; nop; push rax; syscall", 40, 40),
        ("sub rsp,0x10; push rax; call 0x99; pop rcx; call 0x99; leave; ret; syscall", 16, 16),
        ("sub rsp,rax; lea rsp,[rbp-0x18]; syscall", 24, 24),
        ("and rsp,0xffffffffffffffc0; sub rsp,0x40; syscall", 64, 120),
        ("sub rsp,0x10; sub rsp,rax; syscall", 16, math.inf),
        ("sub rsp,0x10; mov rsp,rbx; syscall", 0, math.inf),
        ("sub rsp,0x1000; jne 0x2; syscall", 4096, math.inf),
        ("syscall; sub rsp,rax; jmp 0x2", 0, math.inf),
        ("je 0x5; push rax; call 0x99 <abort>; syscall", 0, 8),
    ],
)
def test_the_size_of_a_frame(body, least, most):
    assert size_at_the_wait(PROLOGUE + body) == Size(least, most)


def test_rbp_is_no_frame_pointer_unless_it_points_to_its_saved_value():
    assert size_at_the_wait("push rbp; sub rsp,0x40; mov rbp,rsp; syscall") is None


STEPS = {"push rax": 8, "pop rcx": -8, "sub rsp,0x20": 32, "add rsp,0x10": -16, "cmp rsp,r11": 0}


@given(st.lists(st.sampled_from(list(STEPS)) | st.integers(3, 15), min_size=12, max_size=12))
def test_the_bounds_hold_on_every_path(body):
    lines = [x if x in STEPS else f"jne {x:#x}" for x in body]
    size = size_at_the_wait(PROLOGUE + "; ".join(["sub rsp,0x1000", *lines, "syscall"]))
    places = {(0, 0x1000)}
    for _step in range(40):
        for at, depth in list(places):
            if at < len(body) and body[at] in STEPS:
                places.add((at + 1, depth + STEPS[body[at]]))
            elif at < len(body):
                places |= {(at + 1, depth), (body[at] - 3, depth)}
    depths = [depth for at, depth in places if at == len(body)]
    assert size.least <= min(depths)
    assert max(depths) <= size.most


@pytest.mark.parametrize(
    "code", ["ffd0", "41ffd4", "ff10", "ff5008", "ff1424", "ff542408", "ff9000010000"]
)
def test_a_call_through_a_pointer(code):
    assert calls_before(bytes.fromhex(code).rjust(7, b"\x90"), 0x1000) == [Call()]


@given(st.integers(-(1 << 31), (1 << 31) - 1))
def test_distances_count_from_the_end_of_the_instruction(distance):
    operand, end = struct.pack("<i", distance), 1 << 40
    assert Call(target=end + distance) in calls_before(b"\x90\x90\xe8" + operand, end)
    assert Call(slot=end + distance) in calls_before(b"\x90\xff\x15" + operand, end)
    assert slot_of_stub(b"\xff\x25" + operand, end - 6) == end + distance


def test_a_call_does_not_take_an_address():
    function, operand = range(0x2000, 0x2100), struct.pack("<i", 0x1000 - 7)
    assert may_refer_to(b"\x48\x8d\x3d" + operand, 0x1000, function)
    assert may_refer_to(b"\x90\x90\xe9" + operand, 0x1000, function)
    assert may_refer_to(b"\xeb\x0e", 0x1FF0, function)
    assert not may_refer_to(b"\x90\x90\xe8" + operand, 0x1000, function)


@given(st.lists(st.tuples(st.integers(0, 1 << 30), st.integers(1, 1 << 20))), st.binary())
def test_functions_are_read_up_to_any_damage(functions, damage):
    section = COMMON_ENTRY
    for start, size in functions:
        at = len(section)
        section += struct.pack("<IIiI4x", 16, at + 4, start - (0x5000 + at + 8), size)
    found = list(function_ranges(section + damage, 0x5000))
    assert found[: len(functions)] == [range(start, start + size) for start, size in functions]
