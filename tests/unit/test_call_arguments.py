"""The arguments of an x64 call, from the instructions before it."""

import pytest

from invivo.formats.x86_64_arguments import registers_at_call

START, STACK = 0x1000, 0x8000
PRESERVED = {"rsp": STACK, "rbx": 0x301, "rsi": 0, "rdi": 0xA4}
CALL, RETURN = "ff1500000000", "c3"


@pytest.mark.parametrize(
    ("before", "after", "expected"),
    [
        # mov r8, rsi; movzx edx, bl; mov rcx, rdi
        ("4c8bc6 0fb6d3 488bcf", "", {"r8": 0, "rdx": 1, "rcx": 0xA4}),
        # lea rdx, [rsp+8]; mov ecx, [rsp+8]; mov r9d, 7; xor r8d, r8d; test esi, esi; sete r8b
        (
            "488d542408 8b4c2408 41b907000000 4531c0 85f6 410f94c0",
            "",
            {"rdx": STACK + 8, "rcx": 0x0B0A0908, "r9": 7, "r8": 1},
        ),
        # mov rcx, rdi; mov edi, 5: rdi is no longer what was copied
        ("488bcf bf05000000", "", {}),
        # mov rcx, rdi; shl rcx, 1; xor edx, edx
        ("488bcf 48d1e1 31d2", "", {"rdx": 0}),
        # xor edx, edx; mov rcx, rdi; and a later jump to the second
        ("31d2 488bcf", "ebf5", {"rcx": 0xA4}),
        # movzx edx, bh
        ("0fb6d7", "", {}),
        # What cannot be decoded could be such a jump.
        ("488bcf", "06", {}),
    ],
)
def test_only_values_that_are_sure_are_given(before, after, expected):
    code = bytes.fromhex(before + CALL + after + RETURN)
    memory = bytes(START) + code.ljust(STACK - START, b"\0") + bytes(range(64))
    function, returns_to = (
        range(START, START + len(code)),
        START + len(bytes.fromhex(before + CALL)),
    )
    known = registers_at_call(function, returns_to, PRESERVED, lambda at, n: memory[at : at + n])
    assert {name: value for name, value in known.items() if name not in PRESERVED} == expected
