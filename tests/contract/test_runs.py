"""`run` and `verify`."""

import re

import pytest

from tests.contract.kinds import make_till
from tests.harness import ON_WINDOWS


@pytest.mark.every_version
def test_a_crash_is_explained_in_one_short_answer(invivo, till, supports):
    answer = invivo.run(command=till.command("crash"))
    assert answer.text.startswith("crashed: ")
    assert len(answer.text.encode()) <= 1500
    assert answer.text.index(till.at("CHARGE")) < answer.text.index(till.at("SETTLE"))
    number = int(till.at("CHARGE").rpartition(":")[2])
    assert till.source.read_text().splitlines()[number - 1].strip() in answer.text
    assert answer.result.runtime == till.runtime
    if supports("evaluate"):
        assert f"account = {till.null}" in answer.text
        assert "amount = 30" in answer.text
        assert '"carol"' in answer.text


@pytest.mark.needs("evaluate")
def test_the_report_is_a_target_without_its_secrets(invivo, till, home):
    report = invivo.run(command=till.command("crash")).result
    caller = report.failures[0].threads[0].user_frames[1].index
    assert invivo.values(report.id, "amount") == ["30"]
    assert '"alice"' in invivo.inspect(target=report.id, frame=caller).text
    assert "hunter2" not in repr(report)


def test_an_exit_is_no_crash(invivo, till):
    answer = invivo.run(command=till.command("exit"))
    assert answer.text.startswith("exited: status 3 after ")
    assert answer.text.endswith("output:\n  | leaving")


@pytest.mark.needs("wrappers that clear the environment")
def test_a_wrapper_hides_nothing(invivo, till, supports):
    script = ["sh", "-c", 'env -i LANG=C.UTF-8 "$@"; exit 9', "sh", *till.command("crash")]
    if ON_WINDOWS:
        (till.source.parent / "wrap.bat").write_text("@%*\n@exit 9\n")
        script = [".\\wrap.bat", *till.command("crash")]
    text = invivo.run(command=script).text
    assert text.startswith("crashed: ")
    assert "in the child process" in text
    assert "the command exited with status 9" in text
    if supports("evaluate"):
        assert f"account = {till.null}" in text


@pytest.mark.above_the_runtimes
def test_verify_tells_a_fix_from_none(session, till, kind, tmp_path):
    own, invivo = make_till(kind, tmp_path), session()
    invivo.run(command=own.command("crash"))
    own.source.write_text("\n\n" + own.source.read_text())
    assert invivo.verify(build=own.build).text.startswith("same_failure")
    own.source.write_text(own.source.read_text().replace('"carol"', '"alice"'))
    assert invivo.verify(build=own.build).text.startswith("fixed")


@pytest.mark.every_version
@pytest.mark.needs("inspect")
def test_a_hang_has_its_stack(invivo, till):
    answer = invivo.run(command=till.command("nap"), timeout_s=3)
    assert answer.text.startswith("hung: blocked")
    assert till.at("NAP") in answer.text


@pytest.mark.needs("control")
def test_time_in_a_probe_is_no_hang(invivo, till):
    probes = [{"where": till.at("ADD"), "when": "n == 3", "show": ["n"]}]
    answer = invivo.run(command=till.command("rush"), probes=probes, timeout_s=3)
    assert answer.text.startswith("exited: status 0"), answer.text
    assert "| done" in answer.text
    assert [hit.values[0].text for hit in answer.result.probes[0].hits] == ["3"]
    assert "1 hit, then taken out" in answer.text
    assert "the probes were taken out after " in answer.text


@pytest.mark.slow
@pytest.mark.needs("trace")
@pytest.mark.above_the_runtimes
def test_time_in_a_trace_is_no_hang(invivo, till):
    answer = invivo.run(command=till.command("rush"), trace=["add"], timeout_s=3)
    assert answer.text.startswith("exited: status 0"), answer.text
    (row,) = answer.result.trace.functions
    assert row.calls == 2_000_000 or answer.result.trace.notes


@pytest.mark.slow
@pytest.mark.needs("control", "inspect")
@pytest.mark.above_the_runtimes
def test_a_hot_probe_hides_no_hang(invivo, till):
    probes = [{"where": till.at("SPIN"), "when": "turns < 0"}]
    text = invivo.run(command=till.command("spin"), probes=probes, timeout_s=3).text
    assert text.startswith("hung: busy")
    assert "0 hits, then taken out" in text


@pytest.mark.slow
@pytest.mark.needs("control", "inspect")
@pytest.mark.above_the_runtimes
def test_an_idle_program_keeps_its_probes(invivo, till):
    answer = invivo.run(command=till.command("nap"), probes=[{"where": "nap"}], timeout_s=5)
    assert answer.text.startswith("hung: blocked")
    assert "taken out" not in answer.text


@pytest.mark.needs("deadlock cycles")
def test_a_deadlock_in_a_run(invivo, till):
    text = invivo.run(command=till.command("deadlock"), timeout_s=3).text
    assert re.match("hung: deadlock: 2 (threads|goroutines) wait for each other", text)
    assert till.at("TRANSFER") in text
    assert till.at("AUDIT") in text


@pytest.mark.every_version
@pytest.mark.needs("control")
def test_probes_give_a_table(invivo, till):
    probes = [
        {"where": "add", "show": ["total", "n"], "when": "n > 1", "hits": 2},
        {"where": till.at("PRINT"), "when": "total == 30"},
        {"where": "no_such_function"},
    ]
    report = invivo.run(command=till.command("sum"), probes=probes).result
    added, printed, missing = report.probes
    rows = [[value.text for value in hit.values] for hit in added.hits]
    assert rows == [["6", "3"], ["12", "4"], ["20", "5"]]
    assert added.probe.count == 4
    (hit,) = printed.hits
    assert {("total", "30"), ("n", "5")} <= {(each.name, each.text) for each in hit.values}
    assert missing.probe.pending
    assert report.exit_status == 0


@pytest.mark.every_version
@pytest.mark.needs("control")
def test_no_hit_is_lost_among_threads(invivo, till):
    probes = [{"where": till.at("ADD"), "show": ["n"]}]
    (log,) = invivo.run(command=till.command("threads"), probes=probes).result.probes
    assert log.probe.count == 100


@pytest.mark.every_version
@pytest.mark.needs("control")
def test_a_throw_counts_once(invivo, till):
    probes = [{"throws": "*", "show": ["amount"]}]
    (log,) = invivo.run(command=till.command("throw"), probes=probes).result.probes
    assert (log.probe.count, [hit.values[0].text for hit in log.hits]) == (1, ["7"])


@pytest.mark.needs("control")
def test_a_condition_that_cannot_be_evaluated_says_so(invivo, till):
    probes = [{"where": "add", "when": "nonesuch > 1"}]
    answer = invivo.run(command=till.command("sum"), probes=probes)
    assert "`when` cannot be evaluated" in answer.text
    assert "then taken out" in answer.text
    assert answer.result.exit_status == 0


@pytest.mark.needs("stale sources")
def test_a_source_that_changed_is_flagged(session, start, till, kind, tmp_path):
    own, invivo = make_till(kind, tmp_path), session()
    child = start(*own.plain, "deadlock")
    assert "differ" not in invivo.inspect(target=child.pid).text
    own.source.write_text(own.source.read_text() + "\n")
    assert "source and binary differ" in invivo.inspect(target=child.pid).text
