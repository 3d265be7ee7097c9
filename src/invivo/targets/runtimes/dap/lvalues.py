"""Changes variables through a debug adapter."""

import dataclasses
from dataclasses import dataclass
from typing import Any

from invivo.core.errors import Code, InvivoError
from invivo.core.expressions import nodes, parse
from invivo.core.values import Kind, Value
from invivo.engines.dap.client import DapClient, RefusedError
from invivo.targets.api.model import Frame
from invivo.targets.runtimes.dap.dialect import Dialect
from invivo.targets.runtimes.dap.reader import Reader


@dataclass(frozen=True)
class AdapterLvalue:
    """A variable that an adapter changes. Its content is the adapter's own text of the value."""

    client: DapClient
    dialect: Dialect
    reader: Reader
    thread: int
    frame: Frame
    target: str
    label: str
    locator: dict[str, Any]
    writes_once = False

    async def read(self) -> bytes:
        try:
            found = await self.reader.look_up(self.label, self.thread, self.frame)
        except RefusedError as error:
            raise InvivoError(Code.NOT_FOUND, error.reason, "Check it with `evaluate`") from None
        shape = self.dialect.summary(found)
        self.dialect.require_settable(dataclasses.replace(shape, name=self.label))
        return (shape.text if shape.kind is Kind.SCALAR else str(found["value"])).encode()

    async def write(self, content: bytes) -> None:
        value = content.decode()
        try:
            if self.client.capabilities.get("supportsSetExpression"):
                frame = self.reader.handle(self.thread, self.frame)
                expression = self.dialect.format(self.label)
                await self.client.request(
                    "setExpression", expression=expression, value=value, frameId=frame
                )
            else:
                parent, name = await self._parent()
                await self.client.request(
                    "setVariable", variablesReference=parent, name=name, value=value
                )
        except RefusedError as error:
            raise InvivoError(Code.BAD_ARGUMENTS, error.reason, "Nothing was changed") from None

    async def parse(self, text: str) -> bytes:
        try:
            return await dataclasses.replace(self, label=text).read()
        except InvivoError as error:
            if error.code is not Code.NOT_FOUND:
                raise
            raise InvivoError(Code.BAD_ARGUMENTS, error.what, "Give a literal") from None

    async def show(self, content: bytes) -> Value:
        return dataclasses.replace(self.dialect.scalar(content.decode()), name=self.label)

    async def _scopes(self) -> list[dict[str, Any]]:
        if self.dialect.globals_commands is None:
            return await self.reader.scopes(self.thread, self.frame)
        show, hide = self.dialect.globals_commands
        await self.client.request("evaluate", expression=show, context="repl")
        try:
            return await self.reader.scopes(self.thread, self.frame)
        finally:
            await self.client.request("evaluate", expression=hide, context="repl")

    async def _parent(self) -> tuple[int, str]:
        """The variable's container and its name there, which `setVariable` takes."""
        tree = parse(self.label).tree
        if isinstance(tree, nodes.Name):
            name, parents = tree.name, await self._scopes()
        elif isinstance(tree, nodes.MemberAccess | nodes.Index):
            owner, name = _split(self.label, tree)
            parents = [await self.reader.look_up(owner, self.thread, self.frame)]
        else:
            name, parents = "", []
        for parent in parents:
            reference = parent["variablesReference"]
            listed = await self.reader.listing(reference) if reference else []
            if found := next((x for x in listed if x["name"] in (name, name.strip("[]"))), None):
                return reference, found["name"]
            # What a pointer points to is listed without a name.
            parents += [each for each in listed if not each["name"]]
        what = f"{self.client.name} does not list {self.label}, so it cannot change it"
        raise InvivoError(Code.UNSUPPORTED, what, "Name a variable, a field or an early item")


def _split(text: str, tree: nodes.MemberAccess | nodes.Index) -> tuple[str, str]:
    if isinstance(tree, nodes.Index):
        return text[: text.rindex("[")], text[text.rindex("[") :]
    return text.removesuffix(tree.name).rstrip().removesuffix(".").removesuffix("->"), tree.name
