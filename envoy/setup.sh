#!/usr/bin/env bash
# usage: turnout-setup HOST:PORT ENVOY_FOLDER
# Runs in the state volume before each start under Compose. It makes the configuration and the secrets that are missing,
# and gives Envoy its bootstrap, the filter and the certificate of the control plane at HOST:PORT.
set -euo pipefail
umask 077
grpc=$1 envoy=$2

if [[ ! -e config ]]; then
  rm -rf config.draft
  turnout init --config config.draft >/dev/null
  turnout keys create default --config config.draft >first-key 2>/dev/null
  mv config.draft config
  echo "Wrote a configuration. Calls need a key: docker compose exec control-plane cat first-key"
fi

if [[ ! -s tls.crt ]]; then
  openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -noenc -days 3650 -subj /CN=turnout \
    -addext "subjectAltName=DNS:${grpc%:*},DNS:localhost,IP:127.0.0.1" -addext basicConstraints=critical,CA:FALSE \
    -keyout tls.key -out tls.crt
fi

mkdir -p .turnout
[[ -s .turnout/xds-token ]] || openssl rand -hex 24 >.turnout/xds-token

cp tls.crt "$envoy/ca.crt"
TURNOUT_XDS_TOKEN=$(<.turnout/xds-token) \
  turnout bootstrap --state "$envoy" --grpc "$grpc" --grpc-ca "$envoy/ca.crt" >"$envoy/bootstrap.json"
