#!/bin/sh
# Installs into build/llama conda-forge's llama-server and a small model: about 1.5 GB.
set -eu

llama=$PWD/build/llama

if [ ! -x "$llama/server/bin/llama-server" ]; then
    command -v micromamba >/dev/null || { echo "This needs micromamba." >&2; exit 1; }
    scripts/conda-create.sh "$llama/server" 'llama.cpp=*=cpu*'
fi

if [ ! -e "$llama/model.gguf" ]; then
    .venv/bin/python -m venv "$llama/venv"
    "$llama/venv/bin/pip" install --quiet gguf==0.19.0 huggingface_hub==2.8.0
    "$llama/venv/bin/python" scripts/convert_model.py "$llama/model.gguf"
fi
