#!/bin/sh
# Lints, type-checks and tests the package. Needs Node 22, and a built spanhouse:
# target/debug/spanhouse of this checkout, or the one that SPANHOUSE_BIN names.
set -eu
if [ -n "${SPANHOUSE_BIN:-}" ]; then
    SPANHOUSE_BIN=$(realpath "$SPANHOUSE_BIN")
    export SPANHOUSE_BIN
fi
cd "$(dirname "$0")"
export MASTRA_TELEMETRY_DISABLED=1

node -e 'if (parseInt(process.versions.node) < 22) throw `Node 22 is needed, and this is ${process.version}`'
if grep -q '"resolved"' package-lock.json; then
    echo "package-lock.json must not name a registry: write it with this folder's .npmrc" >&2
    exit 1
fi
npm ci --no-audit --no-fund --prefer-offline
npm run lint
npm run build
npm test
