"""`run` explains each kind of failure in one call."""

import re
import shutil
import subprocess

import pytest

from invivo.core.errors import Code, InvivoError
from invivo.targets.native.linux import faults
from tests.harness import EXAMPLES, compile_program, line_of, require


@pytest.mark.parametrize(
    ("mode", "cause", "evidence"),
    [
        (
            "segv",
            "SIGSEGV reading 0x8 (null + offset of Node::weight)",
            "node = nullptr   scale = 30",
        ),
        ("abort", "SIGABRT", "(inside abort)"),
        ("assert", "assertion failed: count < 3", "count = 5"),
        ("throw", "uncaught std::out_of_range: no key carol", 'table = map(1) {"alice": 1}'),
        ("divide", "SIGFPE integer division by zero", "total = 12   parts = 0"),
        ("double-free", "SIGABRT: free(): double free", "std::free(block);"),
        ("null-call", "SIGSEGV executing 0x0 (call through a null pointer)", "in main"),
        ("literal", "SIGSEGV writing", "(read-only)"),
        ("thread", "SIGSEGV reading 0x8", "scale = 2"),
        ("handler-exits", "SIGSEGV reading 0x8", "the command exited with status 3"),
        ("handler-raises", "SIGSEGV reading 0x8", line_of("faults.cpp", "SEGV")),
    ],
)
def test_cause_line_and_values(invivo, build, mode, cause, evidence):
    text = invivo.run(command=[build("faults.cpp"), mode]).text
    assert text.startswith(f"crashed: {cause}")
    assert evidence in text
    assert len(text.encode()) <= 1500


@pytest.mark.parametrize(
    "options",
    [("-no-pie",), ("-static",), ("-gsplit-dwarf",), ("-gz",), ("-fuse-ld=gold",), "clang++"],
    ids=str,
)
def test_other_ways_to_build(invivo, build, options):
    program = (
        build("bank.cpp", compiler=options) if options == "clang++" else build("bank.cpp", *options)
    )
    text = invivo.run(command=[program]).text
    assert "null + offset of Account::balance" in text
    assert "bank.cpp:14 in charge" in text
    assert 'who = "carol"' in text


@pytest.mark.parametrize(("mode", "repeats"), [("overflow", "this frame"), ("mutual", "these 2")])
def test_recursion_is_folded_and_counted_exactly(invivo, build, mode, repeats):
    answer = invivo.run(command=[build("faults.cpp"), mode])
    assert answer.text.startswith("crashed: stack overflow")
    assert f"(recursion: {repeats}" in answer.text
    assert len(answer.text) < 1500
    frames = answer.result.failures[0].threads[0].frames
    # Each call passes its own depth on, so the program vouches for the count.
    assert frames[-1].function == "main"
    assert int(frames[1].variables[0].text) == frames[-1].index - 2 > 10_000


def test_any_frame_of_a_deep_recursion_can_be_read(invivo, build):
    answer = invivo.run(command=[build("faults.cpp"), "mutual"], dump=True)
    deepest = answer.result.failures[0].threads[0].frames[-1].index - 1
    for frame in (97, 5000, deepest - 1):
        assert invivo.values("last", "depth", frame=frame) == [str(deepest - frame)]


def test_variables_that_are_not_constructed_yet_are_not_shown_as_values(invivo, build):
    assert "numbers" not in invivo.run(command=[build("faults.cpp"), "unconstructed"]).text
    text = invivo.inspect(target="last", frame=0).text
    assert "ready = 7" in text
    assert "numbers = <unreadable: not yet initialised" in text
    assert "squares = <unreadable: not yet initialised" in text


def test_huge_values_stay_within_the_bound_and_can_be_paged(invivo, build):
    text = invivo.run(command=[build("faults.cpp"), "huge"], dump=True).text
    assert len(text) < 1500
    assert "(length 10,485,760)" in text
    first = invivo.evaluate(target="last", expressions=["items", "text"]).text
    assert len(first.encode()) <= 8192
    assert "999,950 more: offset=50" in first
    assert invivo.values("last", "items", offset=999_998) == ["vector(1000000) […, 9, 77]"]


def test_optimised_code_is_flagged(invivo, build):
    text = invivo.run(command=[build("faults.cpp", "-O2"), "assert"]).text
    assert text.startswith("crashed: assertion failed: count < 3")
    assert "note: optimised code" in text


