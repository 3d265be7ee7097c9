#!/bin/sh
# Installs into build/engines a Wine prefix, and a Windows Python that can run the tests.
set -eu

engines=$PWD/build/engines
python=$engines/windows-python
mkdir -p "$engines"

# Wine's services outlive the command, and would hold a pipe open.
logged() {
    "$@" </dev/null >"$engines/windows.log" 2>&1 || { cat "$engines/windows.log"; exit 1; }
}

if ! command -v wine >/dev/null; then
    echo "The tests for Windows are skipped. Install Wine." >&2
    exit 0
fi

if [ ! -e "$engines/wine/ready" ]; then
    export WINEPREFIX="$engines/wine" WINEDEBUG=-all DISPLAY=
    # No offers to download .NET and a browser, no menu entries, and no debugger after a crash.
    unwanted="mscoree mshtml winemenubuilder.exe winedbg.exe"
    WINEDLLOVERRIDES="$(echo "$unwanted" | tr ' ' ,)=" logged wine winecfg -v win10
    for each in $unwanted; do
        logged wine reg add 'HKCU\Software\Wine\DllOverrides' /v "$each" /d '' /f
    done
    # The server writes the registry as it ends.
    wineserver --wait
    touch "$engines/wine/ready"
fi

if [ ! -e "$python/ready" ]; then
    if ! command -v micromamba >/dev/null; then
        echo "The tests in Windows Python are skipped. Install micromamba." >&2
        exit 0
    fi
    rm -rf "$python"
    CONDA_OVERRIDE_WIN=10 logged scripts/conda-create.sh "$python" --platform win-64 python=3.12
    # Those are laid out for Linux, and `lib` would hide `Lib`.
    rm -rf "${python:?}/lib" "${python:?}/bin"
    # A query through WMI aborts in Wine 8. Without this module, `platform` asks the registry.
    rm "$python/DLLs/_wmi.pyd"
    # micromamba rewrites a path inside the PDBs, which shifts what follows it.
    package=$(.venv/bin/python -c 'import json, sys; print(json.load(sys.stdin)["link"]["source"])' \
        <"$(echo "$python"/conda-meta/python-3*.json)")
    cp --remove-destination "$package/python.pdb" "$package/python312.pdb" "$python"
    x86_64-w64-mingw32-gcc-posix -shared -s scripts/bcryptprimitives.c -ladvapi32 \
        -o "$python/bcryptprimitives.dll"
    touch "$python/ready"
fi

packages=$python/Lib/site-packages
wanted=$(cat pyproject.toml constraints.txt scripts/windows-requirements.txt | cksum)
if [ "$(cat "$python/ready")" != "$wanted" ]; then
    grep -v '^frida==' constraints.txt | .venv/bin/uv pip install --quiet --link-mode copy \
        --python-platform x86_64-pc-windows-msvc --python-version 3.12 --only-binary :all: \
        --target "$packages" --constraints - \
        --requirements pyproject.toml --requirements scripts/windows-requirements.txt
    cp "$packages"/bin/*.exe "$python/Scripts"
    echo ../../../../../src >"$packages/invivo.pth"
    echo "$wanted" >"$python/ready"
fi
