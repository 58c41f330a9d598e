#!/usr/bin/env bash
# Lints, type-checks and tests the package. Needs a built spanhouse:
# target/debug/spanhouse of this checkout, or the one that SPANHOUSE_BIN names.
set -eu
if [ -n "${SPANHOUSE_BIN:-}" ]; then
    SPANHOUSE_BIN=$(realpath "$SPANHOUSE_BIN")
    export SPANHOUSE_BIN
fi
cd "$(dirname "$0")"
export MASTRA_TELEMETRY_DISABLED=1

. ../../tests/tools/env.sh
if grep -q '"resolved"' package-lock.json; then
    echo "package-lock.json must not name a registry: write it with this folder's .npmrc" >&2
    exit 1
fi
npm ci --no-audit --no-fund --prefer-offline
npm run lint
npm run build
npm test
