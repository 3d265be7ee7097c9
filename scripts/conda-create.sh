#!/bin/sh
# Makes an environment from conda-forge: conda-create.sh FOLDER ARGUMENT...
set -eu

# The parts of `make setup` share micromamba's package cache, so only one uses it at a time.
exec flock "$0" micromamba create --quiet --yes --override-channels --channel conda-forge \
    --prefix "$@" </dev/null
