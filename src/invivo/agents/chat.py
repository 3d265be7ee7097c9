"""A conversation with a model. Nothing else knows pydantic-ai."""

import asyncio
import re
from collections.abc import Sequence
from typing import Any, NamedTuple

from pydantic_ai import messages
from pydantic_ai.direct import model_request
from pydantic_ai.exceptions import ModelAPIError, ModelHTTPError, UserError
from pydantic_ai.models import ModelRequestParameters, infer_model
from pydantic_ai.tools import ToolDefinition

from invivo.core.errors import Code, InvivoError
from invivo.core.policy import Secrecy
from invivo.core.redaction import Redactor
from invivo.core.registry import Tool
from invivo.core.text import clip, printable

# pydantic-ai takes out the thoughts that have both tags, but a template can supply the first.
_THOUGHTS = re.compile(r"\A.*?</think>", re.DOTALL)
_HOW_TO_NAME = "Give PROVIDER:NAME as pydantic-ai spells it, and the key in the environment"


class ToolCall(NamedTuple):
    """A model's call of a tool. `arguments` is None if the model sent no JSON object."""

    id: str
    tool: str
    arguments: dict[str, Any] | None


class ModelReply(NamedTuple):
    """One reply of a model. `text` has no reasoning, unless it was cut in the middle of that."""

    text: str
    calls: list[ToolCall]
    is_cut: bool
    input_tokens: int
    output_tokens: int


class Chat:
    """The message history with one model."""

    def __init__(self, name: str, instructions: str, timeout_s: float) -> None:
        self.name = name
        self._instructions = instructions
        self._timeout_s = timeout_s
        try:
            if ":" not in name:
                raise UserError("its provider is missing")
            self._model = infer_model(name)
        except (UserError, ValueError) as error:
            what = f"--model {name} cannot be used: {_without_secrets(str(error))}"
            raise InvivoError(Code.ENGINE_MISSING, what, _HOW_TO_NAME) from None
        self._history: list[messages.ModelMessage] = []
        self._unsent: list[messages.ModelRequestPart] = []

    def send(self, text: str) -> None:
        self._unsent.append(messages.UserPromptPart(printable(text)))

    def answer(self, call: ToolCall, text: str) -> None:
        self._unsent.append(messages.ToolReturnPart(call.tool, text, call.id))

    async def ask(self, max_tokens: int, tools: Sequence[Tool] = ()) -> ModelReply:
        """Get the next reply. On failure or cancellation, unsent messages wait for the next."""
        request = messages.ModelRequest(self._unsent[:], instructions=self._instructions or None)
        definitions = [
            ToolDefinition(
                name=x.name,
                description=x.description,
                parameters_json_schema=x.schema,
                strict=False,
            )
            for x in tools
        ]
        try:
            async with asyncio.timeout(self._timeout_s), self._model:
                response = await model_request(
                    self._model,
                    [*self._history, request],
                    model_settings={"max_tokens": max_tokens},
                    model_request_parameters=ModelRequestParameters(function_tools=definitions),
                )
        except Exception as error:
            raise self._failure(error) from None
        if response.finish_reason in ("content_filter", "error"):
            what = f"{self.name} gave up its answer: {response.finish_reason}"
            raise InvivoError(Code.ENGINE_FAILED, what, "Ask in another way")
        self._history += [request, response]
        del self._unsent[: len(request.parts)]
        texts = (x.content for x in response.parts if isinstance(x, messages.TextPart))
        text = _THOUGHTS.sub("", "\n".join(texts)).strip()
        calls = [ToolCall(x.tool_call_id, x.tool_name, _arguments(x)) for x in response.tool_calls]
        usage, is_cut = response.usage, response.finish_reason == "length"
        return ModelReply(printable(text), calls, is_cut, usage.input_tokens, usage.output_tokens)

    def _failure(self, error: Exception) -> InvivoError:
        if isinstance(error, TimeoutError):
            what = f"{self.name} did not answer in {self._timeout_s:g} s"
            return InvivoError(Code.OUTCOME_UNKNOWN, what, "Raise limits.model_timeout_s")
        if not isinstance(error, ModelHTTPError):
            reason = error.message if isinstance(error, ModelAPIError) else str(error)
            what = f"the call of {self.name} failed: {_without_secrets(reason)}"
            return InvivoError(Code.ENGINE_FAILED, what, "Check the provider's address and state")
        status, body = error.status_code, error.body
        message = body.get("message", body) if isinstance(body, dict) else body
        what = f"{self.name} answered HTTP {status}: {_without_secrets(str(message))}"
        if status == 429:
            when = f"in {error.retry_after:g} s" if error.retry_after else "later"
            return InvivoError(Code.BUSY, f"rate limit: {what}", f"Call again {when}")
        if status in (401, 403):
            return InvivoError(Code.PERMISSION_DENIED, what, "Check the provider's key")
        if status == 404:
            next_step = "Check the name; a server with only chat completions is openai-chat:NAME"
            return InvivoError(Code.ENGINE_FAILED, what, next_step)
        next_step = "Call again later" if status >= 500 else "Ask for less, or use another model"
        return InvivoError(Code.ENGINE_FAILED, what, next_step)


def _arguments(call: messages.ToolCallPart) -> dict[str, Any] | None:
    try:
        return call.args_as_dict(raise_if_invalid=True)
    except (ValueError, AssertionError):
        return None


def _without_secrets(text: str) -> str:
    """Mask a provider's message, which can repeat the key that it rejects."""
    return clip(" ".join(Redactor(Secrecy.HIDE_SECRETS).text(text).split()), 400)
