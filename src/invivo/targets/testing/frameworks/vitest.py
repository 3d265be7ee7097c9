"""vitest, through a reporter that is added to the user's own."""

import os
from collections.abc import Sequence

from invivo.targets.api.platform import Program
from invivo.targets.testing.javascript import runners
from invivo.targets.testing.javascript.journal import SuiteFile
from invivo.targets.testing.javascript.runners import NodeCommand, NodeFramework, Runner

_OTHER_COMMANDS = ("watch", "dev", "bench", "list", "init", "doctor")
_NO_TEST_RUN = frozenset(("--watch", "-w", "--help", "-h", "--version", "-v"))
# These choose tests, or would fail or change something when one test runs alone.
_FLAGS_OF_A_WHOLE_RUN = ("run", "related", "--run", "--coverage", "--coverage.enabled", "-u")
_OPTIONS_OF_A_WHOLE_RUN = ("-t", "--testNamePattern", "--shard", "--project", "--outputFile")


class Vitest(NodeFramework):
    """Finds vitest by the name of its script."""

    name = "vitest"
    preload = "vitest.cjs"

    def is_runner(self, program: Program, command: NodeCommand) -> bool:
        if os.path.basename(command.script) not in ("vitest", "vitest.mjs"):
            return False
        is_other = bool(command.arguments) and command.arguments[0] in _OTHER_COMMANDS
        return not is_other and _NO_TEST_RUN.isdisjoint(command.arguments)

    def rerun(self, runner: Runner, file: SuiteFile, titles: Sequence[str]) -> tuple[str, ...]:
        given = runners.without_filters(runner.command.arguments, runner.journal.filters)
        options = runners.without_options(given, _FLAGS_OF_A_WHOLE_RUN, _OPTIONS_OF_A_WHOLE_RUN)
        if titles:
            # Versions differ in what they put before and between the titles.
            parts = (runners.exact_pattern(each)[1:-1] for each in titles)
            options.append(f"--testNamePattern=^ ?{' (?:> )?'.join(parts)}$")
        if file.project:
            options.append(f"--project={file.project}")
        return *runner.node, runner.command.script, "run", file.path, *options
