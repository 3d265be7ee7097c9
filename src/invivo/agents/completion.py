"""One question to the model, with no tools."""

from invivo.agents.provider import Provider
from invivo.agents.results import Completion


async def complete(provider: Provider, prompt: str, system: str, max_tokens: int) -> Completion:
    chat = await provider.chat(system)
    chat.send(prompt)
    reply = await chat.ask(max_tokens)
    notes = []
    if reply.output_tokens > max_tokens:
        notes.append(f"the provider has ignored max_tokens={max_tokens}")
    usage = reply.input_tokens, reply.output_tokens
    return Completion(chat.name, reply.text, reply.is_cut, *usage, tuple(notes))
