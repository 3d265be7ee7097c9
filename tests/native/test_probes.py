"""Where probes bind, how often they fire, and what they record of a call."""

import pytest

from invivo.answers.formatting import inline
from tests.harness import line_of

exhaustive = pytest.mark.exhaustive
EDITION = "--edition=2021"


@pytest.fixture
def logs(invivo):
    """Runs a program, and gives the log of each probe. A tuple is `where` and `show`."""

    def ran(program, **probes):
        asked = [
            each if isinstance(each, dict) else {"where": each[0], "show": each[1:]}
            for each in probes.values()
        ]
        report = invivo.run(command=[program], probes=asked).result
        assert not [each for each in report.notes if "missed" in each]
        return dict(zip(probes, report.probes, strict=True))

    return ran


def rows(log):
    return [" ".join(inline(each, 200) for each in hit.values) for hit in log.hits]


@pytest.mark.parametrize(
    ("compiler", "level"),
    [
        ("g++", "-O0"),
        ("g++", "-O2"),
        pytest.param("g++", "-O3", marks=exhaustive),
        pytest.param("clang++", "-O0", marks=exhaustive),
    ],
)
def test_each_call_and_each_pass_is_one_hit(logs, build, compiler, level):
    at_lambda = line_of("copies.cpp", "LAMBDA")
    found = logs(
        build("copies.cpp", level, compiler=compiler),
        template=("capped", "amount"),
        tagged=("label", "number"),
        overloads=("shop::price",),
        behind_a_thunk=("Job::run", "steps"),
        destructor=("Job::~Job",),
        split=("split", "rounds"),
        clone=("scaled", "factor"),
        recursive=("climb",),
        loop_first=("drain", "left"),
        unrolled=(line_of("copies.cpp", "UNROLLED"), "turn"),
        in_lambda={"where": at_lambda, "when": "size > 1", "show": ["size"]},
        around_lambda=(at_lambda, "least"),
        in_library={"throws": "logic_error"},
        misspelt=("shop::prize",),
    )
    assert "did you mean `shop::price`?" in found.pop("misspelt").probe.pending
    counts = {name: each.probe.count for name, each in found.items()}
    assert counts == {
        **dict.fromkeys(found, 1),
        **dict.fromkeys(("template", "overloads", "clone"), 2),
        **dict.fromkeys(("split", "recursive", "unrolled", "in_lambda"), 3),
    }
    assert rows(found["split"]) == ["3", "0", "4"]
    assert rows(found["clone"]) == ["7", "7"]
    assert rows(found["in_lambda"]) == ["2", "3", "3"]
    assert rows(found["loop_first"]) == rows(found["tagged"]) == ["3"]
    assert found["template"].probe.places[0].function == "shop::capped"
    thrower = found["in_library"].hits[0].frame
    assert f"copies.cpp:{thrower.line}" == line_of("copies.cpp", "LIBRARY")


@pytest.mark.parametrize(
    "flags",
    [
        (),
        pytest.param(("-O",), marks=exhaustive),
        pytest.param(("-Csymbol-mangling-version=v0",), marks=exhaustive),
    ],
)
def test_rust_functions_by_the_end_of_their_path(logs, build, flags):
    found = logs(
        build("paths.rs", EDITION, *flags),
        bare=("per_mile",),
        generic=("Crate::peek",),
        by_type=("Disc::area",),
        by_both=("<Disc as Flat>::area",),
        provided=("both_sides",),
        asynchronous=("deliver",),
        awaiting=(line_of("paths.rs", "AWAIT"),),
        closure=(line_of("paths.rs", "CLOSURE"), "step"),
        arm=(line_of("paths.rs", "ARM"), "half"),
        option=("halved", "$return"),
        string=("greeting", "$return"),
    )
    counts = {name: each.probe.count for name, each in found.items()}
    # Optimised, the closure has no code of its own line.
    assert counts.pop("closure") == 3 or "-O" in flags
    assert counts == {**dict.fromkeys(counts, 1), "bare": 2, "generic": 2, "option": 3}
    assert rows(found["string"]) == ['"hello you"']
    assert rows(found["option"]) == ["Some(2)", "<unreadable: it panicked>", "None"]


