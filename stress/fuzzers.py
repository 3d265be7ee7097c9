"""Runs one of our parsers under libFuzzer: `python -m stress.fuzzers NAME [libFuzzer's arguments]`.

Any exception fails it, except the one with which that parser refuses its input.
"""

import sys
import tempfile
from contextlib import suppress
from pathlib import Path

import atheris

with atheris.instrument_imports(include=["invivo"]):
    from invivo.core.errors import InvivoError
    from invivo.core.expressions import nodes, parse
    from invivo.domains.epl.documents.projects import parse_version
    from invivo.domains.epl.formats.project import container, editing
    from invivo.domains.epl.formats.project.analysis import findings
    from invivo.domains.epl.formats.project.lexer import TextError
    from invivo.domains.epl.formats.project.writing import write_project
    from invivo.domains.plc.formats.st.analysis import Analysis
    from invivo.domains.plc.formats.st.pages import Page, Project
    from invivo.engines.gdb import mi as machine_interface
    from invivo.engines.gdb.stub import Stub, split_packets
    from invivo.formats import natvis as visualizers
    from invivo.formats.binary import DamagedError, File
    from invivo.formats.windows.minidump import Minidump
    from invivo.formats.xml.tree import XmlError
    from invivo.targets.runtimes.python.expressions import tree_of
    from tests.epl.projects import filled, shop
    from tests.windows.test_pdb import read_everything

FOLDER = tempfile.TemporaryDirectory()
EDITION, SECTIONS = filled(), list(container.split(shop()))


def saved(data):
    (path := Path(FOLDER.name, "input")).write_bytes(data)
    return path


def mi(data):
    reply = machine_interface.decode_reply(data)
    assert reply is None or isinstance(reply.body, dict)


def remote_protocol(data):
    for packet in split_packets(data)[0]:
        assert isinstance(Stub().answer(packet), bytes)


def pdb(data):
    with suppress(DamagedError):
        read_everything(saved(data))


def minidump(data):
    with suppress(DamagedError):
        dump = Minidump(File(saved(data)))
        for each in dump.threads[:8]:
            top = each.registers.get("rsp", 0)
            assert len(dump.read(top, 64)) <= 64
            dump.protection(top)


def natvis(data):
    with suppress(XmlError):
        for rule in visualizers.parse(data, "fuzzed"):
            visualizers.arguments_if_matching(rule.pattern, "std::map<int,Pair<a,b> >::node")
            visualizers.split_template(visualizers.stem(rule.pattern))
            for each in rule.node.walk():
                visualizers.pieces(visualizers.with_modules(each.text))


def expressions(data):
    text = data.decode(errors="replace")
    with suppress(InvivoError):
        nodes.to_data(parse(text).tree)
    with suppress(InvivoError):
        tree_of(text)


def structured_text(data):
    page = Page("main.st", data.decode(errors="replace"))
    found = Analysis(Project((page,), ())).findings(page)
    assert all(0 <= each.offset <= len(page.text) for each in found.problems)


def epl_file(data):
    """The first byte picks a section for the rest, or a checksum would refuse almost all."""
    sections, at = SECTIONS[:], int.from_bytes(data[:1]) % (len(SECTIONS) + 1)
    if at < len(sections):
        sections[at] = sections[at]._replace(data=data[1:])
    whole = container.join(sections) if at < len(sections) else data[1:]
    with suppress(InvivoError):
        version = parse_version(Path("fuzzed.e"), whole)
        for page in version.pages:
            for row in version.rows(page):
                findings(version.names, row)
        write_project(version.project)


def epl_text(data):
    with suppress(InvivoError, TextError):
        changed = editing.write_page(EDITION, "收银", data.decode(errors="replace").split("\n"))
        parse_version(Path("fuzzed.e"), write_project(changed.project))


atheris.Setup([sys.argv[0], *sys.argv[2:]], globals()[sys.argv[1]])
atheris.Fuzz()
