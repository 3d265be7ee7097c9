"""What targets tell, in terms that hold for every language.

Reports are stored in this form, so a field may be added with a default, and none renamed.
"""

from dataclasses import dataclass, field
from enum import StrEnum

from invivo.core.redaction import COMMAND_LINE, SOURCE_CODE, SOURCE_LINE, TARGET_TEXT
from invivo.core.values import Value

# Of one report or answer. A note says how many were left out.
MAX_THREADS = 4096


@dataclass(frozen=True)
class TargetInfo:
    """`address` is the string that names this target in any server."""

    address: str
    kind: str
    runtime: str
    state: str
    command: tuple[str, ...] = field(default=(), metadata=COMMAND_LINE)
    name: str = ""
    note: str = ""

    @property
    def is_live(self) -> bool:
        return "process" in self.kind or self.kind == "controller"


@dataclass(frozen=True)
class Frame:
    """`index` is the true depth: where a recursion was left out, the indexes jump.

    `stale` says that `file` changed after the build. `variables` is None if they were not read.
    `guessed_encoding` is set if what `source` says depends on a guess.
    """

    index: int
    function: str = ""
    file: str = ""
    line: int | None = None
    module: str = ""
    address: int | None = None
    library: bool = False
    optimised: bool = False
    stale: bool = False
    source: str = field(default="", metadata=SOURCE_LINE)
    guessed_encoding: str = ""
    variables: tuple[Value, ...] | None = None

    @property
    def is_named(self) -> bool:
        """Code without symbols goes by its offset, as in `app+0x1f2`."""
        return bool(self.function) and not self.function.startswith(f"{self.module}+")


class WaitKind(StrEnum):
    LOCK = "lock"
    THREAD = "thread"
    OTHER = "other"


@dataclass(frozen=True)
class Wait:
    """What a thread is blocked on. `owner` is the one thread that can end the wait, if known."""

    kind: WaitKind
    what: str
    owner: int | None = None


@dataclass(frozen=True)
class Thread:
    """`goes_deeper` means that more frames can be had; `partial` says why no more can."""

    id: int
    name: str = ""
    frames: tuple[Frame, ...] = ()
    partial: str = ""
    wait: Wait | None = None
    cpu_percent: float | None = None
    goes_deeper: bool = False

    @property
    def user_frames(self) -> list[Frame]:
        """The frames of the user's own code, or all of them if there are none."""
        return [each for each in self.frames if not each.library] or list(self.frames)


class FailureKind(StrEnum):
    SIGNAL = "signal"
    ABORT = "abort"
    ASSERTION = "assertion"
    EXCEPTION = "exception"
    PANIC = "panic"
    STACK_OVERFLOW = "stack_overflow"
    SANITIZER = "sanitizer"
    HANG = "hang"
    DEADLOCK = "deadlock"
    TEST = "test"


@dataclass(frozen=True)
class RelatedStack:
    """A stack that is part of the story, such as where the memory was freed."""

    title: str
    frames: tuple[Frame, ...]
    message: str = field(default="", metadata=TARGET_TEXT)


class TestOutcome(StrEnum):
    """How a test ended."""

    PASSED = "passed"
    FAILED = "failed"
    SKIPPED = "skipped"
    # It failed, and is marked as one that does: xfail, `todo`, `should_fail`.
    EXPECTED_FAILURE = "expected_failure"
    # It failed, and passed when the runner tried it again.
    FLAKY = "flaky"
    # Its process ended while it ran.
    UNFINISHED = "unfinished"
    # Not a test, but a file, class or package whose tests could not be loaded, built or set up.
    NOT_LOADED = "not_loaded"

    @property
    def is_failure(self) -> bool:
        return self in _TEST_FAILURES

    @property
    def verb(self) -> str:
        """It follows the test's name in a sentence."""
        return _TEST_VERBS[self]

    def sentence(self, test: str, error: str) -> str:
        """That the test ended so, with that type of error."""
        return f"{test} failed with {error}" if error else f"{test} {self.verb}"


_TEST_FAILURES = {TestOutcome.FAILED, TestOutcome.UNFINISHED, TestOutcome.NOT_LOADED}
_TEST_VERBS = {
    TestOutcome.PASSED: "passed",
    TestOutcome.FAILED: "failed",
    TestOutcome.SKIPPED: "was skipped",
    TestOutcome.EXPECTED_FAILURE: "is marked as expected to fail",
    TestOutcome.FLAKY: "passed only when it was tried again",
    TestOutcome.UNFINISHED: "did not finish",
    TestOutcome.NOT_LOADED: "could not be loaded",
}


