"""Threads, frames, failures and symbols: what a target reports, the same for every language.

These classes are stored and sent as JSON. A field may be added with a default, but never renamed.
"""

from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from enum import StrEnum

from invivo.core.redaction import COMMAND_LINE, SOURCE_CODE, SOURCE_LINE, TARGET_TEXT
from invivo.core.values import Value

# The most threads and tasks in one report or answer. The others are only counted.
MAX_THREADS = 4096


@dataclass(frozen=True)
class TargetInfo:
    """What a target is, and what state it is in."""

    address: str  # It names this target in any server: a pid, a path, `r7`.
    kind: str  # Such as "process", "core file" or "page".
    runtime: str  # Such as "native", "python" or "jvm".
    state: str
    command: tuple[str, ...] = field(default=(), metadata=COMMAND_LINE)
    name: str = ""
    note: str = ""

    @property
    def is_live(self) -> bool:
        return "process" in self.kind or self.kind == "controller"


@dataclass(frozen=True)
class Frame:
    """One frame of a stack, or a code location."""

    index: int  # The true depth, 0 for the innermost. It jumps where a recursion was left out.
    function: str = ""
    file: str = ""
    line: int | None = None
    module: str = ""
    address: int | None = None
    library: bool = False  # It is not the user's own code.
    optimised: bool = False
    stale: bool = False  # `file` has changed since the build.
    source: str = field(default="", metadata=SOURCE_LINE)  # The text of `line`.
    guessed_encoding: str = ""  # Set if `source` depends on a guess of the file's encoding.
    variables: tuple[Value, ...] | None = None  # None if they were not read.
    # It ran a `finally` or another handler between the exception and the reading of `variables`.
    ran_handler: bool = False

    @property
    def is_named(self) -> bool:
        """False for code without symbols, which is named by its offset, as in `app+0x1f2`."""
        return bool(self.function) and not self.function.startswith(f"{self.module}+")


class WaitKind(StrEnum):
    """What a thread waits for. It decides how `Wait.what` is read."""

    # `what` is a noun: "waits for {what}".
    LOCK = "lock"  # Something that its owners hold, also a semaphore or a class's initialisation.
    THREAD = "thread"  # The end of its owners. `what` is shown only if they are not known.
    EVENT = "event"  # What its owners supply: "the result of part", "room in jobs".
    # `what` is a call: "blocked in {what}". The platform finds the processes of the first four.
    READ = "read"
    WRITE = "write"
    FILE_LOCK = "file_lock"
    CHILD = "child"  # Without `processes`, any child.
    OTHER = "other"
    # A pool's worker or an event loop that has nothing to do. `what` can be empty.
    IDLE = "idle"


@dataclass(frozen=True)
class Wait:
    """What a thread is blocked on, and who could end that: its edges in the wait graph.

    A cycle of waits is a deadlock. So a runtime names owners only if all its waits held at one
    moment, and sets `is_open` unless it is sure that nobody else can end the wait.
    """

    kind: WaitKind
    what: str
    owner: int | None = None  # A thread or task of the same process. It can be the waiting one.
    other_owners: tuple[int, ...] = ()
    processes: tuple[int, ...] = ()  # Owners that are whole processes.
    any_one: bool = False  # One owner is enough to end it. Otherwise it takes them all.
    is_open: bool = False  # The owners are only the likely ones, as for a queue.
    has_timeout: bool = False  # It ends by itself, as a sleep does.
    inferred: str = ""  # From what, if nothing records the owner: "the source".
    held_as: str = ""  # The lock's name in its owner's code, if `what` is a name in the waiter's.
    descriptors: tuple[int, ...] = ()  # The files of a `READ`, `WRITE` or `FILE_LOCK`.

    @property
    def owners(self) -> tuple[int, ...]:
        return () if self.owner is None else (self.owner, *self.other_owners)

    def with_owners(self, owners: Iterable[int]) -> "Wait":
        each = iter(owners)
        return replace(self, owner=next(each, None), other_owners=tuple(each))

    @property
    def is_a_call(self) -> bool:
        return self.kind not in (WaitKind.LOCK, WaitKind.THREAD, WaitKind.EVENT, WaitKind.IDLE)


