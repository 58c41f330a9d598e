#!/bin/sh
# Sends generated requests to every route of /openapi.json, on a server of its own, and reports
# crashes and replies that differ from the description. CI does not run it. Needs curl,
# `cargo build`, and `pip install schemathesis`, which gets the arguments, such as `--max-time 180`.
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
checks=not_a_server_error,status_code_conformance,content_type_conformance,response_headers_conformance
checks=$checks,response_schema_conformance,unsupported_method
bearer="Authorization: Bearer $SPANHOUSE_API_TOKEN"

# Made-up ids only ever get 404, so the first pass is aimed at records that exist.
seed() {
    curl --silent --show-error --fail --header "$bearer" --request "$1" "$api/api/v1$2" --json "$3"
}
{
    seed PUT /threads/a '{"resourceId": "a"}'
    seed PUT /resources/a '{}'
    seed POST /messages '{"messages": [{"id": "a", "threadId": "a", "role": "user", "content": {}}]}'
    seed POST /observational-memory '{"id": "a", "threadId": "a", "resourceId": "a", "scope": "thread"}'
    seed PUT /workflows/a/runs/a '{"snapshot": {"status": "running"}}'
    seed PUT /workflow-definitions/a '{"inputSchema": {}, "outputSchema": {}, "graph": []}'
    seed POST /scores '{"id": "a", "scorerId": "a", "runId": "a", "score": 1}'
    seed POST /datasets '{"id": "a", "name": "a"}'
    seed POST /experiments '{"id": "a", "datasetId": "a"}'
    seed POST /experiments/a/results '{"id": "a", "itemId": "a"}'
} >/dev/null
item=$(seed POST /datasets/a/items '{"items": [{"input": 1}]}' | sed 's/.*"id":"\([^"]*\)".*/\1/')
trace=$("$binary" search --limit 1 | awk 'END { print $1 }')
cat >existing.toml <<END
[parameters]
"path.id" = "a"
"path.otherId" = "a"
"path.name" = "a"
"path.runId" = "a"
"path.itemId" = "$item"
"path.traceId" = "$trace"
END

status=0
schemathesis --config-file existing.toml run "$api/openapi.json" --header "$bearer" --checks "$checks" \
    --include-path-regex '[{]' --exclude-method DELETE --mode positive --phases fuzzing "$@" || status=1
schemathesis run "$api/openapi.json" --header "$bearer" --checks "$checks" --phases coverage,fuzzing "$@" || status=1
exit $status
