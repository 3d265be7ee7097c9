"""A traced call, and the statistics of many, for any language."""

from collections import Counter
from dataclasses import dataclass, field
from enum import StrEnum

from invivo.core.redaction import TARGET_TEXT
from invivo.core.values import Value

# Durations are counted in buckets: the first 16 nanoseconds singly, then eight for each doubling.
BUCKETS = 384


class Ending(StrEnum):
    """How a traced call ended."""

    RETURNED = "returned"
    EXCEPTION = "exception"
    INCOMPLETE = "incomplete"


@dataclass(frozen=True, slots=True)
class Caller:
    """The call site of a traced call."""

    function: str = ""
    file: str = ""
    line: int | None = None


@dataclass(frozen=True, slots=True)
class Call:
    """One traced call. `parent` is the traced call that it ran in, on the same thread.

    A function that returns nothing has no `result`, and an `incomplete` call no `seconds`.
    `meaning` is a trace set's explanation of the outcome; no other outcome is judged.
    """

    id: int
    parent: int | None
    function: str
    pid: int
    thread: int
    started: float
    seconds: float | None
    outcome: Ending
    arguments: tuple[Value, ...] = ()
    result: Value | None = None
    exception: str = ""
    message: str = field(default="", metadata=TARGET_TEXT)
    caller: Caller | None = None
    meaning: str = ""
    yields: int = 0
    is_read_at_end: bool = False  # Its arguments are as it left them, not as it got them.


@dataclass
class CallStats:
    """Counts and durations of calls. The end of an `unfollowed` call was not traced."""

    entered: int = 0
    returned: int = 0
    threw: int = 0
    unfollowed: int = 0
    total_ns: int = 0
    longest_ns: int = 0
    buckets: Counter[int] = field(default_factory=Counter)

    def end(self, outcome: Ending, nanoseconds: int, uncounted_ns: int) -> None:
        """`uncounted_ns` is the part of its time that `CountedTime` adds to the total."""
        if outcome is Ending.INCOMPLETE:
            return
        if outcome is Ending.RETURNED:
            self.returned += 1
        else:
            self.threw += 1
        self.total_ns += uncounted_ns
        self.longest_ns = max(self.longest_ns, nanoseconds)
        self.buckets[bucket_of(nanoseconds)] += 1

    def __add__(self, other: "CallStats") -> "CallStats":
        return CallStats(
            self.entered + other.entered,
            self.returned + other.returned,
            self.threw + other.threw,
            self.unfollowed + other.unfollowed,
            self.total_ns + other.total_ns,
            max(self.longest_ns, other.longest_ns),
            self.buckets + other.buckets,
        )

    def percentile(self, percent: int) -> float | None:
        """The duration in seconds, to within 7%."""
        rank = -(-self.buckets.total() * percent // 100)
        for bucket in sorted(self.buckets):
            if (rank := rank - self.buckets[bucket]) <= 0:
                middle = (_start_of(bucket) + _start_of(bucket + 1) - 1) / 2
                return min(middle, self.longest_ns) / 1e9
        return None


class CountedTime:
    """The time of each function on one stack, so that a recursion counts each moment once."""

    def __init__(self) -> None:
        self._totals: Counter[str] = Counter()

    def mark(self, function: str) -> int:
        """Take this as a call begins."""
        return self._totals[function]

    def add(self, function: str, mark: int, outcome: Ending, nanoseconds: int) -> int:
        """Count a call that has ended. Returns the time that its inner calls had not counted."""
        if outcome is Ending.INCOMPLETE:
            return 0
        uncounted = max(nanoseconds - (self._totals[function] - mark), 0)
        self._totals[function] += uncounted
        return uncounted


def bucket_of(nanoseconds: int) -> int:
    shift = max(nanoseconds.bit_length() - 4, 0)
    return min(8 * shift + (nanoseconds >> shift), BUCKETS - 1)


def _start_of(bucket: int) -> int:
    shift = max(bucket // 8 - 1, 0)
    return bucket - 8 * shift << shift
