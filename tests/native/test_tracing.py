"""Traces of machine code, with each release of Frida and with none."""

import http.server
import os
import re
import signal
import subprocess
import threading
import time
from pathlib import Path

import psutil
import pytest

from invivo.answers.traces import caller_of
from invivo.engines.frida.shared import MEMORY_PATH, TraceBuffer
from invivo.formats.linux import parse_maps
from invivo.targets.api.trace_log import TraceLog
from invivo.targets.api.tracing import BURST, RATE, Selector
from tests.harness import gist, line_of, require, status_of, until
from tests.native.tracing import engines_of, is_unhooked
from tests.survival import RawServer, kill

KINDS = {
    "add": ["add(a=40, b=2) → 42", "add(a=2, b=-3) → -1"],
    "is_zero": ["is_zero(n=1) → false"],
    "scale": ["scale(f=1.5, d=2.25, on=true, colour=GREEN, s=-2) → 6.375"],
    "greet": [
        r'greet(name="wörld \"x\"\n") → "hello"',
        "greet(name=nullptr) → nullptr",
        'greet(name=<unreadable: 0x10>) → "hello"',
    ],
    "shout": [
        'shout(text="a text that is too long to be stored in place", mark="!", view="view")'
        ' → "a text that is too long to be stored in place!view"'
    ],
    "ship": [
        'ship(order=0x… → {id = 7, price = 1.5, code = "AB", note = "rush", next = nullptr,'
        ' flags = 5, owner = "carol"}, count=0x… → 3) → 1'
    ],
    "move": [
        "move(p={x = 1.0, y = 2.0, z = 3}, block={last = 7, …}, by=10)"
        " → {x = 11.0, y = 2.0, z = 10}"
    ],
    "many": ["many(a=1, b=2, c=3, d=4, e=5, f=6, g=7, h=-8) → 20"],
    "login": ['login(user="root", password=<redacted>) → 19'],
}
engines = pytest.mark.parametrize("engine", ["frida", "frida-16", "breakpoints"], indirect=True)


@pytest.fixture
def program(build):
    return build("calls.cpp")


@pytest.fixture
def child(start, program, build):
    return start(program, build("weigh.c", "-shared", "-fPIC"))


@engines
@pytest.mark.parametrize("flags", [(), ("-O2", "-fcf-protection")], ids=["O0", "O2"])
def test_values_of_every_kind(invivo, build, engine, flags):
    command = [build("calls.cpp", *flags)]
    answer = invivo.run(command=command, stdin="kinds\n", trace=[*KINDS, "hidden"])
    trace = answer.result.trace
    assert engines_of(trace) == {engine}
    assert ("traced with breakpoints" in answer.text) == (engine == "breakpoints")
    for name, expected in KINDS.items():
        assert [gist(each) for each in trace.calls if each.function == name] == expected
    assert caller_of(trace.calls[1]) == line_of("calls.cpp", "DROPPED")
    (hidden,) = (each for each in trace.calls if each.function == "hidden")
    assert [x.text or x.status for x in (*hidden.arguments[:2], hidden.result)] == [
        "1",
        "unsupported",
        "6",
    ]
    assert hidden.arguments[2].text in ("", "3")
    assert not re.search("fail|error", answer.text)


@pytest.mark.parametrize("flags", [(), ("-O2",), ("-stdlib=libc++",)], ids=["O0", "O2", "libc++"])
def test_clang(invivo, build, flags):
    command = [build("calls.cpp", "-std=c++20", *flags, compiler="clang++")]
    calls = invivo.run(
        command=command, stdin="kinds\n", trace=["add", "greet", "shout"]
    ).result.trace.calls
    assert list(map(gist, calls)) == [*KINDS["add"], *KINDS["greet"], *KINDS["shout"]]


@engines
@pytest.mark.parametrize(
    "flags", [(), ("-O2", "-static-libstdc++", "-static-libgcc")], ids=["O0", "O2"]
)
def test_exceptions_and_longjmp_pass_through(invivo, build, engine, flags):
    command, stdin = [build("calls.cpp", *flags)], "pay 9\nleap\nleap\npay 0\ndepth 2\n"
    report = invivo.run(
        command=command, stdin=stdin, trace=["pay", "check", "leap", "depth"]
    ).result
    assert [each.text for each in report.output_tail][1:] == ["too much", "done", "done", "1", "3"]
    assert list(map(gist, report.trace.calls)) == [
        'check(amount=9) threw Refusal: "too much"',
        'pay(amount=9) threw Refusal: "too much"',
        *["leap(n=1) incomplete"] * 2,
        "check(amount=0) → 0",
        "pay(amount=0) → 1",
        *(f"depth(n={n}) → {n + 1}" for n in range(3)),
    ]
    ids, parents = zip(*((x.id, x.parent) for x in report.trace.calls), strict=True)
    assert parents == (ids[1], None, None, None, ids[5], None, ids[7], ids[8], None)


