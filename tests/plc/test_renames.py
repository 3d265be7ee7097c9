"""A rename reaches every use, or is refused with the places that it cannot reach."""

import re

import pytest

from tests.harness import require
from tests.plc.solutions import export, ladder, plc, pou, variables
from tests.source.anchors import replace, text_of, tree

GATE = "Yard/Gate/Gate.plcproj"
PAGES = {
    "ST_Ends": "TYPE ST_Ends : STRUCT closed : BOOL; END_STRUCT END_TYPE",
    "FB_Door": "FUNCTION_BLOCK FB_Door\nVAR_INPUT go : BOOL; END_VAR\n"
    "VAR jam AT %I* : BOOL; ends AT %I* : ST_Ends; delay : TON; END_VAR|go := NOT jam;",
    "FB_Door.Open": "METHOD Open\nVAR_INPUT fast : BOOL; END_VAR VAR n : INT; END_VAR|n := 1;",
    "IO": "VAR_GLOBAL horn AT %Q* : BOOL; doors : ARRAY[1..2] OF FB_Door; END_VAR",
    "Cycle": "PROGRAM Cycle\nVAR front : FB_Door; END_VAR|IO.horn := front.go; IO.doors[1].Open();",
}
SOLUTION = """<TcSmProject>
<DataTypes><DataType><Name>ST_Ends</Name><SubItem><Name>closed</Name></SubItem></DataType>
</DataTypes>
<Project><Plc>
<Project Name="Gate" PrjFilePath="gate\\Gate.plcproj" AmsPort="851"><Instance>
  <Name>Gate Instance</Name>
  <Vars><Name>Fast Inputs</Name>
    <Var><Name>Cycle.front.ends</Name><Type>ST_Ends</Type><SubVar><Name>closed</Name></SubVar></Var>
    <Var><Name><![CDATA[IO.doors[2].jam]]></Name><Type>BOOL</Type></Var>
  </Vars>
  <InitSymbols><InitSymbol><Name>Cycle.front.jam</Name></InitSymbol></InitSymbols>
  <UnrestoredVarLinks><OwnerA Name="OutputSrc" Prefix="TIPC^Gate^Gate Instance">
    <OwnerB Name="TIID^Bus^Spare"><Link VarA="IO.horn" VarB="Channel 1^Output"/></OwnerB>
  </OwnerA></UnrestoredVarLinks>
</Instance></Project>
</Plc></Project>
<Mappings>
<OwnerA Name="TIPC^Gate^Gate Instance"><OwnerB Name="TIID^Bus^Inputs">
  <Link VarA = 'Fast Inputs^CYCLE.Front.JAM' VarB="A &#38; B^Input"/>
  <Link VarA="Fast Inputs^Cycle.front.ends^closed" VarB="Channel 2^Input"/>
  <Link VarA="Inputs^IO.doors[2].jam" VarB="Channel 3^Input"/>
  <Link VarA="Fast Inputs^IO.doors^IO.doors[1]^jam" VarB="Channel 4^Input"/>
</OwnerB></OwnerA>
</Mappings>
</TcSmProject>
"""
AXIS = """<TcSmItem><Mappings><OwnerA><OwnerB Name="TIPC^Gate^Gate Instance">
<Link VarA="Drive^Enable" VarB="Fast Outputs^IO.horn"/>
</OwnerB></OwnerA></Mappings></TcSmItem>
"""
TASK = '<TcPlcObject><Task Name="Fast"><PouCall><Name>Cycle</Name></PouCall></Task></TcPlcObject>'


@pytest.fixture
def gate(put):
    def made(also=(), libraries=("Tc2_Standard",), **pages):
        put("Yard/Yard.tsproj", SOLUTION)
        put("Yard/_Config/NC/Axis.xti", AXIS)
        put("Yard/Gate/Fast.TcTTO", TASK)
        named = {name.replace("__", "."): text for name, text in pages.items()}
        return plc(put, GATE, PAGES | named, ("Fast.TcTTO", *also), libraries)

    return made


