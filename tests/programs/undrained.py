"""Waits for a child before it reads the child's output, or for a child that sleeps."""

import subprocess
import sys


def collect(command):
    child = subprocess.Popen(command, stdout=subprocess.PIPE)
    print(child.pid, flush=True)
    child.wait()  # COLLECT
    return child.stdout.read()


collect(sys.argv[1:])
