"""Reports and skills as MCP resources, and skills as prompts."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any

from mcp import MCPError, types
from mcp.server import ServerRequestContext

from invivo.agents.addresses import reports, skills
from invivo.core.dispatcher import Dispatcher
from invivo.core.errors import Code, InvivoError
from invivo.core.progress import no_progress
from invivo.core.text import escape_source
from invivo.tools.context import Context

Request = ServerRequestContext[Any]

_PLAIN, _MARKDOWN = "text/plain", "text/markdown"
_PROBLEM = types.PromptArgument(name="problem", description="The command or pid, and what you see")


class Library:
    """The handlers of MCP's requests for resources and prompts."""

    def __init__(self, dispatcher: Dispatcher[Context]) -> None:
        self._policy = dispatcher.policy
        self._archive = dispatcher.context(no_progress).archive

    async def resources(self, ctx: Request, params: object) -> types.ListResourcesResult:
        found = [(f"skill://{x.name}", x.description, _MARKDOWN) for x in skills.all_skills()]
        # Without a state folder, the skills are still there.
        with suppress(InvivoError):
            found += [(*x, _PLAIN) for x in reports.listed(self._archive, self._policy).items()]
        resources = [
            types.Resource(uri=uri, name=uri.replace("://", " "), description=about, mime_type=kind)
            for uri, about, kind in found
        ]
        return types.ListResourcesResult(resources=resources)

    async def templates(self, ctx: Request, params: object) -> types.ListResourceTemplatesResult:
        names = {"report://{id}": "report", "report://{id}/output": "output of a report"}
        templates = [
            types.ResourceTemplate(uri_template=uri, name=name, mime_type=_PLAIN)
            for uri, name in names.items()
        ]
        return types.ListResourceTemplatesResult(resource_templates=templates)

    async def read(
        self, ctx: Request, params: types.ReadResourceRequestParams
    ) -> types.ReadResourceResult:
        scheme, _, rest = params.uri.partition("://")
        with _as_mcp_errors(uri=params.uri):
            if scheme == "skill":
                text, kind = skills.text(rest.strip("/")), _MARKDOWN
            elif scheme == "report":
                text, kind = reports.text(self._archive, self._policy, rest), _PLAIN
            else:
                what = "there is no such resource"
                raise InvivoError(Code.NOT_FOUND, what, "Use report:// or skill://")
        text = "\n".join(map(escape_source, text.split("\n")))
        contents = types.TextResourceContents(uri=params.uri, text=text, mime_type=kind)
        return types.ReadResourceResult(contents=[contents])

    async def prompts(self, ctx: Request, params: object) -> types.ListPromptsResult:
        prompts = [
            types.Prompt(name=each.name, description=each.description, arguments=[_PROBLEM])
            for each in skills.all_skills()
        ]
        return types.ListPromptsResult(prompts=prompts)

    async def prompt(
        self, ctx: Request, params: types.GetPromptRequestParams
    ) -> types.GetPromptResult:
        with _as_mcp_errors():
            skill = skills.skill_named(params.name)
        problem = (params.arguments or {}).get(_PROBLEM.name)
        parts = [f"{skill.description} Use invivo's tools.", skill.body]
        if problem:
            parts.append(f"The problem: {problem}")
        content = types.TextContent(text="\n\n".join(parts))
        message = types.PromptMessage(role="user", content=content)
        return types.GetPromptResult(description=skill.description, messages=[message])


@contextmanager
def _as_mcp_errors(**data: str) -> Iterator[None]:
    try:
        yield
    except InvivoError as error:
        raise MCPError(types.INVALID_PARAMS, str(error), data or None) from None
