#!/usr/bin/env bash
# usage: claude.sh -p "ask" [--model M]
. "$(dirname "$0")/common.sh"

settings >"$SCRATCH_HOME/settings.sh" <<END
export ANTHROPIC_BASE_URL=$BASE ANTHROPIC_AUTH_TOKEN=dummy
END
# OWN_KEY stands for the caller's own login, which a passthrough forwards.
[[ -z ${OWN_KEY:-} ]] || CLEAN+=("ANTHROPIC_API_KEY=$OWN_KEY")
exec "${CLEAN[@]}" CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC=1 DISABLE_AUTOUPDATER=1 DISABLE_TELEMETRY=1 \
  DISABLE_ERROR_REPORTING=1 bash -c '. ~/settings.sh && exec "$@"' claude \
  "$MODULES/@anthropic-ai/claude-code-linux-x64/claude" "$@"
