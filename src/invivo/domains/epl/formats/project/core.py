"""What is known of the core library without its `.fne`: names, and few signatures."""

from functools import cache
from pathlib import Path

from invivo.domains.epl.formats.fne import model as fne

# Every control has these properties and events, whatever its library.
COMMON_PROPERTIES = "左边", "顶边", "宽度", "高度", "标记", "可视", "禁止", "鼠标指针"
COMMON_EVENTS = {
    -1: "鼠标左键被按下",
    -2: "鼠标左键被放开",
    -4: "鼠标右键被按下",
    -6: "鼠标位置被移动",
    -7: "获得焦点",
    -8: "失去焦点",
    -9: "按下某键",
}
# An empty pair of brackets stands for one omitted argument in these.
TAKE_ONE = frozenset({36, 153, 216, 402, 578, 612, 613, 614, 615, 616, 628, 642})

# By the low half of the type's code.
_CONTROLS = {
    0x01: "窗口",
    0x05: "编辑框",
    0x06: "图片框",
    0x07: "外形框",
    0x08: "画板",
    0x09: "分组框",
    0x0A: "标签",
    0x0B: "按钮",
    0x0C: "选择框",
    0x0D: "单选框",
    0x0E: "组合框",
    0x0F: "列表框",
    0x10: "选择列表框",
    0x13: "进度条",
    0x15: "选择夹",
    0x19: "驱动器框",
    0x1A: "目录框",
    0x1B: "文件框",
    0x1D: "超级链接框",
    0x1F: "通用对话框",
    0x20: "时钟",
    0x25: "客户",
    0x26: "服务器",
    0x2D: "图形按钮",
}
_TYPES = {**_CONTROLS, 0x03: "菜单", 0x30: "对象"}
_METHODS = {
    0x01: range(215, 230),
    0x15: range(230, 233),
    0x1F: range(233, 234),
    0x0E: range(234, 246),
    0x0F: range(246, 253),
    0x30: range(583, 608),
}
_OF_OTHER_TYPES = 571, 573, 574, 575, 576, 582
_EVENTS = {
    0x01: {
        0: "创建完毕",
        1: "可否被关闭",
        2: "将被销毁",
        4: "尺寸被改变",
        7: "空闲",
        8: "首次激活",
    },
    0x03: {0: "被选择"},
    **{each: {0: "被单击"} for each in (0x0B, 0x0C, 0x0D)},
    0x0E: {0: "列表项被选择"},
    0x19: {0: "驱动器被改变"},
    0x1A: {0: "目录被改变"},
    0x20: {0: "周期事件"},
}
# Flow control and assignment: how many arguments are required, and how many may follow.
_COUNTS = {
    **dict.fromkeys((0, 1, 2, 3, 6, 21), (1, 0)),
    **dict.fromkeys((4, 5, 8, 10, 11, 12, 14), (0, 0)),
    7: (1, 1),
    9: (2, 2),
    13: (0, 1),
    52: (2, 0),
}


@cache
def built_in() -> fne.Library:
    names: dict[int, str] = {}
    for line in Path(__file__).with_name("core_commands.txt").read_text("utf-8").splitlines()[1:]:
        first, *run = line.split()
        names |= enumerate(run, int(first))
    members = {*_OF_OTHER_TYPES, *(each for run in _METHODS.values() for each in run)}
    commands = tuple(
        fne.Command(x, names.get(x, ""), "", "", _signature(x), is_member=x in members)
        for x in range(max(names) + 1)
    )
    types = tuple(map(_type, range(1, max(_TYPES) + 1)))
    return fne.Library("系统核心支持库", fne.CORE_GUID, 5, 7, 0, "", "gbk", commands, types, ())


def _signature(number: int) -> fne.Signature | None:
    if number not in _COUNTS:
        return None
    required, optional = _COUNTS[number]
    takes = [fne.Takes(0)] * required + [fne.Takes.NOTHING] * optional
    return fne.Signature(tuple(fne.Parameter("", 0, each) for each in takes), 0)


def _type(code: int) -> fne.DataType:
    is_control = code in _CONTROLS
    names = COMMON_PROPERTIES if is_control else ()
    properties = (fne.Property(at, x, "", "", 0) for at, x in enumerate(names))
    events = (fne.Event(at, x, "", fne.Signature((), 0)) for at, x in _EVENTS.get(code, {}).items())
    listed = (*_METHODS.get(code, ()),), (*properties,), (*events,)
    return fne.DataType(code - 1, _TYPES.get(code, ""), "", "", *listed, is_control=is_control)
