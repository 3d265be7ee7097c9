"""`eval`: cells in a real process."""

import json
import os
import signal

import pytest

from invivo.core.policy import Secrecy
from invivo.tools.toolsets import tools_of
from tests.harness import is_running, posix_only, until


def value(pad, code, **options):
    cell = pad.eval(code=code, **options).result
    assert not cell.raised, cell.raised
    return cell.value


def test_it_needs_its_flag(session):
    assert "--enable-python" in session().refusal("eval", code="1")
    assert "--read-only" in session(enable_python=True, read_only=True).refusal("eval", code="1")


def test_variables_stay_until_a_reset(pad):
    assert value(pad, "import math\nx = await asyncio.sleep(0, 6)") == ""
    assert value(pad, "def twice():\n    return 2 * x\ntwice() + math.floor(0.5)") == "12"
    assert value(pad, "_ + 1") == "13"
    assert "NameError" in pad.eval(code="x", reset=True).result.raised


def test_all_output_is_caught_in_its_order(pad):
    code = """import os, subprocess, sys
print("one 一"); print("two", file=sys.stderr); os.write(1, b"three \\xff\\n")
subprocess.run([sys.executable, "-c", "print('four')"])
print('{"ended": 1}\\x1b[2J'); sys.stdin.read()"""
    lines = pad.eval(code=code).text.splitlines()[1:]
    printed = ["one 一", "two", "three \\xff", "four", '{"ended": 1}\\x1b[2J']
    assert lines == [*(f"  | {each}" for each in printed), "value:", "  | ''"]
    assert pad.eval(code="None").result.output == ""


def test_much_output_keeps_its_ends_and_the_value(pad):
    answer = pad.eval(code="for n in range(300_000): print(n)\n'x' * 10**7 + 'end'")
    assert len(answer.text.encode()) <= 8192
    assert len(answer.result.output) < 300_000
    assert all(x in answer.text for x in ("  | 0\n", "  | 299999\n", "left out", "xend'"))


def test_an_exception_is_an_answer_with_the_cells_own_frames(pad):
    pad.eval(code="def share(n):\n    return 1 / n")
    text = pad.eval(code="print('before')\nshare(0)").text
    assert text.startswith("cell 2 raised")
    assert all(x in text for x in ("before", '"<cell 1>", line 2', "1 / n", "ZeroDivisionError"))
    assert "invivo" not in text
    assert "SyntaxError" in pad.eval(code="1 +").result.raised
    assert "SystemExit: 3" in pad.eval(code="raise SystemExit(3)").result.raised
    assert "put `await` before it" in value(pad, "tool.status()")
    assert value(pad, "share(2)") == "0.5"


def test_a_loop_over_a_programs_values_is_one_call(pad, build, start):
    pid = start(build("deadlock.c")).settled().pid
    code = f"""asks = [tool.evaluate(target={pid}, expressions=[f"{{n}} + 1"]) for n in range(500)]
sum(int(each["values"][0]["text"]) for each in await asyncio.gather(*asks))"""
    cell = pad.eval(code=code).result
    assert (cell.value, cell.calls) == ("125250", 500)
    assert " in audit" in value(pad, f"await tool.inspect({{'target': {pid}}})")


@pytest.mark.parametrize(
    "flags",
    [
        ["--toolsets", "all", "--enable-online"],
        ["--toolsets", "debug,agents", "--deny", "run", "--deny", "agent"],
    ],
)
def test_the_pad_has_the_tools_and_the_errors_of_mcp(serve, flags):
    invivo = serve("--enable-python", "--structured", *flags)

    def in_pad(expression):
        return json.loads(
            invivo.eval(code=f"print(json.dumps({expression}))").data["result"]["output"]
        )

    helper = """import json
async def refusal(name, arguments):
    try:
        await getattr(tool, name)(**arguments)
    except ToolError as error:
        return [str(error), error.code, hasattr(tool, name)]"""
    invivo.eval(code=helper)
    listed = {each.name for each in invivo.list_tools()}
    assert in_pad("dir(tool)") == sorted(listed - {"eval"})
    for tool in (*(x for x in tools_of() if x.name != "eval"), None):
        name = tool.name if tool else "nothing"
        wrong_types = {each: [[None]] for each in (tool.schema["properties"] if tool else ())}
        for arguments in filter(None, [{"bogus": 1}, wrong_types]):
            text = invivo.refusal(name, **arguments)
            expected = [text, text.partition(":")[0], name in listed]
            assert in_pad(f"await refusal({name!r}, {arguments})") == expected
    assert in_pad("await refusal('eval', {})")[1:] == ["unsupported", False]


