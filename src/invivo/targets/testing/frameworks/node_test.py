"""node:test, under `node --test` or in a file that is run by itself, through its test events."""

import os
import re
from collections.abc import Iterable, Sequence
from contextlib import suppress

from invivo.targets.api.model import TestOutcome
from invivo.targets.api.platform import Program
from invivo.targets.api.report import RunnerResults
from invivo.targets.testing.javascript import runners
from invivo.targets.testing.javascript.journal import Entry, Journal, SuiteFile, Thrown
from invivo.targets.testing.javascript.runners import NodeCommand, NodeFramework, Runner

_IMPORT = re.compile(rb"""\b(?:from|require\s*\(|import\s*\()\s*["']node:test["']""")
# The import is looked for in this much of a script.
_HEAD_BYTES = 16 << 10
_FLAGS_OF_A_WHOLE_RUN = ("--test", "--experimental-test-coverage", "--test-update-snapshots")
_OPTIONS_OF_A_WHOLE_RUN = (
    *("--test-name-pattern", "--test-shard", "--test-reporter", "--test-reporter-destination"),
)


class NodeTest(NodeFramework):
    """Finds node:test. The worker of each file under `node --test` counts with its parent."""

    name = "node:test"
    preload = "node_test.cjs"

    def is_runner(self, program: Program, command: NodeCommand) -> bool:
        if "--test" in command.options:
            # Its results are in its workers.
            return self.collection.sees_every_exec
        if _is_worker(program):
            return True
        script = os.path.join(program.cwd, command.script)
        if os.path.isfile(script):
            with suppress(OSError), open(script, "rb") as file:
                return bool(_IMPORT.search(file.read(_HEAD_BYTES)))
        return False

    def results(self) -> Iterable[RunnerResults]:
        workers = [each for each in self.runners if _is_worker(each.program)]
        self.runners = [each for each in self.runners if not _is_worker(each.program)]
        by_pid = {each.program.pid: each for each in self.runners}
        for worker in workers:
            if parent := by_pid.get(worker.program.lineage[0]):
                _merge(worker.journal, parent.journal)
        return super().results()

    def ran_nothing(self, runner: Runner) -> bool:
        if "--test" in runner.command.options:
            return super().ran_nothing(runner)
        # A script can import node:test, and fail or succeed as any program does.
        return not runner.journal.has_begun and not runner.journal.problem

    def rerun(self, runner: Runner, file: SuiteFile, titles: Sequence[str]) -> tuple[str, ...]:
        node = runners.without_options(runner.node, _FLAGS_OF_A_WHOLE_RUN, _OPTIONS_OF_A_WHOLE_RUN)
        if titles:
            # A subtest cannot be chosen: it runs when its parent does.
            depths = range(1, len(titles))
            parents = (x for x in depths if (file.path, *titles[:x]) in runner.journal.parents)
            chosen = titles[: next(parents, len(titles))]
            name = " ".join(chosen) if runner.journal.matches_full_names else chosen[-1]
            node.append(f"--test-name-pattern={runners.exact_pattern(name)}")
        return *node, file.path


def _is_worker(program: Program) -> bool:
    return "NODE_TEST_CONTEXT" in program.env and bool(program.lineage)


def _merge(worker: Journal, parent: Journal) -> None:
    parent.problem = parent.problem or worker.problem
    parent.parents |= worker.parents
    for file, entries in worker.files.items():
        merged = parent.files[file] = {**parent.files.get(file, {}), **entries}
        if not worker.has_ended and worker.exit_status == 0:
            # Node takes such a file to have passed.
            error = Thrown("", "its process exited with status 0 while tests ran", "", None, None)
            merged.setdefault(-1, Entry((), TestOutcome.NOT_LOADED, (error,)))
