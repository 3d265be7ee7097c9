"""Reads and operates menus. The items of a menu bar are listed and chosen without opening it."""

import ctypes
import time
from collections.abc import Iterator
from ctypes import byref, c_uint32, c_void_p
from functools import partial
from typing import NamedTuple

from invivo.core.errors import Code, InvivoError
from invivo.targets.api.surfaces import DISABLED, LONGEST_TEXT, Gesture
from invivo.ui.win32.api import user32
from invivo.ui.win32.widget import Budget, Delivery, Widget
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


def add_menu_bar(top: Widget, budget: Budget) -> None:
    menu = user32.GetMenu(top.window.handle)
    if menu and _is_readable(menu, budget) and budget.take():
        _add_items(top.add(menu, "menubar", ""), menu, (), budget)


def open_menu(top: Widget, budget: Budget) -> None:
    """Read a menu that is open. The program waits for a choice, which only keys can make here."""
    window = top.window
    top.role = "menu"
    top.states += ("expanded",)
    top.add_action(partial(window.post, _WM_KEYDOWN, _VK_ESCAPE), Gesture.TOGGLE)
    if _is_readable(menu := window.ask_pointer(_MN_GETHMENU), budget):
        for item in _items(menu, budget):
            _add(top, (item,)).add_plan(partial(_plan_keys, window, item), Gesture.CLICK)


def _is_readable(menu: int, budget: Budget) -> bool:
    if user32.GetMenuItemCount(menu) >= 0:
        return True
    budget.notes.append("a menu cannot be read, as under Wine, which keeps it inside its program")
    return False


def _items(menu: int, budget: Budget) -> Iterator[_Item]:
    return filter(None, (_item_at(menu, x) for x in budget.items(user32.GetMenuItemCount(menu))))


def _add(parent: Widget, path: tuple[_Item, ...]) -> Widget:
    item = path[-1]
    role = "menu" if item.submenu else "menuitem"
    widget = parent.add((item.position, item.command), role, item.name)
    if any(each.state & _MFS_DISABLED for each in path):
        widget.states += (DISABLED,)
    if item.state & _MFS_CHECKED:
        widget.states += ("checked",)
    return widget


def _add_items(parent: Widget, menu: int, path: tuple[_Item, ...], budget: Budget) -> None:
    for item in _items(menu, budget):
        widget = _add(parent, (*path, item))
        if not item.submenu:
            widget.add_plan(partial(_plan_command, widget.window, (*path, item)), Gesture.CLICK)
        elif len(path) < DEEPEST_MENU:
            _add_items(widget, item.submenu, (*path, item), budget)


def _item_at(menu: int, position: int) -> _Item | None:
    text = ctypes.create_unicode_buffer(LONGEST_TEXT + 2)
    info = _ItemInfo(ctypes.sizeof(_ItemInfo), _MIIM_STATE_ID_SUBMENU_STRING_FTYPE)
    info.text, info.room = ctypes.addressof(text), len(text)
    if not user32.GetMenuItemInfoW(menu, position, True, byref(info)) or info.kind & _MFT_SEPARATOR:
        return None
    # Its shortcut follows a tab.
    name = without_mnemonic(text_of(bytes(text)).partition("\t")[0])
    return _Item(menu, position, name, info.command, info.submenu or 0, info.state)


def _plan_command(window: Window, path: tuple[_Item, ...], _: str) -> Delivery:
    """Act as if each menu opened, since many programs disable an item only then."""
    window.ask(_WM_INITMENU, path[0].menu)
    for item in path:
        now = _item_at(item.menu, item.position)
        if not now or (now.name, now.command) != (item.name, item.command):
            what = "the menu changes as it opens, so nothing was sent"
            raise InvivoError(Code.STALE, what, "Take a `ui_snapshot`")
        if now.state & _MFS_DISABLED:
            what = "the item is disabled once its menu opens, so nothing was sent"
            raise InvivoError(Code.UNSUPPORTED, what, "Do what enables it first")
        if item.submenu:
            window.ask(_WM_INITMENUPOPUP, item.submenu, item.position)
    info, chosen = _MenuInfo(ctypes.sizeof(_MenuInfo), _MIM_STYLE), path[-1]
    if user32.GetMenuInfo(path[0].menu, byref(info)) and info.style & _MNS_NOTIFYBYPOS:
        return partial(window.post, _WM_MENUCOMMAND, chosen.position, chosen.menu)
    return partial(window.post, WM_COMMAND, chosen.command & 0xFFFF)


def _plan_keys(window: Window, item: _Item, _: str) -> Delivery:
    """Move the highlight with the arrow keys. Enter is pressed only once it is on the item."""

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
