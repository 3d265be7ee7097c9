"""`$return`, calls, and what a crash report tells of the time before the crash."""

import shutil

import pytest

from invivo.answers.formatting import inline
from tests.harness import gist, line_of

RESUMED = ["29", '"tea"', "vector(3) [1, 2, 3]"]
BUILDS = [
    pytest.param(("msvc", 64), id="msvc-64"),
    *(
        pytest.param(each, id=f"{each[0]}-{each[1]}", marks=pytest.mark.exhaustive)
        for each in [("msvc", 32), ("mingw", 64), ("mingw", 32)]
    ),
]


def at(marker):
    return line_of("ledger.cpp", marker)


@pytest.fixture(params=BUILDS)
def options(request):
    return dict(zip(("abi", "bits"), request.param, strict=True))


@pytest.fixture
def program(build, options):
    return build("ledger.cpp", "-fexceptions", **options)


def test_results_and_the_places_of_probes(invivo, program):
    threw = "it threw Refusal"
    expected = [
        ("digits", ["number", "$return"], [["3", "1"], ["34", "2"], ["345", "3"]]),
        ("digits", ["$return + number"], [["4"], ["36"], ["348"]]),
        ("half", ["$return"], [["2.5"]]),
        ("cents", ["$return.count"], [["4"]]),
        ("Tea::span", ["$return.last"], [["7"]]),
        ("spent", ["entry.cents - $return.cents"], [["30"]]),
        ("check", ["amount", "$return"], [["6", threw], ["5", "5"], ["4", "4"]]),
        ("tolerate", ["$return"], [["-1"], ["5"], ["4"]]),
        ("twice", ["value"], [["2"], ["0.25"]]),
        ("tripled", ["number"], [["94"]]),
        (at("LAMBDA"), ["factor * total"], [["196"]]),
        (at("PRICE"), ["this->each", "id"], [["7", "1"]]),
    ]
    probes = [{"where": where, "show": show, "callers": 1} for where, show, _rows in expected]
    report = invivo.run(command=[program, "work"], probes=probes, timeout_s=120).result
    rows = [[[x.text or x.note for x in hit.values] for hit in log.hits] for log in report.probes]
    assert rows == [each[2] for each in expected]
    assert report.probes[-1].hits[0].callers[0].function == "work"
    assert report.output_tail[-1].text == "balanced"


def test_calls_leave_the_program_as_it_was(invivo, program, options):
    invivo.launch(
        command=[program, "work"], name="x", probes=[{"where": at("WORK")}, {"where": "bump"}]
    )
    expected = {
        "digits(total * 100) + half(3) + half(3.0)": "6.5",
        "entry_of('a', 5000000000, 2, \"tea\", 3)": '{cents = 5000000100, rate = 2.0, note = "tea"',
        "priced->price(2) + tea.span().last + cents(1).count": "22",
        "bump() + bump() + bumps": "5",
        "tolerate(9)": "-1",
        "((Priced *)0)->price(1)": "<unreadable: the object is a null pointer>",
        "_free_dbg((char *)gone, 0)": "void",
        "crash()": "<unreadable: it crashed: access violation reading 0x0 (null pointer)>",
        "quit(true)": "<unreadable: it aborted>",
        "quit(false)": "<unreadable: it would have ended the program>",
        "half(entry)": "<unsupported: these arguments cannot be passed: `half` takes",
        "*gone": "<freed> {cents = ",
    }
    if options != {"abi": "mingw", "bits": 32}:
        expected["check(9)"] = "<unreadable: it threw Refusal>"
    if options["bits"] == 32:
        expected["spin()"] = "<unreadable: it ran for more than 5 s, and was abandoned>"
    found = zip(expected.items(), invivo.values("x", *expected, calls=True), strict=True)
    assert {asked: text[: len(wanted)] for (asked, wanted), text in found} == expected
    ended = invivo.control(target="x", action="continue", timeout_s=30)
    assert ended.result.report.output_tail[-1].text == "balanced"


def test_a_rethrown_exception_and_output_that_was_not_flushed(invivo, program, options):
    answer = invivo.run(command=[program, "rethrow"])
    assert "uncaught Refusal" in answer.text.splitlines()[0], answer.text
    assert [each.text for each in answer.result.output_tail].count("unflushed") == 1
    if options != {"abi": "mingw", "bits": 32}:
        first = answer.text.partition("first thrown:\n")[2].splitlines()
        assert f"{at('THROW')} in check" in first[0]
        assert first[1].strip() == "amount = 7"


def test_a_call_into_a_library_that_was_unloaded(invivo, program, build, options, tmp_path, home):
    flags = "-fexceptions", "-DLIBRARY", "-shared", "-Wl,/entry:attach"
    shutil.copy(
        build("windows.cpp", *flags, abi="msvc", bits=options["bits"]), tmp_path / "library.dll"
    )
    cause = "(tripled of library.dll, which FreeLibrary has unloaded)"
    text = invivo.run(command=[program, "unloaded"], dump=True).text
    assert cause in text.splitlines()[0]
    assert "of the output had not been flushed" in text
    (dump,) = home.glob("**/image")
    assert cause in invivo.inspect(target=str(dump)).text


@pytest.mark.exhaustive
@pytest.mark.parametrize(("mode", "outcome"), [("hang", "hung"), ("abort", "crashed")])
def test_output_is_shown_once(invivo, program, mode, outcome):
    report = invivo.run(command=[program, mode], timeout_s=5).result
    assert report.outcome == outcome
    assert [each.text for each in report.output_tail].count("unflushed") == 1


@pytest.mark.exhaustive
@pytest.mark.parametrize(("level", "bits"), [("-O0", 64), ("-O2", 64), ("-O2", 32)])
def test_the_library_and_the_optimiser(invivo, build, level, bits):
    program = build("results.cpp", level, bits=bits)
    probes = [{"where": line_of("results.cpp", "RESUMED"), "show": ["kept + after", "name", "row"]}]
    probes += [{"where": line_of("results.cpp", "SUMMED"), "show": ["total"]}]
    probes += [
        {"where": x, "show": ["n", "$return"]} for x in ("look_up", "boxed", "unused", "used")
    ]
    answer = invivo.run(command=[program], probes=probes, trace=["look_up", "boxed"], timeout_s=120)
    resumed, summed, *results = (
        [[inline(each, 200).partition(":")[0] for each in hit.values] for hit in log.hits]
        for log in answer.result.probes
    )
    lost = "<optimized_out>"
    for shown, wanted in zip(*resumed, RESUMED, strict=True):
        assert shown == wanted or (level == "-O2" and shown.startswith("<"))
    assert summed in ([["6"]], [[lost]])
    assert results[0] == [["1", "empty optional"], ["3", "6"]]
    assert results[1][0][1].endswith("→ 4")
    assert results[2:] == [[["2", "4" if level == "-O0" else "<optimized_out"]], [["3", "9"]]]
    calls = list(map(gist, answer.result.trace.calls))
    assert calls == ["look_up(n=1) → empty optional", "look_up(n=3) → 6", "boxed(n=4) → 0x… → 4"]
    assert answer.text.startswith("crashed: uncaught std::runtime_error: bad 9")
    if bits == 64:
        assert line_of("results.cpp", "THROW") in answer.text.partition("first thrown:")[2]