@pytest.mark.parametrize("engine", ["frida", "breakpoints"], indirect=True)
def test_other_stacks_and_threads_that_end_inside_a_call(invivo, program, engine):
    trace = ["switching", "quitting", "add"]
    report = invivo.run(command=[program], stdin="switch 7\nquit\n", trace=trace).result
    assert [each.text for each in report.output_tail] == ["ready", "7", "unwound"]
    assert "quitting(n=1) incomplete" in map(gist, report.trace.calls)
    assert len(report.trace.calls) == 4


@engines
def test_a_call_under_way_outlives_the_trace(invivo, child, engine):
    assert engines_of(invivo.trace(target=child.pid, functions=["wait_for_line"]).result.trace) == {
        engine
    }
    assert child.tell("wait") == "waiting"
    assert not is_unhooked(child.pid)
    assert " in obey" in invivo.inspect(target=child.settled().pid, thread=child.pid).text
    assert "1 call, 1 incomplete" in invivo.trace(target=child.pid, functions=[]).text
    assert "wait_for_line() incomplete" in invivo.events(target=child.pid).text
    until(lambda: is_unhooked(child.pid))
    assert " in obey" in invivo.inspect(target=child.pid).text
    assert child.tell("a line that makes it throw") == "too much"


@engines
def test_a_library_that_comes_and_goes(invivo, child, engine):
    began = invivo.trace(target=child.pid, functions=["plugin_*"])
    assert "nothing that is loaded matches plugin_* yet" in began.text
    assert [child.tell(f"plugin {n}") for n in (1, 2)] == ["4", "8"]
    ended = invivo.trace(target=child.pid, functions=[]).result.trace
    assert (engines_of(ended), ended.pending) == ({engine}, ())
    early = 'plugin_weigh(n=0, label="early") → 0'
    assert list(map(gist, invivo.calls(child.pid))) == [
        x for n in (1, 2) for x in (early, f'plugin_weigh(n={n}, label="four") → {4 * n}')
    ]
    assert child.tell("plugin 3") == "12"


def test_a_constructor_of_a_library_is_not_missed(invivo, build):
    library = build("weigh.c", "-shared", "-fPIC")
    report = invivo.run(
        command=[build("calls.cpp")],
        env={"LD_PRELOAD": str(library)},
        stdin="",
        trace=["plugin_weigh"],
    ).result
    assert list(map(gist, report.trace.calls)) == ['plugin_weigh(n=0, label="early") → 0']
    assert engines_of(report.trace) == {"frida"}


@pytest.mark.parametrize("engine", ["frida", "breakpoints"], indirect=True)
def test_under_a_wrapper_and_in_a_fork(invivo, program, engine):
    script = f"echo fork 1 | {program}; echo add 5 | {program}"
    report = invivo.run(command=["sh", "-c", script], trace=["add"]).result
    assert [each.result.text for each in report.trace.calls] == ["42", "101", "42", "6"]
    assert len({each.pid for each in report.trace.calls}) == 3


def test_a_fork_that_outlives_its_parent_and_a_change_of_the_set(invivo, program, tmp_path):
    os.mkfifo(pipe := tmp_path / "input")
    with open(pipe, "r+b", buffering=0) as commands:
        script = f"{program} <input; sleep 100"
        invivo.launch(command=["sh", "-c", script], name="c", trace=["add", "is_zero"])
        commands.write(b"daemon\nadd 1\n")
        first, forked = invivo.calls("c", 2)
        assert first.pid != forked.pid
        invivo.trace(target="c", functions=["add", "greet"])
        commands.write(b"kinds\n")
        assert sorted(x.function for x in invivo.calls("c", 6)[2:]) == ["add", *["greet"] * 3]
        rows = invivo.trace(target="c", functions=[]).result.trace.functions
        assert {x.function: x.calls for x in rows} == {"add": 3, "greet": 3}