def test_a_stripped_binary_gets_no_line_numbers(invivo, build):
    text = invivo.run(command=[build("bank.cpp", "-s", debug=False)]).text
    assert text.startswith("crashed: SIGSEGV reading 0x10 (null + 16)")
    assert re.search(r"#0 bank\+0x\w+", text)
    assert "bank is stripped" in text
    assert "bank.cpp" not in text


def test_a_source_that_changed_after_the_build_is_not_quoted(invivo, native, tmp_path):
    source = tmp_path / "bank.cpp"
    shutil.copy(EXAMPLES / "bank.cpp", source)
    compile_program(source, tmp_path / "bank")
    source.write_text("// A new first line.\n" + source.read_text())
    text = invivo.run(command=["./bank"]).text
    assert "  #0 bank.cpp:14 in charge\n" in text
    assert "source and binary differ: bank.cpp" in text


@pytest.mark.parametrize("encoding", ["utf-8-sig", "gbk"])
def test_sources_as_people_save_them(invivo, native, tmp_path, encoding):
    folder = tmp_path / "我的 项目"
    folder.mkdir()
    code = "int main(void) {\r\n\tint *p = 0;\r\n\treturn *p; // 空指针\r\n}\r\n"
    (folder / "主 程序.c").write_bytes(code.encode(encoding))
    program = compile_program(folder / "主 程序.c", folder / "程序 'one'")
    text = invivo.run(command=[program], cwd=folder).text
    assert "#0 我的 项目/主 程序.c:3 in main   return *p; // 空指针\n" in text


@pytest.mark.parametrize(
    ("sanitizer", "mode", "expected"),
    [
        ("address", "overflow", ["AddressSanitizer: heap-buffer-overflow", "index = 4"]),
        ("address", "after-free", ["use-after-free", "freed by", line_of("sanitized.c", "FREE")]),
        ("address", "null", ["SIGSEGV reading 0x4", "AddressSanitizer", "items = nullptr"]),
        ("address", "leak", ["LeakSanitizer", "40 bytes", line_of("sanitized.c", "LEAK")]),
        ("thread", "race", ["crashed: ThreadSanitizer: data race", line_of("sanitized.c", "RACE")]),
        ("undefined", "undefined", ["signed integer overflow", "left = 2147483647"]),
    ],
)
def test_sanitizer_reports(invivo, build, sanitizer, mode, expected):
    # ThreadSanitizer of gcc 12 cannot cope with the randomisation of newer kernels.
    command = ["setarch", "-R", build("sanitized.c", f"-fsanitize={sanitizer}"), mode]
    text = invivo.run(command=command).text
    assert [each for each in expected if each not in text] == []
    assert len(text) < 1500


@pytest.mark.parametrize(("mode", "status"), [("fine", 0), ("quit", 4)])
def test_a_sanitized_program_that_does_nothing_wrong(invivo, build, mode, status):
    report = invivo.run(command=[build("sanitized.c", "-fsanitize=address"), mode]).result
    assert (report.outcome, report.exit_status, report.failures) == ("exited", status, ())
    assert report.output_bytes == 0


def test_output_that_only_quotes_a_sanitizer_is_no_failure(invivo, native):
    report = invivo.run(
        command=["echo", "==1==ERROR: AddressSanitizer: heap-use-after-free"]
    ).result
    assert report.failures == ()


@pytest.mark.parametrize("flags", [(), ("-Cpanic=abort",)], ids=["unwind", "abort"])
def test_rust_panic(invivo, build, flags):
    answer = invivo.run(command=[build("stock.rs", *flags)], env={"RUST_BACKTRACE": "1"})
    assert answer.text.startswith("crashed: panic: index out of bounds: the len is 3")
    assert "stock.rs:11 in stock::pick" in answer.text
    assert '{item = "gear", shelf = 3, discount = Some(5)}' in answer.text
    assert len(answer.result.failures) == 1
    assert len(answer.text) < 1500


@pytest.mark.parametrize(
    ("mode", "start", "evidence"),
    [
        ("overflow", "crashed: stack overflow", "(recursion: this frame repeats"),
        ("worker", "crashed: panic: called `Result::unwrap()`", 'text = "y"'),
        ("resumed", "crashed: panic: called `Result::unwrap()`", 'text = "z"'),
        ("unflushed", "crashed: SIGABRT", "| half a line"),
        ("caught", "exited: status 0", "but on the way: panic"),
    ],
)
def test_other_rust_endings(invivo, build, mode, start, evidence):
    text = invivo.run(command=[build("zoo.rs"), mode]).text
    assert text.startswith(start)
    assert evidence in text


