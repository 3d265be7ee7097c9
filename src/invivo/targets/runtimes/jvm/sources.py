"""The files of Java frames. A class knows only the name of its file, and its package."""

import dataclasses
import os
import re
from contextlib import suppress
from typing import Any

from invivo.core.errors import Code, InvivoError
from invivo.formats.crash_output import PrintedFrame
from invivo.targets.api.model import Frame
from invivo.targets.api.platform import Program
from invivo.targets.common.source import Sources, SourceTree
from invivo.targets.runtimes.base.decoding import Decoder
from invivo.targets.runtimes.jvm.class_path import class_path_of
from invivo.targets.runtimes.jvm.language import LIBRARIES

_COMMENT_OR_STRING = re.compile(r'//[^\n]*|/\*.*?(?:\*/|\Z)|""".*?(?:"""|\Z)|"[^"\n]*"', re.DOTALL)
_PACKAGE = re.compile(r"^[ \t]*package\s+(?!object\b)([\w.`$]+)", re.MULTILINE)
_LARGEST_SOURCE = 1 << 26


class JavaSources:
    """Finds the source of a class. Of two, that in the program's folder, or `folder`, wins."""

    def __init__(self, workspace: str, program: Program | None = None, folder: str = "") -> None:
        self._program = program
        self._folder = program.cwd if program else folder or workspace
        self._tree = SourceTree(self._folder, workspace)
        words = program.command if program else ()
        self._script = next((self._here(x) for x in words if x.endswith(".java")), "")
        self._class_path = class_path_of(program) if program else [self._folder]
        self._files: dict[str, str] = {}
        self.decoder = Decoder(self._locate)

    def line_probe(self, name: str, line: int) -> dict[str, object]:
        files = self._tree.find(name)
        if not files and self._script.endswith(f"/{name}"):
            files = [self._script]
        texts = {each: text for each in files if (text := _read(each))}
        if texts and all(line > len(each.splitlines()) for each in texts.values()):
            what = f"{name} has no code at or after line {line}"
            raise InvivoError(Code.NOT_FOUND, what, "Choose a line inside a method")
        paths = [_package_path(*each) for each in texts.items()]
        return {"name": name, "line": line, "paths": paths}

    def data_of(self, frame: PrintedFrame) -> dict[str, Any]:
        """A printed frame as the helper would give it."""
        owner, _, name = frame.function.rpartition(".")
        package = owner.partition("$$")[0].rpartition(".")[0]
        return {
            "function": f"{short_name(owner)}.{name}",
            "module": owner,
            "file": frame.file and os.path.join(*package.split("."), frame.file),
            "line": frame.line,
            "library": owner.startswith(LIBRARIES) or "$$Lambda" in owner,
        }

    def frame_of(self, printed: PrintedFrame, index: int) -> Frame:
        """A frame, with its class as `module`. One with no file in the project is a library's."""
        frame = Frame(index, **self.data_of(printed))
        file = self.file_of(frame.file) if frame.file and not frame.library else frame.file
        return dataclasses.replace(frame, file=file, library=not os.path.isabs(file))

    def file_of(self, path: str) -> str:
        """The file at a package's path, or that path if there is no such file or several."""
        if path not in self._files:
            self._files[path] = self._find(path)
        return self._files[path]

    def _locate(self, frame: Frame) -> tuple[Frame, float]:
        owner, frame = frame.module, dataclasses.replace(frame, module="")
        if frame.library or not frame.file:
            return frame, float("inf")
        return dataclasses.replace(frame, file=self.file_of(frame.file)), self._built(owner)

    def _find(self, path: str) -> str:
        name = os.path.basename(path)
        if self._script.endswith(f"/{name}"):
            return self._script
        beside = (os.path.join(each, path) for each in self._class_path)
        found = (
            [each for each in beside if os.path.isfile(each)]
            or self._tree.find(path)
            or self._tree.find(name)
        )
        found = [each for each in found if each.startswith(self._folder + os.sep)] or found
        if len(found) > 1:
            found = [each for each in found if _package_path(each, _read(each)) == path]
        return found[0] if len(found) == 1 else path

    def _built(self, owner: str) -> float:
        """When the class was compiled, as nearly as can be told."""
        started = self._program.started if self._program else float("inf")
        # With `-jar`, the entries after the first are only what its manifest names.
        has_one = len(self._class_path) == 1 or (self._program and "-jar" in self._program.command)
        for entry in () if self._script else self._class_path:
            with suppress(OSError):
                file = os.path.join(entry, owner.replace(".", "/") + ".class")
                if entry.endswith(".jar") and has_one:
                    file = entry
                return min(os.stat(file).st_mtime, started + 0.02)
        return started + 0.02

    def _here(self, path: str) -> str:
        return os.path.normpath(os.path.join(self._folder, path))


def short_name(owner: str) -> str:
    """A class as frames name it: `shop.Cart$Line` is `Cart.Line`."""
    return re.sub(r"[$](?=[A-Z])", ".", owner.partition("$$")[0].rpartition(".")[2])


def entering_a_monitor(frame: Frame) -> Frame:
    """Move a frame back to its `synchronized`: a dump has an interpreted one on the next line."""
    if not frame.source or frame.stale or not frame.line:
        return frame
    text = Sources().text(frame.file)
    earlier = ((n, text.line(n)) for n in range(frame.line - 1, frame.line - 6, -1))
    line, source = next((x for x in earlier if x[1] and not x[1].startswith("//")), (0, ""))
    if not source.startswith("synchronized"):
        return frame
    if "synchronized" in frame.source:
        # It could be either, so neither gives the lock its name.
        return dataclasses.replace(frame, source="")
    return dataclasses.replace(frame, line=line, source=source)


def _package_path(file: str, text: bytes) -> str:
    """The path by which a file's classes know it. It need not be in its package's folder."""
    code = _COMMENT_OR_STRING.sub(" ", text.decode(errors="replace").lstrip("\ufeff"))
    # Scala can give a package in several clauses.
    package = ".".join(_PACKAGE.findall(code)).replace("`", "")
    return "/".join([*filter(None, package.split(".")), os.path.basename(file)])


def _read(file: str) -> bytes:
    with suppress(OSError), open(file, "rb") as stream:
        return stream.read(_LARGEST_SOURCE)
    return b""