@pytest.mark.parametrize("delay", [0, 0.003, 0.03])
def test_a_fork_and_an_exit_while_the_set_changes(invivo, program, tmp_path, delay):
    os.mkfifo(pipe := tmp_path / "input")
    with open(pipe, "r+b", buffering=0) as commands:
        script = f"{program} <input; sleep 100"
        invivo.launch(command=["sh", "-c", script], name="c", trace=["add", "is_zero"])
        invivo.calls("c", 1)
        daemon = threading.Timer(delay, commands.write, [b"daemon\n"])
        daemon.start()
        # The fork's hook on `add` is from the old name, and must serve the new one.
        invivo.trace(target="c", functions=["ad?", "greet"])
        daemon.join()
        commands.write(b"kinds\n")
        assert sorted(x.function for x in invivo.calls("c", 5)[1:]) == ["add", *["greet"] * 3]


def test_a_late_report_of_an_old_selection_is_ignored():
    trace_log = TraceLog([Selector("add", "add")], lambda call: call, lambda count: None)
    trace_log.replace([Selector("greet", "greet")])
    for name in ("add", "greet"):
        trace_log.placed(name, name, "frida")
    assert [each.function for each in trace_log.summary().functions] == ["greet"]


def test_a_flood_is_counted_exactly_in_flat_memory(invivo, child):
    began = invivo.trace(target=child.pid, functions=["add"])
    started, sizes = time.monotonic(), []
    for _round in range(3):
        assert child.tell("flood 500000") == "done"
        sizes.append(psutil.Process(child.pid).memory_info().rss)
    assert child.tell("add 77") == "78"
    (row,) = invivo.trace(target=child.pid, functions=[]).result.trace.functions
    seconds = time.monotonic() - started
    calls = invivo.calls(child.pid, cursor=began.result.cursor)
    assert (row.calls, row.incomplete) == (3_000_001, 0)
    assert row.dropped == row.calls - len(calls)
    assert len(calls) <= BURST + RATE * seconds + 20 * 60 * seconds
    assert gist(calls[-1]) == "add(a=77, b=1) → 78"
    losses = invivo.events(target=child.pid, kinds=["dropped"]).result.events
    assert sum(int(x.summary.split()[0].replace(",", "")) for x in losses) == row.dropped
    assert sizes[-1] - sizes[0] < 4 << 20
    assert 0 < row.p50 <= row.p90 <= row.p99 <= row.longest


def test_a_very_deep_recursion_is_counted(invivo, program):
    report = invivo.run(command=[program], stdin="depth 20000\n", trace=["depth"]).result
    (row,) = report.trace.functions
    assert (row.calls, row.incomplete, report.output_tail[-1].text) == (20_001, 0, "20001")
    assert row.dropped == row.calls - report.trace.recorded > 0


@engines
def test_a_blocked_call_does_not_notice(invivo, child, engine):
    assert child.tell("poll") == "polling"
    child.settled()
    assert engines_of(invivo.trace(target=child.pid, functions=["add"]).result.trace) == {engine}
    invivo.trace(target=child.pid, functions=[])
    assert child.tell("") == "1"


def test_the_end_of_a_trace_leaves_a_live_threads_stack_alone(invivo, child):
    """The thread could be suspended inside the recorder, in the middle of using that stack."""
    invivo.trace(target=child.pid, functions=["wait_for_line"])
    assert child.tell("wait") == "waiting"
    mappings = parse_maps(Path(f"/proc/{child.pid}/maps").read_bytes(), files_only=True)
    (shared,) = (each for each in mappings if each.path == MEMORY_PATH)
    try:
        buffer = TraceBuffer(f"/proc/{child.pid}/map_files/{shared.start:x}-{shared.end:x}")
    except PermissionError:
        pytest.skip("only root can open a process's mapped files")
    assert buffer.threads() == [child.pid]
    assert "1 call, 1 incomplete" in invivo.trace(target=child.pid, functions=[]).text
    assert buffer.threads() == [child.pid]


@pytest.mark.parametrize("engine", ["frida", "frida-16"], indirect=True)
def test_hooks_come_and_go_under_a_busy_thread(invivo, child, engine):
    child.tell("spin")
    for _round in range(2):
        for functions in (["add"], ["pay", "check"], ["add", "pay"]):
            answer = invivo.trace(target=child.pid, functions=functions).result
            trace, cursor = answer.trace, answer.cursor
            assert engines_of(trace) - {""} == {engine}
        assert invivo.events(
            target=child.pid, cursor=cursor, kinds=["call"], wait_s=30
        ).result.events
        assert not any(
            x.exceptions
            for x in invivo.trace(target=child.pid, functions=[]).result.trace.functions
        )
        until(lambda: is_unhooked(child.pid))
    assert child.tell("add 1") == "2"


