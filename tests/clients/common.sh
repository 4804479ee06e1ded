# shellcheck shell=bash disable=SC2034
# Shared by the launchers. Each runs a real client against $BASE, the router's root without /v1, with a scratch home, a
# clean environment, a dummy key, and telemetry and updates off.
#   SETTINGS   a file printed by `turnout connect`, used in place of the launcher's own settings
#   PROXY      a proxy for all that is not on loopback; the tests' proxy refuses it
set -euo pipefail

HERE=$(cd "$(dirname "${BASH_SOURCE[0]}")" && pwd)
CLIENTS_DIR=${CLIENTS_DIR:-$HOME/.cache/turnout-clients}
MODULES=$CLIENTS_DIR/npm/node_modules
BASE=${BASE:-http://127.0.0.1:12435}
SCRATCH=${SCRATCH:-$(mktemp -d)}
SCRATCH_HOME=$SCRATCH/home
[[ $BASE =~ ^http://127\.0\.0\.1:[0-9]+$ ]] || { echo "BASE must be http://127.0.0.1:PORT" >&2; exit 2; }

mkdir -p "$SCRATCH_HOME" "$SCRATCH/project" "$SCRATCH/tmp"
cd "$SCRATCH/project"
[[ -d .git ]] || git init -q .

# Codex brings the ripgrep that opencode and pi would otherwise download.
RIPGREP=$MODULES/@openai/codex-linux-x64/vendor/x86_64-unknown-linux-musl/codex-path
CLEAN=(env -i "PATH=$(dirname "$(command -v node)"):$RIPGREP:/usr/bin:/bin" "HOME=$SCRATCH_HOME" "TMPDIR=$SCRATCH/tmp")
[[ -z ${PROXY:-} ]] || CLEAN+=("HTTPS_PROXY=$PROXY" "HTTP_PROXY=$PROXY" "NO_PROXY=127.0.0.1")
[[ -z ${SETTINGS:-} ]] || CLEAN+=(TURNOUT_KEY=dummy)

# Prints $SETTINGS, which has to name $BASE, or else the launcher's own from standard input.
settings() {
  [[ -n ${SETTINGS:-} ]] || { cat; return; }
  grep -qF "$BASE" "$SETTINGS" || { echo "$SETTINGS does not point at $BASE" >&2; exit 2; }
  cat "$SETTINGS"
}
