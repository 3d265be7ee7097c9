"""Forks one process for each way to wait for another, and prints their pids as JSON.

Each scenario is a generator. It yields the pids of its peers, and then blocks.
"""

import ctypes
import fcntl
import json
import os
import select
import signal
import socket
import struct
import time

SCENARIOS = []
scenario = SCENARIOS.append


def fork(*to_close, then=signal.pause):
    """A child that has closed these descriptors by the time this returns."""
    ready, told = os.pipe()
    if pid := os.fork():
        os.close(told)
        os.read(ready, 1)
        os.close(ready)
        return pid
    for each in (*to_close, told):
        os.close(each)
    then()
    os._exit(0)


def pipe_from_a_child():
    read, write = os.pipe()
    child = fork(read)
    os.close(write)
    return read, child


def held_by_a_child(take):
    ready, told = os.pipe()
    child = fork(then=lambda: (take(), os.write(told, b"."), signal.pause()))
    os.read(ready, 1)
    return child


def new_file(name):
    return os.open(name, os.O_RDWR | os.O_CREAT)


@scenario
def empty_pipe():
    read, child = pipe_from_a_child()
    fork()  # Another reader is no peer.
    yield [child]
    os.read(read, 1)


@scenario
def full_pipe():
    read, write = os.pipe()
    children = [fork(write), fork(write)]
    os.close(read)
    yield children
    os.write(write, bytes(1 << 20))


@scenario
def forgotten_close():
    read, _write = os.pipe()
    os.waitpid(fork(then=int), 0)
    yield [os.getpid()]
    os.read(read, 1)


@scenario
def pipe_for_signals():
    read, write = os.pipe()
    signal.signal(signal.SIGTERM, lambda *_: os.write(write, b"."))
    yield []
    os.read(read, 1)


@scenario
def with_an_alarm():
    read, child = pipe_from_a_child()
    signal.signal(signal.SIGALRM, print)
    yield [child]
    os.read(read, 1)


@scenario
def from_invivo():
    yield []
    os.read(0, 1)


@scenario
def terminal():
    controller, device = os.openpty()
    fork(device)
    os.close(controller)
    yield []
    os.read(device, 1)


@scenario
def selected():
    (first, one), (second, other) = pipe_from_a_child(), pipe_from_a_child()
    yield [one, other]
    select.select([first, second], [], [])


@scenario
def polled():
    read, child = pipe_from_a_child()
    yield [child]
    poll = select.poll()
    poll.register(read, select.POLLIN)
    poll.poll()


@scenario
def event_loop():
    read, child = pipe_from_a_child()
    yield [child]
    epoll = select.epoll()
    epoll.register(read, select.EPOLLIN)
    epoll.register(os.eventfd(0), select.EPOLLIN)
    epoll.poll(1000)


@scenario
def fifo():
    os.mkfifo("fifo")
    child = held_by_a_child(lambda: os.open("fifo", os.O_RDWR))
    read = os.open("fifo", os.O_RDONLY)
    yield [child]
    os.read(read, 1)


@scenario
def crossed_fifos():
    os.mkfifo("up")
    os.mkfifo("down")
    yield [fork(then=lambda: os.open("down", os.O_RDONLY))]
    os.open("up", os.O_RDONLY)


def receive(own, other):
    child = fork(own.fileno())
    other.close()
    yield [child]
    own.recv(1)


@scenario
def socket_pair():
    yield from receive(*socket.socketpair())


@scenario
def socket_timeout():
    own, other = socket.socketpair()
    own.setsockopt(socket.SOL_SOCKET, socket.SO_RCVTIMEO, struct.pack("qq", 1000, 0))
    yield from receive(own, other)


@scenario
def tcp():
    server = socket.create_server(("127.0.0.1", 0))
    yield from receive(socket.create_connection(server.getsockname()), server.accept()[0])


@scenario
def unaccepted_tcp():
    server = socket.create_server(("127.0.0.1", 0))
    yield from receive(socket.create_connection(server.getsockname()), server)


@scenario
def unaccepted_unix():
    server = socket.create_server("door", family=socket.AF_UNIX)
    own = socket.socket(socket.AF_UNIX)
    own.connect("door")
    yield from receive(own, server)


@scenario
def accepting():
    server = socket.create_server(("127.0.0.1", 0))
    yield []
    server.accept()


@scenario
def inherited_flock():
    file = new_file("inherited")
    fcntl.flock(file, fcntl.LOCK_EX)
    child = fork()
    os.close(file)
    file = new_file("inherited")
    fork()  # It has the file open, without the lock.
    yield [child]
    fcntl.flock(file, fcntl.LOCK_EX)


@scenario
def own_flock():
    fcntl.flock(new_file("own"), fcntl.LOCK_EX)
    yield [os.getpid()]
    fcntl.flock(new_file("own"), fcntl.LOCK_SH)


@scenario
def record_lock():
    file = new_file("records")
    held_by_a_child(lambda: fcntl.lockf(file, fcntl.LOCK_EX, 10, 0))
    yield [held_by_a_child(lambda: fcntl.lockf(file, fcntl.LOCK_EX, 10, 10))]
    fcntl.lockf(file, fcntl.LOCK_EX, 10, 15)


@scenario
def open_file_lock():
    def take():
        whole = struct.pack("hhqqi4x", fcntl.F_WRLCK, 0, 0, 0, 0)
        fcntl.fcntl(new_file("ofd"), fcntl.F_OFD_SETLKW, whole)

    yield [held_by_a_child(take)]
    take()


@scenario
def one_child():
    child, _other = fork(), fork()
    yield [child]
    os.waitpid(child, 0)


@scenario
def any_child():
    yield [fork(), fork()]
    os.wait()


@scenario
def pidfd():
    child, _other = fork(), fork()
    yield [child]
    os.waitid(os.P_PIDFD, os.pidfd_open(child), os.WEXITED)


@scenario
def polled_pidfd():
    yield [child := fork()]
    select.select([os.pidfd_open(child)], [], [])


@scenario
def like_a_shell():
    signal.signal(signal.SIGCHLD, print)
    yield [fork()]
    ctypes.CDLL(None).sigsuspend(bytes(128))


@scenario
def spawning():
    os.mkfifo("input")
    yield None
    opens = [(os.POSIX_SPAWN_OPEN, 0, "input", os.O_RDONLY, 0)]
    os.posix_spawn("/bin/true", ["true"], {}, file_actions=opens)


@scenario
def sleeping():
    yield []
    time.sleep(1000)


def start(each):
    def run():
        steps = each()
        os.write(told, json.dumps([os.getpid(), next(steps)]).encode())
        next(steps)

    ready, told = os.pipe()
    fork(then=run)
    return json.loads(os.read(ready, 4096))


print(json.dumps({each.__name__: start(each) for each in SCENARIOS}), flush=True)
signal.pause()
