#!/usr/bin/env bash
# usage: serve.sh PORT [llama-server arguments]
# Serves SmolLM2-135M-Instruct as `smollm2` on loopback, with a context of 512 tokens. `tools/install model` comes first.
set -euo pipefail

cache=${TURNOUT_CACHE:-$HOME/.cache/turnout}
exec "$cache/llama.cpp/bin/llama-server" --model "$cache/model/model.gguf" --alias smollm2 --ctx-size 512 \
  --parallel 1 --threads 1 --offline --host 127.0.0.1 --port "$@"
