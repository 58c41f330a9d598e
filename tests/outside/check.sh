#!/usr/bin/env bash
# Lints and runs the tests against other people's software. Needs a built spanhouse:
# target/debug/spanhouse of this checkout, or the one that SPANHOUSE_BIN names.
# Arguments are test files of this folder, such as tls.test.mjs; without any, all run.
set -eu
here=$(cd "$(dirname "$0")" && pwd)
built=$(cd "$here/../.." && pwd)/target/outside
. "$here/../tools/env.sh"

SPANHOUSE_BIN=${SPANHOUSE_BIN:-$here/../../target/debug/spanhouse}
if [ ! -x "$SPANHOUSE_BIN" ]; then
    echo "$SPANHOUSE_BIN is missing: run cargo build, or set SPANHOUSE_BIN" >&2
    exit 1
fi
SPANHOUSE_BIN=$(realpath "$SPANHOUSE_BIN")
export SPANHOUSE_BIN

echo "== The Rust SDK"
cd "$here/sdks/rust"
RUSTC_WORKSPACE_WRAPPER=${RUST_SDK_LINTER:-} cargo build --locked --quiet --target-dir "$built/rust"

echo "== The Go SDK"
cd "$here/sdks/go"
unformatted=$(gofmt -l .)
if [ -n "$unformatted" ]; then
    echo "run gofmt on $unformatted" >&2
    exit 1
fi
go build -buildvcs=false -o "$built/go/send-trace"
go vet

install_python() {
    [ -x "$built/$1/bin/pip" ] || python3 -m venv "$built/$1"
    "$built/$1/bin/pip" install --quiet --disable-pip-version-check --no-compile -r "$here/$2/requirements.txt"
}

install_node() {
    cd "$1"
    if grep -q '"resolved"' package-lock.json; then
        echo "$1/package-lock.json must not name a registry: write it with that folder's .npmrc" >&2
        exit 1
    fi
    npm ci --no-audit --no-fund --prefer-offline --ignore-scripts
}

echo "== The Python SDK"
install_python python sdks/python

# They are installed apart from the SDKs, since auto-instrumentation needs older versions of those.
echo "== The instrumented apps"
install_python python-app apps/python
install_node "$here/apps/node"

echo "== The Node SDK, and the tests"
install_node "$here"
node_modules/.bin/eslint --max-warnings 0
(cd ../.. && "$here/node_modules/.bin/eslint" --max-warnings 0 --config "$here/eslint.config.mjs" src/ui tests/recordings)
[ $# -gt 0 ] || set -- *.test.mjs
node --test --test-reporter=spec "$@"
