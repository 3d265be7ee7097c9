"""What targets tell, in terms that hold for every language.

Reports are stored in this form, so a field may be added with a default, and none renamed.
"""

from dataclasses import dataclass, field
from enum import StrEnum

from invivo.core.redaction import COMMAND_LINE, SOURCE_LINE, TARGET_TEXT
from invivo.core.values import Value

# Of one report or answer. A note says how many were left out.
MOST_THREADS = 4096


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


@dataclass(frozen=True)
class Failure:
    """`summary` is in invivo's words and `message` in the program's.

    `identity` is the part of the cause that is the same in every run: no address, line or value.
    The thread that failed comes first. `command` is set if the process was not the one started.
    """

    kind: FailureKind
    summary: str
    identity: str
    message: str = field(default="", metadata=TARGET_TEXT)
    pid: int | None = None
    command: tuple[str, ...] = field(default=(), metadata=COMMAND_LINE)
    threads: tuple[Thread, ...] = ()
    related: tuple[RelatedStack, ...] = ()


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
class Member:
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
    members: tuple[Member, ...] = ()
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