def test_a_panic_has_its_values_while_an_earlier_thread_is_ending(invivo, build):
    answer = invivo.run(command=[build("slow_exit.rs")], env={"RUST_BACKTRACE": "0"})
    (second,) = (each for each in answer.result.failures if "second" in each.message)
    (main,) = (each for each in second.threads[0].frames if each.function == "slow_exit::main")
    assert "whole" in [each.name for each in main.variables]


def test_a_panic_that_could_not_be_read_is_not_hidden_by_one_that_could(invivo, build, monkeypatch):
    explain = faults.explain

    async def fail(*arguments):
        raise InvivoError(Code.ENGINE_FAILED, "gdb has died", "Call again")

    async def explain_once(*arguments):
        monkeypatch.setattr(faults, "explain", fail)
        return await explain(*arguments)

    monkeypatch.setattr(faults, "explain", explain_once)
    report = invivo.run(command=[build("slow_exit.rs")], env={"RUST_BACKTRACE": "0"}).result
    first, second = (each.message for each in report.failures)
    assert (first, "second" in second) == ("first", True)
    assert any("gdb has died" in each for each in report.notes)


def test_a_panic_without_a_stack_says_why(invivo, build, monkeypatch):
    program = build("stock.rs")
    monkeypatch.setenv("INVIVO_GDB", "no-such-gdb")
    text = invivo.run(command=[program]).text
    assert text.startswith("crashed: panic: index out of bounds")
    assert "no native stacks, because engine_missing" in text


def test_make_is_followed_to_the_child_that_crashed(invivo, build, tmp_path):
    jobs = " ".join(f"job{number}" for number in range(40))
    recipe = f"test: {jobs}\n\t{build('faults.cpp')} segv\n{jobs}:\n\t@yes | head -1 >/dev/null\n"
    (tmp_path / "Makefile").write_text(recipe)
    text = invivo.run(command=[require("make"), "-j4", "test"]).text
    assert text.startswith("crashed: SIGSEGV reading 0x8")
    assert "in the child process" in text
    assert "the command exited with status 2" in text


def test_a_script_cannot_hide_a_crash(invivo, build):
    text = invivo.run(command=["sh", "-c", f"{build('faults.cpp')} assert | cat; true"]).text
    assert text.startswith("crashed: assertion failed")
    assert "the command exited with status 0" in text


@pytest.mark.parametrize(("status", "outcome"), [("0", "exited"), ("1", "crashed")])
def test_a_fork_that_dies_counts_only_if_its_parent_fails(invivo, build, status, outcome):
    answer = invivo.run(command=[build("faults.cpp"), "fork", status])
    assert answer.result.outcome == outcome
    assert line_of("faults.cpp", "SEGV") in answer.text


def test_the_child_that_failed_without_a_crash_is_named(invivo, native):
    text = invivo.run(command=["sh", "-c", "sh -c 'ls /no/such; exit 3'; exit 4"]).text
    assert text.startswith("exited: status 4")
    assert "the child process ls /no/such exited with status 2" in text


def test_without_gdb_the_crash_is_still_reported(invivo, build, monkeypatch):
    monkeypatch.setenv("INVIVO_GDB", "no-such-gdb")
    text = invivo.run(command=[build("faults.cpp"), "segv"]).text
    assert text.startswith("crashed: SIGSEGV at 0x8")
    assert "engine_missing" in text
    assert "apt install gdb" in text
    monkeypatch.delenv("INVIVO_GDB")
    assert "node = nullptr" in invivo.run(command=[build("faults.cpp"), "segv"]).text


def test_a_32_bit_program_still_gives_its_signal(invivo, native, tmp_path):
    (tmp_path / "old.c").write_text("void _start(void) { *(volatile int *)0 = 1; }")
    subprocess.run(["gcc", "-m32", "-nostdlib", "-static", "old.c"], cwd=tmp_path, check=True)
    if subprocess.run(["sh", "-c", "./a.out; exit $?"], cwd=tmp_path).returncode != 139:
        pytest.skip("this kernel runs no 32-bit programs")
    text = invivo.run(command=["./a.out"]).text
    assert text.startswith("crashed: SIGSEGV")
    assert "x86-64" in text
