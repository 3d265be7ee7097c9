"""Seeded random expressions, evaluated by invivo and by the interpreter that they are meant for."""

import json
import random
import re
import subprocess

import pytest

from invivo.targets.runtimes.python.agent_listener import INSIDE
from invivo.targets.runtimes.python.expressions import tree_of
from invivo.targets.runtimes.python.inside.calls import FUNCTIONS, METHODS
from tests.harness import PROGRAMS
from tests.programs.python.oracle import variables
from tests.runtimes import PYTHONS, matrix, python

SIZES = {name: len(each) for name, each in variables().items() if isinstance(each, list)}
ATTRIBUTES = (
    "x name value items shared helper computed cached method made real year args RED HIGH "
    "__class__ __name__ __dict__ __self__ absent"
)
# `<kind>` stands for an expression that is likely to be of that kind, or for one of these words.
WORDS = {
    "arithmetic": "+ - * / // % ** << >> & | ^",
    "comparison": "== != < <= > >=",
    "unary": "- + ~",
    "small": "0 1 2 -1 -2 5",
    "attribute": ATTRIBUTES,
    "function": " ".join(sorted(set(FUNCTIONS) - {"id"})),
    "method": " ".join(METHODS),
    "fold": "list tuple sorted sum min max any all set",
}
FORMS = {
    "numbers": [
        *("<small>", "0.5", "18446744073709551616", "(<numbers> <arithmetic> <numbers>)"),
        *("(<unary><numbers>)", "len(<iterable>)", "abs(<numbers>)", "round(<numbers>)"),
        *("round(<numbers>, <small>)", "int(<numbers>)", "int(<texts>)", "int(<texts>, 16)"),
        *("float(<numbers>)", "sum(<iterable>)", "sum(<iterable>, <numbers>)", "ord(<texts>)"),
        *("max(<numbers>, <numbers>)", "min(<iterable>)", "<sequences>.count(<any>)"),
        *("<sequences>.index(<any>)", "<texts>.find(<texts>)", "<blobs>[<small>]"),
    ],
    "texts": [
        *("'a'", "'b'", "(<texts> + <texts>)", "(<texts> * <small>)", "<texts>[<slice>]"),
        *("str(<named>)", "repr(<named>)", "str(<numbers>)", "repr(<texts>)", "hex(<numbers>)"),
        *("<texts>.upper()", "<texts>.strip(<texts>)", "<blobs>.decode()", "<blobs>.hex()"),
        *("chr(<numbers>)", "<texts>[<numbers>]", "(<texts> % <any>)", "type(<any>).__name__"),
    ],
    "blobs": ["b'a\\xfe'", "(<blobs> + <blobs>)", "<blobs>[<slice>]", "<blobs>.lower()"],
    "sequences": [
        *("[<any>, <any>]", "(<any>, <any>)", "(<sequences> + <sequences>)", "<texts>.split()"),
        *("(<numbers> * <sequences>)", "<sequences>[<slice>]", "list(<iterable>)"),
        *("sorted(<iterable>)", "range(<small>, <numbers>)", "[v for v in <iterable> if v]"),
        *("[(v, w) for v, w in <iterable>]", "[v + w for v in <iterable> for w in <iterable>]"),
        *("[[v for v in v] for v in <iterable>]", "[w for v in <iterable> if w for w in v]"),
        "[list(v) + list(v) for v in [zip(<iterable>, <iterable>)]]",
        "[list(w) for w in [(v for _ in 'a') for v in <iterable>]]",
    ],
    "tables": [
        *("{<any>: <any>, <any>: <any>}", "(<tables> | <tables>)", "vars(<things>)"),
        "{v: <any> for v in <iterable>}",
    ],
    "sets": [
        *("<tables>.keys()", "<tables>.items()", "set(<iterable>)"),
        *("(<sets> <arithmetic> <sets>)", "(<sets> & <iterable>)"),
    ],
    "things": ["<things>.<attribute>", "<classes>.<attribute>"],
    "classes": ["type(<any>)"],
    "iterable": [
        *("<sequences>", "<sequences>", "<tables>", "<sets>", "<texts>", "<tables>.values()"),
        *("enumerate(<iterable>)", "enumerate(<iterable>, <small>)", "zip(<iterable>, <iterable>)"),
        "(v <comparison> <any> for v in <iterable>)",
    ],
    "slice": ["<small>:", ":<numbers>", "<small>:<small>:<small>", "::-1"],
    "named": [f"<{each} alone>" for each in SIZES],
    "any": [
        *(f"<{each}>" for each in (*SIZES, "iterable", "numbers", "texts")),
        *(f"(<{x}> <comparison> <{x}>)" for x in ("numbers", "texts", "sequences", "sets", "any")),
        *("(<numbers> <comparison> <numbers> <comparison> <numbers>)", "(<any> == <any>)"),
        *("(<any> and <any>)", "(<any> or <any>)", "(not <any>)", "(<any> if <any> else <any>)"),
        *("(<any> in <iterable>)", "(<any> not in <any>)", "(<named> is <named>)", "<any>[<any>]"),
        *("<tables>[<texts>]", "<tables>[<any>]", "<tables>.get(<any>, <any>)", "{<any>}"),
        *("<sequences>[<small>]", "isinstance(<any>, <classes>)", "<fold>(<iterable>)"),
        *("hasattr(<things>, '<attribute>')", "getattr(<any>, '<attribute>', 0)"),
        *("<function>(<named>)", "<function>(<named>, <named>)", "(<named>).<attribute>"),
        *("<named>.<method>()", "<named>.<method>(<any>)", "(<named> <arithmetic> <named>)"),
    ],
}


def expression(chance, kind, depth):
    if kind in WORDS:
        return chance.choice(WORDS[kind].split())
    if kind == "any" and depth <= 0:
        kind = chance.choice(list(SIZES))
    name = kind.removesuffix(" alone")
    if name in SIZES and (depth <= 0 or kind not in FORMS or chance.random() < 0.4):
        name = "odd" if chance.random() < 0.15 else name
        return f"{name}[{chance.randrange(SIZES[name])}]"
    form = chance.choice(FORMS[kind])
    return re.sub(r"<([a-z ]+)>", lambda x: expression(chance, x[1], depth - 1), form)


def outcomes(version, seed, count):
    chance = random.Random(seed)
    texts = [expression(chance, "any", chance.randint(1, 4)) for _ in range(count)]
    cases = json.dumps([(each, tree_of(each)) for each in texts])
    command = [python(version), PROGRAMS / "python/oracle.py", INSIDE]
    return json.loads(subprocess.check_output(command, input=cases, text=True))


@pytest.mark.parametrize("version", matrix(PYTHONS))
@pytest.mark.parametrize("count", [4000, pytest.param(40_000, marks=pytest.mark.exhaustive)])
def test_each_value_is_the_interpreters(version, count):
    found = outcomes(version, f"{version} {count}", count)
    right, _refused = found.pop("right"), found.pop("refused")
    assert not found, "\n".join(sorted(found, key=len)[:30])
    # Most of the rest are errors in Python too.
    assert right > count * 0.4
