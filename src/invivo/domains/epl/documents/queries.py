"""What a method calls, and whether a project's imports match their modules."""

import os
from collections import Counter
from collections.abc import Iterator
from pathlib import Path, PureWindowsPath

from invivo.core.errors import Code, InvivoError
from invivo.core.shared_services import SharedServices
from invivo.core.text import count
from invivo.documents.draft import Draft
from invivo.documents.manager import DocumentManager
from invivo.documents.rows import Row, Rows, page_of, row
from invivo.domains.epl.documents.projects import ProjectCache, parse_version
from invivo.domains.epl.engine.library_index import configured, installed, named
from invivo.domains.epl.formats.fne.signatures import signature_of
from invivo.domains.epl.formats.project import analysis
from invivo.domains.epl.formats.project import model as m
from invivo.domains.epl.formats.project.modules import Comparison, compare
from invivo.domains.epl.formats.project.names import Symbol, name_of
from invivo.domains.epl.formats.project.pages import MODULES, ProjectVersion
from invivo.domains.epl.formats.project.printing import visible

_FINE = "matched", "not_public"
_MAX_MODULE_BYTES = 256 << 20


class ProjectQueries:
    """Answers `epl_calls` and `epl_modules` for one project. Its methods block."""

    def __init__(self, shared: SharedServices, documents: DocumentManager, path: str) -> None:
        self._shared, self._address = shared, documents.locate(path)
        if self._address.file.suffix.lower() not in (".e", ".ec"):
            what = f"{documents.path_policy.name(self._address)} is no project of 易语言"
            raise InvivoError(Code.BAD_ARGUMENTS, what, "Give a .e or .ec file")
        try:
            files = Draft(documents.path_policy)
            self._version = shared.get(ProjectCache).open(files, self._address.file)
        except OSError as error:
            raise documents.path_policy.failure(error) from None

    def calls(self, method: str, offset: int) -> Rows:
        version = self._version
        page, _, part = self._address.page.partition(".")
        wanted = (method or part).upper()
        homes = [x for x in version.assemblies if page in ("", x)]
        methods = ((x, y) for x in homes for y in version.methods_of(version.assemblies[x]))
        found = [(home, each) for home, each in methods if name_of(each).upper() == wanted]
        if len(found) != 1:
            what = f"{len(found)} methods are named `{method or part}` in {self._address}"
            pages = ", ".join([x for x, _ in found] or version.assemblies)
            next_step = f"Give FILE#PAGE and `method`; the pages are {pages}"
            raise InvivoError(Code.BAD_ARGUMENTS if found else Code.NOT_FOUND, what, next_step)
        page, chosen = found[0]
        rows = []
        for number, line in enumerate(version.rows(page) or (), 1):
            uses = analysis.findings(version.names, line).uses if line.method == chosen else ()
            for token, symbol, _, others in (each for each in uses if each.is_call):
                rivals = "; ".join(map(self._described, others))
                if symbol is not None:
                    facts = {"is": self._described(symbol), "hides": rivals}
                elif others:
                    facts = {"ambiguous": rivals}
                else:
                    facts = {"unresolved": "no known item has this name"}
                rows.append(row(f"line {number}: {token.text}", **facts))
        return page_of(f"{count(len(rows), 'call')} in {page}.{name_of(chosen)}", rows, offset)

    def modules(self, module: str, status: str, offset: int) -> Rows:
        rows: list[Row] = []
        summaries = []
        chosen = [x for x in self._version.project.modules if module.lower() in x.name.lower()]
        for each in chosen:
            found = list(self._compared(each))
            counts = Counter(x.status for x in found)
            summaries.append(f"{each.name}: {', '.join(f'{n} {x}' for x, n in counts.items())}")
            for x in found:
                if status in ("all", x.status) or (status == "issues" and x.status not in _FINE):
                    rows.append(row(f"{x.status} {each.name} {x.name}".rstrip(), detail=x.detail))
        return page_of("; ".join(summaries) or "no module is imported", rows, offset)

    def _compared(self, module: m.Module) -> Iterator[Comparison]:
        """Compares an import with its file. Of the author's own path, only the name is used."""
        name = PureWindowsPath(module.path.lstrip("$")).name
        if not (file := next(named(self._folders(module), name), None)):
            yield Comparison("file_missing", "", f"{name} is not in epl.module_dirs")
            return
        try:
            before = os.stat(file)
            if not file.is_file() or before.st_size > _MAX_MODULE_BYTES:
                raise OSError(0, "it is too large, or no file")
            theirs: ProjectVersion = parse_version(Path(name), file.read_bytes())
            has_changed = os.stat(file).st_mtime_ns != before.st_mtime_ns
        except (OSError, InvivoError) as error:
            reason = error.strerror if isinstance(error, OSError) else error.what
            yield Comparison("read_failed", "", f"{reason}")
            return
        if has_changed:
            yield Comparison("source_changed", "", f"{name} changed while it was read")
        elif not module.serials:
            yield Comparison("not_indexed", "", "the project lists no declaration of it")
        else:
            imported = self._version.imports[visible(MODULES + module.name)]
            yield from compare(self._version, imported, theirs)

    def _folders(self, module: m.Module) -> list[Path]:
        near, shared = self._address.file.parent, self._shared
        stated = PureWindowsPath(module.path)
        folders = [near, shared.policy.workspace]
        folders += configured(shared, shared.config.epl.module_dirs)
        if not stated.anchor and ".." not in stated.parts and not module.path.startswith("$"):
            folders.insert(0, near.joinpath(*stated.parts[:-1]))
        return [*folders, *(x.parent / "ecom" for x in installed())]

    def _described(self, symbol: Symbol) -> str:
        version, catalog = self._version, self._version.names.catalog
        if isinstance(symbol, int):
            item = version.names.items[symbol]
            parameters = ", ".join(name_of(each) for each in getattr(item, "parameters", ()))
            return f"{version.page_of(symbol)} {version.names.title(symbol)} ({parameters})"
        library = catalog.found[symbol.library]
        command = catalog.command(symbol.library, symbol.number)
        file = version.project.libraries[symbol.library].file
        if library and command:
            return f"{file}.fne {signature_of(library, command, catalog.libraries[0])}"
        return f"{file}.fne command {symbol.number}, whose signature is not known"
