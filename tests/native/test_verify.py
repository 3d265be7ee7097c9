"""`verify` says `fixed` only when it is."""

import os

import pytest

from tests.harness import EXAMPLES, compile_program

pytestmark = pytest.mark.usefixtures("native")

BANK = (EXAMPLES / "bank.cpp").read_text()
BUILD = ["g++", "-g", "bank.cpp", "-o", "bank"]
FAULTY_LINE = "    account->balance -= amount;"


@pytest.fixture
def source(tmp_path):
    (tmp_path / "bank.cpp").write_text(BANK)
    compile_program(tmp_path / "bank.cpp", tmp_path / "bank")
    return tmp_path / "bank.cpp"


def test_from_crash_to_fix_through_a_real_client(serve, source):
    invivo = serve()
    assert invivo.run(command=["./bank"]).text.startswith("crashed: SIGSEGV")
    source.write_text("// Moved\n// down.\n" + BANK)
    text = invivo.verify(build=BUILD).text
    assert text.startswith("same_failure")
    assert "bank.cpp:16 in charge" in text
    source.write_text(BANK.replace(FAULTY_LINE, f"    if (account)\n{FAULTY_LINE}"))
    text = invivo.verify().text
    assert text.startswith("same_failure")
    assert "the source is newer than the binary bank (bank.cpp)" in text
    text = invivo.verify(build=BUILD).text
    assert text == "fixed: the run of r1 now exits with status 0\nchanged: bank.cpp"
    assert any("building" in each for each in invivo.progress)


@pytest.mark.parametrize(
    ("first", "evidence"),
    [
        ("if (!account) throw 1;", "uncaught int"),
        ("while (!account) std::getchar();", "hung"),
        ("if (!account) std::exit(3);", "status 3"),
    ],
)
def test_failing_in_another_way_is_no_fix(invivo, source, first, evidence):
    invivo.run(command=["./bank"], timeout_s=1)
    source.write_text(BANK.replace(FAULTY_LINE, first + FAULTY_LINE))
    text = invivo.verify(build=BUILD).text
    assert text.startswith("different_failure")
    assert evidence in text


def test_a_program_that_no_longer_starts_is_no_fix(invivo, source):
    invivo.run(command=["./bank"])
    source.with_suffix("").unlink()
    assert invivo.verify().text.startswith("different_failure: `./bank` did not start")


def test_the_configured_build_and_its_failure(session, source, tmp_path):
    (tmp_path / "invivo.toml").write_text(f"build = {BUILD}")
    invivo = session()
    invivo.run(command=["./bank"])
    source.write_text(BANK.replace("amount;", "amont;"))
    text = invivo.verify().text
    assert text.startswith("build_failed: g++")
    assert "bank.cpp:14:25: error" in text
    assert invivo.verify(build=["no-such-tool"]).text.startswith("build_failed")
    assert invivo.verify(build=[]).text.startswith("same_failure")


def test_wrong_output_needs_expect(invivo, tmp_path):
    (tmp_path / "sum").write_text("total: 5\n")
    invivo.run(command=["sh", "-c", "cat sum; seq 300000"])
    assert invivo.refusal("verify").startswith("bad_arguments")
    assert invivo.verify(expect="total: 6").text.startswith("same_failure")
    (tmp_path / "sum").write_text("total: 6\n")
    assert invivo.verify(expect="total: 6").text.startswith("fixed")
    # This is in the part of the output that is not kept.
    assert invivo.verify(expect="\n100000\n100001\n").text.startswith("fixed")


def test_a_crash_that_became_wrong_output(invivo, tmp_path):
    invivo.run(command=["cat", "answer"])
    (tmp_path / "answer").write_text("41")
    assert invivo.verify(expect="42").text.startswith("different_failure")


def test_a_flaky_run_is_counted(invivo, tmp_path):
    invivo.run(command=["sh", "-c", "echo >> runs; test $(($(wc -l < runs) % 3)) != 1"])
    answer = invivo.verify(times=6)
    assert answer.text.startswith("same_failure")
    assert "6 runs: 4 passed, 2 same_failure" in answer.text


def test_the_replay_has_the_first_runs_input_and_environment(session, monkeypatch):
    monkeypatch.setenv("MODE", "strict")
    script = 'read word; test "$word $MODE $EXTRA" != "bad strict on"'
    session().run(command=["sh", "-c", script], stdin="bad\n", env={"EXTRA": "on"})
    monkeypatch.delenv("MODE")
    assert session().verify(report="last").text.startswith("same_failure")


def test_a_pass_is_no_fix_if_the_binary_is_old(invivo, source, tmp_path):
    invivo.run(command=["./bank"])
    source.write_text(BANK.replace('"carol"', '"bob"'))
    compile_program(source, tmp_path / "bank")
    os.utime(tmp_path / "bank", (1, 1))
    text = invivo.verify().text
    assert text.startswith("not_verified: the source is newer")


@pytest.mark.parametrize("mode", ["overflow", "mutual", "busy", "throw"])
def test_a_failure_is_the_same_each_time(invivo, build, mode):
    invivo.run(command=[build("faults.cpp"), mode], timeout_s=0.5 if mode == "busy" else 30)
    assert invivo.verify(times=2).result.counts == {"same_failure": 2}


def test_without_a_report(invivo):
    assert invivo.refusal("verify").startswith("not_found")
    assert invivo.refusal("verify", report="latest").startswith("bad_arguments")
