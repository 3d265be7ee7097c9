"""invivo's value of a Go expression is the compiler's."""

import subprocess

import pytest

from invivo.core.text import octets
from invivo.core.values import Kind, Status
from tests.harness import require
from tests.hosted.go_expressions import Generator

MORE = [pytest.param(seed, 1000, marks=pytest.mark.exhaustive) for seed in range(1, 5)]


def agrees(value, printed):
    if printed == "panic" or value.status is not Status.OK:
        return printed == "panic" and value.status is Status.UNREADABLE
    kind, _, text = printed.partition(" ")
    if value.type != kind:
        return False
    if kind == "string":
        data = bytes.fromhex(text)
        return value.text == (octets(data) if value.kind is Kind.BYTES else data.decode())
    # Go writes a float with an exponent sooner.
    is_a_float = kind in ("float32", "float64", "main.Ratio") and text != "NaN"
    return float(value.text) == float(text) if is_a_float else value.text == text


@pytest.mark.parametrize(("seed", "count"), [(0, 200), *MORE])
def test_random_expressions(invivo, runtimes, put, tmp_path, seed, count):
    generator = Generator(seed)
    expressions = [generator.expression() for _ in range(count)]
    program = generator.program(expressions)
    put("main.go", program)
    subprocess.run([require("go"), "build", "-gcflags=-N -l", "main.go"], cwd=tmp_path, check=True)
    printed = subprocess.check_output(tmp_path / "main", text=True).splitlines()
    line = program[: program.index("// STOP")].count("\n") + 1
    invivo.launch(command=["./main"], name="t", probes=[{"where": f"main.go:{line}"}])
    values = []
    for at in range(0, count, 100):
        values += invivo.evaluate(target="t", expressions=expressions[at : at + 100]).result.values
    wrong = [
        f"{value.name} = {value.type} {value.text}{value.note}, but Go has {expected}"
        for value, expected in zip(values, printed, strict=True)
        if not agrees(value, expected)
    ]
    assert not wrong, "\n".join(wrong)
    assert printed.count("panic") < count // 3