@pytest.mark.parametrize(
    ("compiler", "level"),
    [
        ("g++", "-O0"),
        pytest.param("g++", "-O2", marks=exhaustive),
        pytest.param("clang++", "-O0", marks=exhaustive),
        pytest.param("clang++", "-O2", marks=exhaustive),
    ],
)
def test_results_however_a_call_ends(logs, build, compiler, level):
    expected = {
        "pair": ["{count = 1, share = 0.25}"],
        "wide": ["{a = 1, b = 2, c = 3}"],
        "half": ["0.5"],
        "third": ["0.25"],
        "label": [f'"{"x" * 20}"'],
        "nothing": ["void"],
        "first": ["6"],
        "depth": ["0", "10", "30", "60"],
        "forked": ["-9", "9"],
        "leave": ["<unreadable: the program ended before the call returned>"],
        "checked": [
            "100",
            "<unreadable: it threw std::out_of_range: no two>",
            "<unreadable: it was left by longjmp>",
            "400",
        ],
    }
    found = logs(
        build("endings.cpp", level, compiler=compiler),
        **{name: (name, "$return") for name in expected},
        as_passed=("drained", "$return * 10 + n", "n", "sum + $return"),
        threads=("squared", "n", "$return"),
        chosen={"where": "checked", "when": "$return > n * 50"},
        inlined=("folded", "$return"),
        tail={"where": "last", "show": ["$return"], "callers": 3},
    )
    assert {name: rows(found[name]) for name in expected} == expected
    assert rows(found["as_passed"])[0].startswith("104 4 <unreadable: `sum` is gone")
    assert sorted(rows(found["threads"])) == ["5 25", "6 36", "7 49"]
    assert rows(found["chosen"]) == ["1 100", "4 400"]
    assert "inlined" in rows(found["inlined"])[0]
    assert rows(found["tail"]) == ["6"]
    outermost = found["tail"].hits[0].callers[-1]
    assert f"endings.cpp:{outermost.line}" == line_of("endings.cpp", "FIRST")


def test_a_stop_at_the_return_that_a_condition_chooses(invivo, build):
    probe = {"where": "depth", "when": "$return == 30", "show": ["n", "$return"], "stop": True}
    program = build("endings.cpp", "-O0", compiler="g++")
    text = invivo.launch(command=[program], name="app", probes=[probe]).text
    assert text.startswith("stopped: probe 1, hit 1")
    assert "show: n = 2   $return = 30" in text
    assert "depth has just ended" in text
    assert invivo.values("app", "n") == ["3"]
    assert "below = 30" in invivo.control(target="app", action="over").text


def test_a_watch_follows_the_object_of_the_hit_where_when_holds(logs, build):
    found = logs(
        build("accounts.c"),
        member={"where": "enrol", "when": "account->id == 2", "changes": "account->balance"},
        local={"where": line_of("accounts.c", "TALLY"), "when": "round == 2", "changes": "sum"},
        never={"where": "enrol", "when": "account->id == 9", "changes": "account->balance"},
    )
    changes = {
        name: [(x.before.text, x.after.text) for x in log.hits] for name, log in found.items()
    }
    assert changes == {"member": [("20", "122")], "local": [("0", "2"), ("2", "102")], "never": []}
    assert found["never"].probe.pending == "not reached yet with `when` true"


def test_a_probe_reaches_a_worker_that_was_forked_before_it(invivo, build):
    program = build("copies.cpp", "-O0", compiler="g++")
    invivo.launch(command=[program, "serve"], name="app")
    assert "forked" in invivo.events(target="app", contains="forked", wait_s=20).text
    invivo.breakpoints(target="app", add=[{"where": "work"}])
    assert "job = 40" in invivo.control(target="app", action="wait").text
