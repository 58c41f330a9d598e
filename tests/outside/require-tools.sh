#!/bin/sh
# Names every system tool that the tests need and that is missing, before anything slow starts.
set -u
status=0

# need WHAT TEST: TEST is a shell command that succeeds if WHAT is there.
need() {
    if ! sh -c "$2" >/dev/null 2>&1; then
        echo "The tests need $1." >&2
        status=1
    fi
}

need "cargo, with rustfmt and clippy (rustup component add rustfmt clippy)" \
    'cargo fmt --version && clippy-driver --version'
need "Node 22 or later, with npm" \
    'command -v npm && node -e "process.exit(parseInt(process.versions.node) >= 22 ? 0 : 1)"'
need "go and gofmt" 'command -v go && command -v gofmt'
need "Python 3.11 or later, with venv (Debian: python3-venv)" \
    'python3 -c "import ensurepip, sys; sys.exit(sys.version_info < (3, 11))"'
need "openssl 3" 'openssl req -help 2>&1 | grep -e -CAkey'
need "chromium on PATH (Debian: chromium)" 'command -v chromium || command -v chromium-browser'
need "jaeger-all-in-one 1.31 on PATH (conda-forge: jaeger-all-in-one=1.31)" 'command -v jaeger-all-in-one'
exit $status
