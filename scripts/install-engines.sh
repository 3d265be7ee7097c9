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
    [ -x "$GOBIN/gotestsum" ] || go install gotest.tools/gotestsum@v1.13.0
    go -C tests/programs/suites/go/testify mod download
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
kotlin)
    [ ! -d "$engines/kotlin/libexec" ] || exit 0
    if command -v micromamba >/dev/null; then
        scripts/conda-create.sh "$engines/kotlin" --no-deps kotlin
    else
        echo "The tests for Kotlin are skipped. Install micromamba." >&2
    fi
    ;;
libgdx)
    [ ! -d "$engines/libgdx" ] || exit 0
    mvn --batch-mode --quiet --file tests/programs/dungeon \
        dependency:copy-dependencies -DoutputDirectory="$engines/libgdx.part"
    mv "$engines/libgdx.part" "$engines/libgdx"
    ;;
cpp)
    [ ! -e "$engines/catch2-2/include/catch2" ] || exit 0
    if command -v micromamba >/dev/null; then
        scripts/conda-create.sh "$engines/cpp" catch2=3.16.0 doctest=2.5.2
        scripts/conda-create.sh "$engines/catch2-2" --no-deps catch2=2.13.8
    else
        echo "The tests for Catch2 and doctest are skipped. Install micromamba." >&2
    fi
    ;;
tokio)
    [ ! -e "$engines/tokio/ready" ] || exit 0
    mkdir -p "$engines/tokio"
    cp tests/programs/tokio/* "$engines/tokio"
    cargo fetch --quiet --manifest-path "$engines/tokio/Cargo.toml"
    touch "$engines/tokio/ready"
    ;;
opcua)
    [ -d "$engines/opcua/node_modules/node-opcua-server" ] ||
        npm install --silent --no-save --prefix "$engines/opcua" node-opcua-server@2.160.0
    ;;
javascript)
    packages() {
        folder=$engines/javascript-$1
        shift
        [ ! -e "$folder/ready" ] || return 0
        npm install --silent --no-save --no-audit --prefix "$folder" "$@"
        touch "$folder/ready"
    }
    babel="@babel/preset-typescript@7.27.1"
    packages new jest@30.5.2 vitest@4.1.12 "$babel" tsx@4.23.18 pnpm@9.15.9 yarn@1.22.22
    packages middle vitest@3.2.7
    packages old jest@29.7.0 vitest@2.1.9 "$babel"
    ;;
*)
    echo "There is no part named $1." >&2
    exit 2
    ;;
esac
