"""The bytes of a `.e` or `.ec` file to a `Project`. Code stays as bytes until it is asked for."""

import struct
from collections.abc import Iterator
from contextlib import suppress

from invivo.domains.epl.formats.project import model as m
from invivo.domains.epl.formats.project.container import Key, split
from invivo.domains.epl.formats.project.fields import Reader
from invivo.formats.binary import DamagedError

_ENCODINGS = {1: "gbk", 2: "cp1252", 3: "cp950", 4: "cp932"}
_COMPILED_MODULE = 3


def read_project(data: bytes) -> m.Project:
    """Parses a file. Raises `DamagedError` or its subclass `ProtectedError`."""
    sections = split(data)
    contents = {each.key: each.data for each in sections}
    if not {Key.SYSTEM, Key.PROGRAM, Key.RESOURCES} <= contents.keys():
        raise DamagedError("damaged: a section that every project has is missing")
    language, file_kind, target = Reader(contents[Key.SYSTEM]).fields("8xI4xI4xI")
    if language not in _ENCODINGS:
        raise DamagedError(f"in a language that is not known, number {language}")

    def section(key: Key) -> Reader:
        return Reader(contents.get(key, b""), _ENCODINGS[language])

    program, resources = section(Key.PROGRAM), section(Key.RESOURCES)
    last_serial, stamp = program.u32s(2)
    needs = m.Needs(program.ids(), _u16s(program), _u16s(program))
    start = program.at
    libraries = tuple(map(_library, program.texts()))
    flags, _main_method = program.u32s(2)
    if flags & 1:
        program.take(16)
    _icon, _command_line = program.blob(), program.blob()
    settings = program.data[start : program.at]
    assemblies, methods = program.address_table(_assembly), program.address_table(_method)
    variables = program.offset_table(_variable)
    structs, dlls = program.address_table(_struct), program.address_table(_dll)
    forms = resources.address_table(_form)
    stored_forms = resources.data[: resources.at]
    constants = resources.offset_table(_constant)
    return m.Project(
        last_serial=last_serial,
        needs=needs,
        assemblies=assemblies,
        methods=methods,
        globals=variables,
        structs=structs,
        dlls=dlls,
        constants=constants,
        visibility=tuple((item, flags) for item, flags in _rows(section(Key.VISIBILITY), "II")),
        bindings=tuple(m.Binding(*row) for row in _rows(section(Key.EVENTS), "IIiI")),
        packages=_packages(section(Key.PACKAGES), methods),
        encoding=program.encoding,
        is_compiled=file_kind == _COMPILED_MODULE,
        target=target,
        libraries=libraries,
        modules=_modules(section(Key.MODULES)),
        forms=forms,
        deleted=_deleted(section(Key.DELETED)),
        sections=sections,
        kept=m.Kept(stamp, settings, program.rest(), stored_forms, resources.rest()),
    )


def _variable(reader: Reader, item: int, excess: int) -> m.Variable:
    type_code, flags, rank = reader.fields("IHB")
    bounds = reader.u32s(rank) if rank else ()
    name, comment = reader.c_text(), reader.c_text()
    return m.Variable(item, name, type_code, flags, bounds, comment, excess, reader.rest())


def _assembly(reader: Reader, item: int, address: int) -> m.Assembly:
    form, base = reader.u32s(2)
    name, comment, methods = reader.text(), reader.text(), reader.ids()
    variables = reader.offset_table(_variable)
    return m.Assembly(item, name, base, comment, methods, variables, form, address)


def _method(reader: Reader, item: int, address: int) -> m.Method:
    owner, flags, returns = reader.u32s(3)
    name, comment = reader.text(), reader.text()
    variables, parameters = reader.offset_table(_variable), reader.offset_table(_variable)
    body = m.Body(*[reader.blob() for _ in m.Body._fields])
    return m.Method(
        item, name, owner, body, returns, flags, comment, parameters, variables, address
    )


