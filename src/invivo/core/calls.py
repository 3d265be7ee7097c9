"""One traced call, and the sums over many, in terms that hold for every language."""

from collections import Counter
from dataclasses import dataclass, field
from enum import StrEnum

from invivo.core.redaction import TARGET_TEXT
from invivo.core.values import Value

# Durations are counted in buckets: the first 16 nanoseconds singly, then eight for each doubling.
BUCKETS = 384


class Ending(StrEnum):
    RETURNED = "returned"
    EXCEPTION = "exception"
    INCOMPLETE = "incomplete"


@dataclass(frozen=True, slots=True)
class Caller:
    function: str = ""
    file: str = ""
    line: int | None = None


@dataclass(frozen=True, slots=True)
class Call:
    """`parent` is the traced call that it ran in, on the same thread.

    A function that returns nothing has no `result`, and an `incomplete` call no `seconds`.
    `meaning` is what a named set knows the outcome to say; nothing else is judged.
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


@dataclass
class CallStats:
    """`unfollowed` calls were counted at their start, and their end was not looked for."""

    entered: int = 0
    returned: int = 0
    threw: int = 0
    unfollowed: int = 0
    total_ns: int = 0
    longest_ns: int = 0
    buckets: Counter[int] = field(default_factory=Counter)

    def end(self, outcome: Ending, nanoseconds: int) -> None:
        if outcome is Ending.INCOMPLETE:
            return
        self.returned += outcome is Ending.RETURNED
        self.threw += outcome is Ending.EXCEPTION
        self.total_ns += nanoseconds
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
        """In seconds, to within 7%."""
        rank = -(-self.buckets.total() * percent // 100)
        for bucket in sorted(self.buckets):
            if (rank := rank - self.buckets[bucket]) <= 0:
                middle = (_start_of(bucket) + _start_of(bucket + 1) - 1) / 2
                return min(middle, self.longest_ns) / 1e9
        return None


def bucket_of(nanoseconds: int) -> int:
    shift = max(nanoseconds.bit_length() - 4, 0)
    return min(8 * shift + (nanoseconds >> shift), BUCKETS - 1)


def _start_of(bucket: int) -> int:
    shift = max(bucket // 8 - 1, 0)
    return bucket - 8 * shift << shift
