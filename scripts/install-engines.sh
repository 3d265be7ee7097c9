#!/bin/sh
# Installs into build/engines one part of what the tests need, unless it is there.
set -eu

engines=$PWD/build/engines
mkdir -p "$engines/bin"

case $1 in
go)
    export GOBIN="$engines/bin"
    [ -x "$GOBIN/dlv" ] || go install github.com/go-delve/delve/cmd/dlv@v1.27.2
    [ -x "$GOBIN/gopls" ] || go install golang.org/x/tools/gopls@v0.23.0
    ;;
frida)
    [ -d "$engines/frida-16/frida" ] ||
        .venv/bin/pip install --quiet --no-deps --target "$engines/frida-16" frida==16.7.19
    ;;
runtimes)
    missing=$(.venv/bin/python -m tests.runtimes)
    for package in $missing; do
        if command -v micromamba >/dev/null; then
            # openjdk=11 goes into jdk-11.
            scripts/conda-create.sh "$engines/$(echo "${package#open}" | tr = -)" "$package"
        else
            echo "The tests for $package are skipped. Install it, or micromamba." >&2
        fi
    done
    ;;
maven)
    # The tests of Maven run offline.
    [ ! -e "$engines/maven/ready" ] || exit 0
    rm -rf "$engines/maven-project"
    cp -r tests/programs/maven "$engines/maven-project"
    mvn --batch-mode --quiet --file "$engines/maven-project" -Dmaven.repo.local="$engines/maven" \
        -Dmaven.test.failure.ignore package >"$engines/maven.log" 2>&1 || { cat "$engines/maven.log"; exit 1; }
    touch "$engines/maven/ready"
    ;;
junit)
    # It shares Maven's local repository, from which Gradle takes its libraries too.
    [ ! -e "$engines/maven/junit-ready" ] || exit 0
    rm -rf "$engines/junit-project"
    cp -r tests/programs/suites/junit "$engines/junit-project"
    mvn --batch-mode --quiet --file "$engines/junit-project" -Dmaven.repo.local="$engines/maven" \
        -Dmaven.test.failure.ignore verify >"$engines/junit.log" 2>&1 || { cat "$engines/junit.log"; exit 1; }
    touch "$engines/maven/junit-ready"
    ;;
gradle)
    [ ! -x "$engines/gradle/bin/gradle" ] || exit 0
    if command -v micromamba >/dev/null; then
        # It runs on the system's JDK.
        scripts/conda-create.sh "$engines/gradle" --no-deps gradle=9.3.1
    else
        echo "The tests for Gradle are skipped. Install micromamba." >&2
    fi
    ;;
libgdx)
    [ ! -d "$engines/libgdx" ] || exit 0
    mvn --batch-mode --quiet --file tests/programs/dungeon \
        dependency:copy-dependencies -DoutputDirectory="$engines/libgdx.part"
    mv "$engines/libgdx.part" "$engines/libgdx"
    ;;
opcua)
    [ -d "$engines/opcua/node_modules/node-opcua-server" ] ||
        npm install --silent --no-save --prefix "$engines/opcua" node-opcua-server@2.160.0
    ;;
*)
    echo "There is no part named $1." >&2
    exit 2
    ;;
esac
