"""Random expressions have the value that the compiler gives them, also as compiled conditions."""

import math
import random
import re
import struct
import subprocess
from decimal import Decimal
from typing import NamedTuple

import pytest

from invivo.core.values import Status
from tests.cache import cached, compiler_version
from tests.harness import PROGRAMS, compile_program, line_of, require
from tests.native import random_expressions
from tests.native.test_conditions import stop_in  # noqa: F401

TRAPS = "-fsanitize=shift-exponent,integer-divide-by-zero,float-cast-overflow"
C_FLAGS = ("-fwrapv", TRAPS, "-fsanitize-undefined-trap-on-error")
# A short run would seldom write these.
RARE = {"Rust": ["!!v.octet"], "Cpp": ["mode - 5", "READ - 5", "mode > -1"]}


class Truth(NamedTuple):
    """What the program printed: an integer, or a real number of `size` bytes."""

    number: int | Decimal
    size: int

    @classmethod
    def parse(cls, line):
        kind, size, text = line.split()
        if kind in ("real", "f32", "f64"):
            return cls(Decimal(text), int(size))
        number = (
            int(text == "true") if kind == "bool" else int(text, 16 if kind == "integer" else 10)
        )
        return cls(number, int(size))

    def is_spelt(self, text):
        text = {"true": "1", "false": "0", "RED": "0", "BLUE": "7", "DOWN": "-1"}.get(text, text)
        text = {"WIDE": "2415919104", "MANY": "250", "READ": "4"}.get(text, text).split()[0]
        if isinstance(self.number, int):
            return text == str(self.number)
        found = Decimal(text.partition("(")[0])
        if not (found.is_finite() and self.number.is_finite()):
            return str(found).replace("-NaN", "NaN") == str(self.number).replace("-NaN", "NaN")
        if self.size > 8:
            # gdb prints 18 digits of it.
            return abs(found - self.number) <= abs(self.number) * Decimal("1e-17")
        layout = "f" if self.size == 4 else "d"
        return struct.pack(layout, found) == struct.pack(layout, self.number)

    def conditions(self, text, is_rust):
        """Conditions that hold if the expression has this value."""
        if isinstance(self.number, int):
            low = self.number % (1 << 64)
            if is_rust:
                return [f"({text}) as u64 == {low}"]
            return [f"(size_t)({text}) == {low}u && (({text}) < 0) == {int(self.number < 0)}"]
        layout = "f" if self.size == 4 else "d"
        (number,) = struct.unpack(layout, struct.pack(layout, self.number))
        if self.size > 8 or not math.isfinite(number):
            return []
        return [f"({text}) as f64 == {number!r}" if is_rust else f"(double)({text}) == {number!r}"]


def build_with(texts, compiler, flags):
    source = PROGRAMS / ("operands.rs" if compiler == "rustc" else "operands.c")
    if compiler == "rustc":
        body = "{" + "".join(f"show(v, |v, count| {each});\n" for each in texts) + "}"
    else:
        body = "".join(f"SHOW({each})\n" for each in texts)

    def make(folder):
        copy = folder / source.name.replace(".c", ".cpp" if "++" in compiler else ".c")
        copy.write_bytes(source.read_bytes())
        (folder / "expressions.inc").write_text(body)
        named = {} if compiler == "rustc" else {"compiler": compiler}
        compile_program(copy, folder / "operands", *flags, **named)

    inputs = [compiler_version(require(compiler)), source, body, flags]
    return cached("operands", inputs, make) / "operands"


def cases(*quick):
    larger = [
        *((each, ()) for each in ("gcc", "clang", "g++", "clang++", "rustc")),
        *(("gcc", ("-funsigned-char",)), ("clang++", ("-funsigned-char",))),
    ]
    return [
        *((compiler, (), 1, 60) for compiler in quick),
        *(pytest.param(*x, n, 2000, marks=pytest.mark.exhaustive) for n, x in enumerate(larger, 2)),
    ]


@pytest.mark.parametrize(("compiler", "flags", "seed", "count"), cases("gcc", "clang++", "rustc"))
def test_against_the_compiler(invivo, stop_in, compiler, flags, seed, count):  # noqa: F811
    is_rust = compiler == "rustc"
    language = "Rust" if is_rust else "Cpp" if "++" in compiler else "C"
    writer = getattr(random_expressions, language)(random.Random(seed))
    written = (writer.any(1 + n % 3).text for n in range(count))
    texts = list(dict.fromkeys([*RARE.get(language, ()), *written]))
    # Unlike the others, g++ does not promote a narrow bit-field in a branch of `?:`.
    if compiler == "g++":
        texts = [x for x in texts if not re.search(r"\?.*bits\.(?:low|few|broad)", x)]
    program = build_with(texts, compiler, flags if is_rust else (*C_FLAGS, *flags))
    printed = subprocess.check_output([program, "print"], text=True).splitlines()
    pairs = zip(texts, printed, strict=True)
    truths = {text: Truth.parse(line) for text, line in pairs if line != "undefined"}
    stop = stop_in(program, line_of("operands.rs", "DONE") if is_rust else "done")

    wrong, texts = [], list(truths)
    for start in range(0, len(texts), 40):
        for each in invivo.evaluate(
            target="app", expressions=texts[start : start + 40]
        ).result.values:
            if each.status is not Status.OK or not truths[each.name].is_spelt(each.text):
                wrong.append(f"{each.name} is {truths[each.name]}, not {each.text or each.note}")
    conditions = [x for text, truth in truths.items() for x in truth.conditions(text, is_rust)]
    answers = stop.answers(conditions)
    right = (True, True), (None, True)
    wrong += [f"{text} gives {got}" for text, got in answers.items() if got not in right]
    compiled = sum(each[0] is not None for each in answers.values())
    print(f"{len(truths)} values, {len(conditions)} conditions, {compiled} of them compiled")
    assert not wrong, "\n".join([f"{len(wrong)} are wrong", *sorted(wrong, key=len)[:40]])
    assert len(truths) > count / 2
    assert compiled > len(conditions) / 3
