"""A private X server and session bus, and a GTK program on them."""

import os
import re
import signal
import subprocess
from contextlib import contextmanager

from tests.harness import PROGRAMS, Child, compile_program, lacking, require


@contextmanager
def x_server():
    """Start an X server, and yield its name for DISPLAY."""
    screen = "-screen", "0", "1280x900x24", "-nolisten", "tcp", "-noreset"
    with Child(require("Xvfb"), "-displayfd", "1", *screen, stderr=subprocess.DEVNULL) as display:
        try:
            yield f":{display.first_line}"
        finally:
            # So that it removes its socket.
            display.terminate()
            display.wait()


@contextmanager
def desktop(folder):
    """Start a desktop session, and yield the variables that put a program on it."""
    with x_server() as display:
        variables = {"DISPLAY": display, "XDG_RUNTIME_DIR": str(folder)}
        command = require("dbus-daemon"), "--session", "--print-address", "--nosyslog"
        options = {"env": os.environ | variables, "stderr": subprocess.DEVNULL}
        with Child(*command, **options, start_new_session=True) as bus:
            yield variables | {"DBUS_SESSION_BUS_ADDRESS": bus.first_line, "NO_AT_BRIDGE": "0"}
            # This also ends the services that the bus started.
            os.killpg(bus.pid, signal.SIGKILL)


def build_form(folder):
    command = [require("pkg-config"), "--cflags", "--libs", "gtk+-3.0"]
    flags = subprocess.run(command, capture_output=True, text=True).stdout.split() or lacking("GTK")
    return compile_program(PROGRAMS / "form.c", folder / "form", *flags)


def ref_of(text, name):
    """The reference of the control with this name, and not of its label."""
    (ref,) = re.findall(rf'(?m)^ *([a-z]{{3}}\d+) (?!text )\w+ "{re.escape(name)}"', text)
    return ref