@dataclass(frozen=True)
class TestResult:
    """One test of a run, in any framework.

    `id` is the same in every run and after an edit, so it holds no line number. `name` is what a
    debugger calls the test: its function in a stack, or its thread. `pid` is set if the process
    that ran it is known. `file` is absolute, and `line` is where the test is declared.

    The other fields are needed only of a test that failed. `error` is the type of its exception,
    and is empty for a check that throws none. `frames` say where it failed, the innermost first.
    `rerun` runs it alone when started in `rerun_cwd`. `cause` is its place in `TestRun.causes`.
    """

    id: str = field(metadata=SOURCE_CODE)
    outcome: TestOutcome = TestOutcome.FAILED
    name: str = ""
    pid: int | None = None
    file: str = ""
    line: int | None = None
    error: str = ""
    message: str = field(default="", metadata=TARGET_TEXT)
    expected: str | None = field(default=None, metadata=TARGET_TEXT)
    actual: str | None = field(default=None, metadata=TARGET_TEXT)
    frames: tuple[Frame, ...] = ()
    rerun: tuple[str, ...] = field(default=(), metadata=COMMAND_LINE)
    rerun_cwd: str = ""
    cause: int = 0


@dataclass(frozen=True)
class Failure:
    """`summary` is in invivo's words and `message` in the program's.

    `identity` is the part of the cause that is the same in every run: no address, line or value.
    The thread that failed comes first. `command` is set if the process was not the one started.
    `test` is the test in which it happened.
    """

    kind: FailureKind
    summary: str
    identity: str
    message: str = field(default="", metadata=TARGET_TEXT)
    pid: int | None = None
    command: tuple[str, ...] = field(default=(), metadata=COMMAND_LINE)
    threads: tuple[Thread, ...] = ()
    related: tuple[RelatedStack, ...] = ()
    test: TestResult | None = None


@dataclass(frozen=True)
class Usage:
    cpu_percent: float
    resident_bytes: int


@dataclass(frozen=True)
class Stacks:
    """The thread that matters most comes first. `stopped_ms` is set if the target was stopped."""

    threads: tuple[Thread, ...]
    failure: Failure | None = None
    usage: Usage | None = None
    stopped_ms: float | None = None
    notes: tuple[str, ...] = ()


@dataclass(frozen=True)
class Reading:
    """Values, and where they were read. `running` means that they may be from different moments."""

    values: tuple[Value, ...]
    running: bool = False
    thread: int | None = None
    frame: Frame | None = None
    stopped_ms: float | None = None
    notes: tuple[str, ...] = ()


class DebugInfo(StrEnum):
    FULL = "full"
    SYMBOLS = "symbols only"
    STRIPPED = "stripped"
    UNAVAILABLE = "unavailable"


@dataclass(frozen=True)
class Module:
    path: str
    start: int
    end: int
    debug_info: DebugInfo
    debug_file: str = ""
    build_id: str = ""
    note: str = ""


@dataclass(frozen=True)
class Symbol:
    name: str
    kind: str
    address: int | None = None
    module: str = ""
    type: str = ""
    file: str = ""
    line: int | None = None


@dataclass(frozen=True)
class Matches:
    symbols: tuple[Symbol, ...]
    total: int
    offset: int
    notes: tuple[str, ...] = ()


@dataclass(frozen=True)
class Place:
    """What is at an address."""

    address: int
    region: str
    symbol: str = ""
    file: str = ""
    line: int | None = None


@dataclass(frozen=True)
class LayoutField:
    """A virtual base has no `offset`. `bit_offset` counts from the byte at `offset`."""

    name: str
    type: str
    size: int
    offset: int | None = None
    bit_offset: int = 0
    bit_size: int = 0
    base: bool = False


@dataclass(frozen=True)
class Layout:
    name: str
    kind: str
    size: int
    members: tuple[LayoutField, ...] = ()
    constants: tuple[tuple[str, int], ...] = ()


@dataclass(frozen=True)
class Engine:
    """An outside program or library. A missing one has no `version`."""

    name: str
    needed_for: str
    version: str | None = None
    path: str = ""
    remedy: str = ""
    optional: bool = False
    # What of its work is unresolved.
    note: str = ""
