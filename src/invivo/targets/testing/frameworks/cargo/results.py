"""Makes test results of what the harnesses printed, and of how the other programs ended."""

import dataclasses
import json
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from invivo.core.text import decode
from invivo.formats import libtest
from invivo.formats.libtest import Counts, Listed, Suite
from invivo.formats.tap_log import MAIN_THREAD, OTHER_THREAD, Kind
from invivo.targets.api.model import Frame, TestOutcome, TestResult
from invivo.targets.api.platform import Program, Tap
from invivo.targets.api.report import RunnerResults
from invivo.targets.testing.framework import option_values, read_results
from invivo.targets.testing.frameworks.cargo import commands
from invivo.targets.testing.frameworks.cargo.commands import Target
from invivo.targets.testing.frameworks.cargo.failures import Explainer, locate
from invivo.targets.testing.frameworks.cargo.harness import Harness
from invivo.targets.testing.frameworks.cargo.transcript import Transcript

NAME = "cargo test"
MAX_COMPILER_ERRORS = 10

_OUTCOMES = {"ok": TestOutcome.PASSED, "FAILED": TestOutcome.FAILED, "ignored": TestOutcome.SKIPPED}
_DOCTEST = re.compile(r"(?P<file>.+?) - (?P<item>.*?) ?\(line (?P<line>\d{1,9})\)")


def of_harness(harness: Harness) -> Iterator[RunnerResults]:
    """Yield a harness's results, or nothing if the platform could not tap it."""
    if not harness.tap.path.exists():
        return
    target, own = commands.target_of(harness.program), Transcript(harness.tap)
    suites = [libtest.suite(Transcript(each).text(Kind.STDOUT)) for each in harness.merged]
    threads = (MAIN_THREAD, OTHER_THREAD) if harness.is_rustdoc else (MAIN_THREAD,)
    printed = (libtest.suite(own.text(Kind.STDOUT, each)) for each in threads)
    suites += [each for each in printed if each.size is not None]
    outcomes, problem = _outcomes(suites, harness.listed)
    outputs = {name: text for each in suites for name, text in each.outputs.items()}
    for number, thread in enumerate(harness.threads):
        if problem and number in own.running:
            outcomes.setdefault(thread.name, TestOutcome.UNFINISHED)
        if outcomes.get(thread.name) is TestOutcome.FAILED:
            outputs[thread.name] = own.text(Kind.STDERR, number) + outputs.get(thread.name, "")
    if not (suites and all(each.counts for each in suites)):
        error = "" if suites else own.text(Kind.STDERR).strip().partition("\n")[0]
        problem = f"did not finish: {target.id} {own.ending}" + (f": {error}" if error else "")
    elif problem:
        problem = f"{problem} in {target.id}"
    elif own.exit_code != 0 and TestOutcome.FAILED not in outcomes.values():
        problem = f"failed outside its tests: {target.id} {own.ending}"
    make = _doctests if harness.is_rustdoc else _tests
    tests = list(make(harness, target, outcomes, outputs))
    yield RunnerResults(NAME, harness.program.pid, tests, problem)


def of_exit_status(program: Program, tap: Tap) -> Iterator[RunnerResults]:
    """Yield a problem for a custom or stripped harness, of which only the status is known."""
    if (transcript := Transcript(tap)).exit_code:
        problem = f"has no results for {commands.target_of(program).id}, which {transcript.ending}"
        yield RunnerResults(NAME, program.pid, (), problem)


def of_compilers(compilers: Iterable[tuple[Program, Tap]]) -> Iterator[RunnerResults]:
    """Yield one result for each package that did not compile, though a library fails twice."""
    seen = set()
    for program, tap in compilers:
        package = program.env.get("CARGO_PKG_NAME")
        if package and package not in seen and (transcript := Transcript(tap)).exit_code:
            seen.add(package)
            errors = _compiler_errors(program)[:MAX_COMPILER_ERRORS]
            message = "\n".join(text for text, _ in errors) or f"rustc {transcript.ending}"
            frames = tuple(frame for _, frame in errors if frame)[:1]
            manifest = str(Path(program.env.get("CARGO_MANIFEST_DIR", program.cwd), "Cargo.toml"))
            result = TestResult(
                package, TestOutcome.NOT_LOADED, file=manifest, message=message, frames=frames
            )
            yield RunnerResults(NAME, program.pid, [result])