class LoopKind(StrEnum):
    """How much is known of where a busy thread stays. It decides what `Loop.frame` is."""

    STATEMENT = "statement"  # The first line of a loop.
    FUNCTION = "function"  # The innermost function that every sample was in.
    MOVING = "moving"  # The innermost call that stays, whose library calls now this and now that.
    RECURSION = "recursion"  # The outermost call of a function that calls itself.


@dataclass(frozen=True)
class Varying:
    """A variable that changed between samples, with its last value."""

    value: Value
    first: Value | None = None  # Set for a number that only rose, or only fell.
    repeats: bool = False  # It came back to an earlier value.


@dataclass(frozen=True)
class Loop:
    """Where a busy thread was in each of a few samples, and what changed between them.

    The variables of the loop's condition come first.
    """

    kind: LoopKind
    frame: Frame
    samples: int
    seconds: float
    unchanged: tuple[Value, ...] = ()
    compared: int = 0  # The fewest samples in which one of `unchanged` could be read.
    changing: tuple[Varying, ...] = ()
    unknown: tuple[Value, ...] = ()  # Those of the condition that could not be compared.
    is_stuck: bool = False  # It goes round, and nothing that could end it changes.
    call: Frame | None = None  # Every sample was in a call from here, which may be a single one.
    within: Frame | None = None  # An outer loop, which may be starting this one again and again.


@dataclass(frozen=True)
class Thread:
    """One thread or task and its stack, with the innermost frame first."""

    # A task keeps its id for as long as it lives, and shares it with no thread of its process.
    id: int
    name: str = ""
    frames: tuple[Frame, ...] = ()
    partial: str = ""  # Why the stack could not be unwound further.
    wait: Wait | None = None
    cpu_percent: float | None = None
    goes_deeper: bool = False  # More frames can be fetched.
    kind: str = "thread"  # Or "task", "greenlet", "goroutine" or "virtual thread".
    is_main: bool = False  # It runs the program's `main`, or waits for the others at its exit.
    # How many more have the same stack and wait, and are not listed. None of those is an owner.
    unlisted: int = 0
    # Of a task that died of an exception that nobody retrieved. `frames` are its traceback.
    died_of: str = ""
    message: str = field(default="", metadata=TARGET_TEXT)
    loop: Loop | None = None  # Of a busy thread that was sampled. A runtime leaves it out.
    # Its process. A runtime leaves these out; they are set when waits are followed.
    pid: int | None = None
    command: tuple[str, ...] = field(default=(), metadata=COMMAND_LINE)

    @property
    def has_user_code(self) -> bool:
        return any(not each.library for each in self.frames)

    @property
    def user_frames(self) -> list[Frame]:
        """The frames of the user's own code, or all of them if there are none."""
        return [each for each in self.frames if not each.library] or list(self.frames)


class FailureKind(StrEnum):
    """The kind of a failure. `TEST` is a failed test; a crash in a test has its own kind."""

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
    """Another stack that explains a failure, such as where the memory was freed."""

    title: str
    frames: tuple[Frame, ...]
    message: str = field(default="", metadata=TARGET_TEXT)
    comes_first: bool = False  # It is where the failure began, and the thread only passed that on.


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
        """The words that follow the test's name in a sentence."""
        return _TEST_VERBS[self]

    def sentence(self, test: str, error: str) -> str:
        """Say how a test ended. `error` is the type of its exception, if it had one."""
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
    """The result of one test, in any framework. Only a failure needs the fields from `error` on."""

    id: str = field(metadata=SOURCE_CODE)  # Stable across runs and edits: it has no line number.
    outcome: TestOutcome = TestOutcome.FAILED
    name: str = ""  # What a debugger calls the test: its function in a stack, or its thread.
    pid: int | None = None  # The process that ran it, if that is known.
    file: str = ""  # The absolute path of the file that declares it, at `line`.
    line: int | None = None
    error: str = ""  # The type of its exception. Empty for a check that throws none.
    message: str = field(default="", metadata=TARGET_TEXT)
    expected: str | None = field(default=None, metadata=TARGET_TEXT)
    actual: str | None = field(default=None, metadata=TARGET_TEXT)
    frames: tuple[Frame, ...] = ()  # Where it failed, the innermost first.
    rerun: tuple[str, ...] = field(default=(), metadata=COMMAND_LINE)  # Runs it alone.
    rerun_cwd: str = ""
    cause: int = 0  # Its index in `TestRun.causes`.
    # Of a C++ test: the pid, and its number among the tests that this process started, from 1.
    started_as: tuple[int, ...] = ()


