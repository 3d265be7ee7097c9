"""The source tools on a project."""

import shutil

import pytest

from invivo.domains.epl.formats.project import container
from invivo.domains.epl.formats.project import tree as t
from invivo.domains.epl.formats.project.code import read_code, write_code
from invivo.domains.epl.formats.project.container import Key, Section
from invivo.domains.epl.formats.project.fields import blob, u32s
from invivo.domains.epl.formats.project.reading import read_project
from invivo.domains.epl.formats.project.writing import write_project
from tests.epl.projects import BUTTON, FORM, MENU, PAGES, filled, shop
from tests.harness import require, samples
from tests.source.anchors import pages_of, replace, text_of

FILE = "易 语言/商店.e"
TILL = f"{FILE}#收银"
CLASSES = {
    "账户": ".程序集 账户, <对象>\n.程序集变量 余额\n.子程序 存, , 公开\n.参数 n, 整数型\n余额=n",
    "会员": ".程序集 会员, 账户\n.子程序 存, , 公开\n.参数 n, 整数型\n账户.存(n*2)\n余额=1",
}


@pytest.fixture
def file(put):
    return put(FILE, shop())


def methods(file):
    return {each.name: each for each in read_project(file.read_bytes()).methods}


def test_pages_read_as_the_ide_prints_them(invivo, file):
    require("rg")
    assert pages_of(invivo, FILE) == [
        *(
            "收银",
            "表/全局变量",
            "表/常量",
            "表/数据类型",
            "表/DLL命令",
            "窗口/_启动窗口",
            "表/支持库",
        )
    ]
    for page, text in PAGES.items():
        assert text_of(invivo, f"{FILE}#{page}") == f".版本 2\n\n{text}\n"
    assert '.控件 按钮1, 按钮, "8,8,80,24"\n.菜单 退出, "退出(&X)"' in text_of(
        invivo, f"{FILE}#窗口/_启动窗口"
    )
    for secret in ("13800000000", "example.com", "module-password", "张三"):
        assert invivo.search(pattern=secret).text.startswith("no ")


def test_an_agent_adds_calls_renames_checks_and_undoes(session, file):
    agent, before = session(toolsets=frozenset({"source"})), file.read_bytes()
    agent.write(path=f"{TILL}.加倍", content=".子程序 加倍, 整数型\n.参数 n, 整数型\n返回(n*2)")
    assert "no errors" in replace(agent, TILL, "返回 (总额)", "返回（加倍（总额））").text
    assert "4 places" in agent.rename(path=TILL, name="总额", to="合计").text
    assert "合计 ＝ 合计 ＋ 货架 [i].价格 × #折扣  ' 总额 grows" in text_of(agent, TILL)
    assert "(“总额”)\n返回 (加倍 (合计))" in text_of(agent, TILL)
    replace(agent, TILL, "返回 (n × 2)", "返回 (m × 2)")
    failed = agent.build().text
    assert failed.startswith("failed: invivo's own check")
    assert f"{TILL}:24:5: error: the variable `m` is not declared" in failed
    for _ in range(4):
        agent.undo()
    assert file.read_bytes() == before


@pytest.mark.parametrize(
    ("line", "problem"),
    [
        ("结帐 (1)", "`结帐` is no known command"),
        ("结账 (1, “a”, 3)", "takes 2 arguments, not 3"),
        ("结账 (, “a”)", "needs argument 1"),
        ("休眠 (货架 [1].重量)", "no known member of 商品"),
        (".如果真 (j)\n.如果真结束", "`j` is not declared"),
    ],
)
def test_build_reports_what_names_nothing(invivo, file, line, problem):
    replace(invivo, TILL, "输出调试文本", line)
    assert f"{TILL}:14:" in (failed := invivo.build(path=FILE).text)
    assert problem in failed


