"""The results of the `agents` toolset. A model has seen only what was redacted already."""

from dataclasses import dataclass, field
from enum import StrEnum

from invivo.core.redaction import SOURCE_CODE, TARGET_TEXT


@dataclass(frozen=True)
class Cell:
    """The result of a cell. `value` is the `repr` of its last expression, `raised` a traceback."""

    number: int
    seconds: float
    calls: int = 0
    output: str = field(default="", metadata=TARGET_TEXT)
    value: str = field(default="", metadata=TARGET_TEXT)
    raised: str = field(default="", metadata=TARGET_TEXT)
    notes: tuple[str, ...] = ()


@dataclass(frozen=True)
class Completion:
    """The result of `llm_completion`."""

    model: str
    text: str = field(metadata=SOURCE_CODE)
    is_cut: bool
    input_tokens: int
    output_tokens: int
    notes: tuple[str, ...] = ()


class State(StrEnum):
    """The state of an agent's run."""

    RUNNING = "running"
    DONE = "done"
    INTERRUPTED = "interrupted"
    OUT_OF_TURNS = "out_of_turns"
    OUT_OF_TOKENS = "out_of_tokens"
    FAILED = "failed"


@dataclass(frozen=True)
class Message:
    """A message from a sub-agent to its parent."""

    text: str = field(metadata=SOURCE_CODE)


@dataclass(frozen=True)
class AgentStatus:
    """The status of an agent's latest run. Its answer cites `events` and `reports`."""

    id: str
    name: str
    state: State
    turns: int
    tokens: int
    doing: str = ""
    answer: str = field(default="", metadata=SOURCE_CODE)
    events: tuple[int, ...] = ()
    reports: tuple[str, ...] = ()
    messages: tuple[Message, ...] = ()
    error: str = ""
    notes: tuple[str, ...] = ()


@dataclass(frozen=True)
class Delivered:
    """A message to the parent, and the event that keeps it."""

    event: int


@dataclass(frozen=True)
class Round:
    """One round of an objective. `status` is `complete`, `continue` or `blocked`."""

    agent: str
    status: str
    summary: str = field(metadata=SOURCE_CODE)
    next_step: str = field(default="", metadata=SOURCE_CODE)
    events: tuple[int, ...] = ()
    reports: tuple[str, ...] = ()


@dataclass(frozen=True)
class Workflow:
    """The result of a workflow: an objective's `rounds`, or a script's `cell` and `value`."""

    status: str
    agents: tuple[AgentStatus, ...] = ()
    rounds: tuple[Round, ...] = ()
    cell: Cell | None = None
    value: object = None
    notes: tuple[str, ...] = ()
