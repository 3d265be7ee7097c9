"""The JVM's part in a run."""

import asyncio
import itertools
import time
from collections.abc import Mapping, Sequence
from pathlib import Path

from invivo.core.errors import Code, InvivoError
from invivo.core.text import printable
from invivo.formats import tracebacks
from invivo.targets.api.platform import ExecOverride, Program
from invivo.targets.api.report import Line
from invivo.targets.api.runtime import RunContext
from invivo.targets.common import jdk
from invivo.targets.runtimes.base import printed
from invivo.targets.runtimes.base.waiting import while_it_runs
from invivo.targets.runtimes.jvm import descendants
from invivo.targets.runtimes.jvm.class_path import class_path_of
from invivo.targets.runtimes.jvm.helper_process import Helper
from invivo.targets.runtimes.jvm.language import JVM
from invivo.targets.runtimes.jvm.options import agent_option, options_of
from invivo.targets.runtimes.jvm.session import JvmSession
from invivo.targets.runtimes.jvm.sources import JavaSources

# A build tool's own JVM would only be slowed. Those that it starts for tests get their own agent.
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
    """Gives each JVM a debug agent, which connects to a helper before any of the program runs."""

    def __init__(self, run: RunContext, cache: Path, timeout_s: float) -> None:
        self._run = run
        self._cache = cache
        self._timeout_s = timeout_s
        self._without_helper = "no debugger saw it"
        self._last: Program | None = None
        self._unconnected: set[Helper] = set()
        self._relay = descendants.AgentRelay(run)

    async def before_exec(self, program: Program) -> ExecOverride | None:
        self._last = program
        java, *arguments = program.command
        is_a_build = any(name in word for word in arguments for name in _BUILD_TOOLS)
        if is_a_build or set(arguments) <= _RUNS_NOTHING:
            return None
        self._run.add_search_paths(class_path_of(program))
        if not self._run.has_room():
            return None
        try:
            helper = await Helper.start(_jdk_for(program), self._cache, self._timeout_s)
            self._unconnected.add(helper)
            port = await helper.channel.ask("listen", localAddress="127.0.0.1", port=0)
        except InvivoError as error:
            self._without_helper = str(error)
            if self._run.wants_debugger(JVM, program):
                raise
            return None
        self._run.connect_later(program.pid, self._connect(helper, program))
        return ExecOverride([java, agent_option(port), *arguments], program.env)

    async def inherited_env(self, root: Program, is_chosen: bool) -> Mapping[str, str]:
        if not descendants.is_worthwhile(root, is_chosen or self._run.wants_debugger(JVM, None)):
            self._without_helper = "here, a JVM behind a wrapper gets a debugger with runtime=jvm"
            return {}
        await self._relay.start(root)
        theirs = root.env.get(descendants.VARIABLE, "")
        return {descendants.VARIABLE: f"{theirs} {self._relay.option}".lstrip()}

    def finish(self, lines: Sequence[Line], failed: bool) -> list[Line]:
        if self._relay.option:
            lines = [each for each in lines if not each.text.endswith(self._relay.option)]
        # If no JVM was seen, the output of a run that succeeded only quotes a trace.
        seen = tracebacks.java(printed.errors_of(lines)) if self._last or failed else []
        if seen and not self._run.failure_messages(JVM):
            sources = JavaSources(self._run.folder, self._last)
            for each in seen:
                simple = each._replace(type=each.type.rpartition(".")[2])
                priority = "fatal" if each.thread == "main" else "survived"
                data = printed.as_record(simple, priority, sources.data_of)
                self._run.add_failure(JVM, sources.decoder.failure(data, None, time.time()))
            self._run.add_note(f"{printed.NO_VALUES}: {self._without_helper}")
        if not seen:
            return list(lines)
        # A class can word its message by itself, and then only the output has it.
        known = self._run.failure_messages(JVM) | {""}
        repeated = (each.lines if each.message in known else each.lines[1:] for each in seen)
        return printed.without(lines, itertools.chain.from_iterable(repeated))

    async def close(self) -> None:
        self._relay.close()
        await asyncio.gather(*(each.close(patience_s=0) for each in self._unconnected))

    async def _connect(self, helper: Helper, program: Program) -> None:
        accepted = asyncio.ensure_future(helper.channel.ask("accept"))
        if not await while_it_runs(accepted, program, self._run.system, JVM):
            return
        accepted.result()
        self._unconnected.remove(helper)
        info, sources = program.info(JVM.runtime), JavaSources(self._run.folder, program)
        await self._run.add_debugger(JvmSession(helper, info, sources, is_ours=True))


def _jdk_for(program: Program) -> Path:
    """The helper's JDK. Raises where an agent would keep the JVM from starting."""
    if "jdwp" in options_of(program):
        what = "it has a debug agent of its own"
        raise InvivoError(Code.UNSUPPORTED, what, "Use its jdwp:// address")
    if not any(Path(program.path).parent.parent.glob("lib/libjdwp.*")):
        what = f"{printable(program.path)} has no debug agent, or is older than {jdk.OLDEST}"
        raise InvivoError(Code.ENGINE_MISSING, what, "Run it with a complete JDK")
    return jdk.find(program.path)