def test_a_line_that_was_kept_as_text_is_compiled_once_it_can_be(invivo, file):
    replace(invivo, TILL, "输出调试文本", "j ＝ 总额 ＋ k")
    invivo.rename(path=TILL, name="总额", to="合计")
    replace(invivo, TILL, ".局部变量 i", ".局部变量 i, 整数型\n.局部变量 j\n.局部变量 k")
    assert "j ＝ 合计 ＋ k" in text_of(invivo, TILL)
    assert not any(x.text for x in t.heads(read_code(methods(file)["结账"].body.code, "gbk")))


def test_library_calls_without_their_file_are_unchecked(invivo, file):
    replace(invivo, TILL, "输出调试文本", "_Lib1Cmd40 (1, 2, 3)\n_启动窗口.按钮1.标题 ＝ “a”")
    answer = invivo.build().text
    assert answer.startswith("passed")
    assert "unchecked: 1 library call, since shop.fne is not in epl.library_dirs" in answer
    assert read_project(file.read_bytes()).needs.commands[1] == 41


@pytest.mark.parametrize(
    ("part", "text", "problem"),
    [
        ("输出调试文本", "输出调试文本 (“a”", ":14: expected `)`"),
        (
            "输出调试文本",
            "输出调试文本 (“😀”)",
            ":14: the project's code page, gbk, has no U+1F600",
        ),
        (".计次循环尾", "", ":11: this `.计次循环首` has no `.计次循环尾`"),
        (".局部变量 i", ".局部变量 i, 整型", ":9: `整型` is no known type"),
        (".局部变量 i", ".局部变量 件数", ":9: `件数` is declared twice"),
        (".局部变量 i", "", "`i` is still used in line 10"),
        (".子程序 结账", ".子程序 付款", "`结账` is still used in line 19"),
        (".子程序 _启动", ".子程序 休眠", "already has a `休眠`"),
        (".程序集 收银", ".程序集 收银, <对象>", "cannot become a class"),
    ],
)
def test_text_that_does_not_compile_changes_nothing(invivo, file, part, text, problem):
    before = file.read_bytes()
    with pytest.raises(AssertionError) as refusal:
        replace(invivo, TILL, part, text)
    assert problem in str(refusal.value)
    assert file.read_bytes() == before


def test_a_declaration_changes_and_keeps_its_id(invivo, file):
    old = methods(file)
    replace(invivo, TILL, ".子程序 结账", ".子程序 结账, 长整数型, , 新的, 备注")
    replace(invivo, TILL, ".参数 件数", ".参数 件数, 字节型, 参考 可空")
    new = methods(file)
    assert (new["结账"].id, new["结账"].body) == (old["结账"].id, old["结账"].body)
    assert new["结账"].parameters[0].id == old["结账"].parameters[0].id
    assert new["_启动子程序"] == old["_启动子程序"]
    assert ".子程序 结账, 长整数型, , 新的, 备注\n.参数 件数, 字节型, 参考 可空" in text_of(
        invivo, TILL
    )


def test_classes_inherit(invivo, file):
    for name, text in CLASSES.items():
        assert "no errors" in invivo.write(path=f"{FILE}#{name}", content=text).text
    assert "账户.存 (n × 2)\n余额 ＝ 1" in text_of(invivo, f"{FILE}#会员")
    user = ".子程序 用\n.局部变量 a, 会员\na.存 (1)"
    assert "no errors" in invivo.write(path=f"{TILL}.用", content=user).text
    assert "#会员:" in invivo.code(path=f"{TILL}.用", action="definition", name="存").text
    assert "overrides" in invivo.refusal("rename", path=f"{FILE}#账户", name="存", to="放")
    assert "`账户` is still used" in invivo.refusal("remove", path=f"{FILE}#账户")
    assert "cannot be the base" in invivo.refusal(
        "write", path=f"{FILE}#账户", content=".程序集 账户, 会员"
    )
    invivo.rename(path=f"{TILL}.用", name="会员", to="贵宾")
    for page in ("收银.用", "贵宾", "账户"):
        invivo.remove(path=f"{FILE}#{page}")
    assert methods(file).keys() == {"结账", "_启动子程序"}


