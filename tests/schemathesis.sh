#!/bin/sh
# Sends generated requests to every route of /openapi.json, on a server of its own, and reports
# crashes and replies that differ from the description. It takes a few minutes, and CI does not
# run it. Needs `cargo build`, and `pip install schemathesis`, to which the arguments go.
set -eu
binary=$(realpath "$(dirname "$0")/../target/debug/spanhouse")
scratch=$(mktemp -d)
cd "$scratch"

SPANHOUSE_API_TOKEN=$(od -An -N16 -tx1 /dev/urandom | tr -d ' ')
export SPANHOUSE_API_TOKEN SPANHOUSE_DATA_DIR="$scratch/data"
"$binary" serve --otlp-grpc-addr 127.0.0.1:0 --otlp-http-addr 127.0.0.1:0 --api-addr 127.0.0.1:0 \
    --sql-http-port 0 --sql-native-port 0 >/dev/null &
server=$!
trap 'kill "$server"; wait; rm -rf "$scratch"' EXIT
trap 'exit 130' INT TERM
until [ -e data/endpoints.json ]; do
    kill -0 "$server"
    sleep 0.2
done
"$binary" demo --traces 30 >/dev/null
api=$(sed -n 's/.*"api": "\(.*\)".*/\1/p' data/endpoints.json)

# The description leaves out many rules, such as a duration's syntax, so a 400 is never a finding.
schemathesis run "$api/openapi.json" --header "Authorization: Bearer $SPANHOUSE_API_TOKEN" \
    --checks not_a_server_error,status_code_conformance,content_type_conformance,response_headers_conformance,response_schema_conformance,unsupported_method \
    --max-examples 25 "$@"