def test_its_calls_are_audited_without_code(pad, home):
    pad.eval(code="await tool.processes(name='swordfish')")
    log = (home / "audit.jsonl").read_text()
    assert [json.loads(each)["tool"] for each in log.splitlines()] == ["processes", "eval"]
    assert "swordfish" not in log


@pytest.mark.parametrize(
    "stuck",
    [
        "while True: pass",
        "import time; time.sleep(600)",
        "await asyncio.sleep(600)",
        "await tool.events(wait_s=600)",
        "async def spin():\n    while True: pass\nawait asyncio.gather(spin())",
    ],
)
def test_a_timeout_keeps_the_variables(pad, stuck):
    text = pad.refusal("eval", code=f"kept = 7\nprint('so far')\n{stuck}", timeout_s=1)
    assert text.startswith("outcome_unknown: the cell did not end in 1 s, and was interrupted")
    assert "  | so far" in text
    assert value(pad, "kept") == "7"


def test_a_cell_that_cannot_be_interrupted_is_killed(pad):
    pid = value(pad, "import os; kept = 7; os.getpid()")
    text = pad.refusal("eval", code="sum(range(10**13))", timeout_s=0.2)
    assert "killed, since it ignored the interrupt" in text
    assert not is_running(int(pid))
    assert value(pad, "'kept' in dir()") == "False"


def test_a_cancelled_cell_ends_its_calls(pad, native):
    running = pad.begin("eval", code="kept = 7\nawait tool.run(command=['sleep', '600'])")
    pid = pad.events(kinds=["start"], wait_s=30).result.events[0].target
    running.cancel()
    until(lambda: not is_running(pid))
    assert value(pad, "kept") == "7"


@posix_only
@pytest.mark.parametrize(
    ("crash", "told"),
    [
        ("import ctypes; ctypes.string_at(0)", "was killed by SIGSEGV"),
        ("import os; os._exit(3)", "exited with status 3"),
        ("import os; os.closerange(0, 99); await asyncio.sleep(9)", "the pad "),
    ],
)
def test_a_crash_leaves_the_targets_alone(pad, build, crash, told):
    launch = f"await tool.launch(command=[{str(build('bank.cpp'))!r}], name='bank', "
    value(pad, launch + "probes=[{'where': 'charge'}])")
    text = pad.refusal("eval", code=f"print('last words'); {crash}")
    assert text.startswith("engine_failed: the pad ")
    assert told in text
    assert "last words" in text
    assert value(pad, "await tool.evaluate(target='bank', expressions=['amount'])")


@posix_only
@pytest.mark.parametrize("moment", ["gone", "still dying"])
def test_a_pad_that_died_between_cells_says_so(pad, moment):
    # The system frees a process's memory before it closes its pipes, so a large one dies slowly.
    pid = int(value(pad, "import os; large = b'x' * (200 << 20); os.getpid()"))
    os.kill(pid, signal.SIGKILL)
    if moment == "gone":
        until(lambda: not os.path.exists(f"/proc/{pid}"))
    assert "killed by SIGKILL before this cell" in pad.eval(code="1").text


@posix_only
def test_it_ends_with_its_server(serve):
    invivo = serve("--toolsets", "agents", "--enable-python")
    pad, server = invivo.eval(code="import os; print(os.getpid(), os.getppid())").text.split()[-2:]
    os.kill(int(server), signal.SIGKILL)
    until(lambda: not is_running(pad))


def test_the_workspaces_modules_are_found_but_shadow_none_of_the_pads(pad, put):
    put("helper.py", "answer = 42")
    put("json.py", "raise SystemExit")
    assert value(pad, "import helper; helper.answer") == "42"


def test_secrets_are_redacted(session):
    code = "print('password=hunter2'); 'plain'"
    assert "hunter2" not in session(enable_python=True).eval(code=code).text
    hiding = session(enable_python=True, secrecy=Secrecy.HIDE_TEXT)
    assert "plain" not in hiding.eval(code=code).text
