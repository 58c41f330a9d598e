#!/usr/bin/env bash
# Checks spanhouse against the real OpenTelemetry Collector, which takes five CPU-minutes to build.
# It needs what ../check.sh needs.
set -eu
here=$(cd "$(dirname "$0")" && pwd)
root=$(cd "$here/../../.." && pwd)
. "$root/tests/tools/env.sh"

(cd "$root/benches/collector" && go build -buildvcs=false -o "$root/target/outside/collector")
exec "$here/../check.sh" collector/collector.test.mjs