@pytest.fixture
def everywhere(invivo, tmp_path):
    """Renames, and asserts that only this word changed, in every place but those marked `keep`."""

    def renamed(path, name, to="fresh", keep=(), call=None):
        before, word = tree(tmp_path), re.compile(rf"\b{name}\b", re.IGNORECASE)
        answer = call() if call else invivo.rename(path=path, name=name, to=to)

        def expected(text):
            for at, each in enumerate(keep):
                text = text.replace(each, f"\0{at}\0")
            text = word.sub(to, text)
            return re.sub("\0(\\d+)\0", lambda x: keep[int(x[1])], text)

        def texts(files):
            return {str(x): y.decode() for x, y in files.items() if isinstance(y, bytes)}

        wanted = {expected(x): expected(y) for x, y in texts(before).items()}
        assert texts(tree(tmp_path)) == wanted
        invivo.undo()
        assert tree(tmp_path) == before
        return answer.text

    return renamed


@pytest.fixture
def refused(invivo, tmp_path):
    def refusal(path, name, to="fresh"):
        before = tree(tmp_path)
        answer = invivo.refusal("rename", path=path, name=name, to=to)
        assert tree(tmp_path) == before
        return answer

    return refusal


@pytest.mark.parametrize(
    ("page", "name"),
    [
        ("Cycle", "Cycle"),
        ("Cycle", "IO"),
        ("Cycle", "front"),
        ("IO", "doors"),
        ("IO", "horn"),
        ("FB_Door", "jam"),
        ("FB_Door", "ends"),
        ("ST_Ends", "closed"),
        ("ST_Ends", "ST_Ends"),
    ],
)
def test_each_segment_of_a_link_follows(gate, everywhere, page, name):
    assert "in Yard/Yard.tsproj" in everywhere(f"{gate()}#{page}", name)


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "cp1252"])
def test_a_solution_keeps_its_encoding(invivo, gate, put, encoding):
    gate()
    text = SOLUTION.replace("Spare", "Größe").replace("\n", "\r\n")
    file = put("Yard/Yard.tsproj", text.encode(encoding))
    invivo.rename(path=f"{GATE}#IO", name="horn", to="siren")
    assert file.read_bytes() == text.replace("horn", "siren").encode(encoding)


def test_a_project_in_a_file_of_its_own_is_found(gate, put, everywhere):
    gate()
    put("Yard/Yard.tsproj", '<TcSmProject><Plc><Project File="Gate.xti"/></Plc></TcSmProject>')
    put(
        "Yard/_Config/PLC/Gate.xti",
        '<TcSmItem><Project Name="__FILENAME__" PrjFilePath="..\\..\\Gate\\Gate.plcproj"/>'
        '<Mappings><OwnerA Name="Gate Instance"><OwnerB Name="TIID^Bus^Out">'
        '<Link VarA="Fast Outputs^IO.horn" VarB="Channel 1^IO.horn"/>'
        "</OwnerB></OwnerA></Mappings></TcSmItem>",
    )
    put("Yard/Gate/Gate.tmc", "<Name>IO.horn</Name>")
    answer = everywhere(f"{GATE}#IO", "horn", keep=("Channel 1^IO.horn", "<Name>IO.horn</Name>"))
    assert "1 I/O link in Yard/_Config/PLC/Gate.xti" in answer
    assert "Gate.tmc is generated" in answer


def test_the_links_of_other_projects_stay(invivo, gate, put, tmp_path):
    gate()
    link = '<OwnerA Name="TIPC^Twin^Twin Instance"><OwnerB Name="TIPC^Gate^Gate Instance">'
    link += '<Link VarA="Slow Inputs^IO.horn" VarB="Fast Outputs^IO.horn"/></OwnerB></OwnerA>'
    file = put("Yard/Yard.tsproj", SOLUTION.replace("<Mappings>", f"<Mappings>{link}"))
    pragma = "{attribute 'TcLinkTo' := 'TIPC^Gate^Gate Instance^Fast Outputs^IO.horn'}"
    plc(put, "Yard/Twin/Twin.plcproj", {"IO": f"VAR_GLOBAL {pragma} horn AT %I* : BOOL; END_VAR"})
    copy = put("Copy/Yard.tsproj", SOLUTION)
    plc(put, "Copy/Gate/Gate.plcproj", PAGES)
    invivo.rename(path=f"{GATE}#IO", name="horn", to="siren")
    assert 'VarA="Slow Inputs^IO.horn" VarB="Fast Outputs^IO.siren"' in file.read_text()
    assert "Outputs^IO.siren'} horn AT" in (tmp_path / "Yard/Twin/IO.TcGVL").read_text()
    assert copy.read_text() == SOLUTION


