"""Where a `java` command looks for classes."""

import glob
import os
import re
import zipfile
from contextlib import suppress
from itertools import pairwise
from urllib.parse import unquote

from invivo.targets.api.platform import Program
from invivo.targets.runtimes.jvm.options import words_of

_FLAGS = ("-cp", "-classpath", "--class-path", "-p", "--module-path")
_LARGEST_MANIFEST = 1 << 20


def class_path_of(program: Program) -> list[str]:
    """The folders and jars of the class path, as absolute paths."""
    pairs = list(pairwise(each.strip("\"'") for each in words_of(program)))
    if jar := next((value for flag, value in pairs if flag == "-jar"), None):
        jar = os.path.normpath(os.path.join(program.cwd, jar))
        return [jar, *_named_by_manifest(jar)]
    given = [value for flag, value in pairs if flag in _FLAGS]
    entries = os.pathsep.join(given or [program.env.get("CLASSPATH", ".")]).split(os.pathsep)
    paths = (os.path.normpath(os.path.join(program.cwd, each)) for each in entries)
    return [each for path in paths for each in _expanded(path)]


def _expanded(path: str) -> list[str]:
    folder, name = os.path.split(path)
    return sorted(glob.glob(f"{glob.escape(folder)}/*.jar")) if name == "*" else [path]


def _named_by_manifest(jar: str) -> list[str]:
    """The `Class-Path` of a jar's manifest, in which Surefire gives its whole class path."""
    with (
        suppress(OSError, KeyError, zipfile.BadZipFile),
        zipfile.ZipFile(jar) as archive,
        archive.open("META-INF/MANIFEST.MF") as file,
    ):
        manifest = re.sub(rb"\r?\n ", b"", file.read(_LARGEST_MANIFEST)).decode(errors="replace")
        urls = "".join(re.findall(r"^Class-Path:(.*)", manifest, re.MULTILINE)).split()
        paths = (unquote(re.sub("^file:(?://)?", "", each)) for each in urls)
        return [os.path.normpath(os.path.join(os.path.dirname(jar), each)) for each in paths]
    return []
