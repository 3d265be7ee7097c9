"""A `Project` to the bytes of its file. One that was only read gives the same bytes again."""

import struct
from collections.abc import Sequence

from invivo.domains.epl.formats.project import container, fields
from invivo.domains.epl.formats.project import model as m
from invivo.domains.epl.formats.project.container import Key
from invivo.domains.epl.formats.project.fields import Writer, blob, u32s


def write_project(project: m.Project) -> bytes:
    records, kept, packages = _Records(project.encoding), project.kept, dict(project.packages)
    commands, *others = project.needs
    program = (
        u32s(project.last_serial, kept.stamp),
        blob(u32s(*commands)),
        *(blob(struct.pack(f"<{len(each)}H", *each)) for each in others),
        kept.settings,
        fields.address_table((x.id, x.address, records.assembly(x)) for x in project.assemblies),
        fields.address_table((x.id, x.address, records.method(x)) for x in project.methods),
        records.variables(project.globals),
        fields.address_table((x.id, x.address, records.struct(x)) for x in project.structs),
        fields.address_table((x.id, x.address, records.dll(x)) for x in project.dlls),
        kept.program_tail,
    )
    constants = [(x.id, x.excess, records.constant(x)) for x in project.constants]
    forms = bytearray(kept.forms)
    for form in project.forms:
        struct.pack_into("<I", forms, form.assembly_at, form.assembly)
    contents = {
        Key.PROGRAM: b"".join(program),
        Key.RESOURCES: bytes(forms) + fields.offset_table(constants) + kept.resources_tail,
        Key.VISIBILITY: b"".join(u32s(*row) for row in project.visibility),
        Key.EVENTS: b"".join(struct.pack("<IIiI", *row) for row in project.bindings),
        Key.PACKAGES: b"".join([blob(packages.get(x.id, b"")) for x in project.methods]),
    }
    return container.join(container.updated(project.sections, contents))


class _Records(Writer):
    def variables(self, variables: Sequence[m.Variable]) -> bytes:
        return fields.offset_table([(x.id, x.excess, self._variable(x)) for x in variables])

    def assembly(self, x: m.Assembly) -> bytes:
        head = u32s(x.form, x.base) + self.text(x.name) + self.text(x.comment)
        return head + blob(u32s(*x.methods)) + self.variables(x.variables)

    def method(self, x: m.Method) -> bytes:
        head = u32s(x.owner, x.flags, x.returns), self.text(x.name), self.text(x.comment)
        variables = self.variables(x.locals), self.variables(x.parameters)
        return b"".join((*head, *variables, *map(blob, x.body)))

    def struct(self, x: m.Struct) -> bytes:
        return u32s(x.flags) + self.text(x.name) + self.text(x.comment) + self.variables(x.members)

    def dll(self, x: m.Dll) -> bytes:
        texts = b"".join(map(self.text, (x.name, x.comment, x.file, x.entry)))
        return u32s(x.flags, x.returns) + texts + self.variables(x.parameters)

    def constant(self, x: m.Constant) -> bytes:
        return struct.pack("<H", x.flags) + self.c_text(x.name) + self.c_text(x.comment) + x.value

    def _variable(self, x: m.Variable) -> bytes:
        head = struct.pack(f"<IHB{len(x.bounds)}I", x.type, x.flags, len(x.bounds), *x.bounds)
        return head + self.c_text(x.name) + self.c_text(x.comment) + x.spare
