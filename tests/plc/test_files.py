"""Project files, with no IDE."""

import difflib
import shutil

import pytest

from tests.harness import require, samples
from tests.plc import projects
from tests.plc.contract import *  # noqa: F403
from tests.plc.projects import FIXTURES, page
from tests.source.anchors import pages_of, replace, text_of, tree


@pytest.fixture(params=[projects.export, projects.twincat])
def mixer(request, put):
    require("rg")
    return request.param(put)


def changed_lines(before, after):
    lines = (each.decode().splitlines(keepends=True) for each in (before, after))
    return [each.strip() for each in [*difflib.unified_diff(*lines, n=0)][2:] if each[0] != "@"]


def test_only_the_edited_line_changes(invivo, mixer, tmp_path):
    before = tree(tmp_path)
    replace(invivo, mixer.main, "motor.Halt", "    ;")
    ((old, new),) = [(before[x], y) for x, y in tree(tmp_path).items() if y != before[x]]
    assert changed_lines(old, new) == ["-    motor.Halt();", "+    ;"]


def test_a_ladder_is_listed_kept_and_not_searched(invivo, put, tmp_path):
    require("rg")
    file = projects.export(put).file
    rungs, coil = f"{file}#应用/Rungs", b"<coil localId='3'  negated=\"false\"><position"
    assert "a ladder body that is not shown" in invivo.read(path=rungs).text
    assert "not searched: a ladder body in" in invivo.search(pattern="Lamp").text
    assert "not checked: a ladder body in 应用/Rungs" in invivo.build(path=file).text
    assert "ladder" in invivo.refusal("rename", path=f"{file}#应用/GVL", name="Lamp", to="Light")
    assert "ladder" in invivo.refusal("write", path=rungs, content=page("PROGRAM Rungs", "x;"))
    invivo.write(path=rungs, content="PROGRAM Rungs\nVAR\n    x : BOOL;\nEND_VAR\n")
    assert coil in (tmp_path / file).read_bytes()


def test_text_that_the_format_cannot_hold_is_refused_with_its_line(invivo, put, tmp_path):
    mixer = projects.export(put)
    before = tree(tmp_path)
    broken = text_of(invivo, mixer.main).replace("Speed : INT;", "Speed INT;")
    assert "line 4: " in invivo.refusal("write", path=mixer.main, content=broken)
    assert "U+0001" in invivo.refusal("write", path=mixer.main, content="PROGRAM Main\n'\1';")
    assert tree(tmp_path) == before


def test_beremiz_has_its_own_habits(invivo, put):
    file = put("plc.xml", (FIXTURES / "beremiz.xml").read_bytes())
    assert "title : STRING := 'on';" in text_of(invivo, "plc.xml#blink")
    assert invivo.build().text.startswith("passed: invivo's own check of 2 pages")
    invivo.rename(path="plc.xml#config", name="period", to="ticks")
    invivo.rename(path="plc.xml#blink", name="blink", to="flash")
    expected = (FIXTURES / "beremiz.xml").read_text().replace("period", "ticks")
    assert file.read_text() == expected.replace("blink", "flash")
    assert "only CODESYS" in invivo.refusal("write", path="plc.xml#I", content="INTERFACE I")


def test_twincat_files_follow_their_pages(invivo, put, tmp_path):
    mixer = projects.twincat(put)
    invivo.move(path=mixer.motor, to=f"{mixer.file}#Drives/Big/FB_Motor")
    assert (tmp_path / "搅拌 line/Drives/Big/FB_Motor.TcPOU").exists()
    listed = (tmp_path / mixer.file).read_text()
    assert 'Compile Include="Drives\\Big\\FB_Motor.TcPOU"' in listed
    assert 'Folder Include="Drives\\Big"' in listed
    replace(invivo, mixer.main, "label := ", "label := F_FromALibrary();")
    assert "unchecked, since a library may declare them: F_FromALibrary" in invivo.build().text
    (tmp_path / "搅拌 line/GVLs/GVL.TcGVL").unlink()
    answer = invivo.build().text
    assert answer.startswith("unknown")
    assert "not read: GVLs/GVL.TcGVL, which is missing" in answer
    assert "is not read" in invivo.refusal("rename", path=mixer.main, name="label", to="title")


