"""The `unreal` toolset: find what to `evaluate` in an Unreal editor or game."""

from typing import Annotated

from pydantic import Field

import invivo.domains.unreal.answers  # noqa: F401 - registers the text form of the results
from invivo.core.registry import tool
from invivo.domains.unreal.results import FoundObjects, Worlds
from invivo.targets.api.protocols import Types
from invivo.tools.arguments import Index, Target, Text
from invivo.tools.context import Context


@tool("unreal")
async def ue_objects(
    ctx: Context,
    target: Target,
    class_name: Annotated[Text, Field(description="With its subclasses: Actor, BP_*")] = "",
    name: Annotated[Text, Field(description="Part of the name, or with `*` all of it")] = "",
    defaults: Annotated[bool, Field(description="Also class default objects")] = False,
    offset: Index = 0,
    limit: Annotated[int, Field(ge=1, le=500)] = 30,
) -> FoundObjects:
    """Find Unreal objects by class or name, without a stop. Each comes with an expression for
    `evaluate`, which shows C++ members and Blueprint variables: `((AActor*)0x1f00)->Tags[0]`."""
    # Most servers never meet Unreal, so its decoders are imported late.
    from invivo.domains.unreal.search import Query, find_objects

    async with ctx.targets.use(target, Types) as found:
        query = Query(class_name.strip(), name.strip(), defaults)
        return await find_objects(found, query, offset, limit)


@tool("unreal")
async def ue_worlds(ctx: Context, target: Target, offset: Index = 0) -> Worlds:
    """Start here in an Unreal editor or game. Lists its worlds (editor, play-in-editor, game),
    each with its time, levels, actors and game mode, and an expression for `evaluate`."""
    from invivo.domains.unreal.search import find_worlds

    async with ctx.targets.use(target, Types) as found:
        return await find_worlds(found, offset)