def test_a_move_and_a_new_header_are_renames(invivo, gate, everywhere):
    gate(Half="FUNCTION Half : INT|Half := 1;", User="PROGRAM User|Half();")
    everywhere("", "IO", call=lambda: invivo.move(path=f"{GATE}#IO", to=f"{GATE}#fresh"))
    everywhere("", "Cycle", call=lambda: replace(invivo, f"{GATE}#Cycle", "PROG", "PROGRAM fresh"))
    for result in ("Half", "fresh"):
        arguments = {"path": f"{GATE}#Half", "content": f"FUNCTION fresh : INT\n{result} := 1;"}
        everywhere("", "Half", call=lambda arguments=arguments: invivo.write(**arguments))


def test_a_member_moves_only_where_its_users_find_it(invivo, gate):
    door = PAGES["FB_Door"].replace("FB_Door", "FB_Door EXTENDS FB_Part")
    gate(FB_Door=door, FB_Part="FUNCTION_BLOCK FB_Part|;")
    answer = invivo.refusal("move", path=f"{GATE}#FB_Door.Open", to=f"{GATE}#Cycle.Open")
    assert "nothing was moved: Cycle:4" in answer
    invivo.move(path=f"{GATE}#FB_Door.Open", to=f"{GATE}#FB_Part.Lift")
    assert "doors[1].Lift()" in text_of(invivo, f"{GATE}#Cycle")


def test_a_solution_that_is_not_read_protects_what_can_be_linked(invivo, gate, put, refused):
    gate()
    put("Yard/Yard.tsproj", SOLUTION.replace("</Mappings>", "<delay>"))
    assert "Yard/Yard.tsproj (it is damaged XML" in refused(f"{GATE}#Cycle", "front")
    assert "1 place" in invivo.rename(path=f"{GATE}#FB_Door", name="delay", to="wait").text


def test_a_solution_outside_the_workspace_is_named(session, gate, tmp_path):
    gate()
    inside = session(workspace=tmp_path / "Yard/Gate")
    answer = inside.refusal("rename", path="Gate.plcproj#IO", name="horn", to="siren")
    assert "../Yard.tsproj (it is outside the workspace)" in answer
    assert "3 places" in inside.rename(path="Gate.plcproj#FB_Door", name="go", to="run").text


@pytest.mark.parametrize(
    "user",
    [
        "VAR {attribute 'TcLinkTo' := '.go := TIID^A;\n .jam := TIID^B'} d : FB_Door; END_VAR|",
        "VAR {attribute 'TcLinkTo' := '[1].jam := TIIB[T]^A'} d : ARRAY[1..1] OF FB_Door; END_VAR|",
        "VAR {attribute 'TcLinkTo' := 'TIPC^Gate^Gate Instance^Fast Inputs^Cycle.front.jam'}"
        " b AT %Q* : BOOL; END_VAR|",
        "VAR {attribute 'pytmc' := 'pv: D\n jam.io: i'} d : FB_Door; END_VAR|",
        "|{IF defined (variable: Cycle.front.jam)} ; {END_IF}",
        "VAR p : POINTER TO FB_Door; r : REFERENCE TO FB_Door; END_VAR|p^.jam := r.JAM; p[0].jam;",
        "VAR d : ARRAY[1..2] OF FB_Door := [2((jam := TRUE))]; END_VAR|",
        "VAR b : BOOL; END_VAR|b := __POOL.Cycle.front.jam OR Gate.Cycle.front.jam;",
        "EXTENDS FB_Door|THIS^.jam := SUPER^.jam OR jam;",
    ],
)
def test_a_use_is_followed_in_any_form(gate, everywhere, user):
    everywhere(f"{gate(FB_User=f'FUNCTION_BLOCK FB_User {user}')}#FB_Door", "jam")