def test_a_handler_is_bound_by_its_name(invivo, file):
    page = f"{FILE}#窗口程序集_启动窗口"
    handlers = ".子程序 _按钮1_被单击\n按钮1.宽度 = 宽度\n销毁()\n.子程序 _退出_被选择"
    invivo.write(path=page, content=f".程序集 窗口程序集_启动窗口\n{handlers}")
    assert "按钮1.宽度 ＝ 宽度\n销毁 ()" in text_of(invivo, page)
    project, ids = read_project(file.read_bytes()), [x.id for x in methods(file).values()]
    assert project.bindings == ((FORM, BUTTON, 0, ids[2]), (FORM, MENU, 0, ids[3]))
    assert project.forms[0].assembly == project.assemblies[-1].id
    assert ".事件 被单击, _按钮1_被单击" in text_of(invivo, f"{FILE}#窗口/_启动窗口")
    assert "被单击" in invivo.refusal(
        "write", path=f"{page}._按钮1_被点击", content=".子程序 _按钮1_被点击"
    )
    assert "by its name" in invivo.refusal("rename", path=page, name="_退出_被选择", to="退")
    invivo.remove(path=f"{page}._退出_被选择")
    assert len(read_project(file.read_bytes()).bindings) == 1


def test_items_move_and_go_only_if_nothing_suffers(invivo, file):
    invivo.write(path=f"{FILE}#入口", content=".程序集 入口")
    invivo.move(path=f"{TILL}._启动子程序", to=f"{FILE}#入口._启动子程序")
    assert "would mean something else" in invivo.refusal(
        "move", path=f"{TILL}.结账", to=f"{FILE}#入口.结账"
    )
    invivo.move(path=f"{FILE}#表/常量.折扣", to=f"{FILE}#表/常量.优惠")
    assert "#优惠" in text_of(invivo, TILL)
    assert "still used in line 12 of 收银" in invivo.refusal("remove", path=f"{FILE}#表/常量.优惠")
    assert "something else" in invivo.refusal("rename", path=TILL, name="总额", to="i")
    assert "support library" in invivo.refusal("rename", path=TILL, name="输出调试文本", to="a")
    invivo.remove(path=f"{FILE}#表/常量.店名")
    invivo.remove(path=f"{FILE}#表/DLL命令.休眠")
    assert text_of(invivo, f"{FILE}#表/DLL命令") == ".版本 2\n"
    assert invivo.build().text.startswith("passed")


def test_a_name_that_the_compiler_looks_for_stays(invivo, file):
    invivo.write(path=f"{FILE}#账户", content=".程序集 账户, <对象>\n.子程序 存")
    before, start = file.read_bytes(), f"{TILL}._启动子程序"
    for page, name in (("收银", "_启动子程序"), ("账户", "_初始化"), ("账户", "_销毁")):
        assert "prescribed" in invivo.refusal("rename", path=f"{FILE}#{page}", name=name, to="甲")
    assert "prescribed" in invivo.refusal("move", path=start, to=f"{TILL}.开始")
    assert "prescribed" in invivo.refusal("write", path=start, content=".子程序 开始, 整数型")
    assert "by itself" in invivo.refusal("rename", path=TILL, name="结账", to="_临时子程序")
    assert file.read_bytes() == before


def test_a_handler_keeps_its_event(invivo, file):
    page = f"{FILE}#窗口程序集_启动窗口"
    invivo.write(path=page, content=".程序集 窗口程序集_启动窗口\n.子程序 _按钮1_被单击")
    arguments = {"path": f"{page}._按钮1_被单击"}
    assert "its name" in invivo.refusal(
        "rename", **arguments, name="_按钮1_被单击", to="_退出_被选择"
    )
    assert "its name" in invivo.refusal("write", **arguments, content=".子程序 点了")


def test_a_line_that_does_not_compile_is_named(invivo, file):
    replace(invivo, TILL, "输出调试文本", "无名.价格 ＝ 1")
    refusal = invivo.refusal("rename", path=f"{FILE}#表/数据类型", name="价格", to="单价")
    assert "收银:14 (a line that does not compile)" in refusal
    assert "1 place" in invivo.rename(path=f"{FILE}#表/数据类型", name="标签", to="签").text


