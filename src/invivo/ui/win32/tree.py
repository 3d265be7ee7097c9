"""A program's windows as elements."""

import re
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterator, Mapping
from contextlib import suppress

from invivo.targets.api.surfaces import DEEPEST, DISABLED, PASSWORD, Element, Gesture, UiTree
from invivo.ui.win32 import controls, views
from invivo.ui.win32.menus import add_menu_bar, open_menu
from invivo.ui.win32.widget import Budget, Widget
from invivo.ui.win32.window import DIALOG_CLASS, GoneError, UnansweredError, Window, top_windows

Reader = Callable[[Widget, Budget], None]

_READERS: dict[str, Reader] = {
    "button": controls.button,
    "static": controls.static,
    "edit": controls.edit,
    "combobox": controls.combo_box,
    "listbox": controls.list_box,
    "msctls_trackbar32": controls.slider,
    "msctls_progress32": controls.progress_bar,
    "msctls_statusbar32": controls.status_bar,
    "syslistview32": views.list_view,
    "systreeview32": views.tree,
    "systabcontrol32": views.tabs,
}
# The answer to WM_GETDLGCODE reveals a program's own class that is built on a standard control.
_WM_GETDLGCODE, _DLGC_HASSETSEL, _DLGC_BUTTON = 0x87, 0x8, 0x2000
_MENU_CLASS = "#32768"
_FORMS_CLASS = re.compile(r"windowsforms10\.(\w+)\..*")
# These are skipped, since their parents report what they show.
_INNER_CLASSES = "sysheader32", "combolbox", "scrollbar", "tooltips_class32", "msctls_updown32"
_LABELLED = "textbox", PASSWORD, "combobox", "list", "tree", "slider", "progressbar"
_FOCUSABLE = *_LABELLED[:-1], "button", "checkbox", "radio", "tablist"


class TreeReader:
    """Reads a program's windows once. Keys hold `start_times`, as handles and pids are reused."""

    def __init__(self, start_times: Mapping[int, float], budget: Budget) -> None:
        self._start_times = start_times
        self._budget = budget
        self._answering: dict[int, bool] = {}
        self._children: dict[int, list[Window]] = defaultdict(list)

    def read(self) -> UiTree:
        """Read all top-level windows. Raise UnansweredError if none of them answers."""
        pids = set(self._start_times)
        windows = [x for x in top_windows(pids) if _class_of(x) not in _INNER_CLASSES]
        has_modal = any(each.is_modal for each in windows)
        roots: list[Element] = []
        for window in windows:
            with suppress(GoneError):
                if self._budget.take():
                    roots.append(self._top(window, has_modal))
        if self._answering and not any(self._answering.values()):
            raise UnansweredError
        return UiTree(roots, list(dict.fromkeys(self._budget.notes)))

    def _top(self, window: Window, has_modal: bool) -> Widget:
        role = "dialog" if window.kind == DIALOG_CLASS else "window"
        # What a modal dialog has disabled is refused for that reason.
        is_off = not (window.is_enabled or has_modal)
        widget = Widget(self._key(window), role, window.caption, window=window)
        if window.is_modal:
            widget.states += ("modal",)
        if is_off:
            widget.states += (DISABLED,)
        if self._answers(widget):
            read_menu = open_menu if window.kind == _MENU_CLASS else add_menu_bar
            read_menu(widget, self._budget)
            for each in window.descendants():
                self._children[each.parent].append(each)
            widget.children += self._below(window, 1)
        if is_off:
            _disable(widget)
        return widget

    def _below(self, parent: Window, depth: int) -> Iterator[Element]:
        label = ""
        for window in self._children[parent.handle] if depth < DEEPEST else ():
            if _class_of(window) in _INNER_CLASSES or not self._budget.take():
                continue
            with suppress(GoneError):
                widget = self._control(window, depth)
                # By convention a label is the control before, in the order of the tab key.
                if widget.role in _LABELLED:
                    widget.name = label.strip().rstrip(":：")
                label = widget.name if widget.role == "text" else ""
                yield widget

    def _control(self, window: Window, depth: int) -> Widget:
        widget = Widget(self._key(window), "generic", window=window)
        if not self._answers(widget):
            return widget
        if reader := _READERS.get(_class_of(window)) or _reader_by_behaviour(window):
            reader(widget, self._budget)
        else:
            widget.name = window.caption
        if widget.role in _FOCUSABLE:
            widget.add_action(window.focus, Gesture.FOCUS)
            if window.has_focus:
                widget.states += ("focused",)
        widget.children += self._below(window, depth + 1)
        if not window.is_enabled:
            _disable(widget)
        return widget

    def _answers(self, widget: Widget) -> bool:
        """Whether the window's thread answers messages. If not, mark the widget as frozen."""
        window = widget.window
        if window.thread not in self._answering:
            self._answering[window.thread] = window.answers()
        if not self._answering[window.thread]:
            widget.states += ("frozen",)
            self._budget.notes.append(f"thread {window.thread} does not answer for its windows")
        return self._answering[window.thread]

    def _key(self, window: Window) -> Hashable:
        return self._start_times.get(window.pid), window


def _class_of(window: Window) -> str:
    return _FORMS_CLASS.sub(r"\1", window.kind.lower())


def _reader_by_behaviour(window: Window) -> Reader | None:
    code = window.ask(_WM_GETDLGCODE)
    if code & _DLGC_HASSETSEL or _class_of(window).startswith("richedit"):
        return controls.edit
    return controls.button if code & _DLGC_BUTTON else None


def _disable(element: Element) -> None:
    """Disable an element and all in it. Windows blocks a user's input there, but not messages."""
    element.states = tuple(dict.fromkeys((DISABLED, *element.states)))
    for child in element.children:
        _disable(child)
