#!/usr/bin/env bash
# usage: mcp_sdk.sh TURNOUT
. "$(dirname "$0")/common.sh"

exec "${CLEAN[@]}" "$CLIENTS_DIR/mcp/bin/python" "$HERE/mcp_sdk.py" "$1" mcp --url "$BASE"
