"""A tool is one typed function. Its signature is its schema, and its docstring its description."""

import inspect
from collections.abc import Awaitable, Callable, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from pydantic import BaseModel, ConfigDict, ValidationError, create_model

from invivo.core.errors import Code, InvivoError
from invivo.core.policy import Effect, Permit
from invivo.core.validation import describe

ToolFunction = Callable[..., Awaitable[object]]


@dataclass(frozen=True)
class Tool:
    """A tool's function, with its toolset and what the policy needs to know of it."""

    function: ToolFunction
    toolset: str
    effect: Effect
    also_in: tuple[str, ...] = ()
    needs: Permit | None = None

    @property
    def name(self) -> str:
        return self.function.__name__

    @property
    def description(self) -> str:
        return " ".join((self.function.__doc__ or "").split())

    @cached_property
    def _arguments(self) -> type[BaseModel]:
        _context, *parameters = inspect.signature(self.function).parameters.values()
        fields: dict[str, Any] = {
            each.name: (each.annotation, ... if each.default is each.empty else each.default)
            for each in parameters
        }
        config = ConfigDict(extra="forbid", allow_inf_nan=False)
        return create_model(self.name, __config__=config, **fields)

    @cached_property
    def schema(self) -> dict[str, Any]:
        schema = self._arguments.model_json_schema()
        return _compact(schema, schema.pop("$defs", {}))

    def validate(self, arguments: Mapping[str, object]) -> dict[str, object]:
        given = {
            name: value
            for name, value in arguments.items()
            # Some clients fill every optional argument with null.
            if value is not None or name not in self._arguments.model_fields
        }
        try:
            return dict(self._arguments.model_validate(given))
        except ValidationError as error:
            too_large = all(each["type"].endswith("too_long") for each in error.errors())
            code = Code.TOO_LARGE if too_large else Code.BAD_ARGUMENTS
            raise InvivoError(code, describe(error), f"Call {self.signature()}") from None

    def signature(self) -> str:
        fields = self._arguments.model_fields
        names = (name if field.is_required() else f"{name}?" for name, field in fields.items())
        return f"{self.name}({', '.join(names)})"


def tool(
    toolset: str,
    effect: Effect = Effect.READS,
    also_in: tuple[str, ...] = (),
    needs: Permit | None = None,
) -> Callable[[ToolFunction], Tool]:
    """Make a tool of a coroutine function whose first parameter is the context."""
    return lambda function: Tool(function, toolset, effect, also_in, needs)


def _compact(schema: dict[str, Any], definitions: dict[str, Any]) -> dict[str, Any]:
    """Drop what costs an agent tokens and tells it nothing: titles, null choices, references."""
    choices = [each for each in schema.get("anyOf", []) if each != {"type": "null"}]
    if len(choices) == 1:
        schema = {**choices[0], **{key: schema[key] for key in schema if key != "anyOf"}}
        return _compact(schema, definitions)
    if choices:
        schema = {**schema, "anyOf": choices}
    if "$ref" in schema:
        schema = {**definitions[schema["$ref"].rpartition("/")[2]], **schema}
    noise = {"title", "$ref", "minLength", "maxLength"}
    result = {key: value for key, value in schema.items() if key not in noise and value is not None}
    if "items" in result:
        result["items"] = _compact(result["items"], definitions)
    if "properties" in result:
        properties = result["properties"].items()
        result["properties"] = {name: _compact(each, definitions) for name, each in properties}
    return result
