"""A probe in machine code, and what has become of it."""

import dataclasses
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property

from invivo.core.expressions import Expression, nodes, parse
from invivo.core.values import Status
from invivo.targets.api.control import IN_A_HIT, BoundProbe, Hit, Probe
from invivo.targets.api.model import Frame, Thread
from invivo.targets.control import hits
from invivo.targets.native.port import HitRule, StoppedThread


@dataclass(eq=False)
class ProbeState:
    """One probe, over all the processes that it is bound in. `rows` are its hits in a run."""

    id: int
    probe: Probe
    places: tuple[Frame, ...] = ()
    watching: str = ""
    pending: str = "the program has not started"
    count: int = 0
    rows: list[Hit] = field(default_factory=list)
    is_disabled: bool = False
    # A watch on a local whose function has returned does not begin again by itself.
    is_expired: bool = False
    # Its file is loaded and has no such line, so waiting for a library will not help.
    has_no_code: bool = False

    @property
    def bound(self) -> BoundProbe:
        return BoundProbe(self.id, self.probe, self.places, self.watching, self.pending, self.count)

    def rule(self, may_stop: bool) -> HitRule:
        """For its next hit."""
        probe = self.probe
        stops = may_stop and probe.stop and self.count + 1 >= probe.hits
        # The last hit before it acts is reported, so that the rule changes in time.
        skips = max(probe.hits - 2, 0)
        return HitRule(self.id, self._condition if probe.when else None, stops, skips)

    def catches(self, types: Sequence[str]) -> bool:
        """Whether its `throws` names the type of an exception, or one of that type's bases."""
        wanted = self.probe.throws
        if wanted in ("", "*"):
            return bool(wanted)
        return any(f"::{each}".endswith(f"::{wanted}") for each in types)

    async def reached(self, thread: StoppedThread, hit: Hit, in_user_code: bool) -> Hit | None:
        """Apply the hit rule. Returns the hit with its frame and values, if the probe acts."""
        index = (await thread.user_frame())[0].index if in_user_code else 0
        condition = await self._evaluate_condition(thread, index)
        self.count, acts = hits.decide(self.probe, self.count, condition)
        if not acts:
            return None
        frame = await thread.frame(index)
        values = await thread.evaluate(self._shown, index, IN_A_HIT) if self._shown else ()
        if hits.shows_variables(self.probe):
            read = await thread.with_variables(Thread(hit.thread, "", (frame,)), [frame], IN_A_HIT)
            values = tuple(x for x in read.frames[0].variables or () if not x.uninitialised)
        return dataclasses.replace(
            hit, number=self.count, frame=frame, values=values, problem=condition.problem
        )

    async def _evaluate_condition(self, thread: StoppedThread, frame: int) -> hits.Condition:
        if not self.probe.when:
            return hits.Condition()
        (value,) = await thread.evaluate([self._condition], frame, IN_A_HIT)
        if value.status is not Status.OK:
            return hits.Condition(problem=value.note or "it is optimised out")
        return hits.Condition(value.text != "false")

    @cached_property
    def _condition(self) -> Expression:
        """`when`, as true or false."""
        when = parse(self.probe.when)
        return Expression(when.text, nodes.Unary("!", nodes.Unary("!", when.tree)))

    @cached_property
    def _shown(self) -> list[Expression]:
        return [parse(each) for each in self.probe.show]
