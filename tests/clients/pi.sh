#!/usr/bin/env bash
# usage: [API=chat|responses|messages] pi.sh -p "ask"
. "$(dirname "$0")/common.sh"

case ${API:-chat} in
  chat) api=openai-completions url=$BASE/v1 ;;
  responses) api=openai-responses url=$BASE/v1 ;;
  messages) api=anthropic-messages url=$BASE ;;
esac
mkdir -p "$SCRATCH_HOME/.pi/agent"
settings >"$SCRATCH_HOME/.pi/agent/models.json" <<END
{"providers": {"turnout": {
  "baseUrl": "$url", "api": "$api", "apiKey": "dummy", "models": [{"id": "default", "reasoning": true}]}}}
END
exec "${CLEAN[@]}" PI_OFFLINE=1 PI_TELEMETRY=0 PI_SKIP_VERSION_CHECK=1 \
  "$MODULES/.bin/pi" --provider turnout --model default "$@"
