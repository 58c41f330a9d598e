#!/usr/bin/env bash
# For bash to source: installs the tools that the tests lack, and points the environment at them.

TEST_TOOLS=${XDG_CACHE_HOME:-$HOME/.cache}/spanhouse-tests
export TEST_TOOLS PATH=$TEST_TOOLS/bin:$PATH
"$(dirname "${BASH_SOURCE[0]}")/install" || exit
if [[ -e $TEST_TOOLS/libfaketimeMT.so.1 ]]; then
    export FAKETIME_LIBRARY=$TEST_TOOLS/libfaketimeMT.so.1
fi
