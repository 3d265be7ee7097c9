"""A program's windows as elements."""

import re
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterator, Mapping
from contextlib import suppress

from invivo.targets.api.surfaces import DEEPEST, DISABLED, PASSWORD, Element, Gesture, UiTree
from invivo.ui.win32 import controls, views
from invivo.ui.win32.menus import add_menu_bar, open_menu
from invivo.ui.win32.parts import Budget, Part
from invivo.ui.win32.window import DIALOG_CLASS, GoneError, UnansweredError, Window, top_windows

Reader = Callable[[Part, Budget], None]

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
# A class of the program's own that is built on one of these says so in this answer.
_WM_GETDLGCODE, _DLGC_HASSETSEL, _DLGC_BUTTON = 0x87, 0x8, 0x2000
_MENU_CLASS = "#32768"
_FORMS_CLASS = re.compile(r"windowsforms10\.(\w+)\..*")
# Their parents tell what they show.
_INNER_CLASSES = "sysheader32", "combolbox", "scrollbar", "tooltips_class32", "msctls_updown32"
_LABELLED = "textbox", PASSWORD, "combobox", "list", "tree", "slider", "progressbar"
_FOCUSABLE = *_LABELLED[:-1], "button", "checkbox", "radio", "tablist"


class Walk:
    """`family` has the start time of each process, since handles and pids come back."""

    def __init__(self, family: Mapping[int, float], budget: Budget) -> None:
        self._family, self._budget = family, budget
        self._answering: dict[int, bool] = {}
        self._children: dict[int, list[Window]] = defaultdict(list)

    def scene(self) -> UiTree:
        """Raises UnansweredError if none of its windows answers."""
        windows = [x for x in top_windows(set(self._family)) if _class_of(x) not in _INNER_CLASSES]
        has_modal = any(each.is_modal for each in windows)
        roots: list[Element] = []
        for window in windows:
            with suppress(GoneError):
                roots += [self._top(window, has_modal)] if self._budget.take() else []
        if self._answering and not any(self._answering.values()):
            raise UnansweredError
        return UiTree(roots, list(dict.fromkeys(self._budget.notes)))

    def _top(self, window: Window, has_modal: bool) -> Part:
        role = "dialog" if window.kind == DIALOG_CLASS else "window"
        # What a modal dialog has disabled is refused for that reason.
        is_off = not (window.is_enabled or has_modal)
        states = ("modal",) * window.is_modal + (DISABLED,) * is_off
        part = Part(self._key(window), role, window.caption, states=states, window=window)
        if self._answers(part):
            (open_menu if window.kind == _MENU_CLASS else add_menu_bar)(part, self._budget)
            for each in window.descendants():
                self._children[each.parent].append(each)
            part.children += self._below(window, 1)
        if is_off:
            _disable(part)
        return part

    def _below(self, parent: Window, depth: int) -> Iterator[Element]:
        label = ""
        for window in self._children[parent.handle] if depth < DEEPEST else ():
            if _class_of(window) in _INNER_CLASSES or not self._budget.take():
                continue
            with suppress(GoneError):
                part = self._control(window, depth)
                # By convention a label is the control before, in the order of the tab key.
                if part.role in _LABELLED:
                    part.name = label.strip().rstrip(":：")
                label = part.name if part.role == "text" else ""
                yield part

    def _control(self, window: Window, depth: int) -> Part:
        part = Part(self._key(window), "generic", window=window)
        if not self._answers(part):
            return part
        if reader := _READERS.get(_class_of(window)) or _reader_by_behaviour(window):
            reader(part, self._budget)
        else:
            part.name = window.caption
        if part.role in _FOCUSABLE:
            part.takes(window.focus, Gesture.FOCUS)
            part.states += ("focused",) * window.has_focus
        part.children += self._below(window, depth + 1)
        if not window.is_enabled:
            _disable(part)
        return part

    def _answers(self, part: Part) -> bool:
        """Each thread answers for its own windows."""
        window = part.window
        if window.thread not in self._answering:
            self._answering[window.thread] = window.answers()
        if not self._answering[window.thread]:
            part.states += ("frozen",)
            self._budget.notes.append(f"thread {window.thread} does not answer for its windows")
        return self._answering[window.thread]

    def _key(self, window: Window) -> Hashable:
        return self._family.get(window.pid), window


def _class_of(window: Window) -> str:
    return _FORMS_CLASS.sub(r"\1", window.kind.lower())


def _reader_by_behaviour(window: Window) -> Reader | None:
    code = window.ask(_WM_GETDLGCODE)
    if code & _DLGC_HASSETSEL or _class_of(window).startswith("richedit"):
        return controls.edit
    return controls.button if code & _DLGC_BUTTON else None


def _disable(element: Element) -> None:
    """Windows keeps a person from what is inside a disabled window, and not a message."""
    element.states = tuple(dict.fromkeys((DISABLED, *element.states)))
    for child in element.children:
        _disable(child)
