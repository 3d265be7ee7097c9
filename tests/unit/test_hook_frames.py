"""Unwinding out of a trace's code, in memory that the test lays out."""

import random
import struct

import pytest

from invivo.formats import hook_frames, return_thunks
from invivo.formats.recorder_calls import FRAME_SIZE, SAVED
from invivo.formats.windows import wrapper_frames, wrappers

BASE, TOP, RESUMES = 0x7000_0000, 0x9000, 0x40_1234
OWN = {name: 1000 + number for number, name in enumerate(SAVED)}


def reader(pieces):
    def read(address, size):
        parts = (data[address - at :][:size] for at, data in pieces.items() if at <= address)
        return max(parts, key=len, default=b"")

    return read


@pytest.mark.parametrize("call", return_thunks.recorder_calls(), ids=["entry", "return"])
def test_every_instruction_around_the_recorder(call):
    frame = TOP - FRAME_SIZE
    stack = struct.pack(f"<{len(SAVED) + 2}Q", *OWN.values(), 0, RESUMES)
    for offset, state in call.states.items():
        now = dict.fromkeys(SAVED, 7) if state.are_saved else dict(OWN)
        if state.pushed is None:
            now |= {"rbx": frame, "rsp": frame - 300}
        else:
            now["rsp"] = TOP - state.pushed
        now["rip"] = BASE + offset
        found = hook_frames.program_registers(now, BASE, reader({frame: stack}))
        assert found == {**OWN, "rip": RESUMES, "rsp": TOP + 8 + call.arguments}


@pytest.mark.parametrize("size", [4, 8])
def test_a_wrapper_before_and_after_its_call(size):
    code, function = wrappers.wrapper(size, 1, False).code, 0x40_2000
    trailer = struct.pack("<8sQ2I", wrappers.MARK, function, len(code), 6)
    frame, words = TOP - size, (55).to_bytes(size, "little") + RESUMES.to_bytes(size, "little")
    stack = (9).to_bytes(size, "little").ljust(wrappers.saved_size(size), b"\0") + words
    page = code.ljust(wrapper_frames.TRAILER_AT, b"\0") + trailer
    read = reader({BASE: page, frame - wrappers.saved_size(size): stack})

    def at(offset):
        now = {"rip": BASE + offset, "rsp": frame - 400, "rbp": frame, "rax": 3}
        found = wrapper_frames.in_a_wrapper(now, size, read)
        return tuple(found[each] for each in ("rip", "rsp", "rbp", "rax"))

    saved = wrappers.saving_ends(size)
    assert code[saved:].lstrip(b"\x48").startswith(b"\x8d")
    assert at(saved - 7) == (function, TOP, 55, 3)
    assert at(saved) == (function, TOP, 55, 9)
    assert at(code.index(wrappers.MARK)) == (RESUMES, TOP + size, 55, 3)
    assert at(len(code) + 2) == (function + 2, frame - 400, frame, 3)


@pytest.mark.parametrize("seed", range(20))
def test_other_memory_is_left_as_it_is(seed):
    generator = random.Random(seed)
    segments = struct.pack("<4H", 0x33, 0, 0, 0x2B)
    words = (generator.choice([segments, bytes(8), generator.randbytes(8)]) for _ in range(1024))
    read = reader({0: (data := b"".join(words))})
    now = {name: generator.randrange(2 * len(data)) for name in ("rip", "rsp", "rbp", "rbx")}
    assert hook_frames.program_registers(now, BASE, read) is now
    assert hook_frames.with_program_contexts(0, data, BASE, read) == data
    for size in (4, 8):
        assert wrapper_frames.in_a_wrapper(now, size, read) is None
        assert wrapper_frames.in_the_recorder(now, size, read) is None
