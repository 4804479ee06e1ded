#!/usr/bin/env bash
# usage: sdk.sh (chat | responses | messages) (streamed | plain)
. "$(dirname "$0")/common.sh"

exec "${CLEAN[@]}" BASE="$BASE" "$CLIENTS_DIR/venv/bin/python" "$HERE/sdk.py" "$@"
