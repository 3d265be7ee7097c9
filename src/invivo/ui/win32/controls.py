"""Reads and operates the standard controls, whose messages Windows marshals between processes."""

import ctypes
from contextlib import suppress
from functools import partial

from invivo.core.errors import Code, InvivoError
from invivo.targets.api.surfaces import PASSWORD, Gesture, no_such_option
from invivo.ui.win32.widget import Budget, Delivery, Widget
from invivo.ui.win32.window import Window, text_of, without_mnemonic

_BM_GETCHECK, _BM_CLICK = 0xF0, 0xF5
_BS_TYPEMASK = 0xF
_BUTTON_ROLES = {**dict.fromkeys((2, 3, 5, 6), "checkbox"), 4: "radio", 9: "radio", 7: "group"}
_CHECKS = {0: "unchecked", 1: "checked"}

_SS_TYPEMASK, _SS_NOPREFIX, _SS_NOTIFY = 0x1F, 0x80, 0x100
_SS_WITH_TEXT = 0x0, 0x1, 0x2, 0xB, 0xC, 0xD
_STN_CLICKED = 0

_EM_SETSEL, _EM_REPLACESEL, _EM_GETPASSWORDCHAR = 0xB1, 0xC2, 0xD2
_ES_MULTILINE, _ES_PASSWORD, _ES_READONLY, _ES_NUMBER = 0x4, 0x20, 0x800, 0x2000

_CB_GETCOUNT, _CB_GETCURSEL, _CB_GETLBTEXT, _CB_SETCURSEL = 0x146, 0x147, 0x148, 0x14E
_CBN_SELCHANGE, _CBN_SELENDOK = 1, 9
_CBS_HASSTRINGS = 0x200
_LB_SETSEL, _LB_SETCURSEL, _LB_GETSEL, _LB_GETTEXT = 0x185, 0x186, 0x187, 0x189
_LB_GETCOUNT, _LB_GETITEMDATA = 0x18B, 0x199
_LBN_SELCHANGE = 1
_LBS_NOTIFY, _LBS_HASSTRINGS, _LBS_SEVERAL, _LBS_NOSEL = 0x1, 0x40, 0x808, 0x4000
# The same in both kinds of list.
_OWNER_DRAWN = 0x30
_LONGEST_ITEM = 1 << 15

_TBM_GETPOS, _TBM_GETRANGEMIN, _TBM_GETRANGEMAX, _TBM_SETPOS = 0x400, 0x401, 0x402, 0x405
_TBS_VERT, _WM_HSCROLL, _WM_VSCROLL, _TB_THUMBPOSITION, _TB_ENDTRACK = 0x2, 0x114, 0x115, 4, 8
_PBM_GETPOS = 0x408


def button(widget: Widget, budget: Budget) -> None:
    window = widget.window
    widget.role = _BUTTON_ROLES.get(window.style & _BS_TYPEMASK, "button")
    widget.name = without_mnemonic(window.text())

    def click() -> None:
        # In a dialog that is not active a click can be lost. The focus would click a radio button.
        if widget.role != "radio":
            window.focus_in_dialog()
        window.post(_BM_CLICK)

    if widget.role in ("checkbox", "radio"):
        widget.states += (_CHECKS.get(window.ask(_BM_GETCHECK), "mixed"),)
        widget.add_action(click, Gesture.TOGGLE if widget.role == "checkbox" else Gesture.SELECT)
    if widget.role != "group":
        widget.add_action(click, Gesture.CLICK)


def static(widget: Widget, budget: Budget) -> None:
    window, style = widget.window, widget.window.style
    widget.role = "text" if style & _SS_TYPEMASK in _SS_WITH_TEXT else "image"
    if widget.role == "text":
        widget.name = window.text() if style & _SS_NOPREFIX else without_mnemonic(window.text())
    if style & _SS_NOTIFY:
        widget.add_action(partial(window.notify_parent, _STN_CLICKED), Gesture.CLICK)


def status_bar(widget: Widget, budget: Budget) -> None:
    widget.role, widget.value = "status", widget.window.text()


def edit(widget: Widget, budget: Budget) -> None:
    window, style = widget.window, widget.window.style
    is_secret = style & _ES_PASSWORD or window.ask(_EM_GETPASSWORDCHAR)
    widget.role, widget.value = (PASSWORD, None) if is_secret else ("textbox", window.text())

    def plan(text: str) -> Delivery:
        if style & _ES_NUMBER and text and not text.isdecimal():
            raise InvivoError(Code.BAD_ARGUMENTS, "this control takes only digits", "Give those")
        if style & _ES_MULTILINE:
            text = text.replace("\r\n", "\n").replace("\n", "\r\n")

        def type_over() -> None:
            # After WM_SETTEXT, a control of several lines would not tell the program.
            window.send(_EM_SETSEL, 0, -1)
            window.send(_EM_REPLACESEL, True, ctypes.create_unicode_buffer(text))

        return type_over

    if style & _ES_READONLY:
        widget.states += ("readonly",)
    else:
        widget.add_plan(plan, Gesture.SET_TEXT)


