"""Support libraries, modules, calls and compilers."""

import contextlib
import json
import struct
import sys

import pytest
from hypothesis import given
from hypothesis import strategies as some

from invivo.domains.epl.engine.library_index import UNREADABLE
from invivo.domains.epl.formats.fne import static
from invivo.domains.epl.formats.project import model as m
from invivo.domains.epl.formats.project.fields import Writer, blob, u32s
from invivo.domains.epl.formats.project.reading import read_project
from invivo.domains.epl.formats.project.writing import write_project
from tests.epl.libraries import library  # noqa: F401
from tests.epl.projects import filled, shop
from tests.harness import PROGRAMS, samples
from tests.source.anchors import replace, text_of

TILL = "商店.e#收银"
USES = "箱.颜色 = 取价格(“茶”) + #税率 + #杯型.大\n打印小票({1}, {2})\n箱.是否打开()"


@pytest.fixture
def fne(library):  # noqa: F811
    return library


def test_a_library_is_listed_without_running_it(invivo, put, fne):
    put("lib/Shop.FNE", fne())
    commands = invivo.epl_library(library="shop").text
    assert commands.startswith("商店 1.2.3, 0123456789abcdef0123456789abcdef: 4 commands")
    assert (
        "取价格 (商品: 文本型, [件数: 整数型 = 1], [总额: 整数型 参考]): 双精度小数型" in commands
    )
    assert "钱箱.是否打开 (): 逻辑型" in commands
    assert "旧命令: no signature   number: 3   state: unusable" in commands
    assert "1 match\n  取价格" in invivo.epl_library(library="shop", query="总价").text
    listed = {
        "type": "杯型",
        "property": "choices: 红 绿",
        "event": "钱箱.被打开 ()",
        "constant": "0.13",
    }
    for kind, text in listed.items():
        assert text in invivo.epl_library(library="shop", kind=kind).text
    put("other.fne", b"MZ but no more")
    assert invivo.refusal("epl_library", library="other").startswith("bad_file")


def test_names_and_checks_come_from_the_matching_file(invivo, put, fne):
    file = put("商店.e", shop())
    put("shop.fne", fne())
    invivo.write(path=f"{TILL}.用", content=f".子程序 用\n.局部变量 箱, 钱箱\n{USES}")
    assert "箱.颜色 ＝ 取价格 (“茶”, , ) ＋ #税率 ＋ #杯型.大" in text_of(invivo, TILL)
    assert [each[1] for each in read_project(file.read_bytes()).needs] == [3, 2, 1]
    assert "算出总价" in invivo.code(path=TILL, action="hover", name="取价格").text
    assert (
        "takes 3 arguments, not 4" in replace(invivo, TILL, "打印小票", "取价格 (1, 2, 3, 4)").text
    )
    assert "no known method of 钱箱" in replace(invivo, TILL, "(1, 2, 3, 4)", "箱.关 ()").text
    put("shop.fne", fne(minor=3))
    assert "箱._Lib1Type0Mem1 ＝ _Lib1Cmd0 (“茶”, , ) ＋ #_Lib1Const0" in text_of(invivo, TILL)
    assert "shop.fne has version 1.3, not 1.2" in invivo.build().text


def test_calls_keep_their_ambiguity(invivo, put, fne):
    put("shop.fne", fne())
    code = "取价格 ()\n结账 (输出调试文本 (1))\n打印小票 ({ })\n没有 ()"
    project = filled(
        {"收银": f".程序集 收银\n.子程序 取价格\n.子程序 结账\n.子程序 另一个\n.子程序 用\n{code}"}
    ).project
    twins = (x._replace(name="结账") if x.name == "另一个" else x for x in project.methods)
    put("商店.e", write_project(project._replace(methods=tuple(twins))))
    invivo.write(path=f"{TILL}.再用", content=f".子程序 再用\n{code}")
    listing = invivo.epl_calls(path="商店.e", method="再用").text
    assert listing.startswith("5 calls in 收银.再用")
    assert "取价格   is: 收银 取价格 ()   hides: shop.fne 取价格 (商品" in listing
    assert "结账   ambiguous: 收银 结账 (); 收银 结账 ()" in listing
    assert "krnln.fne command 197, whose signature is not known" in listing
    assert "没有   unresolved" in listing


def test_imports_are_compared_with_their_module(invivo, put):
    def methods(*names, kind="整数型"):
        return ".程序集 模" + "".join(f"\n.子程序 {x}, , 公开\n.参数 n, {kind}" for x in names)

    def entry(name):
        named = Writer("gbk").text(name) + Writer("gbk").text(f"C:\\Users\\张三\\{name}.ec")
        return struct.pack("<IIQI", 2, 0, 0, 0) + named + blob(u32s(0x04010005)) + blob(u32s(99))

    project = filled(
        {"模": methods("同", "异", "旧")}, modules=u32s(2) + entry("工具") + entry("丢")
    ).project
    imported = tuple(x._replace(flags=m.METHOD_IMPORTED) for x in project.methods)
    put(
        "商店.e",
        write_project(
            project._replace(methods=imported, visibility=((project.assemblies[0].id, 2),))
        ),
    )
    text = methods("同", "新") + "\n.子程序 异, , 公开\n.参数 n, 文本型\n.子程序 私"
    put("工具.ec", write_project(filled({"模": text}, is_compiled=True).project))
    listing = invivo.epl_modules(path="商店.e").text
    assert (
        "工具: 1 matched, 1 missing_public_declaration, 1 signature_mismatch, 1 not_public"
        in listing
    )
    assert "not_in_module 工具 子程序 旧" in listing
    assert "file_missing 丢" in listing
    assert "张三" not in listing
    assert ".子程序 同\n.参数 n, 整数型" in text_of(invivo, "商店.e#模块/工具")
    assert "only be changed in the IDE" in invivo.refusal(
        "write", path="商店.e#模块/工具", content=""
    )


@pytest.mark.samples
def test_real_modules_are_compared(session):
    for file in samples("*.e"):
        answer = session(workspace=file.parent).begin("epl_modules", path=file).result()
        assert not answer.error or answer.error.code in ("bad_file", "unsupported"), answer.text


@pytest.mark.parametrize("compiler", ["ecl", "eplc", "ide"])
@pytest.mark.parametrize(
    ("outcome", "start", "expected"),
    [
        ("passes", "passed", "商店.exe"),
        ("fails", "failed", "编译失败"),
        ("lies", "unknown", "did not write"),
    ],
)
def test_a_real_compiler_is_believed_on_evidence(session, put, compiler, outcome, start, expected):
    put("商店.e", shop())
    command = json.dumps([sys.executable, str(PROGRAMS / "epl/compiler.py"), outcome])
    put("invivo.toml", f'[epl]\ncompiler = "{compiler}"\ncommand = {command}\n')
    answer = session().build().text
    assert answer.startswith(f"{start}: {compiler} on 商店.e")
    assert expected in answer


@given(some.data())
def test_a_damaged_library_is_read_or_refused(library, data):  # noqa: F811
    content = bytearray(library())
    tables = content.index(b"0123456789ABCDEF")
    for at in data.draw(some.lists(some.integers(tables - 900, tables + 300), max_size=8)):
        content[at] = data.draw(some.integers(0, 255))
    with contextlib.suppress(*UNREADABLE):
        found = static.parse(bytes(content))
        assert all(x < len(found.commands) for each in found.types for x in each.methods)
