#!/usr/bin/env bash
# usage: [API=chat|responses|messages] opencode.sh run "ask"
. "$(dirname "$0")/common.sh"

case ${API:-chat} in
  chat) package=@ai-sdk/openai-compatible ;;
  responses) package=@ai-sdk/openai ;;
  messages) package=@ai-sdk/anthropic ;;
esac
mkdir -p "$SCRATCH_HOME/.config/opencode"
settings >"$SCRATCH_HOME/.config/opencode/opencode.json" <<END
{"model": "turnout/default", "provider": {"turnout": {
  "npm": "$package", "options": {"baseURL": "$BASE/v1", "apiKey": "dummy"},
  "models": {"default": {"reasoning": true, "limit": {"context": 200000, "output": 32000}}}}}}
END
# Without npm_config_offline, opencode installs its plugin package at every first start.
exec "${CLEAN[@]}" OPENCODE_DISABLE_MODELS_FETCH=1 OPENCODE_DISABLE_AUTOUPDATE=1 OPENCODE_DISABLE_LSP_DOWNLOAD=1 \
  OPENCODE_DISABLE_DEFAULT_PLUGINS=1 OPENCODE_PURE=1 npm_config_offline=true \
  OPENCODE_CONFIG_CONTENT='{"autoupdate": false, "share": "disabled", "enabled_providers": ["turnout"]}' \
  "$MODULES/opencode-linux-x64/bin/opencode" "$@"
