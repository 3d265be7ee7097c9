"""The waits that any goroutine could end: for channels, wait groups and `sync.Cond`."""

import dataclasses
from collections import defaultdict
from collections.abc import Iterable, Iterator
from functools import cache
from itertools import chain, islice

from invivo.formats.go_globals import GoGlobals
from invivo.formats.go_operands import Use, Verb, channels_of, last_name
from invivo.formats.go_tables import Function
from invivo.targets.api.model import Wait, WaitKind
from invivo.targets.runtimes.go.goroutines import blocking
from invivo.targets.runtimes.go.goroutines.blocking import CHANNELS, On, blocked_on
from invivo.targets.runtimes.go.goroutines.code import Code, waiting_call
from invivo.targets.runtimes.go.goroutines.locks import MAX_OWNERS
from invivo.targets.runtimes.go.goroutines.references import References
from invivo.targets.runtimes.go.goroutines.snapshot import (
    MAX_GOROUTINES,
    Goroutine,
    Snapshot,
    Stack,
)

# Of one `select`.
_MAX_CASES = 64
_MAX_NAMED = 4

_BY_POINTERS = "the pointers in its frames"
_ADDS = "sync.(*WaitGroup).Add", "sync.(*WaitGroup).Done"
_ERRGROUP = "golang.org/x/sync/errgroup.(*Group)."
_ENDED_BY = {Verb.SEND: (Verb.RECEIVE,), Verb.RECEIVE: (Verb.SEND, Verb.CLOSE)}
_CHANNEL_BYTES, _WAIT_GROUP_BYTES, _COND_BYTES = 8, 16, 56
_CAPACITY = 8


