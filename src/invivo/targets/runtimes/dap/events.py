"""The events of a debug adapter that a session acts on."""

from dataclasses import dataclass

from invivo.engines.channel import Message


@dataclass(frozen=True)
class Stopped:
    """The adapter has stopped the program. It need not say at which breakpoints."""

    reason: str
    thread: int | None = None
    breakpoint_ids: tuple[int, ...] = ()
    text: str = ""
    description: str = ""

    @property
    def is_at_breakpoint(self) -> bool:
        return "breakpoint" in self.reason


@dataclass(frozen=True)
class Printed:
    """The program wrote to `stdout` or `stderr`."""

    stream: str
    text: str


@dataclass(frozen=True)
class Started:
    """The adapter has started or attached to a process."""

    pid: int


@dataclass(frozen=True)
class BreakpointChanged:
    """A breakpoint was bound or moved. `fields` has its `id`, and what changed."""

    fields: Message


@dataclass(frozen=True)
class Exited:
    """The program has exited."""

    status: int | None


@dataclass(frozen=True)
class Terminated:
    """The adapter has ended the session."""


def decode(
    event: Message,
) -> Stopped | Printed | Started | BreakpointChanged | Exited | Terminated | None:
    body = event["body"]
    match event.get("event"):
        case "stopped":
            ids = tuple(body.get("hitBreakpointIds") or ())
            text, description = body.get("text") or "", body.get("description") or ""
            return Stopped(body.get("reason", ""), body.get("threadId"), ids, text, description)
        case "output" if body.get("category") in ("stdout", "stderr"):
            return Printed(body["category"], str(body.get("output", "")))
        case "process":
            return Started(body.get("systemProcessId") or 0)
        case "breakpoint":
            return BreakpointChanged(body.get("breakpoint") or {})
        case "exited":
            return Exited(body.get("exitCode"))
        case "terminated":
            return Terminated()
    return None
