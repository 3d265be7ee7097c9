"""The JVM runtime. Its modules are imported when a JVM is first met."""

import os
from collections.abc import Callable, Sequence

from invivo.core.errors import InvivoError
from invivo.core.text import printable
from invivo.targets.api import protocols
from invivo.targets.api.model import Engine, TargetInfo
from invivo.targets.api.platform import ProcessServices, Program
from invivo.targets.api.protocols import Controlled, Evaluator, Threaded, Traceable, Writable
from invivo.targets.api.runtime import LaunchHook, RunContext, RuntimeDebugger
from invivo.targets.common.endpoints import endpoint_of
from invivo.targets.common.runtime_backend import RuntimeBackend
from invivo.targets.common.services import Services
from invivo.targets.runtimes.base import unsupported
from invivo.targets.runtimes.jvm.language import JVM
from invivo.targets.testing.framework import TestFramework


class JvmBackend(RuntimeBackend):
    """Debugs JVMs through the JDI helper, and opens `jdwp://` addresses."""

    language = JVM
    support: Sequence[protocols.Support] = (
        protocols.Support(
            "JVM, launched or with a debug port",
            (Threaded, Evaluator, Controlled, Writable, Traceable),
            tested="OpenJDK 11, 17 and 25 on Linux x86-64, with Java and Kotlin programs",
            lacks="`changes` watches only fields; values need control or `jdwp://`; "
            f"{unsupported.LACK}",
            without=("globals without control",),
        ),
        protocols.Support(
            "JVM with no debug port",
            (Threaded,),
            tested="OpenJDK 11, 17 and 25",
            lacks="no values; the owners of read locks, and of virtual threads' locks, are "
            f"inferred from the source; {unsupported.LACK}",
        ),
    )

    def __init__(self, services: Services) -> None:
        super().__init__(services)
        if os.name == "nt":
            self.provided_runtimes = (unsupported.UnsupportedRuntime(JVM, self.detect),)

    def locate(self, text: str) -> str | None:
        return str(found) if (found := endpoint_of("jdwp", text)) else None

    async def open(self, address: str) -> protocols.Target:
        from invivo.targets.common import jdk
        from invivo.targets.runtimes.jvm import options, session
        from invivo.targets.runtimes.jvm.sources import JavaSources

        if os.name == "nt":
            raise unsupported.error(JVM)
        endpoint = endpoint_of("jdwp", address)
        assert endpoint is not None
        where = {"hostname": endpoint.host, "port": endpoint.port}
        try:
            helper = await session.connect(jdk.find(), self.services.cache, self.timeout_s, **where)
        except InvivoError as error:
            if error.what == "connection refused":
                raise endpoint.closed(f"{options.LISTENING_AGENT}:{endpoint.port}") from None
            raise
        info = TargetInfo(address, "process", JVM.runtime, "running")
        sources = JavaSources(str(self.services.workspace))
        return session.JvmSession(helper, info, sources, is_ours=False)

    def launch_hook(self, program: Program) -> Callable[[RunContext], LaunchHook] | None:
        return self.new_launch_hook if self.detect(program) else None

    def new_launch_hook(self, run: RunContext) -> LaunchHook:
        from invivo.targets.runtimes.jvm.launch_hook import JvmLaunchHook

        return JvmLaunchHook(run, self.services.cache, self.timeout_s)

    def test_frameworks(self) -> Sequence[type[TestFramework]]:
        from invivo.targets.runtimes.jvm.testing.gradle import Gradle
        from invivo.targets.runtimes.jvm.testing.maven import Maven

        return [Gradle, Maven]

    async def read(self, program: Program, system: ProcessServices) -> protocols.Target:
        from invivo.targets.runtimes.jvm.passive import PassiveJvm

        return PassiveJvm(program, system, str(self.services.workspace), self.timeout_s)

    async def attach(self, program: Program, run: RunContext) -> RuntimeDebugger | str:
        from invivo.targets.common import jdk
        from invivo.targets.common.attach_lock import attach_lock
        from invivo.targets.runtimes.jvm import options, passive, session
        from invivo.targets.runtimes.jvm.sources import JavaSources

        if "server=y" not in options.options_of(program):
            return f"a debugger cannot be added to a JVM that is running. {options.NEEDS_JDWP}"
        passive.require_attachable(program, run.system)
        async with attach_lock(program.pid):
            helper = await session.connect(
                jdk.find(program.path), self.services.cache, self.timeout_s, pid=program.pid
            )
        sources = JavaSources(str(self.services.workspace), program)
        return session.JvmSession(helper, program.info(JVM.runtime), sources, is_ours=False)

    async def engines(self) -> list[Engine]:
        if os.name == "nt":
            return []
        from invivo.targets.common import jdk

        try:
            home = jdk.find()
        except InvivoError as error:
            purpose = "Java and other JVM languages"
            return [Engine("JDK", purpose, remedy=error.next_step, optional=True)]
        return [Engine("JDK", "the JVM", jdk.version_of(home), printable(str(home)), optional=True)]


def create(services: Services) -> protocols.Backend:
    return JvmBackend(services)
