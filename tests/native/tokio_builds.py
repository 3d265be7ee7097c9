"""Builds tests/programs/tokio, for the tests and the benchmarks."""

import os
import shutil
import subprocess

from tests.cache import cached, compiler_version
from tests.harness import PROGRAMS, lacking, require
from tests.runtimes import ENGINES

SOURCES = sorted((PROGRAMS / "tokio").iterdir())


def build_tokio(*flags, version=None, rustflags=""):
    """`flags` go to cargo. Any other version of tokio than the usual one is downloaded."""
    cargo = require("cargo")
    if not (ENGINES / "tokio/ready").exists():
        lacking("tokio")

    def make(folder):
        for each in SOURCES:
            shutil.copy(each, folder)
        manifest = folder / "Cargo.toml"
        if version:
            manifest.write_text(manifest.read_text().replace('"=1.55.1"', f'"={version}"'))
        env = os.environ | {"CARGO_TARGET_DIR": str(folder / "target"), "RUSTFLAGS": rustflags}
        command = [cargo, "build", "--quiet", *flags, *([] if version else ["--offline"])]
        subprocess.run(command, cwd=folder, env=env, check=True)
        next(folder.glob("target/*/stuck")).rename(folder / "stuck")
        shutil.rmtree(folder / "target")

    inputs = [compiler_version(cargo), flags, version, rustflags, *SOURCES]
    return cached("tokio", inputs, make) / "stuck"
