"""Under a plain `run`, a program has no tracer until it fails, and every failure is still seen."""

import os
import re
import shlex
import subprocess
import sys

import pytest

from invivo.engines.preload import build as preload_build
from tests.harness import PROGRAMS, compile_program, lacking, line_of, require

CRASH = line_of("elusive.c", "CRASH")


def alone(*command):
    """A run has no ignored signals, but these tests may have inherited some."""
    return subprocess.run(["env", "--default-signal", *command], capture_output=True, text=True)


def output_under_run(invivo, tmp_path, *command):
    """All of it, which a report does not have. The shell's own exec is seen too."""
    report = invivo.run(command=["sh", "-c", 'exec "$@" > output 2>&1', "sh", *command]).result
    return report, (tmp_path / "output").read_text()


@pytest.mark.parametrize(
    "mode",
    ["start", "variables", "handlers", "masks", "threads", "children", "tracer", "blocking"],
)
def test_a_program_sees_nothing_of_invivo(invivo, build, tmp_path, mode):
    command = build("self_aware.c"), mode
    expected = alone(*command)
    report, output = output_under_run(invivo, tmp_path, *command)
    assert expected.returncode == 0
    assert expected.stdout
    assert output.splitlines() == expected.stdout.splitlines()
    assert (report.outcome.value, report.exit_status) == ("exited", 0)
    assert bool(report.failures) == (mode == "tracer")


@pytest.mark.parametrize(
    ("flags", "probes"), [(["-static"], []), ([], [{"where": "tracer"}])], ids=["static", "probed"]
)
def test_a_traced_program_traces_its_own_children(invivo, build, flags, probes):
    command = [build("self_aware.c", *flags), "tracer"]
    report = invivo.run(command=command, probes=probes).result
    assert [each.text for each in report.output_tail] == alone(*command).stdout.splitlines()


@pytest.mark.parametrize(
    "command",
    [["ldd", "/bin/sh"], ["env", "LD_TRACE_LOADED_OBJECTS=1", "/bin/sh"], ["env", "-i", "env"]],
    ids=" ".join,
)
def test_the_library_is_not_listed(invivo, tmp_path, command):
    script = f"{shlex.join(command)}; " * 3
    _report, output = output_under_run(invivo, tmp_path, "sh", "-c", script)
    assert re.sub(r"0x\w+", "", output) == re.sub(r"0x\w+", "", alone("sh", "-c", script).stdout)


@pytest.mark.parametrize(
    "mode",
    [
        *("constructor", "all-blocked", "one-blocked", "blocked-at-exec", "in-other-handler"),
        *("handler-crashes", "handler-aborts", "handler-exits", "handler-once", "restored"),
        *("ignored", "no-descriptors", "other-user", "fork", "namespace"),
    ],
)
def test_a_crash_that_could_get_past_a_handler(invivo, build, mode):
    command = [build("elusive.c"), mode]
    if (status := alone(*command).returncode) == 99:
        lacking("user namespaces")
    answer = invivo.run(command=command)
    assert answer.text.startswith("crashed: SIGSEGV writing 0x0")
    assert f"{CRASH} in crash" in answer.text
    assert "marker = 4711" in answer.text
    assert answer.result.exit_status == (status if status >= 0 else None)


@pytest.mark.parametrize(
    ("mode", "start"),
    [
        ("overflow-in-thread", "crashed: stack overflow"),
        ("overflow-with-handler", "crashed: stack overflow"),
        ("blocked-division", "crashed: SIGFPE integer division by zero"),
        ("alarm", "crashed: SIGALRM sent by itself"),
        ("recovered", "exited: status 5"),
    ],
)
def test_other_endings(invivo, build, mode, start):
    command = [build("elusive.c"), mode]
    answer, status = invivo.run(command=command), alone(*command).returncode
    assert answer.text.startswith(start)
    assert ("elusive.c:" in answer.text) == start.startswith("crashed")
    assert answer.result.exit_status == (status if status >= 0 else None)


def test_a_crash_that_no_handler_can_see_is_still_named(invivo, build):
    program = shlex.quote(str(build("elusive.c")))
    text = invivo.run(command=["sh", "-c", f"{program} nothing; {program} raw-mask; true"]).text
    assert "killed by SIGSEGV" in text
    assert "elusive raw-mask" in text


def test_a_crash_in_the_constructor_of_a_library(invivo, tmp_path):
    library = tmp_path / "libearly.so"
    compile_program(PROGRAMS / "elusive.c", library, "-shared", "-fPIC")
    text = invivo.run(command=["env", f"LD_PRELOAD={library}", "true", "constructor"]).text
    assert f"{CRASH} in crash" in text


