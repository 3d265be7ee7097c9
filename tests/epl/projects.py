"""A small project, laid out by hand as the IDE saves one, and filled through its pages."""

import struct
from pathlib import Path

from invivo.domains.epl.documents import projects
from invivo.domains.epl.formats.fne.model import CORE_GUID
from invivo.domains.epl.formats.project import container, editing
from invivo.domains.epl.formats.project import model as m
from invivo.domains.epl.formats.project.container import Key, Section
from invivo.domains.epl.formats.project.fields import (
    Writer,
    address_table,
    blob,
    offset_table,
    u32s,
)
from invivo.domains.epl.formats.project.writing import write_project

SHOP_GUID = "0123456789abcdef0123456789abcdef"
FORM, WINDOW, BUTTON, MENU = 0x52010001, 0x06010002, 0x16010003, 0x26010004
PAGES = {
    "表/常量": '.常量 折扣, "0.9"\n.常量 店名, "“一,二”", 公开, 招牌, 很亮',
    "表/数据类型": '.数据类型 商品\n    .成员 价格, 整数型\n    .成员 标签, 文本型, , "3"',
    "表/全局变量": '.全局变量 货架, 商品, , "0"',
    "表/DLL命令": '.DLL命令 休眠, , "kernel32", "Sleep"\n    .参数 毫秒, 整数型',
    "收银": """.程序集 收银
.程序集变量 总额, 整数型

.子程序 结账, 整数型, 公开
.参数 件数, 整数型
.参数 备注, 文本型, 可空
.局部变量 i, 整数型

.计次循环首 (件数, i)
    总额 ＝ 总额 ＋ 货架 [i].价格 × #折扣  ' 总额 grows
.计次循环尾 ()
输出调试文本 (“总额”)
返回 (总额)

.子程序 _启动子程序, 整数型

返回 (结账 (2, ))""",
}


def blank(is_compiled=False, modules=b""):
    text = Writer("gbk")

    def element(name, code, rest):
        return struct.pack("<I20x", code) + text.c_text(name) + b"\0" + rest

    control = struct.pack("<4x4i4xII", 8, 8, 80, 24, 0, 0) + blob(b"") + b"\0" + u32s(0, 1, 0, 0)
    elements = [
        (WINDOW, 0, element("", m.WINDOW_TYPE, control)),
        (BUTTON, 0, element("按钮1", 0x1000B, control + b"private")),
        (MENU, 0, element("退出", m.MENU_TYPE, u32s(0, 0, 0) + text.c_text("退出(&X)") + u32s(0))),
    ]
    form = u32s(0, 0) + text.text("_启动窗口") + text.text("") + offset_table(elements)
    libraries = f"krnln\r{CORE_GUID}\r5\r7\r系统核心支持库", f"shop\r{SHOP_GUID}\r1\r2\r商店"
    needs = blob(u32s(0, 0)) + blob(bytes(4)) * 2
    tables = u32s(0, 0) + bytes(8) + u32s(0, 0) + bytes(40)
    author = ["商店", "", "张三", "", "", "13800000000", "", "me@example.com", "", ""]
    contents = {
        Key.SYSTEM: struct.pack("<HHIIHHIII32x", 5, 6, 1, 1, 1, 7, 1 + 2 * is_compiled, 0, 1),
        Key.AUTHOR: b"".join(map(text.text, author)) + bytes(48),
        Key.RESOURCES: address_table([(FORM, 0, form)]) + bytes(12),
        Key.PROGRAM: u32s(0x10004, 0x030BEF3F) + needs + text.texts(libraries) + bytes(16) + tables,
        Key.PACKAGES: b"",
        Key.MODULES: modules,
        0x10: bytes(2) + text.text("module-password") + blob(b""),
        Key.END: b"",
    }
    found = enumerate(contents.items(), 1)
    return container.join(
        [Section(key, container.masked(key, "段"), at, 0, x) for at, (key, x) in found]
    )


def parse_version(data):
    return projects.parse_version(Path("test.e"), data)


def filled(pages=PAGES, **options):
    version = parse_version(blank(**options))
    for page, text in pages.items():
        version = editing.write_page(version, page, text.split("\n"))
    return version


def shop():
    return write_project(filled().project)