def _struct(reader: Reader, item: int, address: int) -> m.Struct:
    flags, name, comment = reader.u32(), reader.text(), reader.text()
    return m.Struct(item, name, flags, comment, reader.offset_table(_variable), address)


def _dll(reader: Reader, item: int, address: int) -> m.Dll:
    flags, returns = reader.u32s(2)
    name, comment, file, entry = (reader.text() for _ in range(4))
    parameters = reader.offset_table(_variable)
    return m.Dll(item, name, returns, flags, comment, file, entry, parameters, address)


def _constant(reader: Reader, item: int, excess: int) -> m.Constant:
    (flags,), name, comment = reader.fields("H"), reader.c_text(), reader.c_text()
    return m.Constant(item, name, reader.rest(), flags, comment, excess)


def _form(reader: Reader, item: int, _address: int) -> m.Form:
    at, (_, assembly) = reader.at + 4, reader.u32s(2)
    return m.Form(item, reader.text(), assembly, reader.text(), reader.offset_table(_element), at)


def _element(reader: Reader, item: int, _excess: int) -> m.Element:
    (type_code,) = reader.fields("I20x")
    element = m.Element(item, reader.c_text(), type_code, reader.c_text())
    if type_code == m.MENU_TYPE:
        _hot_key, depth, state = reader.u32s(3)
        caption, handler = reader.c_text(), reader.u32()
        return element._replace(
            is_visible=not state & 1,
            is_disabled=bool(state & 2),
            is_checked=bool(state & 4),
            depth=depth,
            caption=caption,
            handlers=((0, handler),) if handler else (),
        )
    *box, parent, children = reader.fields("4x4i4xII")
    reader.u32s(children)
    _cursor, _tag = reader.blob(), reader.c_text()
    state, count = reader.fields("4xI4xI")
    return element._replace(
        parent=parent,
        box=tuple(box),
        is_visible=bool(state & 1),
        is_disabled=bool(state & 2),
        handlers=tuple(reader.fields("iI") for _ in range(count)),
    )


def _library(entry: str) -> m.LibraryUse:
    try:
        file, guid, major, minor, title = entry.split("\r", 4)
        return m.LibraryUse(file, guid, int(major), int(minor), title)
    except ValueError:
        raise DamagedError("damaged: a support library's entry is incomplete") from None


def _modules(reader: Reader) -> tuple[m.Module, ...]:
    found = []
    for _ in range(0 if reader.is_done else reader.u32()):
        version, _size, _filetime = reader.fields("IIQ")
        if version >= 2:
            reader.take(4)
        name, path = reader.text(), reader.text()
        runs = zip([each & m.SERIAL for each in reader.ids()], reader.ids(), strict=False)
        found.append(m.Module(name, path, tuple(range(x, x + n) for x, n in runs)))
    return tuple(found)


def _packages(reader: Reader, methods: tuple[m.Method, ...]) -> tuple[tuple[int, bytes], ...]:
    if not any(reader.data):
        return ()
    return tuple((x.id, name) for x in methods if not reader.is_done and (name := reader.blob()))


def _deleted(reader: Reader) -> tuple[tuple[int, str], ...]:
    """The names of deleted items. The IDE may ignore this section, so a bad one is no error."""
    with suppress(DamagedError):
        _output_path, (count, _size) = reader.blob(), reader.u32s(2)
        ids, _hashes, offsets = (reader.u32s(count) for _ in range(3))
        start, found = reader.at, []
        for item, offset in zip(ids, offsets, strict=True):
            reader.at = start + offset
            found.append((item, reader.c_text()))
        return tuple(found)
    return ()


def _u16s(reader: Reader) -> tuple[int, ...]:
    return tuple(number for (number,) in _rows(Reader(reader.blob()), "H"))


def _rows(reader: Reader, layout: str) -> Iterator[tuple[int, ...]]:
    if len(reader.data) % struct.calcsize(layout):
        raise DamagedError("damaged: a table has a part of an entry")
    return struct.iter_unpack("<" + layout, reader.data)
