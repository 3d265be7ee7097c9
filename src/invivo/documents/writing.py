"""Creates a document, or replaces all of one."""

import os
from typing import NamedTuple

from invivo.core.errors import Code, InvivoError
from invivo.documents.alignment import Block
from invivo.documents.document import Document
from invivo.documents.edit_context import EditContext
from invivo.documents.editing import Written, finish
from invivo.documents.model import Excerpts
from invivo.documents.protocols import Source
from invivo.documents.splicing import Hunk, bodies_of, splice
from invivo.formats.text_files import LINE_END_NAMES, body, line_end, split_lines

_ENDS_BY_NAME = {name: end for end, name in LINE_END_NAMES.items()}
_BOM = "\ufeff"


class Whole(NamedTuple):
    """What `write` was given. `formatted` is a formatter's version of the true text."""

    path: str
    content: str
    line_ends: str | None
    formatted: str | None = None


def as_written(context: EditContext, whole: Whole) -> Source:
    """The text that `write` would make, for a formatter."""
    document = _open(context, whole.path)
    lines, blocks, hunk = _from_content(context, document, whole)
    context.refuse_uncovering(document, lines, blocks, [hunk])
    return Source(document.address, "".join(lines))


def write(context: EditContext, whole: Whole) -> Written:
    document = _open(context, whole.path)
    lines, blocks, hunk = _from_content(context, document, whole)
    if whole.formatted is not None:
        formatted = Hunk(0, len(lines), bodies_of(whole.formatted))
        hunk = document.secrets.after(lines).carried_into(formatted)._replace(stop=hunk.stop)
        lines, blocks = split_lines(whole.formatted), splice(document.lines, [hunk])[1]
    if lines != document.lines:
        _refuse_if_behind(context, document)
    elif "\r" in document.text and "\r" not in whole.content:
        context.notes.append("it keeps its line ends; `line_ends` changes them")
    verb = "wrote" if document.exists else "created"
    return finish(context, verb, [context.replace(document, lines, blocks, [hunk])])


def _open(context: EditContext, path: str) -> Document:
    address = context.manager.locate(path)
    is_folder = path.endswith(("/", os.sep))
    if is_folder or (not address.page and context.manager.project_store(address.file)):
        what = f"{context.name(address)} is a folder or a project file"
        raise InvivoError(Code.BAD_ARGUMENTS, what, "Give a file, or FILE#PAGE")
    return context.open(address, may_be_new=True)


def _from_content(
    context: EditContext, document: Document, whole: Whole
) -> tuple[list[str], list[Block], Hunk]:
    # A file that has text keeps its byte order mark, or its lack of one.
    has_text = document.lines or document.stored.stored_as
    content = whole.content.removeprefix(_BOM) if has_text else whole.content
    hunk = context.resolver.hunk(range(len(document.lines)), content, document.lines)
    lines, blocks = splice(document.lines, [hunk])
    if whole.line_ends:
        lines = [line + _ENDS_BY_NAME[whole.line_ends] for line in hunk.bodies]
    elif "\r" in content:
        # `read` shows no CR, so the caller means these ends.
        lines = list(map(str.__add__, hunk.bodies, map(line_end, split_lines(content))))
    if lines and not line_end(content):
        lines[-1] = body(lines[-1])
    elif lines and not line_end(lines[-1]):
        lines[-1] += line_end(lines[max(len(lines) - 2, 0)]) or line_end(document.lines[0]) or "\n"
    return lines, blocks, hunk


def _refuse_if_behind(context: EditContext, document: Document) -> None:
    if not (unknown := document.shown_lines.unknown_lines(document.anchor_table)):
        # Nothing older matters once the whole document is known.
        document.shown_lines.since = max(document.shown_lines.since, document.anchor_table.revision)
        return
    excerpt = context.excerpt(document, unknown)
    rest = "`read` the rest of them, " if excerpt.left_out else ""
    raise InvivoError(
        Code.STALE,
        f"{context.name(document.address)} has changed since it was shown, first at or beside line "
        f"{unknown[0] + 1}, so nothing was written",
        f"Look at those lines as they are now, {rest}and write again with what is to stay",
        Excerpts((excerpt,), tuple(dict.fromkeys(context.notes))),
    )
