"""A probe in machine code, and what has become of it."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property

from invivo.core.errors import Code, InvivoError
from invivo.core.expressions import Expression, nodes, parse
from invivo.targets.api.control import BoundProbe, Hit, Probe, ProbeLog, keep_row
from invivo.targets.api.model import Frame
from invivo.targets.control.hits import MAX_ROWS


@dataclass(eq=False)
class ProbeState:
    """A probe, over all the processes that it is bound in."""

    id: int
    probe: Probe
    places: tuple[Frame, ...] = ()
    watching: str = ""
    pending: str = "the program has not started"
    count: int = 0
    hits: list[Hit] = field(default_factory=list)
    retired: bool = False
    # A watch on a local whose function has returned does not begin again by itself.
    expired: bool = False
    # Its file is loaded and has no such line, so waiting for a library will not help.
    hopeless: bool = False

    @cached_property
    def condition(self) -> Expression:
        """`when`, as true or false."""
        when = parse(self.probe.when)
        return Expression(when.text, nodes.Unary("!", nodes.Unary("!", when.tree)))

    @cached_property
    def shown(self) -> list[Expression]:
        return [parse(each) for each in self.probe.show]

    @property
    def bound(self) -> BoundProbe:
        return BoundProbe(self.id, self.probe, self.places, self.watching, self.pending, self.count)

    @property
    def log(self) -> ProbeLog:
        return ProbeLog(self.bound, tuple(self.hits), self.retired)

    def is_for(self, thrown: Sequence[str]) -> bool:
        """`thrown` is the type of an exception, and its bases."""
        wanted = self.probe.throws
        return wanted == "*" or any(f"::{each}".endswith(f"::{wanted}") for each in thrown)

    def keep(self, hit: Hit) -> None:
        """For a report. A hot probe is retired, or it would slow the run to a crawl."""
        keep_row(self.hits, hit)
        self.retired = bool(hit.problem) or self.count - self.probe.hits + 1 >= MAX_ROWS


def refuse_hopeless(added: Sequence[ProbeState]) -> None:
    for active in added:
        if active.hopeless:
            raise InvivoError(Code.NOT_FOUND, active.pending, "Choose a line inside a function")
