"""Probes, values and traces of a Kotlin program. kotlinc takes too long for `make test`."""

import shutil
import subprocess
from pathlib import Path

import pytest

from invivo.answers.formatting import inline
from tests.cache import cached, copy_of
from tests.harness import PROGRAMS, line_of, require
from tests.hosted.java_programs import rows_of
from tests.runtimes import ENGINES, JDKS, jdk

pytestmark = pytest.mark.exhaustive


def at(marker, *show, file="Depot.kt", **more):
    return {"where": f"src/{line_of(f'kotlin/{file}', marker)}", "show": list(show), **more}


def on(function, *show, **more):
    return {"where": function, "show": list(show), **more}


@pytest.fixture
def depot(tmp_path):
    """The sources are in `src`, and not in their package's folder."""
    kotlinc = Path(require(str(ENGINES / "kotlin/libexec/kotlin/bin/kotlinc")))
    sources = sorted((PROGRAMS / "kotlin").glob("*.kt"))
    compiling = [str(kotlinc), "-nowarn", *sources, "-d"]
    classes = cached("Depot", compiling, lambda x: subprocess.check_call([*compiling, x]))
    shutil.copytree(PROGRAMS / "kotlin", tmp_path / "src")
    copy_of(classes, tmp_path / "out")
    library = next(kotlinc.parent.parent.rglob("kotlin-stdlib.jar"))
    return lambda version: [
        *(str(jdk(version) / "bin/java"), "-cp", f"{tmp_path}/out:{library}"),
        "freight.depot.Yard",
    ]


ROWS = [
    (at("LOAD", "more", "kilos"), ["5 40", "60 45", "700 105"]),
    (at("EMPTY", "label", "TARE"), ['"nuts" 40']),
    (at("FEE", "cents"), ["2865"]),
    (at("DESCRIBE", "this.kilos", "label", "name"), ['805 "nuts" "nuts"']),
    (at("LAMBDA", "amount", "sum", when="amount > 5"), ["60 45", "700 150"]),
    (at("LAMBDA", "sum"), ["0"]),
    (at("INLINED", "it"), ["5", "60", "700"]),
    (at("INLINED", "sum"), ["955"]),
    (at("DOUBLED", "number", "result", file="Sums.kt"), ["2865 5730", "2 4"]),
    (at("WEIGH", "tare"), ["40"]),
    (at("NET", "gross"), ["1805"]),
    (on("Crate.load", "$return"), ["45", "105", "805"]),
    (on("Crate.empty", "label"), ['"nuts"']),
    (on("depot.fee", "kilos", "rate", "$return"), ["955 3 2865"]),
    (on("doubled", "number"), ["2865", "2"]),
    (on("weigh", "crate.kilos"), ["805"]),
    (on("Yard.weigh", "crate.kilos", "$return"), ["805 1765"]),
]


@pytest.mark.parametrize("version", JDKS)
def test_probes(invivo, depot, version):
    probes = [*(x for x, _rows in ROWS), on("doubled", "$return"), at("PRINT"), at("NET")]
    answer = invivo.run(command=depot(version), probes=probes, timeout_s=120)
    *logs, at_return, in_main, suspending = answer.result.probes
    for (probe, rows), log in zip(ROWS, logs, strict=True):
        assert (rows_of(log), log.probe.pending) == (rows, ""), probe
    assert "is inline, so it has no return" in at_return.probe.pending
    names = [each.name for each in in_main.hits[0].values]
    assert names == ["arguments", "crate", "amounts", "sum", "heavy", "twice"]
    assert [each.name for each in suspending.hits[0].values] == ["crate", "tare", "gross"]
    assert logs[8].hits[0].frame.source.startswith("return result")


def test_an_exception_in_an_inlined_lambda(invivo, depot):
    (failure,) = invivo.run(command=[*depot("17"), "fail"], timeout_s=60).result.failures
    frame = failure.threads[0].frames[0]
    assert frame.source.endswith("// DIVIDE")
    values = {each.name: inline(each, 80) for each in frame.variables}
    assert (values["it"], values["sum"]) == ("60", "955")
    assert not [each for each in values if "$" in each]


def test_trace(invivo, depot):
    names = ["Crate.empty", "Crate.load", "fee", "weigh"]
    calls = invivo.run(command=depot("17"), trace=names, timeout_s=60).result.trace.calls
    results = [inline(each.result, 40) for each in calls]
    assert results[1:] == ["45", "105", "805", "2865", "1765"]
