"""List views, trees and tabs, whose items are read through a page in the program."""

from functools import partial

from invivo.core.text import clip
from invivo.targets.api.surfaces import DEEPEST, LONGEST_TEXT, MAX_CHILDREN, Gesture
from invivo.ui.win32.scratch import Scratch, scratch_in
from invivo.ui.win32.widget import Budget, Widget
from invivo.ui.win32.window import Window, without_mnemonic

MAX_COLUMNS = 16
# The same in all three.
_TEXT, _SELECTED = 0x1, 0x2

_LVM_GETITEMCOUNT, _LVM_ENSUREVISIBLE, _LVM_GETHEADER = 0x1004, 0x1013, 0x101F
_LVM_SETITEMSTATE, _LVM_GETEXTENDEDLISTVIEWSTYLE, _LVM_GETITEMW = 0x102B, 0x1037, 0x104B
_HDM_GETITEMCOUNT, _HDM_GETITEMW, _HDI_TEXT = 0x1200, 0x120B, 0x2
_LVIF_PARAM, _LVIF_STATE, _LVIS_FOCUSED = 0x4, 0x8, 0x1
_LVS_TYPEMASK, _LVS_REPORT, _LVS_EX_CHECKBOXES = 0x3, 0x1, 0x4
_STATE_IMAGE, _UNCHECKED, _CHECKED = 0xF000, 0x1000, 0x2000
_STATE_AND_TEXT = {"state": "I", "wanted": "I", "text": "P", "room": "i", "image": "i"}
_LVITEM = {"mask": "I", "row": "i", "column": "i", **_STATE_AND_TEXT, "data": "P"}
_HDITEM = {"mask": "I", "width": "i", "text": "P", "bitmap": "P", "room": "i"}

_TVM_EXPAND, _TVM_GETNEXTITEM, _TVM_SELECTITEM, _TVM_GETITEMW = 0x1102, 0x110A, 0x110B, 0x113E
_TVGN_ROOT, _TVGN_NEXT, _TVGN_CHILD, _TVGN_CARET = 0, 1, 4, 9
_TVIF_PARAM_STATE_HANDLE_CHILDREN, _TVIS_EXPANDED, _TVE_COLLAPSE, _TVE_EXPAND = 0x5C, 0x20, 1, 2
_TVITEM = {"mask": "I", "item": "P", **_STATE_AND_TEXT, "open": "i", "children": "i", "data": "P"}

_TCM_GETITEMCOUNT, _TCM_GETCURSEL, _TCM_SETCURFOCUS, _TCM_GETITEMW = 0x1304, 0x130B, 0x1330, 0x133C
_TCS_BUTTONS = 0x100
_TCITEM = {"mask": "I", **_STATE_AND_TEXT}


def list_view(widget: Widget, budget: Budget) -> None:
    window = widget.window
    widget.role = "list"
    titles = _column_titles(window, budget)
    for column, title in enumerate(titles):
        if title and budget.take():
            widget.add(("column", column), "columnheader", title)
    has_boxes = window.ask(_LVM_GETEXTENDEDLISTVIEWSTYLE) & _LVS_EX_CHECKBOXES
    mask, wanted = _TEXT | _LVIF_PARAM | _LVIF_STATE, _SELECTED | _STATE_IMAGE
    with scratch_in(window) as scratch:
        cell = partial(scratch.ask, _LVM_GETITEMW, 0, _LVITEM)
        for row in budget.items(window.ask(_LVM_GETITEMCOUNT)):
            name, found = cell(mask=mask, row=row, wanted=wanted)
            is_selected = bool(found["state"] & _SELECTED)
            item = widget.add((row, found["data"]), "listitem", name, is_selected)
            if rest := [cell(mask=_TEXT, row=row, column=x)[0] for x in range(1, len(titles))]:
                item.value = clip(" | ".join(rest), LONGEST_TEXT)
            item.add_action(partial(_select_row, window, row), Gesture.SELECT)
            if has_boxes:
                is_checked = found["state"] & _STATE_IMAGE == _CHECKED
                item.states += ("checked" if is_checked else "unchecked",)
                other = _UNCHECKED if is_checked else _CHECKED
                toggle = partial(_set_state, window, row, _STATE_IMAGE, other)
                item.add_action(toggle, Gesture.TOGGLE)


