"""The answers of the `agents` toolset. What a cell or a model has written follows a `|`."""

from collections.abc import Iterator

from invivo.agents.results import AgentStatus, Cell, Completion, Delivered, Round, State, Workflow
from invivo.answers.formatting import optional
from invivo.core.text import Page, clip, cost, count, render

_WIDTH = 1000
# A character can take six bytes on a page.
_BYTES_PER_CHARACTER = 6
_GAP_BYTES = 120
_NEXT = {
    State.RUNNING: "`agent_message` with `wait_s` waits for it",
    State.OUT_OF_TURNS: "it has no answer yet: `agent_message` lets it go on",
    State.OUT_OF_TOKENS: "it has no answer yet: `agent_message` lets it go on",
}


@render.register
def _(result: Cell, page: Page) -> None:
    calls = f", {count(result.calls, 'call')}" if result.calls else ""
    ending = "raised" if result.raised else "ran"
    page.add(f"cell {result.number} {ending} ({result.seconds:.2f} s{calls})")
    _add_cell(result, page)


@render.register
def _(result: Completion, page: Page) -> None:
    page.add_notes(result.notes)
    cut = "cut at `max_tokens`: " if result.is_cut else ""
    page.add(f"{cut}{count(result.output_tokens, 'token')} from {result.model}")
    _add_quoted(page, result.text, page.room, "ask for a shorter answer")
    page.add("" if result.text else "it wrote no text")


@render.register
def _(result: AgentStatus, page: Page) -> None:
    page.add_notes([*result.notes, *filter(None, [_NEXT.get(result.state)])])
    page.add(_heading(result), result.error, _cites(result))
    rest = f"`read` agent://{result.id}"
    for message in result.messages:
        page.add("its message:")
        _add_quoted(page, message.text, page.room // 2, rest)
    page.add("its answer, a judgement:" if result.answer else "")
    _add_quoted(page, result.answer, page.room, rest)


@render.register
def _(result: Delivered, page: Page) -> None:
    page.add(f"sent to your parent, as event {result.event}")


@render.register
def _(result: Workflow, page: Page) -> None:
    page.add_notes(result.notes)
    tokens = count(sum(each.tokens for each in result.agents), "token")
    page.add(f"{result.status}: {count(len(result.agents), 'agent')}, {tokens}")
    if result.cell:
        _add_cell(result.cell, page, page.room * 2 // 3)
        page.add_each(result.agents, lambda x: [_heading(x)], lambda _: "… agent:// has the rest")
    # The last round is the outcome, so it comes first.
    for number, each in reversed(list(enumerate(result.rounds, 1))):
        page.add(f"round {number}, {each.agent}: {each.status}", _cites(each))
        rest = f"`read` agent://{each.agent}/transcript"
        _add_quoted(page, each.summary, page.room // 2, rest)
        page.add("next step:" if each.next_step else "")
        _add_quoted(page, each.next_step, page.room // 3, rest)


def _heading(status: AgentStatus) -> str:
    name, doing = optional(' "{}"', status.name), optional(", {}", status.doing)
    spent = f"{count(status.turns, 'turn')}, {count(status.tokens, 'token')}"
    return f"{status.state}: {status.id}{name}{doing}   ({spent})"


def _cites(result: AgentStatus | Round) -> str:
    cited = [*(f"report {x}" for x in result.reports), *(f"event {x}" for x in result.events)]
    return clip(optional("rests on {}", ", ".join(cited)), 400)


def _add_cell(cell: Cell, page: Page, room: int | None = None) -> None:
    page.add_notes(cell.notes)
    spare = page.room - (room or page.room)
    last, label = (cell.raised, "it raised:") if cell.raised else (cell.value, "value:")
    needed = min(cost(*_quoted(last, _WIDTH)) + _GAP_BYTES, (page.room - spare) // 2)
    _add_quoted(page, cell.output, page.room - spare - (needed if last else 0), "print less")
    page.add(label if last else "")
    _add_quoted(page, last, page.room - spare, "look at a part of it")


def _quoted(text: str, width: int) -> Iterator[str]:
    """Quote each line, and wrap a long one so that its end can be shown too."""
    for line in text.expandtabs(4).splitlines():
        yield f"  | {line[:width]}".rstrip()
        yield from (f"  |…{line[at : at + width]}" for at in range(width, len(line), width))


def _add_quoted(page: Page, text: str, room: int, remedy: str) -> None:
    """Add the text as a quote. If it does not fit in `room`, add its start and its end."""
    lines = list(_quoted(text, max(min(_WIDTH, room // _BYTES_PER_CHARACTER), 40)))
    if cost(*lines) < room:
        page.add(*lines)
        return
    head, tail = (_fitting(x, (room - _GAP_BYTES) // 2) for x in (lines, lines[::-1]))
    page.add(*head, f"  … {count(len(lines) - len(head) - len(tail), 'line')} left out: {remedy}")
    page.add(*reversed(tail))


def _fitting(lines: list[str], room: int) -> list[str]:
    shown = 0
    while shown < len(lines) and (room := room - cost(lines[shown])) > 0:
        shown += 1
    return lines[:shown]
