"""One small machine, in each format. Files are saved as on Windows, with a BOM and CRLF."""

from typing import NamedTuple

from invivo.domains.plc.formats.st.pages import DIVIDER
from tests.harness import PROGRAMS

FIXTURES = PROGRAMS / "plc"


class Mixer(NamedTuple):
    """`home` is where the application's own objects are, and `pool` the shared ones."""

    file: str
    home: str
    pool: str

    @property
    def main(self):
        return f"{self.file}#{self.home}Main"

    @property
    def motor(self):
        return f"{self.file}#{self.pool}FB_Motor"


def place(put, source, name):
    put(name, b"\xef\xbb\xbf" + source.read_bytes().replace(b"\r\n", b"\n").replace(b"\n", b"\r\n"))


def export(put):
    place(put, FIXTURES / "codesys.xml", "搅拌 line/export.xml")
    return Mixer("搅拌 line/export.xml", "应用/", "")


def twincat(put):
    for each in (FIXTURES / "twincat").rglob("*.*"):
        place(put, each, f"搅拌 line/{each.relative_to(FIXTURES / 'twincat')}")
    return Mixer("搅拌 line/Mixer.plcproj", "POUs/", "POUs/")


def page(declaration, code=None):
    return f"{declaration}\n" + f"{DIVIDER}\n{code}\n" * (code is not None)
