"""Starts a runner in Node.js with a preloaded script, and reads the journal that it writes."""

import json
import os
import re
import shlex
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property, partial
from pathlib import Path
from typing import ClassVar

from invivo.core.text import first_of
from invivo.targets.api.model import TestResult
from invivo.targets.api.platform import ExecOverride, Program
from invivo.targets.api.report import RunnerResults
from invivo.targets.testing.framework import TestFramework, read_results
from invivo.targets.testing.javascript.journal import Journal, SuiteFile, Thrown, parse_journal
from invivo.targets.testing.javascript.results import FileResults, frames_of, message_of

_NODE = ("node", "nodejs", "node.exe")
# The options of Node whose value is commonly the next argument.
_WITH_VALUE = re.compile(
    r"-[rC]|--(require|import|(experimental-)?loader|conditions|env-file(-if-exists)?|title"
    r"|disable-warning|unhandled-rejections|watch-path|inspect-port|(experimental-)?test-isolation"
    r"|test-(reporter(-destination)?|(name|skip)-pattern|concurrency|timeout|shard|global-setup)"
    r"|test-coverage-\w+|test-rerun-failures)"
)
# With these, Node runs no file, never ends, or would refuse to read the preloaded script.
_LEFT_ALONE = re.compile(
    r"-[epchv]|--(eval|print|check|help|version|run|watch|(experimental-)?permission)(=.*)?", re.S
)
_MAX_ERRORS = 3


@dataclass(frozen=True)
class NodeCommand:
    """A command line of Node: its own options, then the script and the script's arguments."""

    options: tuple[str, ...]
    script: str
    arguments: tuple[str, ...]

    @classmethod
    def of(cls, command: Sequence[str]) -> "NodeCommand":
        at = 1
        while at < len(command) and command[at].startswith("-"):
            at += 2 if _WITH_VALUE.fullmatch(command[at]) else 1
        script = command[at] if at < len(command) else ""
        return cls(tuple(command[1:at]), script, tuple(command[at + 1 :]))


@dataclass
class Runner:
    """A process that was started with the preloaded script."""

    program: Program
    command: NodeCommand
    journal_path: Path

    @cached_property
    def journal(self) -> Journal:
        return parse_journal(read_results(self.journal_path))

    @cached_property
    def node(self) -> tuple[str, ...]:
        """The command that starts Node as it was. It has no variables, so NODE_OPTIONS is in it."""
        options = []
        with suppress(ValueError):
            options = shlex.split(self.program.env.get("NODE_OPTIONS", ""))
        return self.program.path, *options, *self.command.options


@dataclass
class NodeFramework(TestFramework):
    """The base of the frameworks that run in Node.js."""

    name: ClassVar[str]
    preload: ClassVar[str]
    finds_failing: ClassVar[bool] = False

    runners: list[Runner] = field(default_factory=list)
    # Where the run began. Ids have paths from there, which tells the packages of a project apart.
    root: str = ""

    def is_runner(self, program: Program, command: NodeCommand) -> bool:
        raise NotImplementedError

    def rerun(self, runner: Runner, file: SuiteFile, titles: Sequence[str]) -> tuple[str, ...]:
        """The command for one test, or without `titles` for the whole file."""
        raise NotImplementedError

    def wants(self, program: Program) -> bool:
        return program.name in _NODE

    def at_exec(self, program: Program) -> ExecOverride | None:
        self.root = self.root or program.cwd
        if not program.path.endswith(_NODE) or program.name not in _NODE:
            return None
        command = NodeCommand.of(program.command)
        given = program.env.get("NODE_OPTIONS")
        if any(map(_LEFT_ALONE.fullmatch, (*command.options, *(given or "").split()))):
            return None
        if not self.is_runner(program, command):
            return None
        path = self.collection.new_path("journal.jsonl")
        self.runners.append(Runner(program, command, path))
        preload = str(Path(__file__).with_name("inside") / self.preload)
        variables = {
            "NODE_OPTIONS": f"{given or ''} --require {json.dumps(preload, ensure_ascii=False)}",
            # The script takes both out again, so that tests and their children see neither.
            "INVIVO_TEST_JOURNAL": json.dumps({"path": str(path), "nodeOptions": given}),
        }
        return ExecOverride(program.command, {**program.env, **variables})

    def results(self) -> Iterable[RunnerResults]:
        for runner in self.runners:
            if not self.ran_nothing(runner):
                tests = list(self._tests(runner))
                problem = _problem(runner, tests)
                yield RunnerResults(self.name, runner.program.pid, tests, problem)

    def ran_nothing(self, runner: Runner) -> bool:
        """Whether it was started for something else, such as a list of the tests."""
        journal = runner.journal
        return not journal.has_begun and journal.exit_status == 0 and not journal.problem

    def _tests(self, runner: Runner) -> Iterator[TestResult]:
        rerun = partial(self.rerun, runner)
        for file, entries in sorted(runner.journal.files.items()):
            results = FileResults(file, self.root, rerun, runner.program.cwd)
            yield from results.of(entries.values(), self.finds_failing)


def _problem(runner: Runner, tests: Sequence[TestResult]) -> str:
    journal, status = runner.journal, runner.journal.exit_status
    if journal.problem:
        return journal.problem
    if journal.is_watching:
        return "went into watch mode, which never ends; run it with `--watch=false`"
    if journal.errors:
        errors = [_in_a_line(each, runner.program.cwd) for each in journal.errors]
        return f"had an error outside any test: {first_of(errors, _MAX_ERRORS)}"
    if status is None and not journal.has_ended:
        return "did not finish: its process died or was ended"
    if not journal.has_begun:
        return f"ran no tests, and exited with status {status}"
    if not journal.has_ended:
        return f"did not finish: it exited with status {status} while tests ran"
    if status and not any(each.outcome.is_failure for each in tests):
        return f"exited with status {status}, though no test failed"
    return ""


def _in_a_line(error: Thrown, folder: str) -> str:
    text = ": ".join(filter(None, [error.name, " ".join(message_of([error]).splitlines()[:2])]))
    frame = next((each for each in frames_of(error, folder) if not each.library), None)
    return f"{text} ({os.path.basename(frame.file)}:{frame.line})" if frame else text


def exact_pattern(text: str) -> str:
    """A regular expression of JavaScript that matches this text alone."""
    return "^" + re.sub(r"[\\^$.*+?()[\]{}|]", r"\\\g<0>", text).replace("\0", r"\x00") + "$"


def without_options(
    arguments: Iterable[str], flags: Collection[str], valued: Collection[str]
) -> list[str]:
    """The arguments but for these options. Each of `valued` takes its value with it."""
    kept = []
    remaining = iter(arguments)
    for argument in remaining:
        name = argument.partition("=")[0]
        if argument in valued:
            next(remaining, None)
        elif name not in flags and name not in valued:
            kept.append(argument)
    return kept


def without_filters(arguments: Sequence[str], filters: Iterable[str]) -> list[str]:
    """Remove the filters, from the end: an earlier option's value can be the same word."""
    kept = list(reversed(arguments))
    paths = [os.path.normpath(each) for each in kept]
    for each in map(os.path.normpath, filters):
        if each in paths:
            at = paths.index(each)
            del kept[at], paths[at]
    return kept[::-1]
