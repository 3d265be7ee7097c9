"""The model that `--model` names. pydantic-ai takes seconds to import, so that is lazy."""

import asyncio
from typing import TYPE_CHECKING

from invivo.agents.results import Completion
from invivo.core.errors import Code, InvivoError

if TYPE_CHECKING:
    from invivo.agents.chat import Chat

INSTALL = "Install the extra: pip install 'invivo[agents]'"


class Provider:
    """Opens chats with the configured model."""

    def __init__(self, name: str, timeout_s: float) -> None:
        self._name, self._timeout_s = name, timeout_s

    async def chat(self, instructions: str) -> "Chat":
        if not self._name:
            next_step = "Start invivo with --model PROVIDER:NAME; it never picks one itself"
            raise InvivoError(Code.ENGINE_MISSING, "no model is configured", next_step)
        return await asyncio.to_thread(self._new_chat, instructions)

    async def complete(self, prompt: str, system: str, max_tokens: int) -> Completion:
        """Ask one question, with no tools."""
        chat = await self.chat(system)
        chat.send(prompt)
        reply = await chat.ask(max_tokens)
        notes = []
        if reply.output_tokens > max_tokens:
            notes.append(f"the provider has ignored max_tokens={max_tokens}")
        usage = reply.input_tokens, reply.output_tokens
        return Completion(chat.name, reply.text, reply.is_cut, *usage, tuple(notes))

    def _new_chat(self, instructions: str) -> "Chat":
        try:
            from invivo.agents.chat import Chat

            return Chat(self._name, instructions, self._timeout_s)
        except ImportError as error:
            what = f"{self._name} needs the package {error.name or 'of its provider'}"
            next_step = str(error) if error.name is None else INSTALL
            raise InvivoError(Code.ENGINE_MISSING, what, next_step) from None