@pytest.mark.parametrize("flags", [(), ("-static",), ("-no-pie",)], ids=str)
@pytest.mark.parametrize(
    "wrapper",
    [
        "env -i",
        "timeout 60",
        "unshare -Urnpf --mount-proc",
        "setpriv --no-new-privs",
        f"{sys.executable} -c 'import os, shlex, sys; exit(bool(os.system(shlex.join(sys.argv[1:]))))'",  # noqa: E501
    ],
    ids=lambda wrapper: os.path.basename(wrapper.split()[0]),
)
def test_through_wrappers_once_the_files_are_known(invivo, build, wrapper, flags):
    program = shlex.quote(str(build("elusive.c", *flags)))
    script = f"{program} nothing && {wrapper} {program} nothing && {wrapper} {program} plain"
    if alone("sh", "-c", f"{wrapper} true").returncode:
        lacking(wrapper)
    answer = invivo.run(command=["sh", "-c", f"{script}; exit 4"])
    assert f"{CRASH} in crash" in answer.text
    assert answer.result.failures[0].command[-1] == "plain"
    assert not answer.result.failures[0].command[0].endswith("sh")


def test_a_program_that_is_rebuilt_for_another_loader(invivo, build):
    dynamic, static = (shlex.quote(str(build("elusive.c", *x))) for x in ((), ("-static",)))
    script = f"cp {dynamic} it; ./it nothing; cp {static} it; ./it plain; exit 4"
    assert f"{CRASH} in crash" in invivo.run(command=["sh", "-c", script]).text


def test_the_child_of_a_static_program_is_let_go(invivo, tmp_path):
    (tmp_path / "shell.c").write_text("int main(int n, char **args) { return !!system(args[1]); }")
    shell = compile_program(
        tmp_path / "shell.c", tmp_path / "shell", "-static", "-include", "stdlib.h"
    )
    text = invivo.run(command=[shell, "grep TracerPid /proc/self/status"]).text
    assert re.search(r"TracerPid:\s+0\b", text)
    text = invivo.run(command=[shell, "ls missing; exit 2"]).text
    assert "ls missing exited with status 2" in text


@pytest.mark.parametrize(
    ("script", "child"),
    [
        ("sleep 0; (sleep 60 & sleep 0.2; kill -9 $!; wait $!); exit $?", "sleep 60 was killed"),
        ("false; ls none; true; ls missing; exit 2", "ls missing exited with status 2"),
        ("sh -c 'false; true'; sh -c 'exit 7'; exit 7", "exit 7"),
    ],
)
def test_the_child_that_failed_is_named_without_its_exec(invivo, script, child):
    assert child in invivo.run(command=["sh", "-c", script]).text


@pytest.mark.parametrize(
    ("source", "flags"),
    [("a.rs", ()), ("a.c", ("-fsanitize=address",)), ("a.c", ("-fsanitize=thread",))],
    ids=str,
)
def test_rust_and_sanitizers_need_no_tracer(invivo, put, tmp_path, source, flags):
    put("a.rs", 'fn main() { print!("{}", std::fs::read_to_string("/proc/self/status").unwrap()) }')
    put("a.c", '#include <stdio.h>\nint main() { FILE *f = fopen("/proc/self/status", "r");'
        "for (int c; (c = getc(f)) > 0;) putchar(c); return fclose(f); }")  # fmt: skip
    program = compile_program(tmp_path / source, tmp_path / "a", *flags)
    report, output = output_under_run(invivo, tmp_path, program)
    assert report.exit_status == 0
    assert "TracerPid:\t0\n" in output


def test_panics_of_several_threads_at_once(invivo, put, tmp_path):
    source = put(
        "many.rs",
        'fn work(id: u32) { panic!("worker {id}") }\n'
        "fn main() {\n"
        "    let all: Vec<_> = (0..4).map(|id| std::thread::spawn(move || work(id))).collect();\n"
        "    std::process::exit(all.into_iter().filter_map(|x| x.join().err()).count() as i32)\n"
        "}\n",
    )
    report = invivo.run(command=[compile_program(source, tmp_path / "many")]).result
    frames = [each.threads[0].user_frames[0] for each in report.failures]
    assert sorted(each.variables[0].text for each in frames) == ["0", "1", "2", "3"]
    assert report.exit_status == 4


def test_without_a_compiler_programs_are_traced(session, new_home, monkeypatch, put):
    monkeypatch.setattr(preload_build, "_COMPILERS", ("no-such-compiler",))
    invivo = session()
    put("a.py", "import ctypes\ndef read(address):\n    ctypes.string_at(address)\nread(8)\n")
    assert "a.py:3 in read" in invivo.run(command=[sys.executable, "a.py"]).text
    assert "there is no C compiler" in invivo.status().text


def test_a_state_folder_that_the_loader_cannot_name(session, monkeypatch, tmp_path):
    monkeypatch.setenv("INVIVO_HOME", str(tmp_path / "my state: here"))
    report = session().run(command=["grep", "TracerPid", "/proc/self/status"]).result
    assert [each.text for each in report.output_tail] == ["TracerPid:\t0"]


def test_the_library_compiles_without_warnings_with_clang(tmp_path):
    sources = sorted(preload_build._SOURCES.glob("*.c"))
    command = [require("clang"), *preload_build._FLAGS, "-Wall", "-Werror", *sources]
    done = alone(*command, "-o", tmp_path / "library.so")
    assert (done.returncode, done.stderr) == (0, "")
