"""The models of call tracing: which functions to trace, and their statistics."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from invivo.core.calls import Call, Ending
from invivo.core.values import Kind, Limits, Value
from invivo.formats.signatures import Signature

MAX_FUNCTIONS = 1000
ENGINES_JOINT = " and "
# The rate limit on calls that become events, for each trace. The others are only counted.
BURST, RATE = 10_000, 2000
IN_A_CALL = Limits(depth=1, items=8, text=1000, nested_items=4, nested_text=160, nodes=60)


@dataclass(frozen=True)
class Selector:
    """Selects functions to trace. Fields after `pattern` come from a `@set` or `signatures`."""

    label: str  # The name as the user gave it.
    pattern: str
    runtime: str = ""
    signature: Signature | None = field(default=None, compare=False)
    prototype: str = ""
    family: str = ""  # Of nested calls within one family, only the outermost is recorded.
    called_from: str = ""  # Only calls from this module are recorded.
    arguments: tuple[str, ...] | None = None  # The names of those worth showing.
    meanings: Mapping[str, str] = field(default_factory=dict, compare=False)

    def meaning(self, outcome: Ending, result: Value | None) -> str:
        is_null = outcome is Ending.RETURNED and result is not None and result.kind is Kind.NULL
        return self.meanings.get("null" if is_null else outcome, "")


@dataclass(frozen=True)
class TracedFunction:
    """The call statistics of one traced function. Times are in seconds."""

    function: str
    engine: str  # Those of all its processes. Empty once it is no longer traced.
    calls: int = 0
    exceptions: int = 0
    incomplete: int = 0  # Calls that have not ended, or never will.
    dropped: int = 0  # Calls that count in the other figures, but did not become events.
    total: float = 0
    p50: float | None = None
    p90: float | None = None
    p99: float | None = None
    longest: float | None = None
    is_partial: bool = False  # Its breakpoints cost too much, so later calls were not seen.


@dataclass(frozen=True)
class TraceSummary:
    """The state and the statistics of a trace."""

    is_active: bool
    started: float
    seconds: float
    functions: tuple[TracedFunction, ...]
    pending: tuple[str, ...] = ()  # The names that no function has matched yet.
    calls: tuple[Call, ...] = ()  # In the order of their ends. `kept_calls.py` says which.
    recorded: int = 0
    notes: tuple[str, ...] = ()

    def covers(self, call: Call) -> bool:
        return self.started - 0.001 <= call.started <= self.started + self.seconds + 0.001
