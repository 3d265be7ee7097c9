"""An installation of the stand-in IDE, and a project for it."""

import contextlib
import json
import uuid
import zlib

import psutil
import pytest

from invivo.core.policy import CodesysOptions
from invivo.domains.plc.formats.st.pages import split
from invivo.domains.plc.formats.twincat import TwinCatFile
from tests.harness import ON_WINDOWS
from tests.plc.projects import FIXTURES, Mixer
from tests.runtimes import python

MIXER = Mixer("搅拌 line/Mixer.project", "应用/", "Drives/")


class Installation:
    def __init__(self, folder, release):
        interpreter = python("2.7")
        self.folder, self.profile = folder / "Common", f"Stand-in {release}"
        self.program = self.folder / "IDE.exe"
        for each in ("Common", "Profiles", "Templates"):
            (folder / each).mkdir(parents=True)
        (folder / "Profiles" / f"{self.profile}.profile").touch()
        (folder / "Templates/Standard.project").write_bytes(project("0000 0001"))
        ide = FIXTURES / "ide/ide.py"
        self.program.write_text(
            f'#!/bin/sh\nLC_ALL=C.UTF-8 exec "{interpreter}" -B "{ide}" "$@" 2>>errors\n'
        )
        self.program.chmod(0o755)

    def options(self, **chosen):
        return CodesysOptions(self.program, self.profile, **chosen)

    def inject(self, faults):
        (self.folder / "faults.part").write_text(json.dumps(faults))
        (self.folder / "faults.part").replace(self.folder / "faults.json")

    def calls(self, start=""):
        log = self.folder / "calls.log"
        lines = log.read_text("utf-8").splitlines() if log.exists() else []
        return [each for each in lines if each.startswith(start)]

    def processes(self):
        found = []
        for each in self.calls("started"):
            with contextlib.suppress(psutil.Error):
                process = psutil.Process(int(each.split()[1]))
                found += [process] * (process.cwd() == str(self.folder))
        return found


@pytest.fixture
def install(tmp_path_factory, put, cleanup):
    """Puts the project in the workspace, too."""
    if ON_WINDOWS:
        pytest.skip("the stand-in IDE is a shell script")
    made = []

    def installed(release="SP21"):
        put(MIXER.file, project())
        made.append(Installation(tmp_path_factory.mktemp("Program Files"), release))
        return made[-1]

    yield installed
    # A server that is still open could start another.
    cleanup.close()
    for each in made:
        # An IDE that is still starting has logged nothing.
        for process in psutil.process_iter(["cwd"]):
            if process.info["cwd"] == str(each.folder):
                with contextlib.suppress(psutil.Error):
                    process.kill()
        errors = each.folder / "errors"
        assert not (errors.exists() and errors.read_text())


class _Disk:
    def read(self, path):
        return path.read_bytes()


def project(controller="10f4 0002"):
    """It has the code of the TwinCAT project."""

    def item(kind, name, *children, **more):
        return {"id": str(uuid.uuid4()), "kind": kind, "name": name, "children": children, **more}

    def coded(kind, name, *children):
        texts = split(pages[name].text)._asdict()
        more = {x: texts[x] for x in ("declaration", "implementation") if texts[x] is not None}
        return item(kind, pages[name].path[-1], *children, **more)

    file = FIXTURES / "twincat/Mixer.plcproj"
    pages = {
        each.name: each for each in TwinCatFile(_Disk(), file, file.read_bytes()).project.pages
    }
    cycle = {"kind_of_task": "Cyclic", "interval": "t#20ms", "interval_unit": "ms", "priority": "1"}
    tasks = item(
        "task_configuration", "任务配置", item("task", "MainTask", calls=["Main"], **cycle)
    )
    own = coded("pou", "POUs/Main"), coded("gvl", "GVLs/GVL"), tasks
    application = item("application", "应用", *own, libraries=["Standard, 3.5.11.0 (System)"])
    parameters = [
        {"id": 7, "name": "Filter", "value": "10"},
        {"id": 9, "name": "Bit0", "channel": "Output"},
    ]
    device = item(
        "device",
        "Device",
        item("", "Plc Logic", application),
        device=controller,
        parameters=parameters,
    )
    motor = coded("pou", "POUs/FB_Motor", coded("method", "POUs/FB_Motor.Halt"))
    return zlib.compress(
        json.dumps(item("project", "", device, item("folder", "Drives", motor))).encode()
    )
