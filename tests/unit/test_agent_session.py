"""An agent's session, against a scripted agent."""

import asyncio

from invivo.engines.channel import Exchange
from invivo.targets.api.control import BoundProbe, Hit, Probe
from invivo.targets.api.model import TargetInfo
from invivo.targets.api.runtime import Language
from invivo.targets.runtimes.base.agent import AgentSession
from invivo.targets.runtimes.base.decoding import Decoder


class HotAgent(Exchange):
    """Probe 1 is hit before each reply to `probes`."""

    async def ask(self, request, **arguments):
        if request == "probes":
            hit = {"probe": 1, "number": 1, "thread": 1, "frame": {}, "values": [{"text": "7"}]}
            self._events.put_nowait({"event": "hit", "hit": hit})
            await asyncio.sleep(0.01)
        return []


class ScriptedSession(AgentSession):
    def _tree(self, text):
        return text

    async def _insert(self, probes):
        await self._send_probes(probes)

    async def _disconnect(self):
        pass

    async def configuration_done(self):
        pass


def test_a_late_reply_takes_no_hit_away():
    class LateSession(ScriptedSession):
        async def _placements(self):
            # The second hit of the program is handled before this reply.
            self._log(Hit(1, 2, 1))
            return [BoundProbe(1, Probe("add"), count=1)]

    async def count():
        info = TargetInfo("1", "process", "lua", "running")
        decoder = Decoder(lambda frame: (frame, 0))
        session = LateSession(Language("lua", "Lua", ()), info, HotAgent("agent", 1), decoder)
        await session.change_probes({1: Probe("add")}, ())
        (bound,) = await session.probes()
        await session.close()
        return bound.count

    assert asyncio.run(count()) == 2


def test_a_hit_has_its_names_while_its_probe_is_added_or_removed():
    hits = []

    class Run:
        may_stop = True
        on_hit = hits.append

        def on_change(self):
            pass

    async def add_and_remove():
        info = TargetInfo("1", "process", "lua", "running")
        decoder = Decoder(lambda frame: (frame, 0))
        session = ScriptedSession(Language("lua", "Lua", ()), info, HotAgent("agent", 1), decoder)
        session.join(Run())
        await session.change_probes({1: Probe("add", show=("total",), stop=False)}, ())
        await session.change_probes({}, [1])
        await session.close()

    asyncio.run(add_and_remove())
    assert [value.name for hit in hits for value in hit.values] == ["total", "total"]
