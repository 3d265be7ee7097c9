"""The stacks that a program has printed, as frames."""

import dataclasses
import os
import re
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from invivo.formats.crash_output import Finding, PrintedStack
from invivo.targets.api.model import Frame
from invivo.targets.common.source import Sources
from invivo.targets.native.symbols.libraries import is_library_code, is_system_library

_OUTERMOST = re.compile(
    r"\bmain$|\b_start$|libc_start|start_thread|\b_*clone|_thread_start|std::thread::|__thread_proxy"
)
# clang links its sanitizers into the program, where only their names tell these from the user's.
_INTERCEPTED = re.compile(
    r"(?:[cm]|re|aligned_)alloc|free$|posix_memalign|operator (?:new|delete)|pthread_"
    r"|(?:mem|strn?)(?:cpy|move|set|cmp|cat|len|dup)$"
)
_TOKEN = re.compile(r"\(anonymous namespace\)|\boperator\b(?:\(\)|[^(]*)|[<>() ]")
_OF_MEMORY = re.compile(r"freed by|allocated (?:by|from)")
_CUT_SHORT = (
    "the sanitizer did not record a whole stack; for that, set "
    "{}_OPTIONS=fast_unwind_on_malloc=0:malloc_context_size=100"
)


class NamedFrames(NamedTuple):
    """The frames at addresses that a sanitizer could not name, the inlined ones first."""

    frames: dict[int, Sequence[Frame]]
    notes: list[str]


def frames_of(
    stack: PrintedStack, cwd: str, named: Mapping[int, Sequence[Frame]] | None = None
) -> tuple[Frame, ...]:
    sources = Sources()
    frames: list[Frame] = []
    for function, file, line, module, address in stack.frames:
        if named and address and address in named:
            frames += named[address]
            continue
        path = os.path.normpath(os.path.join(cwd, file)) if file else ""
        is_built_elsewhere = file.startswith(("../", "./")) and not os.path.exists(path)
        function = _without_signature(function)
        is_linked_in = is_library_code(path, function) or is_library_code("", function)
        is_intercepted = not file and bool(_INTERCEPTED.match(function))
        is_runtime = is_system_library(module) or module.startswith("[") or is_intercepted
        library = is_runtime or is_linked_in or is_built_elsewhere
        path = path if os.path.exists(path) else file
        frame = Frame(0, function, path, line, os.path.basename(module), library=library)
        if not (function or module):
            frame = dataclasses.replace(frame, address=address)
        frames.append(frame if library else sources.with_line(frame))
    if any(each.file and not each.library for each in frames):
        # Without frame pointers, a stack ends in stray words.
        while not (frames[-1].function or frames[-1].file or frames[-1].address):
            frames.pop()
    return tuple(dataclasses.replace(each, index=index) for index, each in enumerate(frames))


def _without_signature(function: str) -> str:
    """Leave out the parameters, and the result type that the name of a template begins with."""
    depth, start, end = 0, 0, None
    for token in _TOKEN.finditer(function):
        if depth == 0 and token[0] == " " and end is None:
            start = token.end()
        elif depth == 0 and token[0] == "(":
            # A lambda's name has the parameters of the function around it, too.
            end = token.start()
        depth += {"<": 1, "(": 1, ">": -1, ")": -1}.get(token[0], 0)
    return function[start:end] if end else function


def cut_stack_notes(finding: Finding) -> list[str]:
    """To be quick, a sanitizer follows frame pointers at each allocation, and only so far."""
    of_memory = (each for each in finding.stacks if _OF_MEMORY.search(each.title))
    is_cut = any(not any(_OUTERMOST.search(x.function) for x in each.frames) for each in of_memory)
    prefix = {"AddressSanitizer": "ASAN", "LeakSanitizer": "LSAN"}.get(finding.tool)
    return [_CUT_SHORT.format(prefix)] if is_cut and prefix else []
