"""The probes of a family of processes. Its methods block, and need the family's lock."""

from collections.abc import Iterable, Mapping, Sequence

from invivo.targets.api.control import Hit, Probe
from invivo.targets.api.platform import RuntimeHooks
from invivo.targets.control.probe_state import ProbeState, refuse_hopeless
from invivo.targets.native.windows.live import binding, hits
from invivo.targets.native.windows.live.member import Debuggee


class NativeProbes:
    def __init__(self, hooks: RuntimeHooks | None) -> None:
        self._hooks = hooks
        self.active = [ProbeState(*each) for each in hooks.native_probes.items()] if hooks else []
        self.target = ""

    def live_in(self, member: Debuggee) -> list[ProbeState]:
        hooks, live = self._hooks, (each for each in self.active if not each.retired)
        return [each for each in live if hooks and hooks.is_native(member.pid, each.probe)]

    def bind(self, member: Debuggee) -> None:
        binding.bind(member, live := self.live_in(member))
        for active in live:
            is_unbound = active.probe.changes and not active.probe.where and not active.expired
            if is_unbound and active not in member.watches:
                hits.begin_watch(member, active, self.target)

    def change(
        self,
        current: Debuggee,
        members: Iterable[Debuggee],
        add: Mapping[int, Probe],
        remove: Sequence[int],
    ) -> None:
        """All or nothing."""
        before, watches, added = (
            self.active,
            dict(current.watches),
            [ProbeState(*x) for x in add.items()],
        )
        self.active = [each for each in before if each.id not in remove] + added
        try:
            binding.bind(current, live := self.live_in(current))
            refuse_hopeless(added)
            for active in (x for x in added if x in live and x.probe.changes and not x.probe.where):
                binding.watch(current, active, self.target)
        except BaseException:
            self.active, current.watches = before, watches
            raise
        finally:
            for member in members:
                self.bind(member)

    def of(self, hit: Hit) -> ProbeState:
        return next(each for each in self.active if each.id == hit.probe)

    def is_stopping(self, hit: Hit) -> bool:
        return bool(hit.problem) or self.of(hit).probe.stop
