"""Lists what a support library declares."""

import asyncio
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from invivo.core.errors import Code, InvivoError
from invivo.core.shared_services import SharedServices
from invivo.core.text import count, printable
from invivo.documents.path_policy import PathPolicy
from invivo.documents.rows import Row, Rows, page_of, row
from invivo.domains.epl.engine import loading
from invivo.domains.epl.engine.library_index import UNREADABLE, Copy, LibraryIndex
from invivo.domains.epl.formats.fne.model import CORE_NAME, Command, DataType, Library
from invivo.domains.epl.formats.fne.signatures import signature_of
from invivo.domains.epl.formats.fne.static import DynamicError
from invivo.domains.epl.formats.project.core import built_in

_STATIC = "read from its file, with none of its code run; its start may fill in more"


class Libraries:
    """Finds, loads and lists support libraries, for `epl_library`."""

    def __init__(self, shared: SharedServices, path_policy: PathPolicy) -> None:
        self._library_index, self._path_policy = shared.get(LibraryIndex), path_policy

    async def load(self, name: str, seconds: float) -> None:
        file = self._file(name)
        folders = [file.parent, file.parent.parent, *self._library_index.folders()]
        await loading.load(self._library_index, file, folders, seconds)

    async def listing(self, name: str, kind: str, query: str, offset: int) -> Rows:
        _, library, was_loaded = await asyncio.to_thread(self._read, self._file(name))
        every = await asyncio.to_thread(list, _rows(library, self._core(), kind))
        rows = [x for x in every if all(word in str(x).lower() for word in query.lower().split())]
        title = f"{library.name} {library.major}.{library.minor}.{library.build}, {library.guid}"
        sizes = (
            (len(library.commands), "command"),
            (len(library.types), "type"),
            (len(library.constants), "constant"),
        )
        found = count(len(rows), "match", "matches")
        summary = f"{title}: {', '.join(count(*each) for each in sizes)}. {found}"
        return page_of(summary, rows, offset, "" if was_loaded else _STATIC, *library.gaps)

    def _file(self, name: str) -> Path:
        """Finds a library by its name in the library folders, or by its path in the workspace."""
        if found := next(self._library_index.files(name.removesuffix(".fne")), None):
            return found
        if not (file := self._path_policy.real(name)).is_file():
            what = f"there is no library {printable(name)}"
            next_step = "Put its folder in epl.library_dirs of invivo.toml"
            raise InvivoError(Code.NOT_FOUND, what, next_step)
        return file

    def _read(self, file: Path) -> Copy:
        try:
            return self._library_index.read(file)
        except OSError as error:
            raise self._path_policy.failure(error) from None
        except DynamicError as error:
            next_step = "If you trust it, set `load`, which runs its start-up code"
            what = f"{printable(file.name)} is {error}"
            raise InvivoError(Code.UNSUPPORTED, what, next_step) from None
        except UNREADABLE as error:
            what = f"{printable(file.name)} is {error}"
            raise InvivoError(Code.BAD_FILE, what, "Give a .fne file") from None

    def _core(self) -> Library:
        with suppress(InvivoError):
            return self._read(self._file(CORE_NAME)).library
        return built_in()


def _rows(library: Library, core: Library, kind: str) -> Iterator[Row]:
    if kind == "command":
        owners = library.owners()
        for each in (x for x in library.commands if x.is_unusable or not x.is_hidden):
            owner_names = "|".join(x.name for x in owners.get(each.number, ()))
            yield _command(library, core, each, owner_names)
    for constant in library.constants if kind == "constant" else ():
        name = f"#{constant.name} = {constant.value!r}"
        yield row(name, number=str(constant.number), help=constant.help)
    for owner in (x for x in library.types if not x.is_hidden):
        if kind == "type":
            facts = {"number": str(owner.number), "kind": _kind_of(owner)}
            methods = " ".join(library.commands[each].name for each in owner.methods)
            yield row(owner.name, **facts, methods=methods, help=owner.help)
        for event in owner.events if kind == "event" else ():
            name = f"{owner.name}.{signature_of(library, event, core)}"
            yield row(name, number=str(event.number), help=event.help)
        for part in owner.properties or owner.members if kind == "property" else ():
            value, choices = getattr(part, "value", None), getattr(part, "choices", ())
            yield row(
                f"{owner.name}.{part.name}: {library.type_name(part.type, core)}",
                number=str(part.number),
                value="" if value is None else repr(value),
                choices=" ".join(choices),
                access="read-only" if getattr(part, "is_read_only", False) else "",
                help=part.help,
            )


def _kind_of(data_type: DataType) -> str:
    if data_type.is_control:
        return "control"
    return "enumeration" if data_type.is_enumeration else ""


def _command(library: Library, core: Library, command: Command, owner: str) -> Row:
    state = "debug only" if command.is_debug_only else ""
    signature = signature_of(library, command, core)
    return row(
        f"{owner}.{signature}" if owner else signature,
        number=str(command.number),
        english=command.english,
        state="unusable" if command.is_unusable else state,
        help=command.help,
    )