@pytest.mark.parametrize(
    ("user", "why"),
    [
        ("EXTNDS FB_Door|jam := TRUE;", "FB_User:3 (syntax error at FB_User:1)"),
        ("|Cycle.front.jam = TRUE;", "FB_User:3 (syntax error at FB_User:3)"),
        ("VAR d FB_Door; END_VAR|d.jam := TRUE;", "FB_User:3"),
        ("|(* Cycle.front.go;\nIO.doors[1].jam := TRUE;", "never closed"),
        ("|Show((jam := TRUE));", "FB_User:3 (the type"),
        ("VAR box : LibBox; END_VAR|box.item.jam := TRUE;", "FB_User:3 (the type"),
        ("VAR p, q : POINTER TO FB_Door; END_VAR|SEL(TRUE, p, q)^.jam := TRUE;", "FB_User:3"),
        (f"EXTENDS FB_Door|{ladder('THIS^.jam')}", "function block diagram in FB_User"),
        (f"|{ladder('NOT IO.doors[IO.doors[1].n].JAM')}", "function block diagram in FB_User"),
    ],
)
def test_a_use_that_cannot_be_changed_is_named(gate, refused, user, why):
    gate(FB_User=f"FUNCTION_BLOCK FB_User {user}")
    assert why in refused(f"{GATE}#FB_Door", "jam")


@pytest.mark.parametrize(
    "user",
    [
        "VAR jam : BOOL; END_VAR|jam := TRUE;",
        "VAR jam : BOOL; END_VAR|jam = TRUE;",
        "? VAR jam : BOOL; END_VAR|jam := TRUE;",
        "VAR m : LibMotor := (jam := TRUE); END_VAR|m(jam := m.jam); F_Lib(jam := LibList.jam);",
        "EXTENDS LibMotor|THIS^.jam := jam;",
        "VAR {attribute 'TcLinkTo' := '.part.jam := TIIB[jam]^jam'} m : LibMotor; END_VAR|",
        "VAR s : STRING := 'front.jam'; END_VAR|// Cycle.front.jam",
        f"VAR jam : BOOL; END_VAR|{ladder('jam')}",
    ],
)
def test_a_namesake_is_left_and_blocks_nothing(invivo, gate, tmp_path, user):
    gate(FB_User=f"FUNCTION_BLOCK FB_User {user}")
    before = (tmp_path / "Yard/Gate/FB_User.TcPOU").read_bytes()
    assert "I/O links" in invivo.rename(path=f"{GATE}#FB_Door", name="jam", to="stuck").text
    assert (tmp_path / "Yard/Gate/FB_User.TcPOU").read_bytes() == before


def test_a_configured_path_follows_with_its_pragma(gate, everywhere):
    linked = "{attribute 'TcLinkTo' := '.closed := TIID^A'} Cycle.front.ends AT %I* : ST_Ends;"
    gate(Wiring=f"VAR_CONFIG {linked} END_VAR")
    everywhere(f"{GATE}#ST_Ends", "closed")
    everywhere(f"{GATE}#ST_Ends", "ST_Ends")
    everywhere(f"{GATE}#FB_Door", "ends")


def test_a_pin_of_a_box_is_a_use(gate, refused, everywhere):
    gate(Rungs=f"PROGRAM Rungs|{ladder('Cycle.front', pins=['go'])}")
    assert "in Rungs" in refused(f"{GATE}#FB_Door", "go")
    everywhere(f"{GATE}#ST_Ends", "closed", keep=('"closed"',))


def test_an_override_in_a_page_that_does_not_parse_is_named(gate, refused):
    gate(FB_Wide="FUNCTION_BLOCK FB_Wide EXTNDS FB_Door|;", FB_Wide__Open="METHOD Open|;")
    assert "FB_Wide.Open:1 (syntax error at FB_Wide:1)" in refused(f"{GATE}#Cycle", "Open")


def test_a_file_that_is_not_read_blocks_all_but_locals(invivo, gate, refused):
    gate(also=["Lost.TcPOU"])
    assert "Lost.TcPOU, which is missing" in refused(f"{GATE}#FB_Door", "jam")
    assert "2 places" in invivo.rename(path=f"{GATE}#FB_Door.Open", name="n", to="k").text


def test_a_visualization_follows_where_it_is_sure(gate, put, everywhere, refused):
    gate(also=["Panel.TcVIS"])
    values = '"Cycle.front.go AND NOT Cycle.front.jam"', '"horn"', '"shown.ends.closed"'
    put(
        "Yard/Gate/Panel.TcVIS", "<o>" + "".join(f'\n<v n="Value">{x}</v>' for x in values) + "</o>"
    )
    put("Scope/Run.tcscopex", "<a><SymbolName>Cycle.front.jam</SymbolName></a>")
    answer = everywhere(f"{GATE}#FB_Door", "jam")
    assert "1 visualization value in Yard/Gate/Panel.TcVIS" in answer
    assert "Panel.TcVIS:3" in refused(f"{GATE}#IO", "horn")
    assert "Panel.TcVIS:4" in refused(f"{GATE}#ST_Ends", "closed")