def tree(widget: Widget, budget: Budget) -> None:
    widget.role = "tree"
    with scratch_in(widget.window) as scratch:
        _add_branches(widget, scratch.pointer(_TVM_GETNEXTITEM, _TVGN_ROOT), scratch, budget, 1)


def tabs(widget: Widget, budget: Budget) -> None:
    window = widget.window
    widget.role = "tablist"
    chosen = window.ask(_TCM_GETCURSEL)
    with scratch_in(window) as scratch:
        for index in budget.items(window.ask(_TCM_GETITEMCOUNT)):
            name = without_mnemonic(scratch.ask(_TCM_GETITEMW, index, _TCITEM, mask=_TEXT)[0])
            tab = widget.add(index, "tab", name, is_selected=index == chosen)
            # Unlike TCM_SETCURSEL this tells the program, but it does not press a button.
            if not window.style & _TCS_BUTTONS:
                choose = partial(window.post, _TCM_SETCURFOCUS, index)
                tab.add_action(choose, Gesture.SELECT, Gesture.CLICK)


def _column_titles(window: Window, budget: Budget) -> list[str]:
    is_report = window.style & _LVS_TYPEMASK == _LVS_REPORT
    if not (handle := is_report and window.ask(_LVM_GETHEADER)):
        return []
    header = Window.of(handle)
    if (total := header.ask(_HDM_GETITEMCOUNT)) > MAX_COLUMNS:
        budget.notes.append(f"of a table, only the first {MAX_COLUMNS} columns are read")
    with scratch_in(header) as scratch:
        columns = range(min(total, MAX_COLUMNS))
        return [scratch.ask(_HDM_GETITEMW, x, _HDITEM, mask=_HDI_TEXT)[0] for x in columns]


def _select_row(window: Window, row: int) -> None:
    _set_state(window, -1, _SELECTED, 0)
    _set_state(window, row, _SELECTED | _LVIS_FOCUSED, _SELECTED | _LVIS_FOCUSED)
    window.post(_LVM_ENSUREVISIBLE, row)


def _set_state(window: Window, row: int, wanted: int, state: int) -> None:
    with scratch_in(window) as scratch:
        scratch.send(_LVM_SETITEMSTATE, row, _LVITEM, wanted=wanted, state=state)


def _add_branches(parent: Widget, first: int, scratch: Scratch, budget: Budget, depth: int) -> None:
    mask, wanted = _TEXT | _TVIF_PARAM_STATE_HANDLE_CHILDREN, _SELECTED | _TVIS_EXPANDED
    window, handle = parent.window, first
    while handle and len(parent.children) < MAX_CHILDREN and budget.take():
        name, found = scratch.ask(_TVM_GETITEMW, 0, _TVITEM, mask=mask, item=handle, wanted=wanted)
        is_selected, is_open = bool(found["state"] & _SELECTED), found["state"] & _TVIS_EXPANDED
        item = parent.add((handle, found["data"]), "treeitem", name, is_selected)
        item.add_action(partial(window.send, _TVM_SELECTITEM, _TVGN_CARET, handle), Gesture.SELECT)
        if found["children"]:
            item.states += ("expanded" if is_open else "collapsed",)
            change = _TVE_COLLAPSE if is_open else _TVE_EXPAND
            item.add_action(partial(window.send, _TVM_EXPAND, change, handle), Gesture.TOGGLE)
        if is_open and depth < DEEPEST:
            child = scratch.pointer(_TVM_GETNEXTITEM, _TVGN_CHILD, handle)
            _add_branches(item, child, scratch, budget, depth + 1)
        handle = scratch.pointer(_TVM_GETNEXTITEM, _TVGN_NEXT, handle)
    budget.first_of(len(parent.children) + bool(handle))
