"""What has changed since a report was made: files, installed packages and variables."""

import json
import os
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from itertools import chain
from pathlib import Path

from invivo.core.paths import below
from invivo.core.text import printable
from invivo.diagnose.verify import snapshots
from invivo.diagnose.verify.project_files import is_source, roots_of, walk
from invivo.diagnose.verify.snapshots import CLOCK_TICK_S, changed_at, status_of
from invivo.targets.api.report import Report
from invivo.targets.common.baseline import Snapshot

MAX_ENTRIES = 200_000
_PRODUCTS = (".o", ".obj", ".a", ".so", ".d", ".class", ".jar", ".exe", ".dll", ".pdb")
_ANSWER = re.compile(
    rb"^(?:failed|crashed|hung|exited): .*   report r\d"
    rb"|^(?:fixed|not_verified|(?:same|different)_failure|build_failed): "
    rb'|"tool": ?"(?:run|verify)"|<meta name="generator" content="invivo">'
)
_HEAD_OF_AN_ANSWER = 1024

Period = tuple[float, float]


@dataclass(frozen=True)
class Changes:
    """What differs from the time of a report.

    `files` have other content. `touched` also has those that were saved unchanged. `products` were
    built from the others. `everything` is all files of the project, built ones too.
    """

    files: Sequence[str] = ()
    deleted: Sequence[str] = ()
    products: Sequence[str] = ()
    touched: Sequence[str] = ()
    packages: Sequence[str] = ()
    variables: Sequence[str] = ()
    everything: Sequence[str] = field(default=(), repr=False)

    def names(self, workspace: Path) -> list[str]:
        """The changes as text. Products are named only when nothing else has changed."""

        def name(file: str) -> str:
            return printable(below(file, str(workspace)) or file)

        names = [
            *map(name, sorted(self.files, key=lambda each: not is_source(each))),
            *(f"{name(each)} (deleted)" for each in self.deleted),
            *self.packages,
            *(f"the variable {printable(each)}" for each in self.variables),
        ]
        return names or list(map(name, self.products))

    def without_outputs(self, since: float) -> "Changes":
        """Drop the files that a replay wrote after `since`: they are not why it passed."""

        def is_an_output(file: str) -> bool:
            status = status_of(file)
            return not is_source(file) and status is not None and status.st_mtime > since

        return replace(self, files=[each for each in self.files if not is_an_output(each)])


def find_changes(
    report: Report, snapshot: Snapshot | None, workspace: Path, verifying: Sequence[Period]
) -> Changes:
    """Compare the project with its snapshot. `verifying` is when builds and replays wrote files."""
    snapshot = snapshot or Snapshot(report.started)
    digests = {
        os.path.join(folder, name): digest
        for folder, names in snapshot.files.items()
        for name, digest in names.items()
    }
    roots, outputs = roots_of(report, workspace), set(snapshot.outputs)
    everything = dict(walk(roots, MAX_ENTRIES, with_built=True))
    own = (path for path, is_built in everything.items() if not is_built)
    files, deleted, products, touched = [], [], [], []
    archives = filter(status_of, report.search_paths)
    for path in dict.fromkeys(chain(own, digests, snapshots.files_used(report), archives)):
        is_a_product = path in report.binaries or path.endswith(_PRODUCTS)
        if (status := status_of(path)) is None:
            if path in digests and path not in outputs and not is_a_product:
                deleted.append(path)
            continue
        when = changed_at(status)
        if when < snapshot.taken - CLOCK_TICK_S:
            continue
        touched.append(path)
        if path in digests and snapshots.digest_of_file(path, status) == digests[path]:
            continue
        by_verify = any(start < when <= end for start, end in verifying)
        if is_a_product:
            # A build that is only repeated makes the same program, but not the same archive.
            if not by_verify or (path in digests and path in report.binaries):
                products.append(path)
        elif is_source(path) or not (by_verify or path in outputs or _is_an_answer(path, status)):
            files.append(path)
    packages = [*_python_packages(report, snapshot), *_node_packages(report, snapshot.taken)]
    return Changes(files, deleted, products, touched, packages, everything=list(everything))


def _is_an_answer(file: str, status: os.stat_result) -> bool:
    """Whether the file is a saved answer of invivo's, which cannot have fixed anything."""
    with suppress(OSError), open(file, "rb") as stream:
        is_being_written = any(os.path.samestat(status, os.fstat(each)) for each in (1, 2))
        return is_being_written or bool(_ANSWER.search(stream.read(_HEAD_OF_AN_ANSWER)))
    return False


def _python_packages(report: Report, snapshot: Snapshot) -> Iterator[str]:
    before, now = snapshot.packages, set()
    for name, version, folder in snapshots.installed_distributions(report):
        if name in now:
            continue
        now.add(name)
        if before.get(name, version) != version:
            yield f"the package {name} ({before[name]} to {version})"
        elif _is_newer(os.path.join(folder, "METADATA"), snapshot.taken):
            yield f"the package {name} ({version} installed)"
    yield from (f"the package {name} (removed)" for name in before if name not in now)


def _node_packages(report: Report, since: float) -> Iterator[str]:
    for folder in (Path(report.cwd), *Path(report.cwd).parents):
        modules = folder / "node_modules"
        for manifest in chain(modules.glob("*/package.json"), modules.glob("@*/*/package.json")):
            if _is_newer(str(manifest), since):
                with suppress(OSError, ValueError, AttributeError):
                    version = json.loads(manifest.read_bytes()).get("version")
                    name = manifest.parent.relative_to(modules).as_posix()
                    yield printable(f"the package {name} ({version} installed)")


def _is_newer(file: str, since: float) -> bool:
    status = status_of(file)
    return status is not None and changed_at(status) >= since - CLOCK_TICK_S
