"""A menu bar, whose items are listed and chosen without opening it, and a menu that is open."""

import ctypes
import time
from collections.abc import Iterator
from ctypes import byref, c_uint32, c_void_p
from functools import partial
from typing import NamedTuple

from invivo.core.errors import Code, InvivoError
from invivo.targets.api.surfaces import DISABLED, LONGEST_TEXT, Gesture
from invivo.ui.win32.api import user32
from invivo.ui.win32.parts import Budget, Delivery, Part
from invivo.ui.win32.window import WM_COMMAND, Window, text_of, without_mnemonic

DEEPEST_MENU = 10
_WM_INITMENU, _WM_INITMENUPOPUP, _WM_MENUCOMMAND = 0x116, 0x117, 0x126
_MIIM_STATE_ID_SUBMENU_STRING_FTYPE, _MFT_SEPARATOR = 0x147, 0x800
_MFS_DISABLED, _MFS_CHECKED, _MFS_HILITE = 0x3, 0x8, 0x80
_MIM_STYLE, _MNS_NOTIFYBYPOS = 0x10, 0x08000000
_MN_GETHMENU, _WM_KEYDOWN, _VK_RETURN, _VK_ESCAPE, _VK_DOWN = 0x1E1, 0x100, 0x0D, 0x1B, 0x28
_MOVING_S, _LOOK_AGAIN_S = 5, 0.005


class _ItemInfo(ctypes.Structure):
    _fields_ = (
        *((name, c_uint32) for name in ("size", "mask", "kind", "state", "command")),
        *((name, c_void_p) for name in ("submenu", "checked", "unchecked", "data", "text")),
        ("room", c_uint32),
        ("bitmap", c_void_p),
    )


class _MenuInfo(ctypes.Structure):
    _fields_ = (
        *((name, c_uint32) for name in ("size", "mask", "style", "height")),
        ("brush", c_void_p),
        ("help", c_uint32),
        ("data", c_void_p),
    )


class _Item(NamedTuple):
    menu: int
    position: int
    name: str
    command: int
    submenu: int
    state: int


def add_menu_bar(top: Part, budget: Budget) -> None:
    menu = user32.GetMenu(top.window.handle)
    if menu and _is_readable(menu, budget) and budget.take():
        _add_items(top.add(menu, "menubar", ""), menu, (), budget)


def open_menu(top: Part, budget: Budget) -> None:
    """The program waits for its choice, which only keys and the mouse can make."""
    window, top.role = top.window, "menu"
    top.states += ("expanded",)
    top.takes(partial(window.post, _WM_KEYDOWN, _VK_ESCAPE), Gesture.TOGGLE)
    if _is_readable(menu := window.ask_pointer(_MN_GETHMENU), budget):
        for item in _items(menu, budget):
            _add(top, (item,)).takes_value(partial(_plan_keys, window, item), Gesture.CLICK)


def _is_readable(menu: int, budget: Budget) -> bool:
    if user32.GetMenuItemCount(menu) >= 0:
        return True
    budget.notes.append("a menu cannot be read, as under Wine, which keeps it inside its program")
    return False


def _items(menu: int, budget: Budget) -> Iterator[_Item]:
    return filter(None, (_item_at(menu, x) for x in budget.items(user32.GetMenuItemCount(menu))))


def _add(parent: Part, way: tuple[_Item, ...]) -> Part:
    item, is_off = way[-1], any(each.state & _MFS_DISABLED for each in way)
    states = DISABLED * is_off, "checked" * bool(item.state & _MFS_CHECKED)
    role = "menu" if item.submenu else "menuitem"
    return parent.add((item.position, item.command), role, item.name, *states)


def _add_items(parent: Part, menu: int, way: tuple[_Item, ...], budget: Budget) -> None:
    for item in _items(menu, budget):
        part = _add(parent, (*way, item))
        if not item.submenu:
            part.takes_value(partial(_plan_command, part.window, (*way, item)), Gesture.CLICK)
        elif len(way) < DEEPEST_MENU:
            _add_items(part, item.submenu, (*way, item), budget)


def _item_at(menu: int, position: int) -> _Item | None:
    text = ctypes.create_unicode_buffer(LONGEST_TEXT + 2)
    info = _ItemInfo(ctypes.sizeof(_ItemInfo), _MIIM_STATE_ID_SUBMENU_STRING_FTYPE)
    info.text, info.room = ctypes.addressof(text), len(text)
    if not user32.GetMenuItemInfoW(menu, position, True, byref(info)) or info.kind & _MFT_SEPARATOR:
        return None
    # Its shortcut follows a tab.
    name = without_mnemonic(text_of(bytes(text)).partition("\t")[0])
    return _Item(menu, position, name, info.command, info.submenu or 0, info.state)


def _plan_command(window: Window, way: tuple[_Item, ...], _: str) -> Delivery:
    """Many programs disable an item only as its menu opens, and do not expect it then."""
    window.ask(_WM_INITMENU, way[0].menu)
    for item in way:
        now = _item_at(item.menu, item.position)
        if not now or (now.name, now.command) != (item.name, item.command):
            what = "the menu changes as it opens, so nothing was sent"
            raise InvivoError(Code.STALE, what, "Take a `ui_snapshot`")
        if now.state & _MFS_DISABLED:
            what = "the item is disabled once its menu opens, so nothing was sent"
            raise InvivoError(Code.UNSUPPORTED, what, "Do what enables it first")
        if item.submenu:
            window.ask(_WM_INITMENUPOPUP, item.submenu, item.position)
    info, chosen = _MenuInfo(ctypes.sizeof(_MenuInfo), _MIM_STYLE), way[-1]
    if user32.GetMenuInfo(way[0].menu, byref(info)) and info.style & _MNS_NOTIFYBYPOS:
        return partial(window.post, _WM_MENUCOMMAND, chosen.position, chosen.menu)
    return partial(window.post, WM_COMMAND, chosen.command & 0xFFFF)


def _plan_keys(window: Window, item: _Item, _: str) -> Delivery:
    """Enter is pressed only once the highlight is seen to be on the item."""

    def highlighted() -> int | None:
        items = (_item_at(item.menu, x) for x in range(user32.GetMenuItemCount(item.menu)))
        return next((x.position for x in items if x and x.state & _MFS_HILITE), None)

    deadline = time.monotonic() + _MOVING_S
    while (position := highlighted()) != item.position:
        window.post(_WM_KEYDOWN, _VK_DOWN)
        while time.monotonic() < deadline and highlighted() == position:
            time.sleep(_LOOK_AGAIN_S)
        if time.monotonic() >= deadline:
            what = "the menu does not follow the arrow keys, so nothing was chosen"
            raise InvivoError(Code.UNSUPPORTED, what, "If a submenu is open, `toggle` it first")
    return partial(window.post, _WM_KEYDOWN, _VK_RETURN)
