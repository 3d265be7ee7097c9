"""jest, through a reporter that is added to the user's own."""

import os
from collections.abc import Sequence

from invivo.targets.api.platform import Program
from invivo.targets.testing.javascript import runners
from invivo.targets.testing.javascript.journal import SuiteFile
from invivo.targets.testing.javascript.runners import NodeCommand, NodeFramework, Runner

_NO_TEST_RUN = frozenset(("--watch", "--watchAll", "--watch=true", "--watchAll=true"))
# These choose tests, or would fail or change something when one test runs alone.
_FLAGS_OF_A_WHOLE_RUN = (
    *("--", "--coverage", "--collectCoverage", "--onlyChanged", "-o", "--onlyFailures", "-f"),
    *("--lastCommit", "--findRelatedTests", "--runTestsByPath", "--updateSnapshot", "-u"),
)
_OPTIONS_OF_A_WHOLE_RUN = (
    *("-t", "--testNamePattern", "--testPathPattern", "--testPathPatterns", "--shard"),
    *("--changedSince", "--outputFile"),
)


class Jest(NodeFramework):
    """Finds jest by the name of its script."""

    name = "jest"
    preload = "jest.cjs"
    # Before version 30, its results do not say which tests are marked so.
    finds_failing = True

    def is_runner(self, program: Program, command: NodeCommand) -> bool:
        is_jest = os.path.basename(command.script) in ("jest", "jest.js")
        return is_jest and _NO_TEST_RUN.isdisjoint(command.arguments)

    def rerun(self, runner: Runner, file: SuiteFile, titles: Sequence[str]) -> tuple[str, ...]:
        given = runners.without_filters(runner.command.arguments, runner.journal.filters)
        options = runners.without_options(given, _FLAGS_OF_A_WHOLE_RUN, _OPTIONS_OF_A_WHOLE_RUN)
        if titles:
            options.append(f"--testNamePattern={runners.exact_pattern(' '.join(titles))}")
        if file.project and "--selectProjects" not in options:
            options.append(f"--selectProjects={file.project}")
        return *runner.node, runner.command.script, "--runTestsByPath", file.path, *options
