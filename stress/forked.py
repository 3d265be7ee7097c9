"""A server that is forked from one with its imports done, which spares each trial a second."""

import multiprocessing
import os
import socket
import sys
from contextlib import suppress

from invivo import plugins
from tests.survival import RawClient

_FORKS = multiprocessing.get_context("forkserver")
_BACKENDS = (f"invivo.{each}" for each in plugins.BACKENDS)
_FORKS.set_forkserver_preload([__name__, "invivo.frontends.mcp.server", *_BACKENDS])


def _serve(link, variables):
    from invivo.frontends.cli.main import main

    os.setsid()
    os.environ.update(variables)
    for descriptor in 0, 1:
        os.dup2(link.fileno(), descriptor)
    link.close()
    sys.stdin, sys.stdout, sys.argv[1:] = os.fdopen(0), os.fdopen(1, "w"), ["serve"]
    main()


class ForkedServer(RawClient):
    def __enter__(self):
        ours, theirs = socket.socketpair()
        with ours, theirs:
            self._process = _FORKS.Process(target=_serve, args=(theirs, dict(os.environ)))
            self._process.start()
            self.stdin, self.stdout = (ours.makefile(x, encoding="utf-8") for x in "wr")
        self.pid = self._process.pid
        self.greet()
        return self

    def __exit__(self, *error):
        self._process.kill()
        self._process.join()
        self._process.close()
        for each in self.stdin, self.stdout:
            with suppress(OSError):
                each.close()
