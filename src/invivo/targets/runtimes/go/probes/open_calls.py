"""The calls whose return a probe or a step waits for."""

from collections.abc import Callable
from dataclasses import dataclass, field

from invivo.core.values import Value
from invivo.engines.channel import Message
from invivo.engines.dap.client import DapClient
from invivo.targets.api.model import Frame
from invivo.targets.runtimes.go.probes.returns import Call, Passed

MAX_OPEN_CALLS = 10_000


@dataclass(frozen=True)
class OpenCall:
    """A call that has begun. `probe` is None if a step leaves it."""

    probe: int | None
    call: Call
    frame: Frame
    returns: tuple[str, ...]  # The addresses of its `RET`s.
    shown: dict[str, Value] = field(default_factory=dict)  # What was evaluated as it began.
    passed: Passed = field(default_factory=Passed)


class OpenCalls:
    """Keeps a breakpoint on each `RET` that an open call may come to."""

    def __init__(self, client: DapClient) -> None:
        self._client = client
        self._calls: dict[Call, list[OpenCall]] = {}
        # By address, the condition of each breakpoint.
        self._wanted: dict[str, str] = {}
        self._sent: list[dict[str, str]] = []

    def __len__(self) -> int:
        return len(self._calls)

    def is_a_return(self, pc: str) -> bool:
        return pc in self._wanted

    def add(self, opened: OpenCall) -> None:
        # An earlier call in the same place has ended unseen.
        others = [x for x in self._calls.get(opened.call, ()) if x.probe != opened.probe]
        self._calls[opened.call] = [*others, opened]
        self._want(opened)

    def take(self, call: Call) -> list[OpenCall]:
        """Those that end at a `RET`. The breakpoints stay until one is reached in vain."""
        if not (found := self._calls.pop(call, [])) or any(x.probe is None for x in found):
            self.drop(lambda each: False)
        return found

    def drop(self, is_over: Callable[[OpenCall], bool]) -> list[OpenCall]:
        """Returns them with the innermost first."""
        every = [each for group in self._calls.values() for each in group]
        self._calls, self._wanted = {}, {}
        for each in (x for x in every if not is_over(x)):
            self._calls.setdefault(each.call, []).append(each)
            self._want(each)
        return sorted(filter(is_over, every), key=lambda each: each.call)

    async def insert(self, is_muted: bool = False) -> None:
        wanted = [
            {"instructionReference": address, "condition": "false" if is_muted else condition}
            for address, condition in self._wanted.items()
        ]
        if wanted != self._sent:
            await self.replace(wanted)

    async def is_taken(self, pc: str) -> bool:
        """Whether an address has a breakpoint. Delve tells that only by refusing a second."""
        answers = await self.replace([*self._sent, {"instructionReference": pc}])
        await self.insert()
        return "exists" in answers[-1].get("message", "")

    async def replace(self, wanted: list[dict[str, str]]) -> list[Message]:
        """Set exactly these breakpoints on instructions, until the next `insert`."""
        self._sent = wanted
        reply = await self._client.request("setInstructionBreakpoints", breakpoints=wanted)
        return list(reply.get("breakpoints") or ())

    def _want(self, opened: OpenCall) -> None:
        goroutine, offset = opened.call
        only_this = f"runtime.curg.goid == {goroutine} && runtime.frameoff == {offset}"
        for address in opened.returns:
            is_shared = opened.probe is not None or address in self._wanted
            self._wanted[address] = "" if is_shared else only_this
