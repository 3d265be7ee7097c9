"""Gives each JVM of a run a debug agent, which calls a helper before any of the program runs."""

import asyncio
import time
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from invivo.core.errors import Code, InvivoError
from invivo.core.text import printable
from invivo.formats import tracebacks
from invivo.formats.crash_output import PrintedFrame
from invivo.targets.api.platform import ExecOverride, Program
from invivo.targets.api.report import Line
from invivo.targets.api.runtime import RunContext
from invivo.targets.common import jdk
from invivo.targets.runtimes.base import printed
from invivo.targets.runtimes.base.waiting import while_it_runs
from invivo.targets.runtimes.jvm.class_path import class_path_of
from invivo.targets.runtimes.jvm.helper_process import Helper
from invivo.targets.runtimes.jvm.language import JVM
from invivo.targets.runtimes.jvm.options import options_of
from invivo.targets.runtimes.jvm.session import JvmSession
from invivo.targets.runtimes.jvm.sources import JavaSources

# A build tool's own JVM would only be slowed. Those that it starts for tests are met in their turn.
_BUILD_TOOLS = (
    "plexus.classworlds.launcher",
    "MavenWrapperMain",
    "org.gradle.launcher",
    "org.gradle.wrapper",
    "gradle-wrapper.jar",
    "gradle-cli-main",
)
_RUNS_NOTHING = {"-version", "--version", "-help", "--help", "--list-modules"}


class JvmLaunchHook:
    def __init__(self, run: RunContext, cache: Path, timeout_s: float) -> None:
        self._run = run
        self._cache = cache
        self._timeout_s = timeout_s
        self._without_helper = "no debugger saw it"
        self._last: Program | None = None
        self._unjoined: set[Helper] = set()

    async def before_exec(self, program: Program) -> ExecOverride | None:
        self._last, (java, *arguments) = program, program.command
        is_a_build = any(name in word for word in arguments for name in _BUILD_TOOLS)
        if is_a_build or set(arguments) <= _RUNS_NOTHING:
            return None
        self._run.add_search_paths(class_path_of(program))
        if not self._run.has_room():
            return None
        try:
            helper = await Helper.start(_jdk_for(program), self._cache, self._timeout_s)
            self._unjoined.add(helper)
            port = await helper.channel.ask("listen", localAddress="127.0.0.1", port=0)
        except InvivoError as error:
            self._without_helper = str(error)
            if self._run.wants_debugger(JVM, program):
                raise
            return None
        self._run.connect_later(program.pid, self._join(helper, program))
        agent = f"-agentlib:jdwp=transport=dt_socket,server=n,suspend=y,address=127.0.0.1:{port}"
        return ExecOverride([java, agent, *arguments], program.env)

    def finish(self, lines: Sequence[Line], failed: bool) -> list[Line]:
        seen = tracebacks.java(printed.errors_of(lines))
        if seen and not self._run.failure_messages(JVM):
            sources = JavaSources(self._run.folder, self._last)

            def describe(frame: PrintedFrame) -> dict[str, Any]:
                return sources.data_of(frame)

            for each in seen:
                simple = each._replace(type=each.type.rpartition(".")[2])
                data = printed.as_record(
                    simple, "fatal" if each.thread == "main" else "survived", describe
                )
                self._run.add_failure(JVM, sources.decoder.failure(data, None, time.time()))
            self._run.add_note(f"{printed.NO_VALUES}: {self._without_helper}")
        if not seen:
            return list(lines)
        # A class can word its message by itself, and then only the output has it.
        known = self._run.failure_messages(JVM) | {""}
        return printed.without(
            lines, (at for x in seen for at in x.lines[x.message not in known :])
        )

    async def close(self) -> None:
        await asyncio.gather(*(each.close(patience_s=0) for each in self._unjoined))

    async def _join(self, helper: Helper, program: Program) -> None:
        accepted = asyncio.ensure_future(helper.channel.ask("accept"))
        if not await while_it_runs(accepted, program, self._run.system):
            return
        accepted.result()
        self._unjoined.remove(helper)
        info = program.info(JVM.runtime)
        await self._run.add_debugger(
            JvmSession(helper, info, JavaSources(self._run.folder, program), is_ours=True)
        )


def _jdk_for(program: Program) -> Path:
    """A second agent, or one that the runtime lacks, would keep the JVM from starting."""
    if "jdwp" in options_of(program):
        raise InvivoError(
            Code.UNSUPPORTED, "it has a debug agent of its own", "Use its jdwp:// address"
        )
    if not (Path(program.path).parent.parent / "lib/libjdwp.so").exists():
        what = f"{printable(program.path)} has no debug agent, or is older than {jdk.OLDEST}"
        raise InvivoError(Code.ENGINE_MISSING, what, "Run it with a complete JDK")
    return jdk.find(program.path)
