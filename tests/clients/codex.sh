#!/usr/bin/env bash
# usage: codex.sh exec [-m M] "ask"
. "$(dirname "$0")/common.sh"

mkdir -p "$SCRATCH_HOME/.codex"
settings >"$SCRATCH_HOME/.codex/config.toml" <<END
model_provider = "turnout"
model_providers.turnout = { name = "turnout", base_url = "$BASE/v1", env_key = "TURNOUT_KEY", wire_api = "responses" }
END
# A sandbox that may write makes and removes mount points in /tmp for each command, under those of any other Codex.
cat >>"$SCRATCH_HOME/.codex/config.toml" <<END
sandbox_mode = "read-only"
check_for_update_on_startup = false
[analytics]
enabled = false
[feedback]
enabled = false
[features]
plugins = false
remote_plugin = false
apps = false
api_key_model_discovery = false
daemon_auto_start = false
daemon_updates = false
[projects."$PWD"]
trust_level = "trusted"
END
exec "${CLEAN[@]}" TURNOUT_KEY=dummy "$MODULES/.bin/codex" "$@"
