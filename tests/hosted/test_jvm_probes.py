"""A probe in Java fires once for each pass, or says why it cannot."""

import pytest

from invivo.answers.formatting import inline
from tests.harness import line_of
from tests.hosted.java_programs import java_command, jdks, rows_of


def at(marker, *show, **more):
    return {"where": line_of("java/Passes.java", marker), "show": list(show), **more}


def on(function, *show, **more):
    return {"where": function, "show": list(show), **more}


THREW = "<unreadable: it threw IllegalArgumentException: bottom>"
ROWS = [
    (at("LAMBDA", "amount", when="amount > 50"), ["60", "700"]),
    (at("LAMBDA", "amount", "limit"), ["5 50", "60 50", "700 50"]),
    (at("LAMBDA", "limit"), ["50"]),
    (at("SEVERAL", "n"), ["0", "1", "2", "3", "4"]),
    (at("LOOP", "n"), ["0", "1", "2", "3", "4"]),
    (at("LOOP", "total", when="n == 0 && i == 2"), ["2"]),
    (at("RESOURCE", "n"), ["0", "1", "2", "3", "4"]),
    (at("CATCH", "n"), ["2"]),
    (at("FINALLY", "n"), ["0", "2", "3", "4"]),
    (at("ANONYMOUS", "from", when="from > 0"), ["1", "10"]),
    (at("ANONYMOUS", "step"), ["4"]),
    (at("ANONYMOUS", "next == null"), None),
    (at("LOCAL", "n"), ["5"]),
    (at("PLUGIN", "loads", "Plugin.loads"), ["1 1", "2 2"]),
    (at("SECONDARY", "n"), ["1", "2"]),
    (on("countDown", "n"), ["3"]),
    (on("countDown", "n", "$return"), ["3 0"]),
    (on("Passes.factorial", "n", "$return"), ["1 1", "2 2", "3 6"]),
    (on("factorial", "n", when="$return > n"), ["3"]),
    (on("factorial", "$return", when="n == 2"), ["2"]),
    (on("descend", "n", "$return"), [f"0 {THREW}", f"1 {THREW}", "2 -2", "3 -2"]),
    (on("descend", "n", when="$return != 0"), ["2", "3"]),
    (on("drain", "names.size()", "$return + cents + rate"), ['1 "paid 70710"']),
    (on("enrol", "account.id", "$return", hits=3), ["3 void"]),
    ({"throws": "IllegalStateException", "show": ["n"]}, ["3"]),
]
PENDING = [
    (at("NEVER"), "no class of Passes.java with code at line"),
    (on("Never.run"), "no class Never has been loaded"),
    (on("Account.close"), "Passes.Account has no method `close`"),
    (on("Account.hashCode"), "Passes.Account inherits it; give Object.hashCode"),
    (on("enrol", changes="account.balance", when="account.id > 3"), "`when` has not held"),
    ({"throws": "NoSuchTrouble"}, "no exception class NoSuchTrouble has been loaded"),
]
OTHERS = [
    on("enrol", changes="account.balance", when="account.id == 2"),
    {"changes": "Plugin.loads"},
    {"throws": "NumberFormatException"},
    on("factorial", "$return", callers=2, hits=2),
]


@pytest.mark.parametrize("version", jdks("25"))
def test_each_pass_is_one_hit(invivo, tmp_path, version):
    probes = [*(x for x, _rows in ROWS + PENDING), *OTHERS]
    command = java_command("Passes", tmp_path, version)
    logs = iter(invivo.run(command=command, probes=probes, timeout_s=120).result.probes)
    for (probe, rows), log in zip(ROWS, logs, strict=False):
        if rows is None:
            (row,) = rows_of(log)
            assert row.startswith("<unreadable: no name `next`")
        else:
            assert (rows_of(log), log.probe.pending) == (rows, ""), probe
    for (probe, reason), log in zip(PENDING, logs, strict=False):
        assert reason in log.probe.pending, probe
        assert not log.hits
    one_account, each_loader, in_a_library, with_callers = logs

    def line(marker):
        return int(at(marker)["where"].partition(":")[2])

    assert [(x.after.text, x.frame.line) for x in one_account.hits] == [("11", line("COPY"))]
    assert [(x.before.text, x.after.text) for x in each_loader.hits] == [("0", "1"), ("0", "2")]
    assert [x.frame.line for x in in_a_library.hits] == [line("LIBRARY")]
    assert "99999999999" in in_a_library.hits[0].message
    callers = [[x.function for x in hit.callers] for hit in with_callers.hits]
    assert callers == [["Passes.factorial", "Passes.main"], ["Passes.main"]]
    assert with_callers.hits[-1].callers[0].line == line("FACTORIAL")


def test_a_stop_at_a_return(invivo, tmp_path):
    probes = [
        on("factorial", when="$return == 2"),
        on("descend", "$return", when="n == 1", stop=True),
    ]
    command = java_command("Passes", tmp_path)
    stop = invivo.launch(command=command, name="passes", probes=probes, timeout_s=60).result.stop
    assert {x.name: inline(x, 80) for x in stop.hit.values} == {"$return": "2"}
    assert invivo.values("passes", "n") == ["2"]
    assert "Passes.factorial" in invivo.control(target="passes", action="over").text
    assert invivo.values("passes", "n") == ["3"]
    assert THREW in invivo.control(target="passes", action="continue").text
    assert invivo.control(target="passes", action="continue").text.startswith("exited: status 0")


@pytest.mark.exhaustive
def test_returns_on_a_virtual_thread(invivo, tmp_path):
    command = [*java_command("Passes", tmp_path, "25"), "virtual"]
    probes = [on("factorial", "n", "$return", hits=4, callers=1)]
    (log,) = invivo.run(command=command, probes=probes, timeout_s=60).result.probes
    assert rows_of(log) == ["1 1", "2 2"]
    assert log.hits[-1].callers[0].function.startswith("Passes.lambda$main")