def test_other_projects_that_use_a_page_are_named(invivo, gate, put, refused):
    gate()
    user = {"Test": "PROGRAM Test VAR d : Gate.FB_Door; jam : BOOL; END_VAR|d(go := jam);"}
    plc(put, "Tests/Tests.plcproj", user, libraries=["Gate"])
    sharer = {"Lamp": "PROGRAM Lamp VAR e : ST_Ends; END_VAR|e.closed := TRUE;"}
    plc(put, "Yard/Lamp/Lamp.plcproj", sharer, also=["..\\Gate\\ST_Ends.TcDUT"])
    assert "Test:3 in Tests/Tests.plcproj" in refused(f"{GATE}#FB_Door", "go")
    assert "Test:1 in Tests/Tests.plcproj" in refused(f"{GATE}#FB_Door", "FB_Door")
    assert "Lamp:3 in Yard/Lamp/Lamp.plcproj" in refused(f"{GATE}#ST_Ends", "closed")
    assert "2 places" in invivo.rename(path=f"{GATE}#FB_Door", name="jam", to="stuck").text


START = "METHOD FB_init : BOOL VAR_INPUT bInitRetains, bInCopyCode : BOOL; width : INT; END_VAR|;"


@pytest.mark.parametrize(
    ("page", "name"),
    [
        ("FB_Door.FB_init", "FB_init"),
        ("FB_Door.FB_init", "binitretains"),
        ("FB_Door.FB_init", "bInCopyCode"),
        ("FB_Door.FB_exit", "bInCopyCode"),
        ("FB_Door.FB_reinit", "FB_reinit"),
        ("CheckBounds", "CheckBounds"),
        ("CheckBounds", "lower"),
        ("FB_Sink.Log", "Log"),
        ("FB_Sink.Log", "text"),
        ("FB_Door.Open", "Open"),
    ],
)
def test_a_prescribed_name_stays(gate, refused, page, name):
    gate(
        FB_Door__FB_init=START,
        FB_Door__FB_exit="METHOD FB_exit VAR_INPUT bInCopyCode : BOOL; END_VAR|;",
        FB_Door__FB_reinit="METHOD FB_reinit|;",
        CheckBounds="FUNCTION CheckBounds : DINT VAR_INPUT index, lower, upper : DINT; END_VAR|;",
        FB_Sink="FUNCTION_BLOCK FB_Sink EXTENDS Lib.Logger|;",
        FB_Sink__Log="METHOD Log VAR_INPUT text : STRING; END_VAR|;",
        FB_Lid="FUNCTION_BLOCK FB_Lid EXTENDS FB_Door IMPLEMENTS I_LibCover|;",
    )
    assert "prescribed by" in refused(f"{GATE}#{page}", name)


def test_what_only_looks_prescribed_is_renamed(invivo, gate, everywhere):
    gate(
        FB_Door__FB_init=START,
        FB_Sink="FUNCTION_BLOCK FB_Sink EXTENDS Logger VAR d : FB_Door(width := 2); END_VAR|;",
        FB_Sink__Tidy="METHOD PRIVATE Tidy|;",
    )
    everywhere(f"{GATE}#FB_Door.FB_init", "width")
    everywhere(f"{GATE}#FB_Sink.Tidy", "Tidy")
    start = f"{GATE}#FB_Door.FB_init"
    assert "prescribed" in invivo.refusal("move", path=start, to=f"{GATE}#FB_Door.Start")
    assert "prescribed" in invivo.refusal("write", path=start, content="METHOD Start\n;")


@pytest.mark.parametrize(
    ("page", "name", "to", "why"),
    [
        ("FB_Door.Open", "Open", "FB_exit", "calls by itself"),
        ("FB_Door.Open", "Open", "Shut", "FB_Wide.Shut is declared"),
        ("FB_Door", "delay", "span", "FB_Wide.span is declared"),
        ("ST_Ends", "ST_Ends", "CTU", "the standard declares"),
        ("FB_Door", "jam", "adr", "operator"),
        ("FB_Door", "jam", "a__b", "two underscores"),
        ("FB_Wide", "span", "HORN", "in FB_Wide could mean something else"),
        ("IO", "horn", "span", "already|something else"),
        ("Cycle", "IO", "FB_Door", "already declared|a page has"),
    ],
)
def test_a_new_name_that_clashes_is_refused(gate, refused, page, name, to, why):
    wide = f"FUNCTION_BLOCK FB_Wide EXTENDS FB_Door VAR span : INT; END_VAR|{ladder('horn')}"
    if page == "IO":
        wide = (
            "FUNCTION_BLOCK FB_Wide VAR span : INT; END_VAR|{IF defined (variable: horn)}{END_IF}"
        )
    gate(FB_Wide=wide, FB_Wide__Shut="METHOD Shut|;")
    assert re.search(why, refused(f"{GATE}#{page}", name, to))


