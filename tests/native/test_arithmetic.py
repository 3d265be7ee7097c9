"""Arithmetic gives what the compiled program prints for the same expression."""

import itertools
import random
import subprocess

import pytest

from tests.harness import compile_program

C_PROGRAM = """
#include <stdbool.h>
#include <stdio.h>
enum colour { RED, BLUE = 7 } colour = BLUE;
enum slope { DOWN = -1, UP } slope = DOWN;
struct { unsigned low : 3; int lean : 5; unsigned long few : 9; unsigned full : 32; bool on : 1; }
    bits = {5, -3, 300, 4000000000u, true};
bool yes = true;
char letter = 'q';
signed char tiny = -128;
unsigned char octet = 200;
short brief = -300;
unsigned short port = 65535;
int minus = -7;
unsigned large = 4294967290u;
long debt = -5000000000;
unsigned long size = 18446744073709551000ul;
#define SHOW(x) ((x) < 0 ? printf("%lld\\n", (long long)(x)) : printf("%llu\\n", 0ull + (x)))
void done(void) {}
int main(void) { BODY done(); }
"""
C_OPERANDS = """
    colour slope BLUE DOWN bits.low bits.lean bits.few bits.full bits.on
    yes letter tiny octet brief port minus large debt size 1 3u
"""
SIGNS = "+ - * / % & | ^ == < >="
RUST_PROGRAM = """#![allow(unused)]
static mut OCTET: u8 = 200;
#[inline(never)]
fn done(octet: u8, tiny: i8, word: u32, size: usize, huge: u128, yes: bool, parts: &[u8]) {
    BODY
    std::hint::black_box(&raw mut OCTET);
}
fn main() { done(200, -128, 4_000_000_000, 5, 1 << 100, true, &[1, 2]) }
"""


def printed_by(program):
    return subprocess.check_output([program], text=True).split()


def evaluated(invivo, expressions):
    pages = (expressions[start : start + 40] for start in range(0, len(expressions), 40))
    values = itertools.chain.from_iterable(invivo.values("app", *page) for page in pages)
    return dict(zip(expressions, values, strict=True))


@pytest.mark.parametrize(
    "compiler",
    ["clang", "g++", *(pytest.param(x, marks=pytest.mark.exhaustive) for x in ("gcc", "clang++"))],
)
def test_c_and_cpp(invivo, native, put, compiler):
    choose, operands = random.Random(1).choice, C_OPERANDS.split()
    forms = ["-X", "~X", "+X", "X << 9", "X >> 1", "X - 8", "X + X", "X > -1", "+(yes ? X : -1)"]
    texts = [form.replace("X", each) for form in forms for each in operands]
    for sign in SIGNS.split() * 15:
        texts.append(f"{choose(operands)} {sign} {choose(operands)}")
    texts += ["(int)((yes ? 1 : 2.0) / 2 * 10)", "(int)(yes + 1.5)", "(yes ? -1 : 1u) / 2"]
    body = "".join(f"SHOW({each});\n" for each in texts)
    source = put("sums.cpp" if "++" in compiler else "sums.c", C_PROGRAM.replace("BODY", body))
    program = compile_program(source, source.with_suffix(""), "-fwrapv", compiler=compiler)
    invivo.launch(command=[str(program)], name="app", probes=[{"where": "done"}])
    truths = {"true": "1", "false": "0"}
    found = {text: truths.get(x, x) for text, x in evaluated(invivo, texts).items()}
    assert found == dict(zip(texts, printed_by(program), strict=True))


def test_rust(invivo, native, put):
    texts = [
        *(
            "octet + 55",
            "octet << 1",
            "(octet - 1) << 4",
            "~octet",
            "!octet",
            "tiny >> 2",
            "tiny / 3",
        ),
        *("tiny % 3", "word & ~255", "size < 4 * 1024 * 1024 * 1024", "yes & yes", "huge + 1"),
        *("word & 1 << 31", "huge >> 99", "word as i32", "huge > 1"),
        *("word & 1 == 0", "(word | !0xff) >> 24", "300.7 as u8", "b'a' + 1u8", "-7.5 % 2f64"),
    ]
    body = "".join(f'println!("{{}}", {each.replace("~", "!")});' for each in texts)
    source = put("sums.rs", RUST_PROGRAM.replace("BODY", body))
    program = compile_program(source, source.with_suffix(""))
    invivo.launch(command=[str(program)], name="app", probes=[{"where": "sums.rs:6"}])
    assert evaluated(invivo, texts) == dict(zip(texts, printed_by(program), strict=True))
    # The program would panic at each of these.
    overflows = {
        "octet + octet": "400",
        "-tiny": "128",
        "word * 2": "8000000000",
        "size - 6": "-1",
        "parts.len() - 3": "-1",
        "word * word": "16000000000000000000",
        "word * word * 2": "<unreadable: the result, 32000000000000000000, overflows u64>",
        "octet << 8": "<unreadable: a shift of u8 by 8 is not defined>",
    }
    assert evaluated(invivo, list(overflows)) == overflows


def test_rust_inside_the_c_library(invivo, native, put):
    source = put("sums.rs", RUST_PROGRAM.replace("BODY", ""))
    program = compile_program(source, source.with_suffix(""))
    invivo.launch(command=[str(program)], name="app", probes=[{"where": "exit"}])
    assert invivo.values("app", "OCTET + OCTET", "65536 * 65536") == ["400", "4294967296"]
