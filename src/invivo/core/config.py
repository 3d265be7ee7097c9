"""`invivo.toml`: a workspace's build, adapters, servers and limits. It cannot widen the policy."""

import tomllib
from pathlib import Path
from typing import Annotated, Literal

from pydantic import AfterValidator, BaseModel, ConfigDict, Field, JsonValue, ValidationError

from invivo.core.errors import Code, InvivoError
from invivo.core.validation import describe, text_encoding

FILE_NAME = "invivo.toml"
_LARGEST_FILE = 1 << 20


class _Table(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, defer_build=True)


class LimitsTable(_Table):
    """The `[limits]` table."""

    answer_bytes: int = Field(default=8192, ge=1024, le=1 << 20)
    state_mb: int = Field(default=2048, ge=1)
    symbols_mb: int = Field(default=20480, ge=1)
    engine_timeout_s: float = Field(default=60, gt=0, le=3600)
    build_timeout_s: float = Field(default=600, gt=0, le=86400)
    check_timeout_s: float = Field(default=15, gt=0, le=3600)
    model_timeout_s: float = Field(default=300, gt=0, le=3600)


class AdapterTable(_Table):
    """An `[adapters.NAME]` table: a debug adapter, and its launch and attach arguments."""

    command: list[str] = Field(min_length=1)
    suffixes: list[str] = []
    launch: dict[str, JsonValue] = {}
    attach: dict[str, JsonValue] = {}


class ServerTable(_Table):
    """A language server. docs/reference/configuration.md says what each key means."""

    command: list[str] = []
    suffixes: dict[Annotated[str, Field(pattern=r"^\.")], str] = {}
    enabled: bool = True
    instead_of: str = ""
    probe: list[str] = []
    install: str = ""
    options: dict[str, JsonValue] = {}
    settings: dict[str, JsonValue] = {}
    root: list[str] = []
    flags_from: list[str] = []
    preamble: str = ""
    slow_check: str = ""
    unchecked_codes: list[str] = []
    reports_status: bool = False
    needs_open_files: bool = False
    runs_code: bool = False


class EplTable(_Table):
    """The `[epl]` table. docs/how-to/epl.md says what each key means."""

    library_dirs: list[Path] = []
    module_dirs: list[Path] = []
    compiler: Literal["ecl", "eplc", "ide"] | None = None
    command: list[str] = []
    flags: list[str] = []


class GameTable(_Table):
    """The `[game]` table."""

    folder: Path | None = None
    language: Literal["en", "zh"] = "en"


_Name = Annotated[str, Field(pattern=r"^[A-Za-z][\w-]{0,31}$")]


class Config(_Table):
    """The whole of `invivo.toml`."""

    build: list[str] = []
    debug_dirs: list[Path] = []
    natvis: list[Path] = []
    adapters: dict[_Name, AdapterTable] = {}
    servers: dict[_Name, ServerTable] = {}
    epl: EplTable = Field(default_factory=EplTable)
    game: GameTable = Field(default_factory=GameTable)
    format_on_write: bool = False
    encoding: Annotated[str, AfterValidator(text_encoding)] = ""
    limits: LimitsTable = Field(default_factory=LimitsTable)


def load_config(workspace: Path) -> Config:
    path = workspace / FILE_NAME
    try:
        if path.stat().st_size > _LARGEST_FILE:
            raise InvivoError(Code.TOO_LARGE, f"{path} is larger than 1 MiB", "Shorten it")
        config = Config.model_validate(tomllib.loads(path.read_text(encoding="utf-8-sig")))
    except FileNotFoundError:
        return Config()
    except ValidationError as error:
        what = f"in {path}, {describe(error)}"
        raise InvivoError(Code.BAD_FILE, what, "See docs/reference/configuration.md") from None
    except UnicodeDecodeError:
        raise InvivoError(Code.BAD_FILE, f"{path} is not UTF-8", "Save it as UTF-8") from None
    except (OSError, tomllib.TOMLDecodeError) as error:
        raise InvivoError(Code.BAD_FILE, f"cannot read {path}: {error}", "Correct it") from None
    paths = {"debug_dirs": config.debug_dirs, "natvis": config.natvis}
    resolved = {key: [workspace / x.expanduser() for x in each] for key, each in paths.items()}
    return config.model_copy(update=resolved)
