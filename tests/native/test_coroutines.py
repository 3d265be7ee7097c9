"""The locals of Rust's async code and of C++ coroutines are right, or marked."""

import pytest

from invivo.answers.formatting import inline
from tests.harness import line_of

LOST = "<optimized_out: not kept across an await>"
LABEL = '"fragile"'


def hits_at(invivo, program, source, markers, **options):
    """For each marker, the values of each hit by name."""
    probes = [{"where": line_of(source, each), **options} for each in markers]
    report = invivo.run(command=[program], probes=probes).result
    return {
        marker: [{x.name: inline(x, 80) for x in hit.values} for hit in log.hits]
        for marker, log in zip(markers, report.probes, strict=True)
    }


def test_rust(invivo, build):
    program = build("awaits.rs", "--edition=2021", "-Awarnings")
    first = {"parcel": "40", "zone": "3", "label": LABEL, "weight": "120", "scale": "121"}
    resumed = first | {"zone": LOST, "scale": LOST, "postage": "122"}
    rounds = [
        resumed | {"total": "0", "iter": f"{{start = {n + 1}, end = 2}}", "round": str(n)}
        for n in range(2)
    ]
    expected = {
        "BEFORE": [first],
        "BETWEEN": [resumed],
        "LOOP": [rounds[0] | {"early": "50"}, rounds[1] | {"early": "51", "postage": LOST}],
        "RESUMED": [each | {"early": LOST, "postage": LOST} for each in rounds],
        "BLOCK": [{"captured": "7", "dropped": LOST, "kept": "9"}],
        "CLOSURE": [{"captured": "7", "given": LOST, "doubled": "42"}],
    }
    assert hits_at(invivo, program, "awaits.rs", list(expected)) == expected
    # What is on the stack in place of `early` is far more than that.
    found = hits_at(invivo, program, "awaits.rs", ["LOOP", "RESUMED"], when="early > 50")
    assert [each["early"] for each in found["LOOP"]] == ["51"]
    assert all(each.get("early", LOST) == LOST for each in found["RESUMED"])


@pytest.mark.exhaustive
@pytest.mark.parametrize("level", ["1", "3"])
def test_optimised_rust_shows_nothing_of_the_old_stack(invivo, build, level):
    program = build("awaits.rs", "--edition=2021", "-Awarnings", f"-Copt-level={level}")
    found = hits_at(invivo, program, "awaits.rs", ["BETWEEN", "RESUMED", "METHOD", "BLOCK"])
    assert all(found.values())
    assert str(0x5151_5151_5151) not in str(found)


@pytest.mark.parametrize("compiler", ["g++", pytest.param("clang++", marks=pytest.mark.exhaustive)])
def test_cpp(invivo, build, compiler):
    program = build("coroutines.cpp", "-std=c++20", compiler=compiler)
    first = {"parcel": "40", "zone": "3", "label": LABEL, "weight": "120", "scale": "121"}
    resumed = first | {"zone": "13", "postage": "122"}
    expected = {
        "BEFORE": [first],
        "BETWEEN": [resumed],
        "RESUMED": [resumed | {"round": str(n), "weight": str(50 + n)} for n in range(2)],
        "LAST": [resumed | {"other_1_2": "77"}],
    }
    assert hits_at(invivo, program, "coroutines.cpp", list(expected)) == expected
    probes = [{"where": line_of("coroutines.cpp", "RESUMED"), "when": "weight == 51 && zone > 3"}]
    assert " in ship   " in invivo.launch(command=[program], name="app", probes=probes).text
    assert invivo.values("app", "round", "label") == ["1", LABEL]


def test_members_in_a_coroutine_of_gcc(invivo, build):
    program = build("coroutines.cpp", "-std=c++20", compiler="g++")
    found = hits_at(invivo, program, "coroutines.cpp", ["METHOD"], when="bay == 4", show=["bay"])
    assert found == {"METHOD": [{"bay": "4"}]}
