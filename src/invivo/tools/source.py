"""The `source` toolset: read, edit and build, in files and in the pages of project files."""

import dataclasses
from functools import partial
from typing import Annotated, Literal

from pydantic import BaseModel, ConfigDict, Field

from invivo.core.errors import Code, InvivoError
from invivo.core.policy import Effect
from invivo.core.progress import reporting
from invivo.core.registry import tool
from invivo.diagnose import builds
from invivo.documents import (
    changing,
    editing,
    feedback,
    model,
    projects,
    reading,
    rewriting,
    searching,
    writing,
)
from invivo.documents.manager import has_scheme, with_notes
from invivo.documents.navigation import Subject
from invivo.formats.encodings import EncodingChoice
from invivo.tools.arguments import Command, Content, Encoding, Index, Name, Pattern, Text
from invivo.tools.context import Context

Edits = Annotated[
    list[Annotated[list[Content], Field(min_length=3, max_length=3)]],
    Field(min_length=1, max_length=10_000),
]
Line = Annotated[int | Text | None, Field(description="A number or an anchor")]
Action = Literal["definition", "references", "hover", "symbols", "diagnostics", "format"]


class FileEdits(BaseModel):  # noqa: D101 - a docstring would get into the schema of `edit`
    model_config = ConfigDict(extra="forbid", defer_build=True)

    path: Text
    edits: Edits


@tool("source", also_in=("agents",))
async def read(
    ctx: Context,
    path: Text,
    offset: Annotated[Index, Field(description="The first line, from 1")] = 1,
    limit: Annotated[int, Field(ge=1)] = 2000,
    column: Annotated[int, Field(ge=1, description="For a line that was cut")] = 1,
    encoding: Encoding | None = None,
) -> model.DocumentPage | model.Listing:
    """Read a file as ANCHOR│text lines. `edit` takes the anchors, and they stay valid while their
    lines are untouched. A folder or a project file lists what it holds. It also takes report://,
    agent://, skill://, ctx:// and allowed web addresses."""
    if has_scheme(path):
        from invivo.tools import addresses

        return await addresses.read(ctx, path, max(offset, 1), limit, column)
    page = partial(reading.read, path=path, first=max(offset, 1), limit=limit, column=column)
    return await ctx.documents.answer(page, EncodingChoice(encoding or ""))


@tool("source", Effect.CHANGES)
async def edit(
    ctx: Context,
    path: Text | None = None,
    edits: Edits | None = None,
    files: Annotated[list[FileEdits], Field(max_length=1000)] | None = None,
    encoding: Encoding | None = None,
) -> model.Edited:
    """Change lines by anchor, all or nothing. An edit is [FIRST, LAST, text] to replace those
    lines, both included ("" deletes them), or ["after", ANCHOR, text] or ["before", ...] to
    insert; "start" and "end" serve as that ANCHOR too. Give text without anchors. `files` batches
    several paths. Answers with the new anchors and diagnostics, or `stale` with fresh anchors."""
    if (path is None) != (edits is None) or not (edits or files):
        what = "`path` and `edits` go together" if path or edits else "there is nothing to edit"
        raise InvivoError(Code.BAD_ARGUMENTS, what, "Give `path` and `edits`, or `files`")
    given = [(path, edits)] if path is not None and edits else []
    given += [(each.path, each.edits) for each in files or ()]
    batch = [(name, [editing.Edit(*each) for each in some]) for name, some in given]
    work = partial(editing.edit, batch=batch)
    return await _checked(ctx, await ctx.documents.change(work, EncodingChoice(encoding or "")))


@tool("source", Effect.CHANGES)
async def write(
    ctx: Context,
    path: Text,
    content: Content,
    encoding: Encoding | None = None,
    line_ends: Literal["LF", "CRLF"] | None = None,
) -> model.Edited:
    """Create a file, or replace all of one. It keeps its encoding, and its line ends unless
    `content` has a CR or `line_ends` is set. Answers with anchors and diagnostics, or `stale` if
    the file has changes that you were not shown."""
    documents, choice = ctx.documents, EncodingChoice(encoding or "")
    whole = writing.Whole(path, content, line_ends)
    note = ""
    if ctx.config.format_on_write:
        as_written = partial(writing.as_written, whole=whole)
        source = await documents.run_locked(as_written, encoding=choice)
        formatted, note = await feedback.formatted(documents, source)
        whole = whole._replace(formatted=formatted)
    written = await documents.change(partial(writing.write, whole=whole), choice)
    return with_notes(await _checked(ctx, written), *filter(None, [note]))


