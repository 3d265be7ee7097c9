"""The closed list of error codes, and the one exception that carries them."""

from enum import StrEnum


class Code(StrEnum):
    """The error codes that a caller can get."""

    BAD_ARGUMENTS = "bad_arguments"
    BAD_FILE = "bad_file"
    BUSY = "busy"
    ENGINE_FAILED = "engine_failed"
    ENGINE_MISSING = "engine_missing"
    INTERNAL = "internal"
    NOT_FOUND = "not_found"
    NOT_STOPPED = "not_stopped"
    OUTCOME_UNKNOWN = "outcome_unknown"
    OUTSIDE_WORKSPACE = "outside_workspace"
    PERMISSION_DENIED = "permission_denied"
    STALE = "stale"
    STORAGE_FAILED = "storage_failed"
    TOO_LARGE = "too_large"
    UNSUPPORTED = "unsupported"
    # Of the `game` toolset.
    INVALID_TARGET = "invalid_target"
    OBSERVATION_UNAVAILABLE = "observation_unavailable"
    STALE_COORDINATES = "stale_coordinates"
    UNSUPPORTED_GAME_VERSION = "unsupported_game_version"


class InvivoError(Exception):
    """A failure that a caller can act on: what happened, and what to do next.

    `details` is a result that the next step needs, and is shown below it.
    """

    def __init__(self, code: Code, what: str, next_step: str, details: object = None) -> None:
        super().__init__(code, what, next_step)
        self.code = code
        self.what = what.rstrip(".")
        self.next_step = next_step.rstrip(".")
        self.details = details

    def __str__(self) -> str:
        return f"{self.code}: {self.what}. {self.next_step}."
