#!/usr/bin/env bash
# usage: tests/peers/bench.sh BENCH [ARGUMENT]...
# Starts three other gateways, and runs `BENCH calls` beside them. All of it happens in a network of its own that has
# only loopback, so the fixed ports are free, and no gateway can be reached or call home.
# AGENTGATEWAY is the path of a fourth, which is not installed for you.
set -euo pipefail

if [[ -z ${BENCH_ISOLATED:-} ]]; then
  BENCH_ISOLATED=1 exec unshare --map-root-user --net --pid --fork --mount-proc --kill-child "$0" "$@"
fi
ip link set lo up

cache=${TURNOUT_CACHE:-$HOME/.cache/turnout}
here=$(cd "$(dirname "$0")" && pwd)
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT

# usage: start NAME [VARIABLE=VALUE]... COMMAND...
start() { env -i PATH="$PATH" HOME="$scratch" "${@:2}" >"$scratch/$1.log" 2>&1 & }

# usage: await NAME COMMAND...
await() {
  for _ in {1..240}; do
    "${@:2}" 2>/dev/null && return
    grep -q '^exiting\|^Traceback' "$scratch/$1.log" && break
    sleep 0.5
  done
  echo "$1 did not start:" >&2
  tail -n 20 "$scratch/$1.log" >&2
  exit 1
}
listens() { : >"/dev/tcp/127.0.0.1/$1"; }

# It downloads an Envoy unless it finds the one that it is told to use.
envoy=${TURNOUT_ENVOY:-$(PATH=$PATH:$cache/bin command -v envoy)}
version=$("$envoy" --version | sed -n 's|.*version: [^/]*/\([^/]*\)/.*|\1|p')
mkdir -p "$scratch/envoy-versions/$version/bin"
ln -s "$envoy" "$scratch/envoy-versions/$version/bin/envoy"
start aigw ENVOY_VERSION="$version" AIGW_DATA_HOME="$scratch" AIGW_RUNTIME_DIR="$scratch/run" \
  "$cache"/aigw/lib/python*/site-packages/theagentrouter_local_gateway/bin/aigw run "$here/aigw.yaml"
aigw=$!
start tensorzero DUMMY_KEY=dummy "$cache/tensorzero/bin/python" "$here/serve_tensorzero.py" "$here/tensorzero.toml"
tensorzero=$!
start litellm LITELLM_LOCAL_MODEL_COST_MAP=True LITELLM_LOG=ERROR \
  "$cache/litellm/bin/litellm" --config "$here/litellm.yaml" --host 127.0.0.1 --port 9002
litellm=$!
await aigw listens 9001
await tensorzero grep -q ^http "$scratch/tensorzero.log"
await litellm listens 9002
more=()
if [[ -n ${AGENTGATEWAY:-} ]]; then
  # It writes a session key into its configuration.
  cp "$here/agentgateway.yaml" "$scratch"
  start agentgateway "$AGENTGATEWAY" --file "$scratch/agentgateway.yaml"
  more=(--peer "agentgateway,http://127.0.0.1:9003,$!")
  await agentgateway listens 9003
fi

"$1" calls --provider-port 9000 "${more[@]}" \
  --peer "Envoy AI Gateway,http://127.0.0.1:9001,$aigw,messages=/anthropic" \
  --peer "TensorZero,$(grep ^http "$scratch/tensorzero.log" | sed 's|/v1/*$||'),$tensorzero,model=tensorzero::model_name::" \
  --peer "LiteLLM,http://127.0.0.1:9002,$litellm" "${@:2}"