def combo_box(widget: Widget, budget: Budget) -> None:
    window = widget.window
    widget.role = "combobox"
    has_texts = window.style & _CBS_HASSTRINGS or not window.style & _OWNER_DRAWN
    text_at = _ItemTexts(window, _CB_GETLBTEXT if has_texts else None)
    widget.options = tuple(map(text_at, budget.first_of(window.ask(_CB_GETCOUNT))))
    chosen = window.ask(_CB_GETCURSEL)
    widget.value = text_at(chosen) if chosen >= 0 else window.text()

    def choose(index: int) -> None:
        window.send(_CB_SETCURSEL, index)
        window.notify_parent(_CBN_SELENDOK)
        window.notify_parent(_CBN_SELCHANGE)

    def plan(option: str) -> Delivery:
        if option not in widget.options:
            raise no_such_option(widget)
        return partial(choose, widget.options.index(option))

    if widget.options:
        widget.add_plan(plan, Gesture.SELECT)


def list_box(widget: Widget, budget: Budget) -> None:
    window, style = widget.window, widget.window.style
    widget.role = "list"
    has_texts = style & _LBS_HASSTRINGS or not style & _OWNER_DRAWN
    text_at = _ItemTexts(window, _LB_GETTEXT if has_texts else None)

    def mark(index: int, is_selected: bool, is_alone: bool) -> None:
        if style & _LBS_SEVERAL:
            if is_alone:
                window.send(_LB_SETSEL, False, -1)
            window.send(_LB_SETSEL, is_selected, index)
        else:
            window.send(_LB_SETCURSEL, index)
        if style & _LBS_NOTIFY:
            window.notify_parent(_LBN_SELCHANGE)

    for index in budget.items(window.ask(_LB_GETCOUNT)):
        is_selected = window.ask(_LB_GETSEL, index) > 0
        identity = index, window.ask_pointer(_LB_GETITEMDATA, index)
        item = widget.add(identity, "listitem", text_at(index), is_selected)
        if not style & _LBS_NOSEL:
            item.add_action(partial(mark, index, True, True), Gesture.SELECT)
        if style & _LBS_SEVERAL:
            item.add_action(partial(mark, index, not is_selected, False), Gesture.TOGGLE)


def slider(widget: Widget, budget: Budget) -> None:
    window = widget.window
    widget.role, widget.value = "slider", str(window.ask(_TBM_GETPOS))

    def slide(position: int) -> None:
        window.send(_TBM_SETPOS, True, position)
        message = _WM_VSCROLL if window.style & _TBS_VERT else _WM_HSCROLL
        for word in ((position & 0xFFFF) << 16 | _TB_THUMBPOSITION, _TB_ENDTRACK):
            Window.of(window.parent).post(message, word, window.handle)

    def plan(text: str) -> Delivery:
        least, most = window.ask(_TBM_GETRANGEMIN), window.ask(_TBM_GETRANGEMAX)
        with suppress(ValueError):
            if least <= int(text) <= most:
                return partial(slide, int(text))
        what = f"this control holds a whole number from {least} to {most}"
        raise InvivoError(Code.BAD_ARGUMENTS, what, "Give one as `value`")

    widget.add_plan(plan, Gesture.SET_TEXT)


def progress_bar(widget: Widget, budget: Budget) -> None:
    widget.role, widget.value = "progressbar", str(widget.window.ask(_PBM_GETPOS))


class _ItemTexts:
    """Reads the text of a list's items. An owner-drawn item may have none, and gets its number."""

    def __init__(self, window: Window, message: int | None) -> None:
        self._window, self._message = window, message
        # The message takes no size, and an item can change after its length was asked.
        self._buffer = ctypes.create_unicode_buffer(2 * _LONGEST_ITEM)

    def __call__(self, index: int) -> str:
        # The next message gives the length.
        if self._message and 0 <= self._window.ask(self._message + 1, index) <= _LONGEST_ITEM:
            length = max(self._window.ask(self._message, index, self._buffer), 0)
            return text_of(ctypes.string_at(self._buffer, 2 * min(length, _LONGEST_ITEM)))
        return f"#{index + 1}"
