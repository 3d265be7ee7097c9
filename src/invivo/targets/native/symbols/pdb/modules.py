"""The modules of an image. Each finds its PDB when that is first needed."""

import os
import re
from bisect import bisect_right
from collections.abc import Sequence
from contextlib import suppress
from functools import cached_property

from invivo.core.text import printable
from invivo.formats.binary import DamagedError
from invivo.formats.pdb.database import Pdb
from invivo.formats.pdb.globals import Role
from invivo.formats.windows.decoration import undecorated
from invivo.formats.windows.minidump import LoadedModule
from invivo.formats.windows.pe import PdbLink, Pe
from invivo.targets.api import model
from invivo.targets.api.model import DebugInfo
from invivo.targets.native.symbols.pdb.files import NoPdbError, SymbolFiles
from invivo.targets.native.symbols.pdb.image import Image, Pages, file_name

# A name without a module is looked for in so many, since each may need a large PDB copied.
MAX_SEARCHED = 32

_SYSTEM = re.compile(
    r"(?:^\w:|drive_c)/windows/|/wine/[\w-]+-windows/"
    r"|/(?:vcruntime|msvc[pr]|ucrtbase|api-ms-|libstdc\+\+|libgcc_s|libwinpthread|frida-)[^/]*$"
)
_DEBUG_RUNTIME = re.compile(r"(?:ucrtbase|msvcr\d+)d\.dll")


class Module:
    """A loaded PE module, with its PDB."""

    def __init__(self, loaded: LoadedModule, image: Image, files: SymbolFiles) -> None:
        self.loaded = loaded
        self._image, self._files = image, files
        self.start, self.end = loaded.start, loaded.start + loaded.size
        self.name = printable(file_name(loaded.path))
        self.is_users = not _SYSTEM.search(loaded.path.lower().replace("\\", "/"))
        self._lack = ""

    @cached_property
    def pe(self) -> Pe | None:
        """Its headers and tables do not change, so they are read once."""
        if self.file:
            return self.file
        pages = Pages(self._image.read)
        with suppress(DamagedError):
            return Pe(lambda at, size: pages.read(self.start + at, size))
        return None

    @cached_property
    def file(self) -> Pe | None:
        """Its binary, if it is from a dump that has only a part of it."""
        image, last = self._image, max(self.end - 4096, self.start)
        if image.is_a_process or (image.read(self.start, 1) and image.read(last, 1)):
            return None
        return self._files.binary(self.loaded, [image.local_path(self.loaded.path)], image.folders)

    @cached_property
    def link(self) -> PdbLink | None:
        return self.loaded.pdb or (self.pe.pdb if self.pe else None)

    @cached_property
    def pdb(self) -> Pdb | None:
        if self.link is None and self._has_dwarf:
            remedy = "build it with clang and -gcodeview -Wl,--pdb="
            self._lack = f"{self.name} has DWARF, which is not read in Windows programs: {remedy}"
            return None
        if self.link is None:
            self._lack = f"{self.name} has no PDB: for lines and values, link it with /DEBUG:FULL"
            return None
        image = self._image
        folders = [os.path.dirname(image.local_path(self.loaded.path)), *image.folders]
        try:
            return self._files.pdb(self.link, [image.local_path(self.link.path)], folders)
        except NoPdbError as error:
            remedy = "put this build's PDB beside it, or its folder in debug_dirs"
            self._lack = f"{self.name} has no symbols, because {error}: {remedy}"
            return None

    @property
    def _has_dwarf(self) -> bool:
        """Its sections have names that are too long for their headers, which then have a number."""
        return self.pe is not None and sum(x.name.startswith("/") for x in self.pe.sections) > 2

    def use_pdb(self, pdb: Pdb) -> None:
        """Take this PDB instead of looking for one."""
        self.pdb = pdb

    @property
    def shortcoming(self) -> str:
        if self.pdb is None:
            return self._lack
        return "" if self.pdb.has_types else f"the PDB of {self.name} has only public names"

    def local_path(self, path: str) -> str:
        found = self._image.local_path(path)
        return printable(found) if os.path.isfile(found) else path

    def is_called(self, name: str) -> bool:
        """Match a name. As in other debuggers, `_` can stand for any punctuation in it."""
        own, name = self.name.lower(), name.lower()
        stem = own.rpartition(".")[0]
        return name in (own, stem, re.sub(r"\W", "_", stem))

    def function_name(self, address: int) -> str:
        """The public or exported name of the function there, but not merely the nearest name."""
        offset, pe = address - self.start, self.pe
        entry = pe.function_entry(offset) if pe and pe.pointer_size == 8 else None
        public = self.pdb.public_of(offset) if self.pdb else None
        if self.pdb and public and (entry is None or entry[0] <= (public.value or 0)):
            return undecorated(public.name, self.pdb.pointer_size)
        exports = pe.exports if pe else []
        if index := bisect_right(exports, offset, key=lambda each: each[0]):
            start = exports[index - 1][0]
            # System calls are a few instructions each, and on x86 nothing says where one ends.
            if entry[0] == start if entry else offset - start < 32:
                return next(name for at, name in exports[max(index - 8, 0) :] if at == start)
        return ""

    def address_of(self, function: str) -> int | None:
        """The address of an export, or of a public C function."""
        exports = self.pe.exports if self.pe else []
        if offset := next((at for at, name in exports if name == function), 0):
            return self.start + offset
        if not self.is_users or (pdb := self.pdb) is None:
            return None
        publics = pdb.globals.named(c_symbol(function, pdb.pointer_size))
        values = (each.value for each in publics if each.role is Role.PUBLIC_CODE)
        return next((self.start + each for each in values if each), None)

    def describe(self, may_look: bool) -> model.Module:
        path, identity = printable(self.loaded.path), str(self.link.identity) if self.link else ""
        file = note = ""
        if not may_look and "pdb" not in vars(self):
            state = DebugInfo.UNAVAILABLE
            note = "its PDB is looked for when it is needed" if self.link else "it has no PDB"
        elif self.pdb:
            state = DebugInfo.FULL if self.pdb.has_types else DebugInfo.SYMBOLS
            file = printable(self.pdb.path.name)
        else:
            state = DebugInfo.STRIPPED
            note = self.shortcoming.removeprefix(self.name).strip().partition(": ")[0]
        return model.Module(path, self.start, self.end, state, file, identity, note)