@pytest.mark.parametrize(
    ("engine", "moment"),
    [
        ("frida", "tracing"),
        ("frida-16", "tracing"),
        ("breakpoints", "tracing"),
        ("frida", "injecting"),
    ],
    indirect=["engine"],
)
def test_the_target_survives_the_servers_death(child, engine, moment):
    arguments = {"target": str(child.pid), "functions": ["add", "pay"]}
    child.tell("spin")
    with RawServer() as server:
        if moment == "tracing":
            assert f"with {engine}" in server.call("trace", **arguments)
            server.call("events", kinds=["call"], wait_s=20)
        else:
            server.send("tools/call", name="trace", arguments=arguments)
            until(lambda: int(status_of(child.pid, "SigBlk"), 16), 60)
        kill(server, "tree")
    assert child.tell("add 1") == "2"
    until(lambda: is_unhooked(child.pid) and status_of(child.pid, "TracerPid") == "0")
    assert (child.tell("pay 9"), int(status_of(child.pid, "SigBlk"), 16)) == ("too much", 0)
    ours = f" guardian {server.pid}"
    until(
        lambda: (
            not any(
                " ".join(x.info["cmdline"] or ()).endswith(ours)
                for x in psutil.process_iter(["cmdline"])
            )
        )
    )


@pytest.mark.parametrize("flags", [(), ("-fcf-protection",)], ids=["plain", "endbr"])
def test_stepping_into_and_out_of_a_hooked_function(invivo, build, flags):
    at = {name: line_of("calls.cpp", name) for name in ("CALL", "ADD", "AFTER")}
    options = {"name": "c", "stdin": "add 1\nadd 2\n", "trace": ["add"]}
    answer = invivo.launch(
        command=[build("calls.cpp", *flags)], probes=[{"where": at["CALL"]}], **options
    )
    assert "with frida" in answer.text

    def step(action):
        return invivo.control(target="c", action=action).text

    assert f"{at['ADD']} in add" in (text := step("into"))
    assert "a = 1   b = 1" in text
    assert "returned: add() = 2" in step("out")
    assert at["CALL"] in step("continue")
    step("into")
    assert any(" in obey" in step("over") for _step in range(2))
    report = invivo.control(target="c", action="continue").result.report
    assert [each.result.text for each in report.trace.calls] == ["42", "2", "3"]
    assert report.exit_status == 0


def test_a_probe_in_the_first_bytes_moves_the_function_to_breakpoints(invivo, child):
    invivo.trace(target=child.pid, functions=["add", "wait_for_line", "quiet"])
    invivo.breakpoints(target=child.pid, add=[{"where": "quiet", "show": ["1"]}])
    trace = invivo.trace(target=child.pid, functions=["add", "quiet"]).result.trace
    assert {x.function: x.engine for x in trace.functions} == {
        "add": "frida",
        "quiet": "breakpoints",
    }
    assert "a probe or a thread is in its first bytes" in trace.notes[0]
    assert child.tell("quiet") == "done"
    assert list(map(gist, invivo.calls(child.pid, 1))) == ["quiet()"]
    assert "probe 1 hit 1" in invivo.events(target=child.pid).text


def test_at_a_stop_breakpoints_are_used_at_once(invivo, program):
    probes = [{"where": line_of("calls.cpp", "CALL")}]
    invivo.launch(command=[program], name="c", stdin="add 1\n", probes=probes)
    assert "with breakpoints" in invivo.trace(target="c", functions=["add"]).text
    report = invivo.control(target="c", action="continue").result.report
    assert list(map(gist, report.trace.calls)) == ["add(a=1, b=1) → 2"]


def test_a_launched_program_takes_frida_later(invivo, build):
    invivo.launch(command=[build("shop.c")], name="shop")
    assert "with frida" in invivo.trace(target="shop", functions=["sell"]).text
    # The calls never end, so a reader that is slower than the rate never reaches the last page.
    until(lambda: invivo.events(target="shop", kinds=["call"], limit=3, wait_s=1).result.more)
    assert "frida" not in invivo.inspect(target="shop").text
    assert invivo.control(target="shop", action="pause").text.startswith("stopped")
    assert invivo.trace(target="shop", functions=[]).text.startswith("trace ended")
    assert invivo.control(target="shop", action="continue", timeout_s=0.2).text.startswith(
        "running"
    )


