"""The client of the watcher in the IDE."""

import asyncio
import hashlib
import os
import subprocess
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, NamedTuple

import filelock

from invivo.core.errors import Code, InvivoError
from invivo.core.shared_services import SharedServices
from invivo.core.text import clip
from invivo.domains.plc.engine import installation
from invivo.domains.plc.engine.mailbox import Mailbox, ProcessIdentity, version
from invivo.domains.plc.engine.snapshot import Snapshot

FORMAT_VERSION = 1
_MAX_START_S = 300
_POLL_S = 0.01
_WATCHER, _LAUNCHED, _PENDING = "watcher.json", "launched.json", "pending.json"
_RECOVER = "Do not repeat it: `recover` shows what became of it"


class Pending(NamedTuple):
    """A command that was sent. `digest` is that of the project file before the command."""

    request: str
    label: str
    operation: str
    path: str
    backup: str
    digest: str


class CommandOutcome(NamedTuple):
    """The state of a pending command.

    With neither a `result` nor `is_running`, the IDE ended or never took the command.
    """

    command: Pending
    result: dict[str, Any] | None = None
    is_running: bool = False
    was_taken: bool = True


class Bridge:
    """Sends one command at a time to the IDE, and remembers one whose outcome is not known.

    Its methods block, so they are called in a thread. It never ends the IDE.
    """

    def __init__(self, shared: SharedServices) -> None:
        self.options, self._policy = shared.policy.codesys, shared.policy
        key = repr((str(self.options.path), self.options.profile, str(shared.policy.workspace)))
        name = hashlib.sha256(os.fsencode(key)).hexdigest()[:12]
        self.mailbox = Mailbox(shared.state_folder / "codesys" / name)
        self._seconds = self.options.timeout_ms / 1000
        self._starting_s = _MAX_START_S if self.options.headless else 0
        self._lock = threading.RLock()
        self._ownership: filelock.BaseFileLock | None = None
        self._child: subprocess.Popen[bytes] | None = None
        self._snapshots: dict[Path, Snapshot] = {}
        self._is_closing = False

    def ask(self, operation: str, **arguments: object) -> Any:
        """Sends a command that only reads, so nothing stays pending if it times out."""
        with self._owned():
            return self._exchange(self._draft(operation, arguments), "Call again later")

    def command(self, label: str, operation: str, **arguments: object) -> Any:
        """Sends a change. It is recorded first, so that it outlasts a server that is killed."""
        with self._owned():
            if earlier := self.pending():
                what = f"the outcome of an earlier command is not known: {earlier.label}"
                raise InvivoError(Code.OUTCOME_UNKNOWN, what, "`recover` first")
            request = self._draft(operation, arguments)
            path, backup = (str(arguments.get(each) or "") for each in ("path", "backup"))
            sent = Pending(request, label, operation, path, backup, digest(path))
            self.mailbox.publish(_PENDING, {"version": FORMAT_VERSION, **sent._asdict()})
            try:
                return self._exchange(request, _RECOVER)
            finally:
                if self.mailbox.result(request) or self.mailbox.withdraw(request):
                    self.mailbox.discard(_PENDING)

    def new_backup(self) -> str:
        with self._owned():
            return self.mailbox.new_backup()

    def snapshot(self, file: Path) -> Snapshot:
        known = self._snapshots.get(file)
        if known and self.options.headless and known.saved == digest(str(file)):
            return known
        data = self.ask("objects", path=str(file), saved=known.saved if known else "")
        return self.remember(file, data) if data or not known else known

    def last_snapshot(self, file: Path) -> Snapshot:
        return self._snapshots.get(file) or self.snapshot(file)

    def remember(self, file: Path, data: dict[str, Any]) -> Snapshot:
        self._snapshots = {file: (snapshot := Snapshot.of(data))}
        return snapshot

    def pending(self) -> Pending | None:
        data = self.mailbox.load(_PENDING)
        if data is None and (self.mailbox.folder / _PENDING).exists():
            return Pending("", "a command whose record is damaged", "", "", "", "")
        return data and Pending(*(data.get(each, "") for each in Pending._fields))

    def outcome(self) -> CommandOutcome | None:
        with self._owned():
            if not (sent := self.pending()):
                return None
            if self.mailbox.withdraw(sent.request):
                return CommandOutcome(sent, was_taken=False)
            is_running = bool(sent.request and self.live_process())
            result = self.mailbox.result(sent.request)
            return CommandOutcome(sent, result, is_running and not result)

    def acknowledge(self) -> None:
        with self._owned():
            self.mailbox.discard(_PENDING)

    def live_process(self) -> ProcessIdentity | None:
        """The IDE whose watcher listens, or else one that was started and may still be loading."""
        if self._child:
            self._child.poll()
        return self.mailbox.live_process(_WATCHER) or self.mailbox.live_process(_LAUNCHED)

    @property
    def is_listening(self) -> bool:
        return not self.options.headless and bool(self.mailbox.live_process(_WATCHER))

    def launch(self) -> None:
        with self._owned():
            self._prepare(may_launch=True)

    def shut_down(self) -> None:
        """Stops the watcher, of any version. The IDE stays, and is then the user's alone."""
        with self._owned():
            if process := self.live_process():
                self.mailbox.publish(_LAUNCHED, process._asdict())
            self.mailbox.publish("stop", None)
            if not self._wait(lambda: not self.is_listening, self._seconds):
                raise InvivoError(Code.BUSY, "the watcher has not stopped yet", "Look at the IDE")

    async def close(self) -> None:
        await asyncio.to_thread(self._close)

    def _close(self) -> None:
        # This ends the wait of a command under way, which then stays on record.
        self._is_closing = True
        with self._lock:
            self._is_closing = False
            with suppress(InvivoError):
                if self._ownership and self.is_listening and not self.options.keep_alive:
                    data = None if self._policy.read_only else self.ask("status")
                    if data and data["is_dirty"]:
                        path, backup = data["path"], self.new_backup()
                        self.command(f"save {path}", "save", path=path, backup=backup)
                    self.shut_down()
            if self._ownership:
                self._ownership.release()
            if self._child and self._child.poll() is None:
                threading.Thread(target=self._child.wait, daemon=True).start()

    @contextmanager
    def _owned(self) -> Iterator[None]:
        installation.program(self.options)
        with self._lock:
            try:
                if not self._ownership:
                    for each in reversed([self.mailbox.folder, *self.mailbox.folder.parents[:2]]):
                        each.mkdir(0o700, parents=True, exist_ok=True)
                    lock = filelock.FileLock(self.mailbox.folder / "owner.lock", thread_local=False)
                    lock.acquire(timeout=0)
                    self._ownership = lock
                    self.mailbox.install()
                yield
            except filelock.Timeout:
                what = "another invivo server owns this IDE"
                raise InvivoError(Code.BUSY, what, "Use that server, or end it") from None
            except OSError as error:
                what = f"the IDE or its mailbox cannot be used: {error}"
                raise InvivoError(Code.ENGINE_FAILED, what, "Check that path") from None

    def _prepare(self, may_launch: bool = False) -> None:
        earlier = self.pending()
        self.mailbox.sweep(earlier.request if earlier else "")
        if self.options.headless:
            if not self._wait(lambda: not self.live_process(), self._seconds):
                what = "an IDE of this workspace still runs"
                raise InvivoError(Code.BUSY, what, "Wait for it, or leave out --mode headless")
            return
        if not self.is_listening:
            self._ensure_watcher(may_launch or self.options.auto_launch)
        if (self.mailbox.load(_WATCHER) or {}).get("version") != version():
            what = "the watcher in the IDE is of another version of invivo"
            next_step = "`plc_project` with action=shutdown, then ask the user to close the IDE"
            raise InvivoError(Code.STALE, what, next_step)

    def _ensure_watcher(self, may_launch: bool) -> None:
        by_hand = f"the user can run {self.mailbox.script} from the IDE's scripting menu"
        if not self.live_process():
            if not may_launch:
                next_step = f"`plc_project` with action=launch starts it, or {by_hand}"
                raise InvivoError(Code.NOT_FOUND, "the IDE is not running", next_step)
            self._start()
        elif (self.mailbox.folder / "stop").exists():
            what = "the IDE is open, but its watcher was shut down"
            raise InvivoError(Code.BUSY, what, f"Ask the user to close it, or {by_hand}")
        self._wait(lambda: self.is_listening or self._has_failed(), self._seconds)
        if self._has_failed():
            raise self._start_failure()
        if not self.is_listening:
            what = "the IDE is still starting, which can take minutes"
            raise InvivoError(Code.BUSY, what, "Nothing was sent: call again")

    def _start(self) -> None:
        self.mailbox.discard(_WATCHER, "failure.txt", "stop")
        self._child = installation.start(self.options, self.mailbox.script)
        self.mailbox.publish(_LAUNCHED, ProcessIdentity(self._child.pid, time.time())._asdict())

    def _has_failed(self) -> bool:
        if self.mailbox.live_process(_WATCHER):
            return False
        return (self.mailbox.folder / "failure.txt").exists() or not self.live_process()

    def _start_failure(self) -> InvivoError:
        what = "the IDE ended before its watcher answered"
        with suppress(OSError, IndexError):
            lines = (self.mailbox.folder / "failure.txt").read_text(errors="replace").splitlines()
            what = f"the watcher failed to start: {clip(lines[-1], 300)}"
        return InvivoError(Code.ENGINE_FAILED, what, "Check the profile, and that it has scripting")

    def _draft(self, operation: str, arguments: object) -> str:
        self._prepare()
        return self.mailbox.draft(operation, arguments, self._starting_s + self._seconds)

    def _exchange(self, request: str, if_unknown: str) -> Any:
        mailbox, starting = self.mailbox, self._starting_s
        mailbox.post(request)
        if starting:
            try:
                self._start()
            except BaseException:
                mailbox.withdraw(request)
                raise
            self._wait(lambda: not mailbox.is_waiting(request) or self._has_failed(), starting)
        self._wait(lambda: mailbox.result(request) or self._has_failed(), self._seconds)
        if result := mailbox.result(request):
            # Until it ends, it has the project open.
            self._wait(lambda: not self.live_process(), self._seconds if starting else 0)
            if error := result.get("error"):
                raise InvivoError(Code(error["code"]), error["what"], error["next"])
            return result["value"]
        if mailbox.withdraw(request):
            if self._has_failed():
                raise self._start_failure()
            what = f"the IDE did not take the command within {self._seconds:g} s, so nothing ran"
            raise InvivoError(Code.BUSY, what, "It is at work or shows a dialog: call again later")
        late = f"did not answer within {self._seconds:g} s" if self.live_process() else "ended"
        what = f"the IDE {late}, so the outcome is not known"
        raise InvivoError(Code.OUTCOME_UNKNOWN, what, if_unknown)

    def _wait(self, is_over: Callable[[], object], seconds: float) -> bool:
        deadline = time.monotonic() + seconds
        while not (over := bool(is_over())) and time.monotonic() < deadline:
            if self._is_closing:
                break
            time.sleep(_POLL_S)
        return over


def digest(path: str) -> str:
    with suppress(OSError), open(path, "rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
    return ""