@tool("source", also_in=("agents",))
async def search(
    ctx: Context,
    pattern: Pattern,
    path: Text = ".",
    syntax: bool = False,
    language: Text | None = None,
    regex: bool = False,
    ignore_case: bool = False,
    offset: Index = 0,
    encoding: Encoding | None = None,
) -> model.Hits:
    """Find lines with this text, or this `regex`; with `syntax`, code of this shape, such as
    `charge($A, $$$REST)`. It honours .gitignore, and its hits carry anchors for `edit`."""
    if syntax and (regex or ignore_case):
        what = "`syntax` goes with neither `regex` nor `ignore_case`"
        raise InvivoError(Code.BAD_ARGUMENTS, what, "Leave one out")
    if syntax:
        survey = await searching.open_scope(ctx.documents, path, encoding or "")
        return await searching.search_syntax(survey, pattern, language, offset)
    query = searching.query_of(pattern, regex, ignore_case)
    if has_scheme(path) and not language:
        from invivo.tools import addresses

        return await addresses.search(ctx, path, query, offset)
    survey = await searching.open_scope(ctx.documents, path, encoding or "")
    return await searching.search_text(survey, query, language, offset)


@tool("source", Effect.DEPENDS)
async def rewrite(
    ctx: Context,
    pattern: Pattern,
    replacement: Content,
    path: Text = ".",
    language: Text | None = None,
    apply: bool = False,
) -> model.Edited:
    """Replace code by its shape in many files: `log($MSG, $$$REST)` with `warn($MSG)`. It only
    previews unless `apply` is set."""
    if apply:
        ctx.policy.refuse_if_read_only("apply")
    survey = await searching.open_scope(ctx.documents, path)
    return ctx.logged(await rewriting.rewrite(survey, pattern, replacement, language, apply))


@tool("source", Effect.DEPENDS)
async def code(
    ctx: Context, path: Text, action: Action, line: Line = None, name: Name | None = None
) -> model.Hits | model.Hover | model.Outline | model.Feedback | model.Edited:
    """Ask the language server. `definition`, `references` and `hover` are about `name`, in `line`
    if that is given. `symbols` outlines the file. `format` changes it."""
    documents = ctx.documents
    if action == "format":
        ctx.policy.refuse_if_read_only("format")
    subject = await documents.run_locked(partial(Subject, path=path, name=name, line=line))
    match action:
        case "definition":
            return await subject.definition()
        case "references":
            return await subject.references()
        case "hover":
            return await subject.hover()
        case "symbols":
            return await subject.outline()
        case "diagnostics":
            checking = feedback.check(documents, [subject.source])
            return await reporting(ctx.progress, "checking", checking)
        case "format":
            return await _checked(ctx, await subject.format())


@tool("source", Effect.CHANGES)
async def rename(ctx: Context, path: Text, name: Name, to: Name, line: Line = None) -> model.Edited:
    """Rename a symbol that `path` mentions, in every file, by its meaning. `line` picks one of
    several with that name."""
    subject = await ctx.documents.run_locked(partial(Subject, path=path, name=name, line=line))
    return await _checked(ctx, await reporting(ctx.progress, "renaming", subject.rename(to)))


@tool("source", Effect.CHANGES)
async def move(ctx: Context, path: Text, to: Text) -> model.Edited:
    """Move a file or folder to a new path. Its anchors go with it; imports are not updated."""
    return ctx.logged(await ctx.documents.answer(partial(changing.move, path=path, to=to)))


@tool("source", Effect.CHANGES)
async def remove(ctx: Context, path: Text) -> model.Edited:
    """Delete a file or an empty folder. `undo` brings it back."""
    return ctx.logged(await ctx.documents.answer(partial(changing.remove, path=path)))


@tool("source", Effect.STARTS)
async def build(
    ctx: Context, command: Command | None = None, path: Text | None = None
) -> builds.Build:
    """Build with `command` (no shell), else the configured one, else CMake, Make, Cargo, Go or
    Maven as found at or above `path`; or check the PLC or EPL project at `path`. Says `passed`,
    `failed` or `unknown`, then the errors with their lines, the first cause first."""
    documents = ctx.documents
    start = documents.locate(path or ".").file
    project = projects.choose(documents.path_policy, command, str(start), ctx.config.build)
    verdict = None
    if not command and (project is None or start.is_file()):
        verdict = await reporting(ctx.progress, "building", documents.build(start))
    if verdict:
        result = builds.Build.of(verdict)
    elif project:
        result = await builds.build(ctx.runs, ctx.build_steps(project))
    else:
        what = f"no {projects.KNOWN} is there, so nothing was built. Give `command`"
        return builds.Build(model.BuildStatus.UNKNOWN, problem=what)
    excerpts = await feedback.lines_of(documents, result.diagnostics)
    return dataclasses.replace(result, excerpts=excerpts)


async def _checked(ctx: Context, written: editing.Written) -> model.Edited:
    ctx.logged(written.edited)
    return await reporting(ctx.progress, "checking", feedback.with_feedback(ctx.documents, written))
