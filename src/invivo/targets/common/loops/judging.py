"""Says what a thread's samples show: where it stays, what changes, and whether it gets on."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from invivo.core.values import Status
from invivo.targets.api.model import Frame, Loop, LoopKind, Thread, Varying
from invivo.targets.common.loops import choosing, outline
from invivo.targets.common.loops.choosing import Choice
from invivo.targets.common.loops.outline import Node, Role
from invivo.targets.common.loops.samples import Call, Evaluated, calls_that_stay
from invivo.targets.common.loops.series import MIN_COMPARED, Series
from invivo.targets.common.loops.statements import SourceLoops, Statement

# The most expressions of one loop that are compared, and of those, the most in each list.
MAX_EXPRESSIONS = 24
MAX_LISTED = 8
# A library's `read` that is deeper than this is a parser's, and may well take long.
_BRIEF_DEPTH = 5


class Evidence:
    """The samples so far. Parsing a source file can take a while, so a worker thread makes it."""

    def __init__(
        self, samples: Sequence[Thread], evaluated: Evaluated, source: SourceLoops
    ) -> None:
        self._samples = samples
        self._source = source
        self._calls = calls_that_stay(samples, evaluated)
        self._candidates = choosing.candidates(self._calls, source)
        self._choice = choosing.choose(self._candidates)

    @property
    def is_at_one_line(self) -> bool:
        """Whether it has a loop that is not yet known to go round."""
        if self._choice is None or self._choice.loop.has_changed:
            return False
        return self._single_call(self._choice.loop.call) is not None

    def unread(self) -> tuple[Call, list[str]] | None:
        """The call that has the loop, and its expressions that are not among its variables."""
        if self._choice is None or (call := self._choice.loop.call).is_recursive:
            return None
        others = (x.statement for x in reversed(self._candidates) if x.call is call)
        reads = [x for each in (self._choice.loop.statement, *others) for x in _watched(each)]
        texts = dict.fromkeys(each.text for each in reads if not call.has_read(each))
        return call, [*texts][:MAX_EXPRESSIONS]

    def loop(self, seconds: float, is_alone: bool) -> Loop | None:
        """`is_alone` says that no other thread is busy, which could be about to end the loop."""
        if not self._calls or len(self._calls[0].frames) < MIN_COMPARED:
            return None
        found = self._statement(self._choice, is_alone) if self._choice else None
        if found is None or not found.is_stuck:
            is_recursive = self._choice is None or self._choice.loop.call.is_recursive
            found = (self._recursion() if is_recursive else None) or found or self._function()
        return replace(found, seconds=round(seconds, 2))

    def _statement(self, choice: Choice, is_alone: bool) -> Loop:
        call, statement = choice.loop
        frame = choice.loop.first_line(self._source)
        condition = list(map(call.series, _with_parts(statement.condition)))
        loop = _compared(
            Loop(LoopKind.STATEMENT, frame, len(call.frames), 0),
            condition,
            [call.series(x) for x in _watched(statement) if not _follows_a_part(x, call)],
        )
        unknown = [x for read in statement.condition for x in _unknown_in(read, call)]
        in_call = None if choice.loop.has_changed else self._single_call(call)
        is_stuck = choice.is_sure and not (in_call or unknown or statement.has_hidden_state)
        is_stuck = is_stuck and self._makes_no_progress(call, statement, loop, is_alone)
        if statement.has_hidden_state:
            # What a call is made on may be no variable at all, but a module.
            unknown = [x for x in unknown if x.unknown().status is Status.OPTIMIZED_OUT]
        is_certain = is_stuck and (call.moves or choice.loop.has_changed)
        within = (
            None
            if is_certain or in_call or not choice.within
            else choice.within.first_line(self._source)
        )
        return replace(
            loop,
            unknown=tuple(each.unknown() for each in unknown[:MAX_LISTED]),
            is_stuck=is_stuck,
            call=in_call,
            within=within,
        )

    def _makes_no_progress(self, call: Call, loop: Statement, found: Loop, is_alone: bool) -> bool:
        condition = list(map(call.series, loop.condition))
        if any(_has_changed(each, call) for each in (*loop.condition, *loop.inputs)):
            return False
        if not is_alone and condition and not any(x.name in loop.assigned for x in condition):
            return False
        # A server's loop has a flag or no condition too, but it waits and its work changes.
        is_serving = bool(found.changing) or any(x.wait and x.wait.is_a_call for x in self._samples)
        return not (is_serving and all(x.is_a_flag for x in condition))

    def _single_call(self, call: Call) -> Frame | None:
        """The line that it stayed at, unless it was seen to make that call more than once."""
        innermost = self._calls[-1]
        callee = next((x.frame for x in self._calls[call.level :] if x.frame.library), call.frame)
        is_shallow = callee.index < _BRIEF_DEPTH
        if callee is not call.frame and is_shallow and outline.is_brief(callee.function):
            return None
        in_own_code = innermost.moves or not (
            any(innermost.inner) or _hides_a_call(innermost.frame)
        )
        is_straight = not (innermost.frame.library or innermost.is_recursive)
        is_straight = is_straight and self._source.is_known(innermost.frame)
        if in_own_code and (innermost is call or is_straight):
            return None
        return replace(call.frame, variables=None)

    def _recursion(self) -> Loop | None:
        own = [each for each in self._calls if not each.frame.library] or self._calls
        if not own[-1].is_recursive:
            return None
        first = next(each for each in own if each.frame.function == own[-1].frame.function)
        return Loop(LoopKind.RECURSION, replace(first.frame, variables=None), len(first.frames), 0)

    def _function(self) -> Loop:
        call = ([each for each in self._calls if not each.frame.library] or self._calls)[-1]
        frame = replace(call.frame, variables=None)
        is_in_a_call = all(call.inner) or _hides_a_call(frame)
        loop = Loop(LoopKind.FUNCTION, frame, len(call.frames), 0)
        inner = self._calls[call.level + 1 :]
        is_driven = call.calls_user_code or choosing.has_an_event_loop(inner, self._source)
        if is_driven and not call.moves:
            return replace(loop, kind=LoopKind.MOVING)
        if is_in_a_call and not call.moves:
            return replace(loop, call=frame)
        return _compared(loop, [], list(map(call.series, call.variables)))


def _hides_a_call(frame: Frame) -> bool:
    """An interpreter's stack leaves out the machine code that a line calls."""
    is_compiled = frame.address or frame.file.endswith((".go", ".java", ".kt", ".scala"))
    return not is_compiled and outline.has_a_call(frame.source)


