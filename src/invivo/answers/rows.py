"""The text form of `Rows`: a summary, then one line for each row."""

from invivo.core.text import Page, clip, render
from invivo.documents.rows import Row, Rows


@render.register
def _(result: Rows, page: Page) -> None:
    page.add_notes(result.notes)
    page.add(f"{result.summary}   change {result.change}" if result.change else result.summary)
    page.add(*(_line("  was ", each) for each in result.before))
    mark = "  now " if result.change else "  "
    left = max(result.total - result.offset, len(result.rows))
    page.add_slice(result.rows, lambda row: [_line(mark, row)], result.offset, left)
    page.add(*(f"  | {each}" for each in result.output.splitlines()))


def _line(mark: str, row: Row) -> str:
    return mark + "   ".join([clip(row.name, 400), *(f"{x}: {clip(y, 240)}" for x, y in row.facts)])
