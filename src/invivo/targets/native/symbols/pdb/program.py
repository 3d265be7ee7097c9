"""An image's types and globals, as the interpreter asks for them."""

from collections.abc import Iterator
from functools import cache, cached_property
from itertools import chain
from pathlib import Path

from invivo import plugins
from invivo.core.config import Config
from invivo.formats.binary import Read
from invivo.formats.cpp_types import PRIMITIVES, VOID, Type, TypeKind
from invivo.formats.pdb.database import Pdb
from invivo.formats.pdb.globals import Global, Role
from invivo.formats.windows import decoration
from invivo.targets.common.wildcards import split_scope
from invivo.targets.native.symbols.pdb.image import Image
from invivo.targets.native.symbols.pdb.modules import Module, Modules
from invivo.targets.native.symbols.pdb.typed.objects import MisfitError, Object, integer_of, made
from invivo.targets.native.symbols.pdb.typed.rules import Rules

_CONFIGURED, _BESIDE, _EMBEDDED = range(3)
_ANONYMOUS = "`anonymous namespace'::"
_MAX_NATVIS_FILES = 64
_DEAD_LAND, _GUARD_BYTES, _COMPARED_BYTES = b"\xdd", 8, 256
_TLS_SLOTS = {4: 0x2C, 8: 0x58}


class Natvis:
    """The natvis rules of one target, which are loaded as its modules are first used."""

    def __init__(self, config: Config, image: Image) -> None:
        self.rules = Rules()
        self._image = image
        self._configured = list(config.natvis)
        self._seen: set[object] = set()

    def load_for(self, module: Module) -> None:
        while self._configured:
            self._load(self._configured.pop(0), _CONFIGURED)
        if (pdb := module.pdb) is None or pdb.identity in self._seen:
            return
        self._seen.add(pdb.identity)
        for name, data in pdb.natvis():
            self.rules.load_embedded(name, data, _EMBEDDED)
        if path := self._image.local_path(module.loaded.path):
            folders = [Path(path).parent]
            for finder in plugins.load(plugins.NATVIS_FINDERS):
                folders += finder.folders_for(Path(path))
            for folder in filter(Path.is_dir, folders):
                self._load(folder, _BESIDE)

    def _load(self, path: Path, rank: int) -> None:
        found = filter(Path.is_file, sorted(path.glob("*.natvis"))) if path.is_dir() else [path]
        for each in list(found)[:_MAX_NATVIS_FILES]:
            self.rules.load_file(each, rank)