def test_only_the_case_of_a_name_can_change(gate, everywhere):
    assert "still in" not in everywhere(f"{gate()}#IO", "horn", "Horn")


def test_the_old_name_is_counted_in_any_case(invivo, gate, put):
    require("rg")
    put("panel.json", '{"symbol": "PLC1.IO.HORN"}')
    assert "still in 1 line" in invivo.rename(path=f"{gate()}#IO", name="horn", to="siren").text


PUMP = pou("Pump", "functionBlock", variables("inputVars", dry="BOOL"))
PLANT = pou("Plant", "program", variables("localVars", pump="Pump"))
RESOURCE = (
    '<task name="Plant" single="alarm"><pouInstance name="first" typeName="Plant"/></task>'
    + variables('globalVars name="Site"', alarm="BOOL", spare="Pump")
)
CONFIGURATION = """<configVars>
<configVariable instancePathAndName="App.first.pump.dry"><type><BOOL/></type></configVariable>
</configVars><accessVars>
<accessVariable alias="a" instancePathAndName="Device.App.first.pump">
<type><derived name="Pump"/></type></accessVariable>
</accessVars><addData><data name="Device"><Device><Parameter><Name>dry</Name>
<Mapping><Element name="BIT0">App.Site.spare.dry</Element><Element>DI_1</Element></Mapping>
</Parameter></Device></data>
<data name="trace"><Trace><Signal>App.Site.alarm</Signal></Trace></data></addData>"""


@pytest.mark.parametrize(
    ("page", "name", "keep"),
    [
        ("Pump", "dry", ["<Name>dry"]),
        ("Plant", "Plant", ['<task name="Plant"']),
        ("App/Site", "alarm", []),
        ("App/Site", "spare", []),
        ("Plant", "pump", ['"Pump"']),
        ("Pump", "Pump", ['"pump"', ".pump"]),
    ],
)
def test_the_configuration_of_an_export_follows(invivo, put, everywhere, page, name, keep):
    put("plc.xml", export(PUMP + PLANT, RESOURCE, CONFIGURATION))
    arguments = {"path": f"plc.xml#{page}", "name": name, "to": "fresh"}
    line = {"line": 3} if name == "pump" else {}
    everywhere("", name, keep=keep, call=lambda: invivo.rename(**arguments, **line))


def test_a_mapping_that_declares_a_name_keeps_it(put, refused):
    put("plc.xml", export(PUMP + PLANT, RESOURCE, CONFIGURATION))
    assert "(I/O mapping) could mean something else" in refused("plc.xml#App/Site", "alarm", "DI_1")


@pytest.mark.parametrize(
    "body",
    [
        "<IL><xhtml>CAL p(dry := TRUE)</xhtml></IL>",
        '<FBD><block typeName="Pump" instanceName="p"><inputVariables>'
        '<variable formalParameter="DRY"/></inputVariables></block></FBD>',
        "<SFC><transition><inline><ST><xhtml>p.dry</xhtml></ST></inline></transition></SFC>",
        "<ST><xhtml>;</xhtml></ST></body><body><ST><xhtml>p.dry := TRUE;</xhtml></ST>",
    ],
)
def test_each_kind_of_body_is_looked_into(put, refused, body):
    put("plc.xml", export(PUMP + pou("User", "program", variables("localVars", p="Pump"), body)))
    assert "cannot follow `dry` to 1 place" in refused("plc.xml#Pump", "dry")


def test_an_external_needs_its_global(put, refused, everywhere):
    users = "".join(pou(x, "program", variables("externalVars", level="INT")) for x in ("A", "B"))
    put("plc.xml", export(users))
    assert re.search(r"A:3 \(VAR_EXTERNAL.*B:3 \(VAR_EXTERNAL", refused("plc.xml#A", "level"))
    put("plc.xml", export(users, variables("globalVars", level="INT")))
    everywhere("plc.xml#A", "level")