@dataclass(frozen=True)
class Failure:
    """One thing that went wrong in a program: a crash, an exception, a hang or a failed test."""

    kind: FailureKind
    summary: str  # In invivo's words.
    identity: str  # The part of the cause that is the same in every run: no address, line or value.
    message: str = field(default="", metadata=TARGET_TEXT)  # In the program's words.
    pid: int | None = None
    command: tuple[str, ...] = field(default=(), metadata=COMMAND_LINE)  # Set for a child process.
    threads: tuple[Thread, ...] = ()  # The thread that failed comes first.
    related: tuple[RelatedStack, ...] = ()
    test: TestResult | None = None  # The test in which it happened.
    root_pid: int | None = None  # Of a hang: an ancestor of `pid` whose main thread waits too.


@dataclass(frozen=True)
class Usage:
    """The CPU load and the memory use of a process."""

    cpu_percent: float
    resident_bytes: int


@dataclass(frozen=True)
class Stacks:
    """The threads of a target, with the one that matters most first."""

    threads: tuple[Thread, ...]
    failure: Failure | None = None
    usage: Usage | None = None
    stopped_ms: float | None = None  # How long the target was stopped for this, if it was.
    notes: tuple[str, ...] = ()
    pid: int | None = None  # Set by a target that has several processes.


@dataclass(frozen=True)
class Reading:
    """Values that were read from a target, and the thread and frame that they came from."""

    values: tuple[Value, ...]
    running: bool = False  # The target was running, so the values may be from different moments.
    thread: int | None = None
    frame: Frame | None = None
    stopped_ms: float | None = None  # How long the target was stopped for this, if it was.
    notes: tuple[str, ...] = ()


class DebugInfo(StrEnum):
    """How much debug information a module has."""

    FULL = "full"
    SYMBOLS = "symbols only"
    STRIPPED = "stripped"
    UNAVAILABLE = "unavailable"


@dataclass(frozen=True)
class Module:
    """A program or a library, and the addresses at which it is loaded."""

    path: str
    start: int
    end: int
    debug_info: DebugInfo
    debug_file: str = ""
    build_id: str = ""
    note: str = ""


@dataclass(frozen=True)
class Symbol:
    """A function, variable or type that a search found."""

    name: str
    kind: str
    address: int | None = None
    module: str = ""
    type: str = ""
    file: str = ""
    line: int | None = None


@dataclass(frozen=True)
class Matches:
    """One page of a symbol search: the matches from `offset` on, out of `total`."""

    symbols: tuple[Symbol, ...]
    total: int
    offset: int
    notes: tuple[str, ...] = ()


@dataclass(frozen=True)
class Place:
    """What is at an address: its memory region, and its symbol and source line if it has them."""

    address: int
    region: str
    symbol: str = ""
    file: str = ""
    line: int | None = None


@dataclass(frozen=True)
class LayoutField:
    """A member or a base class in a `Layout`."""

    name: str
    type: str
    size: int
    offset: int | None = None  # None for a virtual base.
    bit_offset: int = 0  # Counted from the byte at `offset`.
    bit_size: int = 0
    base: bool = False


@dataclass(frozen=True)
class Layout:
    """The memory layout of a type: a struct's or union's members, or an enum's constants."""

    name: str
    kind: str
    size: int
    members: tuple[LayoutField, ...] = ()
    constants: tuple[tuple[str, int], ...] = ()


@dataclass(frozen=True)
class Engine:
    """An outside program or library that invivo uses, as `status` lists it."""

    name: str
    needed_for: str
    version: str | None = None  # None if it is missing.
    path: str = ""
    remedy: str = ""  # How to install it.
    optional: bool = False
    note: str = ""  # What of its work is unresolved.