class UnloadedModule(Module):
    """A library that is no longer in memory, so that all is read from its file."""

    @cached_property
    def file(self) -> Pe | None:
        image = self._image
        # A dump has only its name.
        beside = [os.path.dirname(image.local_path(x.path)) for x in image.modules()[:1]]
        folders = [*image.folders, *beside]
        return self._files.binary(self.loaded, [image.local_path(self.loaded.path)], folders)

    @cached_property
    def pe(self) -> Pe | None:
        return self.file


def c_symbol(name: str, pointer_size: int) -> str:
    """What the linker calls a C function or variable."""
    return f"_{name}" if pointer_size == 4 else name


class Modules:
    """The modules of one image as of the last `update`: the program, the user's, then the rest."""

    def __init__(self, image: Image, files: SymbolFiles) -> None:
        self._image, self._files = image, files
        self._listed: Sequence[LoadedModule] = ()
        self.all: list[Module] = []
        self._by_address: list[Module] = []

    def update(self) -> bool:
        """Returns whether anything may have changed."""
        if (listed := self._image.modules()) is self._listed:
            return False
        # A library may have been rebuilt and loaded at its old place, unless it is the same object.
        known = {id(each.loaded): each for each in self.all}
        made = [known.get(id(x)) or Module(x, self._image, self._files) for x in listed]
        self._listed = listed
        self.all = made[:1] + sorted(made[1:], key=lambda x: not x.is_users)
        self._by_address = sorted(made, key=lambda each: each.start)
        return True

    def at(self, address: int) -> Module | None:
        index = bisect_right(self._by_address, address, key=lambda each: each.start) - 1
        if index >= 0 and address < self._by_address[index].end:
            return self._by_address[index]
        return None

    def once_at(self, address: int) -> list[Module]:
        """The libraries that were there before they were unloaded, the last first."""
        spans = (x for x in reversed(self._image.unloaded) if 0 <= address - x.start < x.size)
        return [UnloadedModule(each, self._image, self._files) for each in spans]

    @property
    def has_a_debug_heap(self) -> bool:
        """Whether a debug C runtime is loaded, or is linked into the program."""
        if any(_DEBUG_RUNTIME.fullmatch(each.name.lower()) for each in self.all):
            return True
        pdb = self.all[0].pdb if self.all else None
        return bool(pdb and pdb.globals.named(c_symbol("_free_dbg", pdb.pointer_size)))

    def named(self, name: str) -> list[Module]:
        return [each for each in self.all if each.is_called(name)]

    def searched(self, scope: str = "", first: Module | None = None) -> list[Module]:
        if scope:
            return self.named(scope)
        own = [each for each in self.all if each.is_users][:MAX_SEARCHED]
        return list(dict.fromkeys(filter(None, [first, *self.all[:1], *own])))
