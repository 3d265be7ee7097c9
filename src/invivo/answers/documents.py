"""The answers of the source tools. A line of a document always follows an anchor."""

from collections.abc import Iterable, Sequence

from invivo.answers.diagnostics import add_diagnostics, add_line, severity_counts
from invivo.answers.formatting import optional
from invivo.core.text import Page, clip, count, more, render
from invivo.documents import model

_HOVER_LINES = 40
_MAX_NAMED = 3
_INCOMPLETE = {model.CheckState.UNFINISHED: "unknown", model.CheckState.UNCHECKED: "not checked"}


@render.register
def _(result: model.DocumentPage, page: Page) -> None:
    page.add_notes(result.notes)
    lines = result.lines
    traits = optional("   ({})", ", ".join(result.traits))
    extent = f"lines {lines[0].number}-{lines[-1].number} of {result.total}" if lines else "empty"
    page.add(f"{page.within(result.path)}: {extent}{traits}")
    for line in lines:
        add_line(page, line)
    if result.next_offset:
        left = count(result.total - result.next_offset + 1, "more line")
        page.add(f"… {left}: offset={result.next_offset}")


@render.register
def _(result: model.Listing, page: Page) -> None:
    page.add_notes(result.notes)
    page.add(f"{page.within(result.path)}: {count(result.total, 'entry', 'entries')}")
    left = result.total - result.offset + 1
    page.add_slice(result.entries, lambda entry: [page.within(entry)], result.offset, left)


@render.register
def _(result: model.Excerpts, page: Page) -> None:
    page.add_notes(result.notes)
    for excerpt in result.excerpts:
        _add_runs(page, excerpt.path, excerpt.lines, excerpt.left_out)


@render.register
def _(result: model.Hits, page: Page) -> None:
    page.add_notes(result.notes)
    found = count(result.total, result.what, "matches" if result.what == "match" else "")
    about = optional(" {}", result.about)
    head = f"{found}{about}, in {count(result.files, 'file')}" if result.total else "no match"
    page.add(head if result.is_complete else f"{head} (incomplete)")
    for excerpt in result.excerpts:
        _add_runs(page, excerpt.path, excerpt.lines, 0)
    page.add(*(f"{page.within(each)} (not shown)" for each in result.elsewhere))
    if result.next_offset is not None:
        page.add(more(result.total - result.next_offset, result.next_offset))


@render.register
def _(result: model.Edited, page: Page) -> None:
    page.add_notes(result.notes)
    written = result.revisions if result.change else ()
    added, removed = sum(x.added for x in written), sum(x.removed for x in written)
    sizes = f" (+{added} -{removed})" if added or removed else ""
    page.add(result.summary + sizes + optional("   change {}", result.change))
    unshown = [each for each in written if each.left_out and not each.lines]
    for revision in result.revisions:
        if revision.before:
            _add_runs(page, revision.path, revision.before, 0)
            page.add(*(f"    →│{line.text}" for line in revision.lines), is_source=True)
        elif revision.lines:
            _add_runs(page, revision.path, revision.lines, revision.left_out)
    if unshown:
        page.add(f"… and lines of {_names(page, (each.path for each in unshown))}: `read` them")
    _add_feedback(result.feedback, page)


@render.register
def _(result: model.Feedback, page: Page) -> None:
    page.add_notes(result.notes)
    _add_feedback(result, page)


@render.register
def _(result: model.Outline, page: Page) -> None:
    def lines(symbol: model.Symbol) -> list[str]:
        last = f"-{symbol.last_line}" if symbol.last_line > symbol.line else ""
        extent = f"{symbol.line}{last}"
        return [f"{'  ' * (symbol.depth + 1)}{extent} {symbol.kind} {clip(symbol.name, 120)}"]

    def rest(shown: int) -> str:
        return f"… {len(result.symbols) - shown} more: line={result.symbols[shown].line}"

    symbols = count(len(result.symbols), "symbol")
    page.add(f"{page.within(result.path)}: {symbols} (lines, kind, name)")
    page.add_each(result.symbols, lines, rest)


@render.register
def _(result: model.Hover, page: Page) -> None:
    lines = result.text.expandtabs(4).splitlines()
    page.add(f"`{result.name}` at {page.within(result.path)}:{result.line}")
    page.add(*(f"  | {clip(line, 300)}" for line in lines[:_HOVER_LINES]))
    if len(lines) > _HOVER_LINES:
        page.add(f"… {count(len(lines) - _HOVER_LINES, 'more line')}: see its `definition`")


def _add_runs(page: Page, path: str, lines: Sequence[model.SourceLine], left_out: int) -> None:
    """Add the lines, with a `path:line` heading above each consecutive run of them."""
    previous = -1
    for line in lines:
        if line.number != previous + 1:
            page.add(f"{page.within(path)}:{line.number}")
        add_line(page, line)
        previous = line.number
    if left_out and lines:
        page.add(f"… {count(left_out, 'more line')}: `read` with offset={previous + 1}")


def _add_feedback(feedback: model.Feedback, page: Page) -> None:
    checks = feedback.checks
    done = [each for each in checks if each.state is model.CheckState.COMPLETE]
    is_partial = len(done) < len(checks)
    for state, word in _INCOMPLETE.items():
        for remark in dict.fromkeys(x.remark for x in checks if x.state is state):
            paths = [x.path for x in checks if (x.state, x.remark) == (state, remark)]
            which = f" for {_names(page, paths)}" if set(paths) != {x.path for x in checks} else ""
            page.add(f"diagnostics {word}{which}: {remark}")
    page.add_notes(each.remark for each in done if each.remark)
    found = feedback.diagnostics
    checkers = ", ".join(dict.fromkeys(x.checker for x in checks if x in done or x.diagnostics))
    if found:
        so_far = " so far" if any(x.diagnostics for x in checks if x not in done) else ""
        page.add(f"{severity_counts(found)}{so_far} ({checkers})")
        add_diagnostics(page, found, feedback.excerpts)
    elif done:
        where = f" in {_names(page, (each.path for each in done))}" if is_partial else ""
        page.add(f"no errors or warnings{where} ({checkers})")


def _names(page: Page, paths: Iterable[str]) -> str:
    names = list(map(page.within, dict.fromkeys(paths)))
    rest = f" and {len(names) - _MAX_NAMED} more" if len(names) > _MAX_NAMED else ""
    return ", ".join(names[:_MAX_NAMED]) + rest
