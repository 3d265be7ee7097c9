"""What uses a TwinCAT project's names besides its code: its solution, its other files, and the
other PLC projects of the workspace."""

import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import TYPE_CHECKING

from invivo.core.errors import InvivoError
from invivo.domains.plc.formats.st import links
from invivo.domains.plc.formats.st.links import Dependent, Form, Link, Surroundings
from invivo.domains.plc.formats.st.pragmas import links_into
from invivo.domains.plc.formats.st.project_file import Disk, Workspace
from invivo.domains.plc.formats.st.slots import XmlFile
from invivo.domains.plc.formats.tsproj.solution import SUFFIXES, Reader, Solutions
from invivo.formats.xml.tree import XmlError

if TYPE_CHECKING:
    from invivo.domains.plc.formats.twincat import TwinCatFile

_PROJECT = ".plcproj"
# Lists of texts and of pictures, and what a build writes.
_WITHOUT_CODE = ".tcgtlo", ".tctlo", ".tcipo", ".tmc"
_AS_LIBRARY = "library/"


def surroundings(
    own: "TwinCatFile", disk: Disk, words: Sequence[str], workspace: Workspace
) -> Surroundings:
    word, files = links.any_of(words), list(workspace.find((*SUFFIXES, _PROJECT)))
    solutions = Solutions(disk, workspace, files)
    ours = [*_own_links(own, disk, word, workspace), *solutions.links(own.file, word)]
    dependents, names = [], solutions.names_of(own.file)
    for path in (x for x in files if x.suffix.lower() == _PROJECT and not x.samefile(own.file)):
        try:
            other = type(own)(disk, path, disk.read(path) or b"")
        except (XmlError, InvivoError, OSError):
            if solutions.are_together(own.file, path):
                ours.append(Link("it cannot be read", workspace.name(path), 0, "", Form.UNREAD))
            continue
        if solutions.are_together(own.file, path):
            ours += _links_from(other, own, names, workspace)
        if dependent := _as_dependent(other, own, workspace):
            theirs = [*_own_links(other, disk, word, workspace), *solutions.links(path, word)]
            application = "" if dependent.is_sharing_files else dependent.name
            theirs = [each._replace(application=application) for each in theirs]
            dependents.append(dependent._replace(links=theirs))
    generated = list(_generated(own, disk, links.any_of(words[:1]), workspace))
    return Surroundings(ours, dependents, generated)


def _own_links(
    own: "TwinCatFile", disk: Disk, word: re.Pattern[str], workspace: Workspace
) -> Iterator[Link]:
    for path, document in own.documents.items():
        file = XmlFile(path, workspace.name(path), document)
        for each in document.root.all("*/PouCall/Name"):
            yield file.link("task call", each, "", each.text)
        for enum in document.root.all("EnumerationTextList"):
            for each in (x for x in enum.walk() if x.get("n") == "TextID"):
                link = file.link("text list entry", each, "", links.unquoted(each.text))
                yield link._replace(base=enum.get("Name"))
    reader = Reader(disk, workspace)
    for path in (each for each in own.other_files if each.suffix.lower() not in _WITHOUT_CODE):
        if found := reader.with_text(path, word):
            noun = "visualization value" if path.suffix.lower() == ".tcvis" else "setting"
            yield from found.texts(noun, found.document.root)
    for path, why in reader.unread.items():
        yield Link(f"it {why}", workspace.name(path), 0, "", Form.UNREAD)


def _links_from(
    other: "TwinCatFile", own: "TwinCatFile", names: set[str], workspace: Workspace
) -> Iterator[Link]:
    """The variables of `own` that `TcLinkTo` attributes in another project name."""
    for path, document in other.documents.items():
        if path in own.documents or b"TIPC^" not in document.data:
            continue
        file = XmlFile(path, workspace.name(path), document)
        for each in (x for x in document.root.walk() if x.tag == "Declaration"):
            for found in links_into(each.text, names):
                yield file.link("I/O link", each, "", " " * found.start + found.path)


def _as_dependent(
    other: "TwinCatFile", own: "TwinCatFile", workspace: Workspace
) -> Dependent | None:
    name, theirs, ours = workspace.name(other.file), other.project, own.project
    if not other.documents.keys().isdisjoint(own.documents):
        pages = {place: page for page, place in other.places.items()}
        shared = {page: pages[place] for page, place in own.places.items() if place in pages}
        return Dependent(name, theirs, shared, is_sharing_files=True)
    titles = {each.upper() for each in ours.names}
    if not (namespaces := [y for x, y in other.libraries if x.upper() in titles]):
        return None
    # As an application of its own, it sees the library's names unless it declares the same.
    merged = (
        *(each._replace(application=name) for each in theirs.pages),
        *(each._replace(name=_AS_LIBRARY + each.name) for each in ours.pages),
    )
    project = theirs._replace(pages=merged, names=(*ours.names, *filter(None, namespaces)))
    return Dependent(name, project, {each.name: _AS_LIBRARY + each.name for each in ours.pages})


def _generated(
    own: "TwinCatFile", disk: Disk, word: re.Pattern[str], workspace: Workspace
) -> Iterator[str]:
    path = own.file.with_suffix(".tmc")
    with suppress(InvivoError, OSError):
        if word.search((disk.read(path) or b"").decode(errors="ignore")):
            yield workspace.name(path)
