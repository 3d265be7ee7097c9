"""What a program on disk was built from, and what it needs."""

from collections.abc import Collection
from contextlib import closing, suppress
from pathlib import Path

from invivo.formats.binary import DamagedError, File
from invivo.formats.windows.pe import Pe
from invivo.targets.native.symbols.pdb.files import NoPdbError, SymbolFiles
from invivo.targets.native.symbols.pdb.image import file_name, local_path
from invivo.targets.native.symbols.pdb.sources import is_library_file


def sources_of(binary: Path, files: SymbolFiles) -> list[Path]:
    with suppress(OSError, DamagedError, NoPdbError), closing(File(binary)) as file:
        if link := Pe(file.read, is_file=True).pdb:
            named = files.pdb(link, [local_path(link.path)], [str(binary.parent)]).sources
            return [Path(path) for x in named if not is_library_file(x) and (path := local_path(x))]
    return []


def never_loaded(paths: Collection[str]) -> list[str]:
    """What these modules import, and is not among them. An API set has no file of its own."""
    imported = []
    for path in paths:
        with suppress(OSError, DamagedError), closing(File(Path(path))) as file:
            imported += Pe(file.read, is_file=True).imports()
    known = {file_name(each).lower() for each in paths}
    missing = (each for each in dict.fromkeys(imported) if each.lower() not in known)
    return [each for each in missing if not each.lower().startswith(("api-ms-", "ext-ms-"))]
