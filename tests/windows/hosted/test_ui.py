"""Win32 controls, in a program of either width and in Wine's own."""

import base64
import ctypes
import io
import os
import subprocess
import threading
from types import SimpleNamespace

import psutil
import pytest
from PIL import Image

from invivo.core.errors import InvivoError
from invivo.targets.api.surfaces import MAX_CHILDREN, Gesture
from invivo.ui.outline import outline
from invivo.ui.win32.surface import Desktop
from tests.harness import until

LIBRARIES = "-lcomctl32", "-lgdi32"


@pytest.fixture
def operate(portal):
    def operated(pid):
        desktop = Desktop(pid)

        def elements():
            return [x for _, x in outline(portal.call(desktop.read_tree).roots).values()]

        def find(name):
            found = (x for x in elements() if x.name == name and x.role != "text")
            return next(found, None)

        def act(name, gesture="click", value=None):
            element = until(lambda: find(name)) if isinstance(name, str) else name
            portal.call(desktop.act, element, Gesture(gesture), value)

        return SimpleNamespace(desktop=desktop, elements=elements, find=find, act=act)

    return operated


@pytest.fixture
def open_form(build, start, operate):
    def opened(*arguments, bits=64):
        child = start(build("win32_form.c", *LIBRARIES, bits=bits), *arguments)
        form = operate(child.pid)
        form.child, form.said = child, lambda: child.stdout.readline().strip()
        return form

    return opened


def pointer():
    ctypes.windll.user32.GetCursorPos(place := (ctypes.c_int * 2)())
    return list(place)


def colours_in(picture):
    return len(Image.open(io.BytesIO(base64.b64decode(picture.png))).getcolors(1 << 20))


@pytest.mark.parametrize("bits", [64, 32])
def test_each_control_is_read_and_tells_the_program(open_form, bits):
    form, place = open_form(bits=bits), pointer()
    # Until it is set, Wine gives (0, 0) for a moment after each click.
    ctypes.windll.user32.SetCursorPos(*place)
    shown = [(x.role, x.name, x.value, *x.states) for x in form.elements()]
    assert set(shown) >= {
        ("window", "Orders 订单", None),
        ("textbox", "Item", "nut"),
        ("password", "PIN", None),
        ("combobox", "Size", "Small"),
        ("listitem", "螺母", "7", "unchecked"),
        ("columnheader", "Left", None),
        ("treeitem", "Hall", None, "collapsed"),
        ("tab", "Open", None, "selected"),
        ("radio", "Post", None, "checked"),
        ("button", "Refund", None, "disabled"),
    }
    form.act("Item", "set_text", "螺栓 😀"), form.act("PIN", "set_text", "1234")
    form.act("Express", "toggle"), form.act("Hall", "toggle"), form.act("washer", "toggle")
    for action, heard in (
        (("Notes", "set_text", "one\ntwo"), "notes have 2 lines"),
        (("Size", "select", "大"), "size 1"),
        (("Quantity", "set_text", "3"), "quantity 3"),
        (("蓝色", "select"), "colour 1"),
        (("螺母", "select"), "stock 1"),
        (("货架", "select"), "shelf 2"),
        (("Done", "select"), "page 1"),
        (("Pickup", "select"), "pickup"),
        (("Order",), "order 1: 螺栓 😀 for 1020"),
    ):
        form.act(*action)
        assert form.said() == heard
    form.act("Item", "focus")
    until(lambda: "focused" in form.find("Item").states)
    assert [form.find(x).value for x in ("Notes", "Size", "PIN")] == ["one\ntwo", "大", None]
    assert [form.find(x).states for x in ("washer", "Post")] == [("checked",), ("unchecked",)]
    assert pointer() == place


def test_a_long_list_is_cut(open_form, portal):
    tree = portal.call(open_form(str(MAX_CHILDREN)).desktop.read_tree)
    assert max(len(x.children) for x in tree.roots[0].children) == MAX_CHILDREN
    assert "first 500 items" in " ".join(tree.notes)


def test_a_bad_value_and_a_control_that_was_replaced(open_form):
    form = open_form()
    for action, reason in (
        (("Size", "select", "Huge"), "no such option"),
        (("Quantity", "set_text", "10"), "from 1 to 9"),
    ):
        with pytest.raises(InvivoError, match=reason):
            form.act(*action)
    later, red = form.find("Later"), form.find("red")
    form.act("Renew")
    until(lambda: not form.find("red"))
    assert not {later.key, red.key} & {x.key for x in form.elements()}
    assert form.find("Later")
    with pytest.raises(InvivoError, match="is gone, so nothing was sent"):
        form.act(later)


@pytest.mark.parametrize("action", [("Cancel",), ("Notes", "set_text", "?")])
def test_an_action_that_opens_a_modal_dialog_returns(open_form, action):
    form = open_form()
    form.act(*action)
    assert until(lambda: form.find("Confirm")).states == ("modal",)
    form.act("Yes")
    until(lambda: "Cancelled" in [x.name for x in form.elements()])


def test_a_frozen_program_blocks_nothing_and_is_clicked_once(open_form, portal):
    form = open_form()
    order = form.find("Order")
    until(lambda: colours_in(portal.call(form.desktop.picture)) > 20)
    form.act("Freeze")
    assert form.said() == "frozen"
    looking = portal.start_task_soon(form.desktop.read_tree)
    form.act(order)
    assert colours_in(portal.call(form.desktop.picture)) > 20
    assert not looking.done()
    assert form.child.tell("") == "order 1: nut for 300"
    assert looking.result().roots
    form.act("Pickup")
    assert form.said() == "pickup"


def test_a_menu_bar_and_an_open_menu(build, operate, cleanup):
    """Wine shows a menu only to its own process, so the form runs in this one."""
    library = ctypes.CDLL(str(build("win32_form.c", "-shared", *LIBRARIES)))
    thread = threading.Thread(target=library.show_form, args=[0])
    thread.start()
    form = operate(os.getpid())
    window = until(lambda: form.find("Orders 订单")).window
    cleanup.callback(thread.join), cleanup.callback(window.post, 0x10)
    items = [(x.name, *x.states) for x in until(lambda: form.find("File")).children]
    assert items == [("保存",), ("Print", "disabled"), ("Undo",), ("Cut & wrap",)]
    with pytest.raises(InvivoError, match="disabled once its menu opens"):
        form.act("Undo")
    form.act("Cut & wrap")
    until(lambda: form.find("Cut & wrap").states == ("checked",))
    assert "No order" in [x.name for x in form.elements()]

    def open_menu():
        return next((x for x in form.elements() if x.role == "menu" and not x.name), None)

    form.act("More")
    form.act(until(open_menu), "toggle")
    until(lambda: not open_menu())
    form.act("More")
    form.act(until(open_menu).children[-1])
    until(lambda: form.find("Cut & wrap").states == ())


def test_notepad_under_a_shell(operate, cleanup, portal):
    shell = cleanup.enter_context(subprocess.Popen(["cmd", "/c", "notepad"]))
    cleanup.callback(shell.kill)
    notepad = operate(shell.pid)
    text = until(lambda: next((x for x in notepad.elements() if x.role == "textbox"), None))
    cleanup.callback(psutil.Process(text.window.pid).kill)
    notepad.act(text, "set_text", "订单\ntwo")
    assert "订单\ntwo" in [x.value for x in notepad.elements()]
    assert portal.call(notepad.desktop.read_tree).notes[0].startswith("a menu cannot be read")
