"""Python's probes fire once wherever their place is reached."""

import os
import re
import subprocess
import sys

import pytest

from tests.harness import PROGRAMS, line_of, until
from tests.runtimes import PYTHONS, matrix, python
from tests.survival import RawServer, kill

pytestmark = pytest.mark.usefixtures("probed")
every_version = pytest.mark.parametrize("version", matrix(PYTHONS))
one_version = pytest.mark.parametrize(
    "version",
    [pytest.param(x, marks=() if x == "3.11" else pytest.mark.exhaustive) for x in PYTHONS],
)


@pytest.fixture
def probed(project):
    project("python")


def at(marker):
    return line_of("python/probed.py", marker)


def place(frame):
    return f"probed.py:{frame.line}"


def run(invivo, version, mode, *probes):
    command = [python(version), "probed.py", mode]
    report = invivo.run(command=command, probes=list(probes), timeout_s=60).result
    assert (report.exit_status, report.notes) == (0, ()), report.output_tail
    assert not any(each.retired for each in report.probes)
    return report


def rows(log):
    return [" ".join(x.text or x.note for x in hit.values) for hit in log.hits]


@every_version
def test_one_pass_is_one_hit(invivo, version):
    lines = (PROGRAMS / "python/passes.py").read_text().splitlines()
    found = ((n, re.search(r"# (\d+)$", x)) for n, x in enumerate(lines, 1))
    expected = {number: int(each[1]) for number, each in found if each}
    probes = [{"where": f"passes.py:{each}"} for each in expected]
    report = invivo.run(command=[python(version), "passes.py"], probes=probes, timeout_s=60).result
    assert {x.probe.places[0].line: x.probe.count for x in report.probes} == expected
    assert (report.exit_status, report.notes) == (0, ())


@every_version
def test_a_probe_is_for_the_part_of_its_line_that_has_its_names(invivo, version):
    report = run(
        invivo,
        version,
        "names",
        {"where": at("GENERATOR"), "show": ["factor"]},
        {"where": at("GENERATOR"), "when": "price > 5", "show": ["price", "factor", "prices[0]"]},
        {"where": at("LIST"), "show": ["price", "total"]},
        {"where": at("LAMBDA"), "when": "item == 6 and total", "show": ["item"]},
        {"where": at("FOR"), "when": "right == 3", "show": ["left"]},
    )
    assert list(map(rows, report.probes)) == [
        ["3"],
        ["6 3 5", "7 3 5"],
        ["5 54", "6 54", "7 54"],
        ["6"],
        ["6", "7"],
    ]


@every_version
def test_threads_that_threading_did_not_start(invivo, version):
    probes = {"where": at("WEIGH"), "show": ["parcel"]}, {"throws": "json.JSONDecodeError"}
    line, thrown = run(invivo, version, "threads", *probes).probes
    assert rows(line) == ["1", "2"]
    assert [place(each.frame) for each in thrown.hits] == [at("PARSE")] * 2


@every_version
def test_a_trace_function_of_the_programs_sees_what_it_does_alone(invivo, tmp_path, version):
    probes = (
        {"where": "weigh", "show": ["$return"]},
        {"where": at("WEIGH")},
        {"throws": "JSONDecodeError"},
    )
    report = run(invivo, version, "traced", *probes)
    command = [python(version), "probed.py", "traced"]
    alone = subprocess.check_output(command, cwd=tmp_path, text=True)
    assert [each.text for each in report.output_tail] == alone.splitlines()
    assert [each.probe.count for each in report.probes] == [1, 1, 1]


@every_version
def test_results_and_callers(invivo, version):
    report = run(
        invivo,
        version,
        "results",
        {"where": "factorial", "show": ["n", "$return", "$return - n"], "callers": 2},
        {"where": "count", "show": ["$return"]},
        {"where": "fetch", "show": ["name", "$return"]},
        {"where": "fetch", "when": "$return != 0", "show": ["name"]},
        {"where": "Order.amount"},
    )
    assert list(map(rows, report.probes)) == [
        ["1 1 0", "2 2 0", "3 6 3"],
        ["counted"],
        ["cake the call raised KeyError", "tea 3"],
        ["tea"],
        [],
    ]
    callers = [[x.function for x in each.callers] for each in report.probes[0].hits]
    assert callers == [["factorial"] * 2, ["factorial", "results"], ["results", "<module>"]]
    assert place(report.probes[2].hits[0].frame) == at("FETCH")
    assert not report.probes[4].probe.pending


@one_version
def test_an_exception_is_one_hit_at_the_users_line(invivo, version):
    (log,) = run(invivo, version, "throws", {"throws": "OSError"}).probes
    assert [(x.thrown, place(x.frame)) for x in log.hits] == [
        ("FileNotFoundError", at("EXISTS")),
        *[("OSError", at("MOCK"))] * 2,
    ]


@every_version
def test_changes(invivo, version):
    begin = {"where": at("BEGIN"), "when": "order.total == 2"}
    report = run(
        invivo,
        version,
        "changes",
        {"changes": "order.amount", **begin},
        {"changes": "seal.number", **begin},
        {"changes": "Order.tax"},
        {"changes": "limit"},
        {"changes": "before", **begin},
    )
    found = [
        [(place(x.frame), x.before.text, x.after.text) for x in each.hits] for each in report.probes
    ]
    assert found[0][:4] == [
        (at("ALIAS"), "2", "3"),
        (at("PARTIAL"), "3", "4"),
        (at("DICT"), "4", "5"),
        (at("DELETE"), "5", ""),
    ]
    assert found[1:] == [
        [(at("FROZEN"), "1", "2")],
        [(at("CLASS"), "7", "8")],
        [(at("GLOBAL"), "1", "2"), (at("MODULE"), "2", "3")],
        [],
    ]
    assert "`before` is a local" in report.probes[4].probe.pending
    assert [each.text for each in report.output_tail] == ["True True True"]


