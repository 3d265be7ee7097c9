"""The actions of the `plc` toolset."""

import dataclasses
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from invivo.core.errors import Code, InvivoError
from invivo.core.shared_services import SharedServices
from invivo.core.text import count
from invivo.documents.draft import missing
from invivo.documents.manager import DocumentManager
from invivo.documents.protocols import ExternalEditRecord
from invivo.documents.rows import Row, Rows, page_of, row
from invivo.domains.plc.documents.ide import build_messages, settings
from invivo.domains.plc.engine import installation, online
from invivo.domains.plc.engine.bridge import Bridge, CommandOutcome, digest

_ECHO = "温度 °C \\ \" '"


class Ide:
    """Manages the IDE and its project, apart from editing code. Every method blocks."""

    def __init__(self, shared: SharedServices, documents: DocumentManager) -> None:
        self._bridge = shared.get(Bridge)
        self._documents = documents
        self._path_policy = documents.path_policy
        self._options = shared.policy.codesys

    def status(self, summary: str = "") -> Rows:
        """Describes the IDE and its project, without starting it."""
        installation.program(self._options)
        process, pending = self._bridge.live_process(), self._bridge.pending()
        if pending:
            return Rows(f"unresolved: {pending.label}. `recover` shows what became of it")
        if process and self._bridge.is_listening:
            summary = summary or f"the IDE runs as process {process.pid}"
            return self._described(summary, self._bridge.ask("status"))
        if self._options.headless:
            return Rows("headless: each command starts an IDE of its own")
        if process:
            return Rows("the IDE runs, but no watcher answers")
        return Rows("the IDE is not running")

    def launch(self) -> Rows:
        self._bridge.launch()
        return self.status()

    def open(self, path: str) -> Rows:
        file = self._project(path)
        return self._described("opened", self._command("open", "open", file))

    def create(self, path: str, template: str, controller: str) -> Rows:
        file = self._new_file(path, ".project")
        known = installation.templates(self._options, self._path_policy.root)
        named = (x for x in known if template.lower() in (x.stem.lower(), str(x).lower()))
        if not template or not controller:
            what = "a project needs a `template`, and the `controller` that it is meant for"
            raise InvivoError(Code.BAD_ARGUMENTS, what, "action=templates lists the templates")
        source = str(next(named, None) or self._project(template))
        reply = self._command("create", "create", file, template=source, controller=controller)
        return self._described("created", reply)

    def templates(self) -> Rows:
        found = installation.templates(self._options, self._path_policy.root)
        rows = tuple(Row(each.stem, (("file", self._path_policy.name(each)),)) for each in found)
        note = "any project of the right controller serves too; those in .templates are listed"
        return Rows(count(len(rows), "template"), rows, notes=(note,))

    def save(self, path: str) -> Rows:
        file, backup = self._project(path), self._bridge.new_backup()
        return self._described("saved", self._command("save", "save", file, backup=backup))

    def archive(self, path: str, to: str) -> Rows:
        file = self._project(path)
        archive = self._new_file(to or str(file.with_suffix(".projectarchive")), ".projectarchive")
        reply = self._command("archive", "archive", file, to=str(archive))
        return self._described(f"archived as {self._path_policy.name(archive)}", reply)

    def shut_down(self, may_save: bool) -> Rows:
        if not self._bridge.is_listening:
            return Rows("no watcher runs")
        notes: tuple[str, ...] = ()
        try:
            if may_save and (reply := self._bridge.ask("status")) and reply["is_dirty"]:
                self.save(reply["path"])
        except InvivoError as error:
            if error.code not in (Code.STALE, Code.OUTSIDE_WORKSPACE):
                raise
            notes = (f"nothing was saved: {error.what}",)
        self._bridge.shut_down()
        return Rows("the watcher has stopped; the IDE stays open for the user", notes=notes)

    def configure(
        self,
        path: str,
        subject: str,
        action: str,
        names: Mapping[str, str],
        given: Mapping[str, object],
        offset: int,
    ) -> Rows:
        name = names["name"]
        checked = settings.checked(subject, action, name, given)
        file = self._project(path)
        request = {"subject": subject, "action": action, **names}
        if action in settings.READS:
            found = _rows(self._bridge.ask("list", path=str(file), **request))
            rows = [each for each in found if name.lower() in str(each).lower()]
            return page_of(f"{subject}: {count(len(rows), 'row')}", rows, offset)
        label = f"{action} {subject} {name}"
        done, change = self._change(label, "configure", file, settings=checked, **request)
        came, went = (_rows(done["value"][each]) for each in ("after", "before"))
        summary = f"done: {label}" if came or went else f"unchanged: {name} is like that"
        return Rows(summary, came, went, change, notes=tuple(done["notes"]))

    def script(self, code: str, path: str | None) -> Rows:
        done, change = self._change("script", "script", path and self._project(path), code=code)
        notes = tuple(done["notes"])
        if left_out := done["value"]["left_out"]:
            notes += (f"{count(left_out, 'character')} of output were dropped",)
        return Rows("the script ran", change=change, output=done["value"]["output"], notes=notes)

    def online(self, action: str, path: str, application: str, is_full: bool) -> Rows:
        file = self._project(path)
        reply = online.call(self._bridge, file, application, action, is_full=is_full)
        facts = {"flags": reply["flags"], "forced": ", ".join(reply["forced"])}
        state = row(application or "application", **facts)
        return Rows(f"the application's state is {reply['state']}", (state,))

    def recover(self, acknowledges: bool) -> Rows:
        if not (outcome := self._bridge.outcome()):
            return Rows("no command is unresolved")
        sent = outcome.command
        if outcome.is_running:
            what = f"the IDE has not finished: {sent.label}"
            next_step = "Wait, or ask the user to look at the IDE; then `recover` again"
            raise InvivoError(Code.OUTCOME_UNKNOWN, what, next_step)
        found = Rows(f"{sent.label}: {self._describe_outcome(outcome)}")
        if not acknowledges:
            return dataclasses.replace(found, notes=("changes stay blocked until `acknowledge`",))
        change = None
        if sent.operation != "restore" and Path(f"{sent.backup}.json").exists():
            record = ExternalEditRecord(Path(sent.path), sent.backup)
            change = self._documents.transactions.adopt(sent.label, record, {})
        self._bridge.acknowledge()
        return dataclasses.replace(found, change=change, notes=("changes are allowed again",))

    def self_test(self) -> Rows:
        """Checks the IDE's scripting interface. It opens, changes and saves nothing."""
        try:
            reply = self._bridge.ask("probe", echo=_ECHO)
        except InvivoError as error:
            return Rows(f"failed: {error}")
        faults = [f"it lacks {each}" for each in reply["missing"]]
        if reply["echo"] != _ECHO:
            faults.append("Chinese text did not come back")
        login = "can" if reply["can_keep"] else "cannot"
        account = f"Python {reply['python']} answers, and {login} log in without a download"
        return Rows(("failed: " if faults else "passed: ") + "; ".join([account, *faults]))

    def _describe_outcome(self, outcome: CommandOutcome) -> str:
        sent, result = outcome.command, outcome.result
        if not outcome.was_taken:
            return "it never ran"
        if result is None:
            file = "unchanged" if digest(sent.path) == sent.digest else "changed"
            doubt = "; the controller may have been reached" if sent.operation == "online" else ""
            return f"the IDE ended without a result, and the project file is {file}{doubt}"
        if error := result.get("error"):
            return f"it failed, as {error['code']}: {error['what']}"
        if sent.operation == "build":
            return f"it {build_messages.verdict(Path(sent.path), result['value']).status}"
        return "it was completed"

    def _change(
        self, label: str, operation: str, file: Any, **arguments: object
    ) -> tuple[Any, str | None]:
        if file:
            self._path_policy.allow_change(file)
        backup = self._bridge.new_backup()
        done = self._command(label, operation, file, backup=backup, **arguments)
        label = f"{label} in {self._path_policy.name(file)}"
        if not done["is_changed"]:
            return done, None
        return done, self._documents.transactions.adopt(label, ExternalEditRecord(file, backup), {})

    def _command(self, verb: str, operation: str, file: Path | None, **arguments: object) -> Any:
        label = f"{verb} ({self._path_policy.name(file)})" if file else verb
        return self._bridge.command(label, operation, path=str(file or ""), **arguments)

    def _described(self, summary: str, reply: dict[str, Any] | None) -> Rows:
        if reply is None:
            return Rows(f"{summary}, with no project open")
        facts = (
            ("controllers", ", ".join(reply["controllers"]) or "none"),
            ("applications", ", ".join(reply["applications"]) or "none"),
            ("unsaved changes", "yes" if reply["is_dirty"] else "no"),
        )
        return Rows(summary, (Row(self._path_policy.name(reply["path"]), facts),))

    def _project(self, path: str) -> Path:
        file = self._path_policy.real(path or online.open_project(self._bridge))
        if file.suffix.lower() != ".project":
            what = f"{self._path_policy.name(file)} is no project of the IDE"
            raise InvivoError(Code.BAD_ARGUMENTS, what, "Give a .project file")
        if not file.is_file():
            raise missing(self._path_policy.name(file))
        return file

    def _new_file(self, path: str, suffix: str) -> Path:
        file = self._path_policy.real(path)
        self._path_policy.allow_change(file)
        if file.exists() or file.suffix.lower() != suffix or not file.parent.is_dir():
            name = self._path_policy.name(file)
            what = f"{name} exists, has no folder, or does not end in {suffix}"
            raise InvivoError(Code.BAD_ARGUMENTS, what, "Give another path")
        return file


def _rows(reply: Iterable[Any]) -> tuple[Row, ...]:
    return tuple(Row(name, tuple((key, value) for key, value in facts)) for name, facts in reply)
