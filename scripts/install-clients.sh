#!/bin/sh
# Installs into build/engines other MCP clients: the conformance suite, the Inspector and SDK 1.
set -eu

engines=$PWD/build/engines

[ -d "$engines/mcp-1/lib" ] || {
    .venv/bin/python -m venv "$engines/mcp-1.part"
    "$engines/mcp-1.part/bin/pip" install --quiet mcp==1.30.0
    mv "$engines/mcp-1.part" "$engines/mcp-1"
}

PATH=$engines/node/bin:$PATH
if ! node -e 'process.exit(parseInt(process.versions.node) < 22 ? 1 : 0)'; then
    if ! command -v micromamba >/dev/null; then
        echo "The conformance and Inspector tests are skipped. Install Node.js 22, or micromamba." >&2
        exit
    fi
    scripts/conda-create.sh "$engines/node" nodejs=22
    hash -r
fi

[ -d "$engines/clients/node_modules/@modelcontextprotocol/inspector" ] ||
    npm install --silent --no-save --prefix "$engines/clients" \
        @modelcontextprotocol/conformance@0.2.0-alpha.12 @modelcontextprotocol/inspector@2.19.0