@pytest.mark.exhaustive
@pytest.mark.parametrize("version", PYTHONS)
def test_threads_lose_no_update_of_what_is_watched(invivo, version):
    probes = {"changes": "order.total", "where": at("RACE")}, {"changes": "limit"}
    report = run(invivo, version, "race", *probes)
    assert [each.probe.count for each in report.probes] == [300, 300]
    assert report.output_tail[0].text == "300 301"


def test_a_probe_that_cannot_fire_says_why(invivo):
    probes = {"where": "zoo.py:1"}, {"throws": "KeyEror"}, {"changes": "nonesuch"}
    assert [x.probe.pending for x in run(invivo, "3.14", "names", *probes).probes] == [
        "zoo.py is not loaded yet",
        "no exception type `KeyEror` is loaded yet",
        "no global `nonesuch` yet; a local needs `where`",
    ]


@one_version
def test_stops_at_a_return_and_a_change_and_the_servers_death(start, tmp_path, version):
    child = start(python(version), "probed.py", "serve", cwd=tmp_path)
    with RawServer() as server:

        def call(tool, **arguments):
            return server.call(tool, target=str(child.pid), **arguments)

        call("attach", control=True)
        # The call of `serve` has begun already.
        call("breakpoints", add=[{"where": at("SERVE")}, {"where": "weigh", "when": "$return > 5"}])
        print(1, file=child.stdin, flush=True)
        assert at("SERVE") in call("control", action="wait")
        assert "of one Order" in call("breakpoints", add=[{"changes": "order.total"}], remove=[1])
        assert "grams = 10" in call("control", action="continue")
        assert "weigh() = 10" in call("control", action="over")
        text = call("control", action="continue")
        assert "order.total = 10 (was 0)" in text
        assert at("SERVE") in text
        kill(server, "tree")
    assert child.stdout.readline().startswith("10 ")
    until(lambda: child.tell(2) == "20 True")


@one_version
def test_a_later_probe_reaches_the_workers(invivo, tmp_path, version):
    os.mkfifo(tmp_path / "go")
    command = [python(version), "probed.py", "workers"]
    invivo.launch(command=command, name="shop", timeout_s=0)
    until(lambda: invivo.events(target="shop", kinds=["output"]).text.count("| up") == 2)
    probes = [{"where": where, "show": ["parcel"]} for where in (at("WORK"), "weigh")]
    invivo.breakpoints(target="shop", add=[*probes, {"changes": "limit"}])
    assert "takes an attribute" in invivo.refusal(
        "breakpoints", target="shop", add=[{"changes": "a[0]"}]
    )
    (tmp_path / "go").write_text("")
    invivo.control(target="shop", action="wait", timeout_s=60)
    text = invivo.events(target="shop", kinds=["probe"]).text
    assert sorted(re.findall(r"parcel = (\d)", text)) == ["1", "1", "2", "2"]


def test_a_daemon_that_closes_its_descriptors(invivo):
    probes = [{"where": "weigh", "show": ["parcel"]}]
    (log,) = invivo.run(
        command=[sys.executable, "probed.py", "daemon"], probes=probes
    ).result.probes
    assert rows(log) == ["4"]


def test_an_attach_follows_new_forks_and_names_the_old(invivo, start, tmp_path):
    child = start(sys.executable, "probed.py", "forks", cwd=tmp_path)
    assert f"attach to {child.first_line}" in invivo.attach(target=child.pid, control=True).text
    invivo.breakpoints(target=child.pid, add=[{"where": "weigh", "show": ["parcel"]}])
    assert child.tell(7) == "0"
    assert "parcel = 7" in invivo.events(target=child.pid, kinds=["probe"], wait_s=30).text
    invivo.detach(target=child.pid)
    assert child.tell(8) == "0"


@pytest.mark.parametrize("version", ["3.10", "3.11"])
def test_hooks_in_a_function_whose_jumps_and_constants_need_several_bytes(invivo, put, version):
    body = "".join(f"            total += {each} if n else 0.{each}\n\n" for each in range(1, 300))
    source = (
        f"def long(total):\n    for n in (1, 2):\n        try:\n{body}"
        "        finally:\n            total += 1\n    return 1 / total\n"
        "long(0)\nlong(-89702)\n"
    )
    probes = [{"where": f"long.py:{x}", "show": ["total"]} for x in (4, 603)]
    probes.append({"where": "long", "show": ["$return > 0"]})
    report = invivo.run(command=[python(version), put("long.py", source)], probes=probes).result
    assert list(map(rows, report.probes)) == [
        ["0", "44851", "-89702", "-44851"],
        ["44850", "89701", "-44852", "-1"],
        ["True", "the call raised ZeroDivisionError"],
    ]
    frame = report.failures[0].threads[0].frames[0]
    assert (frame.line, frame.ran_handler) == (604, False)


def test_a_program_that_closes_the_agents_socket_is_said_to(invivo):
    script = "import os, sys\ndef f(): pass\nos.closerange(3, 256); f(); sys.stdin.read()"
    answer = invivo.run(command=[sys.executable, "-c", script], probes=[{"where": "f"}], stdin="")
    assert "closed the agent's socket" in answer.text
