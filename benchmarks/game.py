"""What the observer costs a game, and an agent that follows it."""

import asyncio
import json
import statistics
import tempfile
from pathlib import Path

from benchmarks.bench import INVIVO, row, server
from invivo.domains.game.loading import jar
from tests.game import dungeon
from tests.ui.desktop import x_server


async def observer():
    """One game draws as fast as it can, in turns with and without the agent."""
    with tempfile.TemporaryDirectory() as name, x_server() as display:
        folder = Path(name)
        classes, flag = dungeon.build(folder), f"-javaagent:{await jar(folder)}={folder}/game"
        frames = {(flag,): [], (): []}
        for flags in [*frames] * 5:
            with dungeon.play(classes, display, "-Dfps=0", *flags) as game:
                for seconds in (2, 3):
                    await asyncio.sleep(seconds)
                    median = int(game.tell("frames")) / 1000
                frames[flags].append(median)
        times = map(statistics.median, frames.values())
        row("A game's median frame, observed", *times, "alone", goal=1.02, unit="µs")
        (folder / "invivo.toml").write_text('[game]\nfolder = "game"')
        with dungeon.play(classes, display, flag) as game:
            async with server(*INVIVO, "serve", "--toolsets", "game", "--workspace", name) as agent:
                for form in ("text", "json"):
                    game.tell("world 1 1")
                    cursor = json.loads(await agent.call("observe_state", format="json"))["cursor"]
                    game.tell("move -32")
                    delta = await agent.call("read_changes", cursor=cursor, format=form)
                    whole = await agent.call("observe_state", format=form)
                    sizes = len(delta.encode()), len(whole.encode())
                    row(f"The delta of one move, as {form}", *sizes, "the state", 0.1, "B")


BENCHMARKS = [observer]