def _compared(loop: Loop, condition: Sequence[Series], everything: Sequence[Series]) -> Loop:
    """Sort the variables. Outside the condition, only what is seen whole counts as unchanged."""
    first = [each for each in condition if each.is_unchanged]
    rest = [x for x in everything if x.is_unchanged and x.is_plain and x not in first]
    # One that is seldom in scope would only lower the number of samples that holds for all.
    most = max((len(each.values) for each in (*first, *rest)), default=0)
    unchanged = [*first, *(x for x in rest if len(x.values) >= most - 1)][:MAX_LISTED]
    changes: dict[str, Varying] = {}
    for series in (each for each in everything if each.has_changed):
        for one in series.changes():
            repeats = one.repeats and series in condition
            changes.setdefault(one.value.name.replace("->", "."), replace(one, repeats=repeats))
    return replace(
        loop,
        unchanged=tuple(each.values[-1] for each in unchanged),
        compared=min((len(each.values) for each in unchanged), default=0),
        changing=tuple(changes.values())[:MAX_LISTED],
    )


def _watched(loop: Statement) -> list[Node]:
    """Its expressions, those that matter most first."""
    sets = [Node(Role.READ, each) for each in loop.assigned]
    reads = _with_parts([*loop.condition, *loop.inputs, *sets, *loop.others])
    return reads[:MAX_EXPRESSIONS]


def _with_parts(reads: Sequence[Node]) -> list[Node]:
    """Each expression once. What `text[at]` is made of follows all the whole ones."""
    found: dict[str, Node] = {}
    for each in (*reads, *outline.walk(reads)):
        found.setdefault(each.text, each)
    return list(found.values())


def _unknown_in(read: Node, call: Call) -> Iterator[Series]:
    """The expression, if neither it nor all of its parts could be compared."""
    series = call.series(read)
    if series.has_changed or series.is_unchanged:
        return
    if not read.head:
        yield series
    for part in read.head:
        yield from _unknown_in(part, call)


def _has_changed(read: Node, call: Call) -> bool:
    """`text[at]` has if `at` has, but a length can stay while its container's items change."""
    series = call.series(read)
    if read.is_length and series.is_unchanged:
        return False
    return series.has_changed or any(_has_changed(each, call) for each in read.head)


def _follows_a_part(read: Node, call: Call) -> bool:
    """That `text[at]` changes with `at` goes without saying. How a length changes does not."""
    has_changed = call.series(read).has_changed
    return has_changed and any(
        _has_changed(part, call) and call.series(part).is_a_scalar for part in read.head
    )