def _outcomes(
    suites: Sequence[Suite], listed: Sequence[Listed] | None
) -> tuple[dict[str, TestOutcome], str]:
    """Return the outcomes by name, and any problem. A test that was not named has passed."""
    named = {name: _OUTCOMES[word] for each in suites for name, word in each.words.items()}
    counts = [each.counts for each in suites if each.counts]
    if not counts or len(counts) < len(suites):
        return named, "did not finish"
    total = Counts(*map(sum, zip(*counts, strict=True)))
    unnamed = {
        each.name: TestOutcome.SKIPPED if each.is_ignored else TestOutcome.PASSED
        for each in listed or ()
    }
    # With `--nocapture`, a test's unfinished line can run into one of the harness's.
    known = {name: named.get(name, outcome) for name, outcome in unnamed.items()}
    for outcomes in (known, named):
        found = Counter(outcomes.values())
        if total == Counts(*(found[each] for each in _OUTCOMES.values())):
            return outcomes, ""
    return named, f"named {len(named)} of {sum(each.size or 0 for each in suites)} tests"


def _tests(
    harness: Harness, target: Target, outcomes: dict[str, TestOutcome], outputs: dict[str, str]
) -> Iterator[TestResult]:
    program, explainer = harness.program, Explainer(harness.program)
    places = {each.name: each for each in harness.listed or () if each.file}
    command, cwd = _rerun(harness, target)
    for name, outcome in outcomes.items():
        place = places.get(name)
        file, line = (explainer.path(place.file), place.line) if place else ("", None)
        test = TestResult(f"{target.id} {name}", outcome, name, program.pid, file, line)
        if outcome.is_failure:
            test = dataclasses.replace(test, rerun=(*command, "--exact", name), rerun_cwd=cwd)
            test = explainer.of_test(test, outputs.get(name, ""))
        yield test


def _doctests(
    harness: Harness, target: Target, outcomes: dict[str, TestOutcome], outputs: dict[str, str]
) -> Iterator[TestResult]:
    """Yield the doctests. A name has a line number, so an id counts the item's examples instead."""
    explainer, (command, cwd) = Explainer(harness.program), _rerun(harness, target)
    parsed = filter(None, map(_DOCTEST.fullmatch, outcomes))
    examples: Counter[str] = Counter()
    for parts in sorted(parsed, key=lambda each: (each["file"], int(each["line"]))):
        name, item = parts[0], f"{parts['file']} - {parts['item']}".removesuffix(" - ")
        examples[item] += 1
        test_id = f"{target.id} {item} #{examples[item]}"
        file = explainer.path(parts["file"])
        test = TestResult(test_id, outcomes[name], file=file, line=int(parts["line"]))
        if test.outcome.is_failure:
            filters = _doctest_filters(name, parts["item"] or parts["file"], outcomes)
            rerun = (*command, *filters) if command else ()
            test = dataclasses.replace(test, rerun=rerun, rerun_cwd=cwd)
            test = explainer.of_doctest(test, outputs.get(name, ""))
        yield test


def _doctest_filters(name: str, item: str, names: Iterable[str]) -> list[str]:
    """Make the filters for one doctest. rustdoc splits arguments at spaces, so its name fails."""
    namesakes = (other for other in names if item in other)
    skipped = {next((x for x in other.split() if x not in name), "") for other in namesakes}
    return [item, *(f"--skip={each}" for each in sorted(skipped) if each)]


def _rerun(harness: Harness, target: Target) -> tuple[list[str], str]:
    """A command that lacks only the test's name, and its folder."""
    flags = [each for each in harness.arguments if each in ("--ignored", "--include-ignored")]
    if harness.cargo and target.selection:
        return [*commands.cargo_test(harness.cargo, target), *flags], harness.cargo.cwd
    return [] if harness.is_rustdoc else [harness.program.path, *flags], harness.program.cwd


def _compiler_errors(rustc: Program) -> list[tuple[str, Frame | None]]:
    """Read rustc's JSON messages, which cargo keeps to show again when nothing is compiled."""
    folder = next(iter(option_values(rustc.command, "--out-dir")), "")
    unit_hash = next(iter(option_values(rustc.command, "extra-filename")), "").lstrip("-")
    errors = []
    for path in commands.fingerprints(Path(rustc.cwd, folder), unit_hash, "output-*"):
        for line in decode(read_results(path)).split("\n"):
            with suppress(ValueError, KeyError, TypeError):
                record = json.loads(line)
                is_error = record["level"] == "error"
                if is_error and not record["message"].startswith("aborting due to"):
                    errors.append(_compiler_error(record, rustc.cwd))
    return errors


def _compiler_error(record: dict[str, Any], folder: str) -> tuple[str, Frame | None]:
    span = next((each for each in record["spans"] if each["is_primary"]), None)
    if span is None:
        return record["message"], None
    place = f"{span['file_name']}:{span['line_start']}"
    text = ": ".join(filter(None, (place, record["message"], span["label"])))
    return text, Frame(0, file=locate(span["file_name"], [folder]), line=int(span["line_start"]))
