#!/usr/bin/env bash
# Opens every screen of Mastra's Studio in Chromium, on an app whose only store is spanhouse, and leaves
# screenshots in target/outside. It needs a built spanhouse, as ../check.sh does. Arguments go to `node --test`.
set -eu
here=$(cd "$(dirname "$0")" && pwd)
adapter=$here/../../../clients/mastra
. "$here/../../tools/env.sh"

for dir in "$here/.." "$here" "$adapter"; do
    [ -d "$dir/node_modules" ] || (cd "$dir" && npm ci --no-audit --no-fund --ignore-scripts)
done
(cd "$adapter" && npm run --silent build)
# A copy and not a link, so that the adapter and the app share one @mastra/core.
installed=$here/node_modules/spanhouse-mastra
rm -rf "$installed" && mkdir "$installed"
cp -r "$adapter/package.json" "$adapter/dist" "$installed"
node --test --test-reporter=spec "$@" "$here/studio.test.mjs"
