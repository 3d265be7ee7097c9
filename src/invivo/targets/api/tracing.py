"""What is to be traced, and what came of it."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from invivo.core.calls import Call, Ending
from invivo.core.values import Kind, Limits, Value
from invivo.formats.signatures import Signature

MAX_FUNCTIONS = 1000
# Calls that become events, for each trace. All others are only counted.
BURST, RATE = 10_000, 2000
IN_A_CALL = Limits(depth=1, items=8, text=1000, nested_items=4, nested_text=160, nodes=60)


@dataclass(frozen=True)
class Selector:
    """Which functions one of the user's names, the `label`, stands for.

    The rest comes from a named set or `signatures`. Of a `family`, only the outermost call is
    recorded. `called_from` is a module, and `arguments` names those that are worth showing.
    """

    label: str
    pattern: str
    runtime: str = ""
    signature: Signature | None = field(default=None, compare=False)
    prototype: str = ""
    family: str = ""
    called_from: str = ""
    arguments: tuple[str, ...] | None = None
    meanings: Mapping[str, str] = field(default_factory=dict, compare=False)

    def meaning(self, outcome: Ending, result: Value | None) -> str:
        is_null = outcome is Ending.RETURNED and result is not None and result.kind is Kind.NULL
        return self.meanings.get("null" if is_null else outcome, "")


@dataclass(frozen=True)
class TracedFunction:
    """`engine` is empty once it is no longer traced. Times are in seconds.

    `incomplete` counts the calls that have not ended, or never will. `dropped` ones are in the
    other figures, and are no events.
    """

    function: str
    engine: str
    calls: int = 0
    exceptions: int = 0
    incomplete: int = 0
    dropped: int = 0
    total: float = 0
    p50: float | None = None
    p90: float | None = None
    p99: float | None = None
    longest: float | None = None


@dataclass(frozen=True)
class TraceSummary:
    """`pending` has the names that no function has matched. `calls` has the first and the last."""

    is_active: bool
    started: float
    seconds: float
    functions: tuple[TracedFunction, ...]
    pending: tuple[str, ...] = ()
    calls: tuple[Call, ...] = ()
    recorded: int = 0
    notes: tuple[str, ...] = ()

    def covers(self, call: Call) -> bool:
        return self.started - 0.001 <= call.started <= self.started + self.seconds + 0.001
