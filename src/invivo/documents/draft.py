"""A change of files while it is put together in memory."""

import os
from pathlib import Path

from invivo.core.errors import Code, InvivoError
from invivo.core.paths import as_on_disk
from invivo.documents.path_policy import PathPolicy
from invivo.documents.protocols import ExternalEdit
from invivo.documents.steps import Kind, Move, Node, Put, Step, check_size, identity, node_at
from invivo.formats.encodings import NO_CHOICE, EncodingChoice


class Draft:
    """Pending changes. Each file is read once, and changed only if it is still the same."""

    def __init__(self, path_policy: PathPolicy, encoding: EncodingChoice = NO_CHOICE) -> None:
        self._path_policy = path_policy
        self._name = path_policy.name
        self.encoding = encoding
        self._found: dict[Path, Node | None] = {}
        self._wanted: dict[Path, Node | None] = {}
        self._moves: list[Move] = []
        self.notes: list[str] = []
        self.external_edits: dict[Path, ExternalEdit] = {}

    def read(self, path: Path) -> bytes | None:
        node = self._node(self._path_policy.real(str(path)))
        if node and node.kind is not Kind.FILE:
            what = "a folder" if node.kind is Kind.FOLDER else "a loop of links"
            raise InvivoError(Code.BAD_FILE, f"{self._name(path)} is {what}", "Give a file")
        return node.data if node else None

    def put(self, path: Path, data: bytes) -> None:
        path = self._path_policy.real(str(path))
        self._path_policy.allow_change(path)
        check_size(self._name(path), len(data))
        old = self._node(path)
        if old and path.exists() and not os.access(path, os.W_OK):
            what = f"{self._name(path)} is read-only"
            raise InvivoError(Code.PERMISSION_DENIED, what, "Make it writable first")
        self._make_folder(path.parent)
        self._wanted[path] = Node(Kind.FILE, data, old.mode if old else None)

    def remove(self, path: Path) -> None:
        path = self._existing(path)
        node = self._node(path)
        if node and node.kind is Kind.FOLDER and os.listdir(path):
            what = f"{self._name(path)} is a folder that is not empty"
            raise InvivoError(Code.BAD_ARGUMENTS, what, "Remove its files first, or `move` it")
        self._wanted[path] = None

    def move(self, path: Path, to: Path) -> None:
        path = self._existing(path)
        self._path_policy.allow_change(to)
        if to == path and to.name != path.name:
            what = f"{self._name(to)} differs only in case, so it is the same file"
            raise InvivoError(Code.BAD_ARGUMENTS, what, "Move it to a third name first")
        if os.path.lexists(to) or to.is_relative_to(path):
            what = f"{self._name(to)} {'exists' if os.path.lexists(to) else 'is inside it'}"
            raise InvivoError(Code.BAD_ARGUMENTS, what, "Give a whole new path as `to`")
        self._make_folder(to.parent)
        self._moves.append(Move(path, to, identity(path) or ""))

    def steps(self) -> list[Step]:
        puts = (Put(path, self._found[path], new) for path, new in self._wanted.items())
        return [*(each for each in puts if each.old != each.new), *self._moves]

    def _existing(self, path: Path) -> Path:
        """The path in the case that it has on disk, so that `undo` brings that name back."""
        if path == self._path_policy.root:
            raise InvivoError(Code.BAD_ARGUMENTS, "that is the workspace", "Give a path in it")
        self._path_policy.allow_change(path)
        if not os.path.lexists(path):
            raise missing(self._name(path))
        return path.with_name(as_on_disk(path))

    def _node(self, path: Path) -> Node | None:
        if path not in self._found:
            self._found[path] = node_at(path)
        return self._wanted.get(path, self._found[path])

    def _make_folder(self, folder: Path) -> None:
        for path in reversed([folder, *folder.parents]):
            if path.is_dir():
                continue
            node = self._node(path)
            if node and node.kind is not Kind.FOLDER:
                what = f"{self._name(path)} is not a folder"
                raise InvivoError(Code.BAD_ARGUMENTS, what, "Use another path")
            self._path_policy.allow_change(path)
            self._wanted[path] = Node(Kind.FOLDER)


class PastFiles(Draft):
    """The workspace, with some of its files as they once were."""

    def __init__(
        self, path_policy: PathPolicy, encoding: EncodingChoice, nodes: dict[Path, Node | None]
    ) -> None:
        super().__init__(path_policy, encoding)
        self._nodes = nodes

    def read(self, path: Path) -> bytes | None:
        if path not in self._nodes:
            return super().read(path)
        return node.data if (node := self._nodes[path]) else None


def missing(name: str) -> InvivoError:
    return InvivoError(Code.NOT_FOUND, f"there is no {name}", "`read` on its folder lists what is")