class PdbProgram:
    """The types, globals and memory of an image, for one call. `home` is searched first.

    `block` is the TEB of the thread that is meant, if one is.
    """

    def __init__(
        self,
        modules: Modules,
        natvis: Natvis,
        pointer_size: int,
        read: Read,
        home: Module | None = None,
        block: int = 0,
    ) -> None:
        self._modules, self._natvis, self._read = modules, natvis, read
        self.pointer_size, self._home, self._block = pointer_size, home, block
        self._find_type = cache(self._look_for_type)
        self._classes = cache(self._look_for_classes)
        if home:
            natvis.load_for(home)

    def read(self, address: int, size: int) -> bytes:
        data = self._read(address, size)
        if len(data) < size and (module := self._modules.at(address + len(data))) and module.file:
            offset = address + len(data) - module.start
            section = module.file.section_at(offset)
            # The file has only first values, and addresses from before it was loaded.
            is_moved = module.file.base != module.start and module.file.is_relocated(offset, size)
            if not (section and section.is_writable) and not is_moved:
                data += module.file.read(offset, size - len(data))
        return data

    def find_type(self, name: str) -> Type | None:
        return self._find_type(name)

    def find_global(self, name: str, module: str = "") -> Object | None:
        for each, pdb in self._with_pdbs(module):
            for found in pdb.globals.named(name) or pdb.globals.named(_ANONYMOUS + name):
                if item := self.object_of(each, found):
                    return item
        exporters = self._modules.searched(module, self._home)
        exports = (x.start + at for x in exporters if x.pe for at, y in x.pe.exports if y == name)
        if address := next(exports, None):
            return Object(Type(TypeKind.OPAQUE, f"the type of {name}; cast its address"), address)
        return None

    def completions(self, name: str) -> list[str]:
        found = (x for _, pdb in self._with_pdbs("") for x in pdb.globals.containing(f"::{name}\0"))
        return sorted({each.name for each in found if each.role is Role.VARIABLE})

    def object_of(self, module: Module, found: Global) -> Object | None:
        if (pdb := module.pdb) is None or found.value is None:
            return None
        match found.role:
            case Role.VARIABLE:
                return Object(pdb.types.get(found.type), module.start + found.value)
            case Role.CONSTANT:
                kind = pdb.types.get(found.type)
                bits = made(PRIMITIVES["unsigned __int128"], found.value).data
                return Object(kind, None, bits[: kind.size])
            case Role.THREAD_LOCAL:
                return Object(pdb.types.get(found.type), self._tls(module) + found.value)
            case Role.FUNCTION if function := pdb.function(found):
                return Object(pdb.types.get(function.type), module.start + function.start)
        return None

    def classes_with_vtable(self, address: int) -> list[Type]:
        return self._classes(address)

    def function_at(self, address: int) -> str:
        if (module := self._modules.at(address)) is None:
            return ""
        function = module.pdb.function_at(address - module.start) if module.pdb else None
        return function.name if function else module.function_name(address)

    def is_freed(self, address: int, size: int) -> bool:
        """A debug C runtime fills a freed block, and the guard before it, with one byte."""
        if not size or not self._has_a_debug_heap or self._modules.at(address):
            return False
        length = _GUARD_BYTES + min(size, _COMPARED_BYTES)
        return self._read(address - _GUARD_BYTES, length) == _DEAD_LAND * length

    @cached_property
    def _has_a_debug_heap(self) -> bool:
        return self._modules.has_a_debug_heap

    def _with_pdbs(self, scope: str) -> Iterator[tuple[Module, Pdb]]:
        for module in self._modules.searched(scope, self._home):
            self._natvis.load_for(module)
            if module.pdb:
                yield module, module.pdb

    def _look_for_type(self, text: str) -> Type | None:
        scope, name = split_scope(text)
        for _module, pdb in self._with_pdbs(scope):
            aliases = (x.type for x in pdb.globals.named(name) if x.role is Role.TYPEDEF)
            found = pdb.types.named(name) or next(map(pdb.types.get, aliases), None)
            if found and found.kind is not TypeKind.OPAQUE:
                return found
        return None

    def _look_for_classes(self, address: int) -> list[Type]:
        if (module := self._modules.at(address)) is None or (pdb := module.pdb) is None:
            return []
        self._natvis.load_for(module)
        offset, found = address - module.start, []
        for public in pdb.globals.publics_at(offset):
            # Only the Itanium ABI points into the middle of the symbol.
            if public.value == offset or not public.name.startswith("?"):
                names = decoration.vtable_owners(public.name)
                plain = (pdb.types.named(x) for x in map(decoration.class_name, names) if x)
                unique = map(pdb.types.uniquely_named, names)
                if owner := next(filter(None, chain(plain, unique)), None):
                    found.append(owner)
        return found

    def _tls(self, module: Module) -> int:
        index = module.pe.tls_index() if module.pe else None
        if not self._block or index is None:
            raise MisfitError("thread-local: pass `thread`")
        pointer = VOID.pointer(self.pointer_size)
        slots = integer_of(self, Object(pointer, self._block + _TLS_SLOTS[self.pointer_size]))
        slot = integer_of(self, Object(PRIMITIVES["int"], module.start + index))
        return integer_of(self, Object(pointer, slots + slot * self.pointer_size))
