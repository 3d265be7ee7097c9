"""A probe in machine code, and what has become of it."""

import dataclasses
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property

from invivo.core.expressions import RESULT, Expression, nodes, parse, uses_result
from invivo.core.values import Status, Value
from invivo.targets.api.control import IN_A_HIT, BoundProbe, Hit, Probe
from invivo.targets.api.model import Frame, Thread
from invivo.targets.control import hits
from invivo.targets.native.port import HitRule, StoppedThread

# How far out the user's frames are looked for, beyond as many as a probe asks for.
_LIBRARY_FRAMES = 64
OPTIMISED_OUT = "it is optimised out"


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
        when = self.condition if probe.when and not uses_result(probe.when) else None
        if probe.is_at_return:
            # Its place is only where a call begins.
            return HitRule(self.id, when)
        stops = may_stop and probe.stop and self.count + 1 >= probe.hits
        # The last hit before it acts is reported, so that the rule changes in time.
        skips = max(probe.hits - 2, 0)
        return HitRule(self.id, when, stops, skips)

    def catches(self, types: Sequence[str]) -> bool:
        """Whether its `throws` names the type of an exception, or one of that type's bases."""
        wanted = self.probe.throws
        if wanted in ("", "*"):
            return bool(wanted)
        return any(f"::{each}".endswith(f"::{wanted}") for each in types)

    async def reached(self, thread: StoppedThread, hit: Hit, frame: int) -> Hit | None:
        """Apply the hit rule. Returns the hit with its frame and values, if the probe acts."""
        condition = hits.Condition()
        # The `when` of a watch with a place has chosen what is watched.
        if not (self.probe.changes and self.probe.where):
            condition = await self.evaluate_condition(thread, frame)
        if not self.acts(condition):
            return None
        return self.numbered(await self.with_values(thread, hit, frame), condition)

    def acts(self, condition: hits.Condition) -> bool:
        """Count a hit."""
        self.count, acts = hits.decide(self.probe, self.count, condition)
        return acts

    def numbered(self, hit: Hit, condition: hits.Condition) -> Hit:
        return dataclasses.replace(hit, number=self.count, problem=condition.problem)

    async def evaluate_condition(self, thread: StoppedThread, frame: int) -> hits.Condition:
        if not self.probe.when:
            return hits.Condition()
        return condition_of(*await thread.evaluate([self.condition], frame, IN_A_HIT))

    async def with_values(self, thread: StoppedThread, hit: Hit, index: int) -> Hit:
        """Add the frame, its callers, and the values that need no `$return`."""
        frame = await thread.frame(index)
        shown = [each for each in self.shown if not uses_result(each.text)]
        values = await thread.evaluate(shown, index, IN_A_HIT) if shown else ()
        if hits.shows_variables(self.probe):
            read = await thread.with_variables(Thread(hit.thread, "", (frame,)), [frame], IN_A_HIT)
            values = tuple(x for x in read.frames[0].variables or () if not x.uninitialised)
        callers: tuple[Frame, ...] = ()
        if wanted := self.probe.callers:
            stack = await thread.unwind(index + wanted + _LIBRARY_FRAMES)
            callers = tuple(x for x in stack.frames if x.index > index and not x.library)[:wanted]
        return dataclasses.replace(hit, frame=frame, values=values, callers=callers)

    @cached_property
    def condition(self) -> Expression:
        """`when`, as true or false. `!!` would not do: in Rust it inverts the bits twice."""
        when = parse(self.probe.when)
        return Expression(when.text, nodes.Binary("||", when.tree, nodes.Constant(0, "bool")))

    @cached_property
    def shown(self) -> list[Expression]:
        return [parse(each) for each in self.probe.show]


def condition_of(value: Value) -> hits.Condition:
    if value.status is not Status.OK:
        return hits.Condition(problem=value.note or OPTIMISED_OUT)
    return hits.Condition(value.text != "false")


def names_in(probe: Probe, *, only_when: bool = False) -> list[str]:
    """The variables that a probe needs at its place."""
    others = () if only_when else (probe.changes,) if probe.changes else probe.show
    parts = (x for text in (probe.when, *others) if text for x in nodes.walk(parse(text).tree))
    return sorted({x.name for x in parts if isinstance(x, nodes.Name) and not x.scope} - {RESULT})