def test_a_task_that_calls_nothing_fails_the_build(invivo, mixer):
    invivo.remove(path=mixer.main)
    assert "the task MainTask calls `Main`, which is not declared" in invivo.build().text


def test_loose_files_make_one_project(invivo, put):
    block = "FUNCTION_BLOCK 泵\r\nVAR_INPUT 开 : BOOL; END_VAR\r\nEND_FUNCTION_BLOCK\r\n"
    library = put("lib/泵.st", block.encode("gbk"))
    put("main.st", "PROGRAM Main\nVAR p : 泵; END_VAR\np(开 := TRUE);\nEND_PROGRAM\n")
    put("talk.st", "Transcript show: 'not for a PLC'.\n")
    invivo.rename(path="main.st", name="开", to="Run")
    assert library.read_bytes() == block.replace("开", "Run").encode("gbk")
    assert invivo.build().text.startswith("passed: invivo's own check of 2 files")
    assert "main.st:3:3: error" in replace(invivo, "main.st", "TRUE", "p(Go := TRUE);").text


@pytest.mark.parametrize(
    "doctype",
    ['<!ENTITY a "aa"><!ENTITY b "&a;&a;">', '<!ENTITY b SYSTEM "secret.txt">'],
)
def test_entities_are_refused(invivo, put, doctype):
    put("secret.txt", "hidden")
    root = '<project xmlns="http://www.plcopen.org/xml/tc6_0200">&b;</project>'
    put("bad.xml", f"<!DOCTYPE project [{doctype}]>{root}")
    assert invivo.refusal("read", path="bad.xml").startswith("bad_file: bad.xml has a DOCTYPE")


def test_half_a_character_is_damage_in_its_line(invivo, put):
    text = '<project xmlns="http://www.plcopen.org/xml/tc6_0200">\n\ud993 </project>'
    put("bad.xml", text.encode("utf-16", "surrogatepass"))
    assert "damaged XML: not well-formed (invalid token) in line 2" in invivo.refusal(
        "read", path="bad.xml"
    )


def test_other_xml_is_a_plain_file(invivo, put):
    put("pom.xml", "<project/>\n")
    assert text_of(invivo, "pom.xml") == "<project/>\n"


def test_an_agent_does_it_all(session, put, tmp_path):
    mixer, agent = projects.export(put), session(toolsets=frozenset({"source"}))
    before = tree(tmp_path)
    assert pages_of(agent, mixer.file)[:2] == ["FB_Motor", "FB_Motor.Halt"]
    agent.rename(path=mixer.main, name="温度", to="Heat")
    replace(agent, mixer.main, "ELSIF", "ELSE IF motor.Speed < 0 THEN")
    assert "; 1 error" in agent.build(path=mixer.file).text
    agent.undo()
    agent.undo()
    assert tree(tmp_path) == before


@pytest.mark.parametrize("pattern", ["*.plcproj", "PLCopen.xml", "plc.xml", "*.st", "*.EXP"])
@pytest.mark.samples
def test_real_projects_have_no_false_error(session, pattern):
    for folder in {each.parent for each in samples(pattern)}:
        assert not session(workspace=folder).build().text.startswith("failed"), folder


@pytest.mark.parametrize("pattern", ["*.plcproj", "PLCopen.xml", "plc.xml"])
@pytest.mark.samples
def test_real_pages_take_an_edit_and_give_it_back(invivo, tmp_path, pattern):
    for number, file in enumerate(samples(pattern)):
        copy = shutil.copytree(file.parent, tmp_path / str(number))
        before = tree(copy)
        for name in invivo.read(path=copy / file.name).result.entries[::7]:
            page = invivo.read(path=name).result
            first = page.lines[0].anchor
            if "VAR_GLOBAL" not in page.lines[0].text and "ACTION" not in page.lines[0].text:
                added = invivo.edit(path=name, edits=[["before", first, "{attribute 'x'}"]])
                (line,) = added.result.revisions[0].lines
                invivo.edit(path=name, edits=[[line.anchor, line.anchor, ""]])
        assert tree(copy).keys() == before.keys()
        for name, data in tree(copy).items():
            # An empty element that was filled stays a pair of tags.
            lines = changed_lines(before[name], data) if data != before[name] else []
            assert all("interface" in each for each in lines)
