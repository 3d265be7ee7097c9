"""Picks the loop that does not end: the innermost one that is not seen to start over."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

from invivo.targets.api.model import Frame
from invivo.targets.common.loops.samples import Call
from invivo.targets.common.loops.statements import SourceLoops, Statement, addresses_taken

# The innermost calls of the user's, and of libraries, in whose source loops are looked for.
MAX_CALLS = 8
# One pass over a collection of this size is not taken to be what hangs.
_SHORT_COLLECTION = 10_000


class Candidate(NamedTuple):
    """A loop that every sample was in."""

    call: Call
    statement: Statement

    @property
    def has_changed(self) -> bool:
        """Whether a variable that it sets changed."""
        return any(self.call.series(each).has_changed for each in self.statement.assigned)

    @property
    def is_at_rest(self) -> bool:
        """Whether a counter shows that it made no iteration."""
        counters = list(map(self.call.series, self.statement.counters))
        return any(x.is_unchanged for x in counters) and not any(x.has_changed for x in counters)

    @property
    def counts_anew(self) -> bool:
        """Whether a counter shows that it has begun again."""
        counters = [(self.call.series(x), step) for x, step in self.statement.counters.items()]
        if ordered := [(series, step) for series, step in counters if step and series.values]:
            return any(series.goes_against(step) for series, step in ordered)
        return any(series.repeats for series, _step in counters)

    @property
    def is_short(self) -> bool:
        """Whether it should end soon: it goes over a few items, or counts to a constant."""
        node, counters = self.statement.node, self.statement.counters
        if any(counters.values()):
            has_no_limit = all(each.text in counters for each in self.statement.condition)
            is_unread = not any(self.call.series(each).values for each in counters)
            return bool(node.head or node.items) and has_no_limit and is_unread
        sizes = (self.call.series(each).lengths("") for each in node.head)
        return bool(node.items) and all(
            x.is_unchanged and int(x.values[0].text) <= _SHORT_COLLECTION for x in sizes
        )

    def has_restarted(self, inner: "Candidate") -> bool:
        """Whether it changed a variable that the inner loop cannot have changed."""
        names = {each for each in self.statement.assigned if each.isidentifier()}
        if inner.call is self.call:
            names -= {*inner.statement.assigned}
        names -= {*addresses_taken(self.call.frame.source)}
        # A callee can change a global, and what a variable refers to.
        own = [self.call.series(each) for each in names.intersection(self.call.variables)]
        return any(len({x.text for x in each.values if not x.children}) > 1 for each in own)

    def first_line(self, source: SourceLoops) -> Frame:
        frame = replace(self.call.frame, line=self.statement.lines.start, variables=None)
        return source.sources.with_line(replace(frame, address=None))


class Choice(NamedTuple):
    """The loop to blame. `is_sure` is false if an inner one was only taken to end."""

    loop: Candidate
    within: Candidate | None = None
    is_sure: bool = True


def candidates(calls: Sequence[Call], source: SourceLoops) -> list[Candidate]:
    """The outermost first. A library's loop that calls the user's code is an event loop."""
    own = [each for each in calls if not each.frame.library][-MAX_CALLS:]
    libraries = [each for each in calls if each.frame.library and not each.calls_user_code]
    found: list[Candidate] = []
    for call in (*own, *libraries[-MAX_CALLS:]):
        for statement in _around_all(call, source):
            # A lambda has the lines of the function that it is written in.
            taken = (x.call.frame for x in found if x.statement.lines == statement.lines)
            if not any(
                x.file == call.frame.file and x.function != call.frame.function for x in taken
            ):
                found.append(Candidate(call, statement))
    return [each for each in found if not (each.call.frame.library and _serves(each.statement))]


def has_an_event_loop(calls: Sequence[Call], source: SourceLoops) -> bool:
    libraries = [each for each in calls if each.frame.library][-MAX_CALLS:]
    return any(_serves(loop) for x in libraries for loop in _around_all(x, source))


def choose(found: Sequence[Candidate]) -> Choice | None:
    """None if no loop made an iteration, so that the time goes into a call."""
    awake = [each for each in found if not each.is_at_rest]
    if not awake:
        # An optimiser can leave a counter's memory out of date.
        innermost = [x for x in found[-1:] if x.call.moves or not any(x.call.inner)]
        return Choice(innermost[0], is_sure=False) if innermost else None
    is_sure = True
    while len(awake) > 1:
        *outer, inner = awake
        if inner.counts_anew or any(each.has_restarted(inner) for each in outer):
            is_sure = True
        elif inner.is_short and not outer[-1].statement.node.items:
            is_sure = inner.statement.has_brief_items
        else:
            return Choice(inner, outer[-1], is_sure)
        awake = outer
    return Choice(awake[0], None, is_sure)


def _around_all(call: Call, source: SourceLoops) -> list[Statement]:
    if not call.lines:
        return []
    usual = max(call.lines, key=call.lines.count)
    around = source.around(replace(call.frame, line=usual))
    found = [x for x in around if all(line in x.lines for line in call.lines)]
    if found:
        return found
    # A compiler gives some instructions of a loop the line of a declaration, or of the function.
    inside = [x for x in around if max(call.lines) < x.lines.stop]
    return [x for x in inside if 2 * sum(n in x.lines for n in call.lines) > len(call.lines)]


def _serves(loop: Statement) -> bool:
    """Whether nothing ends it but a flag that others set, as with a server's main loop."""
    reads = loop.condition
    return len(reads) <= 1 and not any(each.text in loop.assigned for each in reads)
