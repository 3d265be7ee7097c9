"""Swaps the code objects of a running program for copies with hooks, before Python 3.12."""

from __future__ import annotations

import ctypes
import gc
import os
import sys
from collections.abc import Callable
from types import AsyncGeneratorType, CodeType, CoroutineType, FrameType, GeneratorType
from typing import Any, NamedTuple

from . import frames, instructions, places, rewriting
from .instances import instances
from .objects import FUNCTION
from .rewriting import Hooks
from .trace_function import decref, incref

# Code that another process has sent must not be taken for this one's.
EVENT = f"invivo.{os.urandom(4).hex()}"

_SUSPENDED = {GeneratorType: "gi_frame", CoroutineType: "cr_frame", AsyncGeneratorType: "ag_frame"}
_HASHES = frozenset(map(object.__hash__, (FUNCTION, *_SUSPENDED)))
_POINTER = ctypes.sizeof(ctypes.c_void_p)


class Patch(NamedTuple):
    """A copy with hooks. `offsets` leads from the original's to the copy's, and `back` back."""

    original: CodeType
    code: CodeType
    hooks: Hooks
    offsets: dict[int, int]
    back: dict[int, int]


# A call may run a copy long after it was taken out, so these outlive every session.
by_tag: dict[str, Patch] = {}
_by_hooks: dict[tuple[int, Hooks], Patch] = {}


def patch_of(code: CodeType) -> Patch | None:
    tag = code.co_consts[-1] if code.co_consts else None
    return by_tag.get(tag) if type(tag) is str else None


class Patcher:
    """Gives each function the code that has the hooks which `wanted` asks for."""

    def __init__(self, wanted: Callable[[CodeType, dict[str, Any]], Hooks]) -> None:
        self.has_patched = self._has_changed_constants = False
        self._wanted = wanted
        # Code whose constants were changed. No function may lead to it by the next time.
        self._parents: dict[int, tuple[CodeType, dict[str, Any]]] = {}

    def patch_everything(self, running: list[FrameType]) -> list[FrameType]:
        """Returns the frames that keep their code: those that run, and the suspended ones."""
        for code, module in list(self._parents.values()):
            self.patch_children(code, module)
        self._has_changed_constants = False
        begun = self._patch_functions(running)
        # Until a constant had changed, other threads went on making functions from the old one.
        return self._patch_functions(running) if self._has_changed_constants else begun

    def _patch_functions(self, running: list[FrameType]) -> list[FrameType]:
        begun = list(running)
        for each in _functions_and_generators():
            if type(each) is FUNCTION:
                places.remember_name(each.__code__, each.__qualname__)
                if (code := self._patched(each.__code__, each.__globals__)) is not each.__code__:
                    each.__code__ = code
            elif frame := getattr(each, _SUSPENDED[type(each)]):
                begun.append(frame)
        for frame in begun:
            self.patch_children(frame.f_code, frame.f_globals)
        return begun

    def patch_children(self, code: CodeType, module: dict[str, Any]) -> None:
        """Change the code of the functions that this code has yet to define.

        It is done in place, so that it holds for a frame that runs already.
        """
        constants = code.co_consts
        for index, child in enumerate(constants):
            if type(child) is CodeType:
                places.remember_name(child, *constants[index + 1 : index + 2])
                if (wanted := self._patched(child, module)) is not child:
                    self._parents[id(code)] = code, module
                    _set_item(constants, index, wanted)
                    self._has_changed_constants = True

    def _patched(self, code: CodeType, module: dict[str, Any]) -> CodeType:
        patch = patch_of(code)
        if frames.is_ours(code.co_filename) or (patch and patch.code is not code):
            # The program has made its own copy of a copy, and that must keep its changes.
            return code
        original = patch.original if patch else code
        self.patch_children(original, module)
        wanted = self._copy(original, self._wanted(original, module))
        if wanted is not original:
            self.patch_children(wanted, module)
        return wanted

    def _copy(self, original: CodeType, hooks: Hooks) -> CodeType:
        if hooks == Hooks():
            return original
        self.has_patched = True
        if (patch := _by_hooks.get((id(original), hooks))) is None:
            tag = f"{EVENT} {len(by_tag)}"
            code, offsets = rewriting.with_hooks(original, hooks, EVENT, tag)
            back = {new: old for old, new in offsets.items()}
            patch = Patch(original, code, hooks, offsets, back)
            by_tag[tag] = _by_hooks[id(original), hooks] = patch
            instructions.originals[tag] = original
        return patch.code


def _set_item(constants: tuple[Any, ...], index: int, code: CodeType) -> None:
    old = constants[index]
    slot = ctypes.c_size_t.from_address(id(constants) + tuple.__basicsize__ + index * _POINTER)
    incref(code)
    slot.value = id(code)
    decref(old)


def _functions_and_generators() -> list[Any]:
    found = instances(FUNCTION, *_SUSPENDED)
    if not gc.get_freeze_count():
        return found
    # The collector does not list what a server froze before it forked its workers.
    reached = [*found, sys.modules, *(x.f_globals for x in sys._current_frames().values())]
    seen = set(map(id, reached))
    while reached:
        more = {id(x): x for x in gc.get_referents(*reached) if gc.is_tracked(x)}
        reached = [more[each] for each in more.keys() - seen]
        seen.update(more)
        found += reached
    # A class's hash can be the program's code, and `id` would call the audit hook.
    return [each for each in found if object.__hash__(type(each)) in _HASHES]