@pytest.mark.parametrize(
    ("flag", "reason"), [("-static", "linked statically"), ("-fsanitize=address", "a sanitizer")]
)
def test_where_frida_cannot_come(invivo, build, flag, reason):
    answer = invivo.run(command=[build("calls.cpp", flag)], stdin="pay 9\n", trace=["pay"])
    assert list(map(gist, answer.result.trace.calls)) == ['pay(amount=9) threw Refusal: "too much"']
    assert reason in answer.text
    assert answer.result.exit_status == 0


def test_a_stopped_process_gets_breakpoints_and_stays_stopped(invivo, child):
    child.send_signal(signal.SIGSTOP)
    until(lambda: status_of(child.pid, "State")[0] == "T")
    assert "stopped by a signal" in invivo.trace(target=child.pid, functions=["add"]).text
    child.send_signal(signal.SIGCONT)
    assert child.tell("add 1") == "2"
    assert list(map(gist, invivo.calls(child.pid, 1))) == ["add(a=1, b=1) → 2"]


def test_a_frida_that_dies_is_told_of_and_replaced(invivo, child):
    invivo.trace(target=child.pid, functions=["add"])
    commands = ((x, " ".join(x.info["cmdline"] or ())) for x in psutil.process_iter(["cmdline"]))
    (host,) = (x for x, line in commands if line.endswith(f"frida.host guardian {os.getpid()}"))
    host.kill()
    until(lambda: len(os.listdir(f"/proc/{child.pid}/task")) == 1)
    text = invivo.trace(target=child.pid, functions=["add"]).text
    assert "with frida" in text
    assert "calls were missed" in text
    assert child.tell("add 1") == "2"
    assert len(invivo.calls(child.pid, 1)) == 1


def test_a_traced_process_that_crashes_gets_a_report(invivo, child):
    invivo.trace(target=child.pid, functions=["stumble", "fall"])
    print("crash 1", file=child.stdin, flush=True)
    text = invivo.control(target=child.pid, action="wait").text
    assert f"{line_of('calls.cpp', 'STUMBLE')} in stumble" in text
    assert " in obey" in text
    assert "fall(p=nullptr) incomplete" in text
    assert child.wait() == -signal.SIGSEGV
    assert "2 calls" in invivo.trace(target=child.pid, functions=[]).text


def test_a_call_that_was_inlined_is_not_passed_over_in_silence(invivo, build):
    answer = invivo.run(
        command=[build("calls.cpp", "-O2", "-fcf-protection")],
        stdin="add 1\n",
        trace=["twice", "add"],
    )
    assert [x for x in answer.result.trace.notes if "inlined" in x] == [
        "where twice was inlined, its calls are not seen; a probe shows them"
    ]


def test_rust(invivo, build):
    report = invivo.run(command=[build("calls.rs")], trace=["weigh"]).result
    assert list(map(gist, report.trace.calls)) == [
        'calls::weigh(label="tea", item=0x… → {cents = 7, fresh = true}, share=2.0) → 13',
        'calls::weigh(label="milk", item=0x… → {cents = 1, fresh = false}, share=0.5) threw panic',
        'calls::weigh(label="", item=0x… → {cents = 0, fresh = true}, share=0.0) → 0',
    ]
    assert report.output_tail[-1].text == "13 true"


def test_an_export_takes_its_signature_from_the_user(invivo, build, program):
    library = build("weigh.c", "-shared", "-fPIC", "-O2", "-s", debug=False)
    run = {"command": [program, library], "stdin": "plugin 2\n", "trace": ["plugin_weigh"]}
    text = invivo.run(**run).text
    assert "plugin_weigh(<unsupported>) → <unsupported>" in text
    assert "weigh lacks debug information: for values, give `signatures`" in text
    signatures = {"plugin_weigh": "int (int n, const char label[n])"}
    assert 'plugin_weigh(n=2, label="fo") → 8' in invivo.run(**run, signatures=signatures).text


def test_wildcards_mean_the_users_own_functions(invivo, program):
    trace = invivo.run(command=[program], stdin="add 1\n", trace=["*"]).result.trace
    assert [each.function for each in trace.calls] == ["add", "add", "obey", "main"]
    assert not [x.function for x in trace.functions if x.function.startswith(("std::", "_"))]