class EventWaits:
    """Their edges are open, except to a goroutine that has deferred a wait group's `Done`."""

    def __init__(self, snapshot: Snapshot, code: Code, variables: GoGlobals) -> None:
        self._snapshot = snapshot
        self._memory = snapshot.memory
        self._code = code
        self._variables = variables
        self._senders = cache(self._read_senders)
        self._written = cache(self._read_written)
        self._peers = cache(self._find_peers)
        self._is_a_timer = cache(self._read_is_a_timer)
        self._wait_group = cache(self._wait_for_a_group)
        self._cond = cache(self._wait_for_a_signal)
        self._cases: dict[int, list[tuple[int, Verb]]] = {}
        self._waiting: dict[tuple[int, Verb], set[int]] = defaultdict(set)
        for each in snapshot.goroutines:
            self._note(each, blocked_on(each))
        addresses = {address for address, _verb in self._waiting}
        self.references = References(snapshot, code, addresses)
        channels = {address for each in self._cases.values() for address, _verb in each}
        self._global_at = self._memory.globals_holding(channels)
        self._deferred = self._deferred_done()

    def of(self, goroutine: Goroutine, on: On) -> Wait:
        if on is On.WAIT_GROUP:
            return self._wait_group(blocking.address_of(goroutine, on), goroutine.stack)
        if on is On.COND:
            return self._cond(goroutine.argument_of(blocking.COND_WAIT), goroutine.stack)
        cases, written = self._cases[goroutine.id], self._written(goroutine.stack)
        if not cases:
            names = " or ".join(each.operand for each in written[:_MAX_NAMED])
            return Wait(WaitKind.EVENT, f"the nil channel {names}" if names else "a nil channel")
        peers = chain.from_iterable(self._peers(*each, written) for each in cases)
        has_timeout = any(self._is_a_timer(address) for address, _verb in cases)
        wait = Wait(WaitKind.EVENT, self._describe(cases, written), has_timeout=has_timeout)
        return _open(wait, (each for each in peers if each != goroutine.id))

    def is_for_a_signal(self, goroutine: Goroutine) -> bool:
        cases = self._cases.get(goroutine.id, ())
        return any(self._element(address) == "os.Signal" for address, _verb in cases)

    def only_receives(self, goroutine: Goroutine) -> bool:
        return {verb for _address, verb in self._cases.get(goroutine.id, ())} == {Verb.RECEIVE}

    def channels_of(self, goroutine: Goroutine) -> set[int]:
        return {address for address, _verb in self._cases.get(goroutine.id, ())}

    def _note(self, goroutine: Goroutine, on: On | None) -> None:
        keys = []
        if on in CHANNELS:
            keys = self._cases[goroutine.id] = list(islice(self._read(goroutine, on), _MAX_CASES))
        elif on is On.WAIT_GROUP:
            keys = [(blocking.address_of(goroutine, on), Verb.DONE)]
        elif on is On.COND:
            keys = [(goroutine.argument_of(blocking.COND_WAIT), Verb.SIGNAL)]
        for each in keys:
            self._waiting[each].add(goroutine.id)

    # Channels

    def _read(self, goroutine: Goroutine, on: On) -> Iterator[tuple[int, Verb]]:
        """A goroutine has a `sudog` in the queue of each channel that it waits for."""
        sudog = self._memory.field(goroutine.address, "g.waiting")
        while channel := self._memory.field(sudog, "sudog.c"):
            sends = sudog in self._senders(channel) if on is On.SELECT else on is On.SEND
            yield channel, Verb.SEND if sends else Verb.RECEIVE
            sudog = self._memory.field(sudog, "sudog.waitlink") if on is On.SELECT else 0

    def _read_senders(self, channel: int) -> set[int]:
        found: set[int] = set()
        sudog = self._memory.field(channel, "hchan.sendq")
        while sudog and sudog not in found and len(found) < MAX_GOROUTINES:
            found.add(sudog)
            sudog = self._memory.field(sudog, "sudog.next")
        return found

    def _read_written(self, stack: Stack) -> tuple[Use, ...]:
        call = waiting_call(stack)
        uses = channels_of(self._code.statement(call.file, call.line))
        if "runtime.selectgo" in stack.functions:
            return tuple(uses)
        verb = Verb.SEND if "runtime.chansend" in stack.functions else Verb.RECEIVE
        return tuple(each for each in uses if each.verb is verb)

    def _describe(self, cases: list[tuple[int, Verb]], written: tuple[Use, ...]) -> str:
        uses, is_buffered = list(written), False
        if len(cases) == 1:
            address, verb = cases[0]
            is_buffered = verb is Verb.SEND and self._memory.word(address + _CAPACITY) > 0
            if own := self._variables.name_at(self._global_at.get(address, 0), _CHANNEL_BYTES):
                uses = [Use(verb, own)]
        uses = uses or [Use(verb, f"a chan {self._element(address)}") for address, verb in cases]
        parts = []
        for verb, words in (
            (Verb.RECEIVE, "a value from"),
            (Verb.SEND, "room in" if is_buffered else "a receiver on"),
        ):
            names = [*dict.fromkeys(each.operand for each in uses if each.verb is verb)]
            shown = names if len(names) <= _MAX_NAMED else [*names[: _MAX_NAMED - 1], "others"]
            parts += [f"{words} {' or '.join(shown)}"] if names else []
        return ", or ".join(parts)

    def _find_peers(self, channel: int, verb: Verb, written: tuple[Use, ...]) -> list[int]:
        if self._is_a_timer(channel):
            return []
        names = {last_name(each.operand) for each in written if each.verb is verb}
        names.add(self._variables.name_at(self._global_at.get(channel, 0), _CHANNEL_BYTES))
        uses = [Use(ending, name) for ending in _ENDED_BY[verb] for name in sorted(names)]
        waiting, references = self._waiting[channel, verb], self.references
        named = references.users(channel, uses, channel in self._global_at)
        holding = [each for each in references.in_frames(channel) if each.id not in waiting]
        likely = [*named, *(each for each in holding if references.does(each, _ENDED_BY[verb]))]
        # Those that have a context's channel only listen to it.
        if "Done" in names and self._element(channel) == "struct {}":
            return _ids(named, waiting)
        return _ids(likely, waiting) or _ids(holding, waiting)

    def _element(self, channel: int) -> str:
        return self._memory.type_name(self._memory.field(channel, "hchan.elemtype"))

    def _read_is_a_timer(self, channel: int) -> bool:
        if timer := self._memory.field(channel, "hchan.timer"):
            return self._memory.field(timer, "timer.when") > 0
        # Before Go 1.23, a channel does not know its timer.
        return self._element(channel) == "time.Time" and self._memory.word(channel + _CAPACITY) == 1

    # Wait groups and conditions

    def _wait_for_a_group(self, address: int, stack: Stack) -> Wait:
        expression = self._code.receiver(waiting_call(stack), "Wait")
        name = self._variables.name_at(address, _WAIT_GROUP_BYTES) or expression
        kind = "errgroup" if f"{_ERRGROUP}Wait" in stack.functions else "WaitGroup"
        counter = self._memory.word(address + 4, 4)
        wait = Wait(WaitKind.EVENT, f"{kind} {name or hex(address)} (counter {counter})")
        # With more to come than are counted, it would end before they all have.
        if 0 < len(deferred := self._deferred.get(address, [])) <= counter:
            return dataclasses.replace(wait, inferred="its deferred Done").with_owners(deferred)
        return _open(wait, deferred or self._users(address, Use(Verb.DONE, last_name(expression))))

    def _wait_for_a_signal(self, address: int, stack: Stack) -> Wait:
        expression = self._code.receiver(waiting_call(stack), "Wait")
        name = self._variables.name_at(address, _COND_BYTES) or expression or "a sync.Cond"
        wait = Wait(WaitKind.EVENT, f"a signal on {name}")
        return _open(wait, self._users(address, Use(Verb.SIGNAL, last_name(expression))))

    def _users(self, address: int, use: Use) -> list[int]:
        memory, references = self._memory, self.references
        is_global = not memory.object_at(address) or bool(memory.globals_holding({address}))
        holding = (each for each in references.in_frames(address) if references.does(each, use[:1]))
        named = references.users(address, [use], is_global)
        waiting = self._waiting[address, use.verb]
        return _ids(named, waiting) or _ids(holding, waiting)

    def _deferred_done(self) -> dict[int, list[int]]:
        found: dict[int, list[int]] = defaultdict(list)
        groups = {address for address, verb in self._waiting if verb is Verb.DONE}
        offset_in = cache(self._offset_of_the_group)
        for each in self._snapshot.goroutines if groups else ():
            for _frame, function, captured in self._snapshot.defers(each):
                if (offset := offset_in(function)) is not None and captured + offset in groups:
                    found[captured + offset].append(each.id)
        return found

    def _offset_of_the_group(self, function: Function) -> int | None:
        """If a deferred function calls `Done`, where the group is in what it has captured."""
        if function.name.startswith(_ERRGROUP):
            return 8
        if function.name.startswith("sync.(*WaitGroup).Go"):
            return 0
        return 0 if self._snapshot.wrapped_by(function) in _ADDS else None


def _ids(goroutines: Iterable[Goroutine], without: set[int]) -> list[int]:
    """A rare stack is the likelier to be the one that is stuck."""
    others = {each for each in goroutines if each.id not in without}
    return [x.id for x in sorted(others, key=lambda x: (x.stack.count, x.id))[:MAX_OWNERS]]


def _open(wait: Wait, owners: Iterable[int]) -> Wait:
    listed = list(dict.fromkeys(owners))[:MAX_OWNERS]
    inferred = _BY_POINTERS if listed else ""
    return dataclasses.replace(wait, is_open=True, inferred=inferred).with_owners(listed)
