"""Who holds a lock or a semaphore that records no owner."""

from __future__ import annotations

from functools import cached_property
from types import CodeType, FrameType
from typing import Any, NamedTuple

from .. import frames, objects
from ..blocking import FROM_THE_CODE, MAX_OWNERS
from ..instances import instances
from ..object_names import ObjectNames, unnamed
from ..stacks import Stack
from .look import Data, Look, wait


class Hold(NamedTuple):
    """A lock that a task has taken. Unless `is_sure`, someone else may release it."""

    owner: int
    frame: FrameType
    is_sure: bool
    inferred: str = FROM_THE_CODE


class _Owners(NamedTuple):
    ids: list[int]
    is_open: bool
    first: Hold | None


class Locks:
    """Makes the waits for locks and semaphores. What many tasks wait for is worked out once."""

    def __init__(self, look: Look) -> None:
        self._look = look
        self._names = ObjectNames()
        self._holds: dict[int, list[Hold]] = {}
        self._owners: dict[int, _Owners] = {}
        # The frames that are in a call of `acquire` which has yet to return, by the lock.
        self._acquiring: dict[int, set[FrameType]] = {}

    def add_hold(self, lock: object, hold: Hold) -> None:
        self._holds.setdefault(id(lock), []).append(hold)

    def add_acquiring(self, lock: object, callers: list[FrameType]) -> None:
        self._acquiring.setdefault(id(lock), set()).update(callers)

    def wait_for(self, stack: Stack, lock: Any, permits: int | None, named: Any = None) -> Data:
        """`permits` is how many can hold it, if it knows. `named` is what the user has for it."""
        if id(lock) not in self._owners:
            self._owners[id(lock)] = self._owners_of(lock, permits)
        owners, named = self._owners[id(lock)], lock if named is None else named
        self._look.waits_for(stack, lock)
        name = self._look.name(named, stack)
        found = wait("lock", name, owners.ids, is_open=owners.is_open, any_one=permits != 1)
        if owners.first:
            theirs = self._names.name(named, [owners.first.frame]).text
            found["held_as"] = "" if theirs in (name, unnamed(named)) else theirs
        found["inferred"] = owners.first.inferred if owners.first else ""
        return found

    def _owners_of(self, lock: Any, permits: int | None) -> _Owners:
        holds = [*self._holds.get(id(lock), ()), *self._from_the_code(lock)]
        releasers = self._look.uses.releasers(lock)
        is_whole = len(holds) == permits or (permits is None and self._is_only_in_blocks(holds))
        ids = [*dict.fromkeys([*(each.owner for each in holds), *releasers])]
        is_sure = is_whole and all(each.is_sure for each in holds) and not releasers
        return _Owners(ids, not is_sure or len(ids) > MAX_OWNERS, next(iter(holds), None))

    def _from_the_code(self, lock: Any) -> list[Hold]:
        acquiring = self._acquiring.get(id(lock), ())
        holds = []
        for each in self._look.uses.holders(lock):
            if each.held.is_with or each.frame not in acquiring:
                # What `wait_for` was given to take, it may not have got.
                is_sure = each.held.is_released and "wait_for" not in each.frame.f_code.co_names
                holds.append(Hold(each.thread, each.frame, is_sure))
        return holds

    def _is_only_in_blocks(self, holds: list[Hold]) -> bool:
        """Then only its holders can give a permit back, however many the semaphore has."""
        is_users = bool(holds) and all(frames.is_users(each.frame) for each in holds)
        return is_users and not self._users_code_releases

    @cached_property
    def _users_code_releases(self) -> bool:
        stacks = (*self._look.threads, *self._look.tasks)
        if not (codes := [each.__code__ for each in instances(objects.FUNCTION)]):
            return True
        codes += {id(x.f_code): x.f_code for each in stacks for x in each.frames}.values()
        files = {each.co_filename for each in codes}
        own = {each for each in files if not frames.is_library(each)}
        codes = [each for each in codes if each.co_filename in own]
        for each in codes:
            codes += (x for x in each.co_consts if type(x) is CodeType)
        return any("release" in each.co_names for each in codes)