def test_a_function_of_the_c_library_that_the_recorder_uses_too(invivo, program):
    trace = ["clock_gettime", "libc!strlen", "malloc", "atol"]
    signatures = {"atol": "long atol(const char *text)"}
    answer = invivo.run(command=[program], stdin="add 12\n", trace=trace, signatures=signatures)
    assert answer.result.exit_status == 0
    assert "clock_gettime" in answer.text.partition("not called")[2]


@pytest.mark.parametrize(
    ("arguments", "code"),
    [
        ({"functions": ["libc!*"]}, "too_large"),
        ({"functions": ["@nothing"]}, "not_found"),
        ({"functions": ["a\nb"]}, "bad_arguments"),
        ({"functions": ["add"], "signatures": {"add": "what(is this"}}, "bad_arguments"),
        ({"functions": ["add"], "signatures": {"other": "int f(void)"}}, "bad_arguments"),
        ({"functions": ["add"], "export": "../outside.json"}, "outside_workspace"),
        ({"functions": ["add"], "export": "notes.json"}, "bad_arguments"),
    ],
)
def test_a_refusal_leaves_nothing_behind(invivo, child, tmp_path, arguments, code):
    (tmp_path / "notes.json").write_text("mine")
    assert invivo.refusal("trace", target=child.pid, **arguments).startswith(code)
    assert (status_of(child.pid, "TracerPid"), child.tell("add 1")) == ("0", "2")
    assert (tmp_path / "notes.json").read_text() == "mine"


def test_debians_cjson_in_a_running_program(invivo, build, start):
    child = start(build("parsing.c", "-lcjson", "-ljansson"))
    cursor = re.search(r"cursor=(\S+)", invivo.trace(target=child.pid, functions=["@json"]).text)[1]
    assert [child.tell(x) for x in ('{"价": [1, 2]}', '{"a": oops}')] == ["next", "next"]
    assert "cJSON_Parse: 2 calls" in invivo.trace(target=child.pid, functions=[]).text
    good, bad = invivo.events(target=child.pid, cursor=cursor).text.splitlines()[1:]
    assert re.search(r'cJSON_Parse\(text="{\\"价\\": \[1, 2\]}"\) → 0x\w+ \(parsed\)', good)
    assert r'cJSON_Parse(text="{\"a\": oops}") → nullptr (did not parse)' in bad
    assert bad.endswith(f"from {line_of('parsing.c', 'PARSE')}")


def test_jansson_says_why(invivo, build):
    command = [build("parsing.c", "-lcjson", "-ljansson"), "jansson"]
    good, bad = invivo.run(
        command=command, stdin="[1]x\n[1,x\n", trace=["@jansson"]
    ).result.trace.calls
    assert (good.arguments[0].text, good.meaning) == ("[1]", "parsed")
    assert (bad.arguments[0].text, bad.meaning) == ("[1,", "did not parse")
    assert "expected near end of file" in gist(bad)


def test_what_libcurl_sent_and_received(invivo, cleanup):
    class Handler(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            self.wfile.write(b'HTTP/1.0 404 Not Found\r\n\r\n{"error": "no such order"}')

    server = cleanup.enter_context(http.server.HTTPServer(("127.0.0.1", 0), Handler))
    threading.Thread(target=server.handle_request, daemon=True).start()
    url = f"http://127.0.0.1:{server.server_port}/orders/7"
    script = f'{require("curl")} --noproxy "*" -sf -H "Authorization: Bearer hunter2-x" {url}; true'
    text = invivo.run(command=["sh", "-c", script], trace=["@libcurl"]).text
    assert "GET /orders/7 HTTP/1.1" in text
    assert "hunter2" not in text
    assert r"404 Not Found\r\n\r\n{\"error\": \"no such order\"}" in text
    assert "→ CURLE_HTTP_RETURNED_ERROR" in text


def test_gdb_can_attach_after_a_trace(invivo, tills, start):
    child = start(*tills("native").command("serve"))
    assert "with frida" in invivo.trace(target=child.pid, functions=["handle"]).text
    assert child.tell("x") == "250"
    invivo.trace(target=child.pid, functions=[])
    until(lambda: "frida-agent" not in Path(f"/proc/{child.pid}/maps").read_text())
    command = ["gdb", "-nx", "-batch", "-p", str(child.pid), "-ex", "print served"]
    assert b"$1 = 1" in subprocess.run(command, capture_output=True, timeout=60).stdout