def test_what_an_extension_of_beremiz_names_is_kept(put, refused):
    put("plc.xml", export(pou("A", "program", variables("localVars", level="HMI_INT"))))
    put("panel@svghmi/svghmi.svg", '<svg><g label="HMI:Display@/LEVEL"/></svg>')
    assert "panel@svghmi/svghmi.svg" in refused("plc.xml#A", "level")


LOOSE = """NAMESPACE Parts
TYPE Count : INT; END_TYPE
FUNCTION Scale : INT VAR_INPUT raw : INT; END_VAR Scale := raw; END_FUNCTION
END_NAMESPACE
PROGRAM Line VAR_INPUT eye : BOOL; END_VAR VAR n : Count; r : BOOL; END_VAR
n := Parts.Scale(raw := Count#5); eye R= r;
END_PROGRAM
CONFIGURATION Works
RESOURCE Cpu ON Model
TASK Line (PRIORITY := 1);
PROGRAM left WITH Line : Line (eye := TRUE);
END_RESOURCE
VAR_ACCESS eye : Cpu.left.eye : BOOL READ_ONLY; END_VAR
VAR_CONFIG Cpu.left.n : Count := 1; Works.Cpu.left.eye AT %IX0.0 : BOOL; END_VAR
END_CONFIGURATION
"""


@pytest.mark.parametrize(
    ("name", "keep"),
    [
        ("Scale", []),
        ("raw", []),
        ("Count", []),
        ("left", []),
        ("r", ["R="]),
        ("eye", ["VAR_ACCESS eye"]),
        ("Line", ["TASK Line", "WITH Line"]),
    ],
)
def test_loose_files_follow_namespaces_and_paths(put, everywhere, name, keep):
    put("works.st", LOOSE)
    everywhere("works.st", name, keep=keep)


@pytest.mark.parametrize(
    ("file", "text"),
    [
        ("a.st", "FUNCTON_BLOCK A\nVAR x : INT; END_VAR\nx := Scale(1);\nEND_FUNCTION_BLOCK"),
        ("a.st", "PROGRAM A\nVAR x : INT; END_VAR\nLD x Scale\nST x\nEND_PROGRAM"),
        ("a.st", "// Only statements.\n\nx := Scale(1);\n"),
        ("a.il", "\nLD 1\nScale\n"),
    ],
)
def test_a_loose_file_that_is_not_understood_is_named(put, refused, file, text):
    put("works.st", LOOSE)
    put(file, text)
    assert f"{file}:3" in refused("works.st", "Scale")


def test_a_value_of_two_enums_is_not_guessed(put, refused):
    types = "TYPE A : (Idle, Run); END_TYPE\nTYPE B : (Off, Idle); END_TYPE\n"
    put("a.st", types)
    put("b.st", "PROGRAM P VAR b : B; END_VAR\nIF Idle = b THEN ; END_IF\nEND_PROGRAM")
    assert "b.st:2 (several enums have it)" in refused("b.st", "Idle")


def test_a_move_says_what_else_it_has_changed(invivo, gate):
    answer = invivo.move(path=f"{gate()}#IO", to=f"{GATE}#Field").text
    assert "note: also renamed in 1 page: Cycle" in answer
    assert "I/O links in Yard/Yard.tsproj" in answer


def test_a_rename_does_not_uncover_a_secret(gate, refused):
    gate(Login="PROGRAM Login\nVAR sPassword : STRING := 'oak-test-71'; END_VAR|;")
    assert "would no longer be masked" in refused(f"{GATE}#Login", "sPassword")


def test_a_project_in_a_guessed_encoding_takes_no_new_words(invivo, gate, put, tmp_path):
    gate(Note="PROGRAM Note\nVAR n : INT; END_VAR|n := 1; // 读取温度")
    file = tmp_path / "Yard/Gate/Note.TcPOU"
    file.write_bytes(before := file.read_text("utf-8").encode("gbk"))
    replace(invivo, f"{GATE}#Note", "n := 1", "n := 2; // 读取温度")
    edits = [["after", "end", "// 阈值"]]
    assert "GBK is a guess" in invivo.refusal("edit", path=f"{GATE}#Note", edits=edits)
    assert file.read_bytes() == before.replace(b"n := 1", b"n := 2")