def test_damaged_code_blocks_the_names_that_it_has_as_text(invivo, put):
    project = filled().project
    first, second = project.methods
    broken = second._replace(body=second.body._replace(code=b"\x6a" + "总额".encode("gbk")))
    put(FILE, write_project(project._replace(methods=(first, broken))))
    assert "(damaged code)" in invivo.refusal("rename", path=TILL, name="总额", to="合计")
    assert "2 places" in invivo.rename(path=TILL, name="件数", to="个数").text


def test_a_dll_command_keeps_its_entry(invivo, file):
    page = f"{FILE}#表/DLL命令"
    invivo.write(path=f"{page}.Beep", content='.DLL命令 Beep, , "kernel32"')
    invivo.rename(path=page, name="Beep", to="鸣叫")
    assert '.DLL命令 鸣叫, , "kernel32", "Beep"' in text_of(invivo, page)


def test_a_new_header_reaches_lines_that_are_stored_as_text(invivo, file):
    invivo.write(path=f"{FILE}#工具", content=".程序集 工具\n.子程序 用\n收银.结账 (无名, )")
    replace(invivo, TILL, ".程序集 收银", ".程序集 柜台")
    assert "柜台.结账 (无名, )" in text_of(invivo, f"{FILE}#工具")


def test_what_text_cannot_say_survives_an_edit_beside_it(invivo, put):
    """A disabled line, and one with an id that the IDE links again by its name."""
    project = filled().project
    first, second = project.methods
    stale = 0x15000099
    code = (t.Call(0, 52, (t.Chain(stale), t.Number(1.0))), t.Call(-2, first.id, flags=t.DISABLED))
    body = write_code((*code, *read_code(second.body.code, "gbk")), "gbk")
    names = blob(b"") + u32s(1, 0, stale, 0, 0) + "总额\0".encode("gbk")
    sections = Section(Key.DELETED, container.masked(5, "段"), 0, 1, names), *project.sections
    file = put(
        FILE,
        write_project(
            project._replace(methods=(first, second._replace(body=body)), sections=sections)
        ),
    )
    replace(invivo, TILL, "返回 (结账", "返回 (0)")
    assert read_code(methods(file)["_启动子程序"].body.code, "gbk")[:2] == code
    invivo.rename(path=TILL, name="结账", to="付款")
    invivo.rename(path=TILL, name="总额", to="合计")
    assert "合计 ＝ 1\n' 付款 ()\n返回 (0)" in text_of(invivo, TILL)


def test_files_that_cannot_be_used_are_refused_by_name(invivo, put):
    put("locked.e", b"WTLE\1\0\0\0" + bytes(99))
    put("cut.e", shop()[:-150])
    put("a.ec", write_project(filled(is_compiled=True).project))
    put("eiffel.e", "class HELLO end\n")
    assert "locked.e is a password-protected project" in invivo.refusal("read", path="locked.e")
    assert "cut.e is damaged" in invivo.refusal("read", path="cut.e")
    assert "compiled module" in invivo.refusal("remove", path="a.ec#收银._启动子程序")
    assert text_of(invivo, "eiffel.e") == "class HELLO end\n"


@pytest.mark.samples
def test_real_projects_take_an_edit_and_give_it_back(invivo, tmp_path):
    for original in samples("*.e"):
        file = shutil.copy(original, tmp_path / "real.e")
        if invivo.begin("read", path=file).result().error:
            continue
        before = read_project(original.read_bytes())
        for page in (x for x in pages_of(invivo, file) if "/" not in x):
            invivo.write(path=f"{file}#{page}.新加的", content=".子程序 新加的\n新加的 ()")
            invivo.remove(path=f"{file}#{page}.新加的")
        after = read_project(file.read_bytes())
        assert (after.methods, after.assemblies) == (before.methods, before.assemblies)
