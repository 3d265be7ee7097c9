"""Python's part in a run."""

import ast
import asyncio
import os
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import AsyncExitStack, suppress
from pathlib import Path
from typing import Any

from invivo.core.errors import Code, InvivoError
from invivo.core.ports import is_portable
from invivo.core.text import count
from invivo.formats import tracebacks
from invivo.formats.crash_output import PrintedFrame
from invivo.targets.api.platform import ExecOverride, Program
from invivo.targets.api.report import Line
from invivo.targets.api.runtime import RunContext
from invivo.targets.common.folders import private_folder
from invivo.targets.runtimes.base import printed
from invivo.targets.runtimes.base.waiting import while_it_runs
from invivo.targets.runtimes.python import descendants, records, sources
from invivo.targets.runtimes.python.agent_listener import (
    PACKAGE,
    SITE,
    AgentConnection,
    AgentListener,
)
from invivo.targets.runtimes.python.failures import decode_failures
from invivo.targets.runtimes.python.language import PYTHON, TOO_OLD
from invivo.targets.runtimes.python.results import runner_results

_WITH_A_VALUE = "cmWX"
_MAX_BYTES = 256 << 20


class PythonLaunchHook:
    """Puts the hooks into each interpreter, and the agent where probes or control need it."""

    def __init__(self, run: RunContext, timeout_s: float) -> None:
        self._run = run
        self._timeout_s = timeout_s
        self._exits = AsyncExitStack()
        self._folder = self._exits.enter_context(private_folder("py")) if is_portable() else None
        self._records = self._exits.enter_context(records.create(self._folder))
        self._listener: AgentListener | None = None
        self._awaited: dict[int, asyncio.Future[AgentConnection]] = {}
        self._without_hooks = ""
        self._parents: dict[int, tuple[int, ...]] = {}

    async def before_exec(self, program: Program) -> ExecOverride | None:
        is_needed = self._run.wants_debugger(PYTHON, program)
        if reason := _why_out_of_reach(program):
            self._without_hooks = reason
            if is_needed:
                raise InvivoError(Code.UNSUPPORTED, reason, "`attach` to it once it runs")
            return None
        self._parents[program.pid] = program.lineage
        settings = {"package": PACKAGE, "reports": records.share(self._records, program.pid)}
        if "PYTHONPATH" in program.env:
            settings["pythonpath"] = program.env["PYTHONPATH"]
        if self._folder:
            settings["stacks"] = str(self._folder / descendants.STACKS)
        # Under control, a probe can be added later, and must reach the workers that there are.
        if (is_needed or self._run.may_stop) and self._run.has_room():
            if self._listener is None:
                listener = AgentListener(self._on_connection, self._timeout_s)
                self._listener = await self._exits.enter_async_context(listener)
            settings |= self._listener.settings
            connected = self._awaited[program.pid] = asyncio.get_running_loop().create_future()
            self._run.connect_later(program.pid, self._await_connection(program, connected))
        ours = {f"_INVIVO_{name.upper()}": value for name, value in settings.items()}
        return ExecOverride(program.command, {**program.env, **ours, "PYTHONPATH": _path(program)})

    async def inherited_env(self, root: Program, is_chosen: bool) -> Mapping[str, str]:
        assert self._folder is not None
        self._exits.callback((await descendants.serve(self._folder, self._run)).close)
        return {"PYTHONPATH": _path(root), descendants.FOLDER_VARIABLE: str(self._folder)}

    def finish(self, lines: Sequence[Line], failed: bool) -> list[Line]:
        # What a run executes is what was in its files then, even if it wrote them itself.
        decoder = sources.decoder(time.time())
        found, unrecorded = decode_failures(self._read_records(), decoder)
        errors = printed.errors_of(lines)
        seen = tracebacks.python(errors)
        if self._folder and not (self._parents or self._without_hooks):
            self._without_hooks = "it was started with -I, -E or -S, or without invivo's variables"
        if not found and failed and self._without_hooks and seen and seen[-1].type:
            data = printed.as_record(seen[-1], "fatal", self._describe)
            found = [decoder.failure(data, None, time.time())]
            self._run.add_note(f"{printed.NO_VALUES}: {self._without_hooks}")
        for failure in found:
            self._run.add_failure(PYTHON, failure)
        if unrecorded:
            self._run.add_note(f"{count(unrecorded, 'more failure')} went unrecorded")
        if not found:
            return list(lines)
        # A message that only the program's own `__str__` makes is worth keeping.
        known = self._run.failure_messages(PYTHON) | {""}
        repeated = [at for at, x in enumerate(errors) if tracebacks.links_python_tracebacks(x)]
        for each in seen:
            repeated += each.lines if each.message in known else each.lines[:-1]
        return printed.without(lines, repeated)

    async def close(self) -> None:
        await self._exits.aclose()

    def _on_connection(self, connection: AgentConnection) -> None:
        connected = self._awaited.pop(connection.pid, None)
        if connected and not connected.done():
            connected.set_result(connection)
        else:
            from invivo.targets.runtimes.python.session import add_fork

            self._run.connect_later(connection.pid, add_fork(self._run, connection))

    async def _await_connection(
        self, program: Program, connected: asyncio.Future[AgentConnection]
    ) -> None:
        if await while_it_runs(connected, program, self._run.system, PYTHON):
            from invivo.targets.runtimes.python.session import add_session

            await add_session(self._run, connected.result())

    def _read_records(self) -> list[dict[str, Any]]:
        """Return the failures. Test results and search paths go straight to the run."""
        self._records.seek(0)
        # The last line can be cut short, if its process was killed.
        lines = self._records.read(_MAX_BYTES).split(b"\n")[:-1]
        for runner in runner_results([x for x in lines if x.startswith(b"@")], self._parents):
            self._run.add_test_results(runner)
        failures = []
        for line in dict.fromkeys(x for x in lines if x.startswith(b"{'search_path'")):
            self._run.add_search_paths(ast.literal_eval(line.decode())["search_path"])
        for line in (x for x in lines if x.startswith(b"{'pid'")):
            with suppress(ValueError, SyntaxError):
                failures.append(ast.literal_eval(line.decode()))
        return failures

    def _describe(self, frame: PrintedFrame) -> dict[str, Any]:
        file = frame.file
        file = file if file.startswith("<") else os.path.join(self._run.folder, file)
        return {"function": frame.function, "file": file, "library": sources.is_library(file)}


def _path(program: Program) -> str:
    theirs = program.env.get("PYTHONPATH")
    return f"{SITE}{os.pathsep}{theirs}" if theirs else str(SITE)


def _why_out_of_reach(program: Program) -> str:
    if TOO_OLD.match(program.name):
        return f"{program.name} is older than 3.10"
    if os.name == "nt" and (pinned := next(Path(program.path).parent.glob("python*._pth"), None)):
        return f"with {pinned.name}, Python loads nothing of invivo's"
    flags = [each for each in _flags(program.command[1:]) if each in "IES"]
    return f"with -{flags[0]}, Python loads nothing of invivo's" if flags else ""


def _flags(arguments: Sequence[str]) -> Iterator[str]:
    words = iter(arguments)
    for word in words:
        if not word.startswith("-") or word in ("-", "--"):
            return
        if word == "--check-hash-based-pycs":
            next(words, None)
        for position, letter in enumerate("" if word.startswith("--") else word[1:], 2):
            yield letter
            if letter in "cm":
                return
            if letter in _WITH_A_VALUE:
                if position == len(word):
                    next(words, None)
                break
