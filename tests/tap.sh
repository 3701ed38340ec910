# shellcheck shell=bash
# TAP for test scripts: source it, call check for each case, and end with tap_done.
# $scratch is a folder that is removed at exit. `make check` sets the variables below.

: "${top_srcdir:?run this through make check}" "${top_builddir:?}"
scratch=$(mktemp -d)
trap 'chmod -R u+w "$scratch"; rm -rf "$scratch"' EXIT
tap_cases=0
tap_failures=0

# check NAME COMMAND...: one case, which passes if the command does. Its output shows on failure.
check() {
    local name=$1
    shift
    tap_cases=$((tap_cases + 1))
    if ("$@") >"$scratch/tap-output" 2>&1; then
        echo "ok $tap_cases - $name"
    else
        tap_failures=$((tap_failures + 1))
        tail -n 60 "$scratch/tap-output" | sed 's/^/# /'
        echo "not ok $tap_cases - $name"
    fi
}

# skip NAME REASON
skip() {
    tap_cases=$((tap_cases + 1))
    echo "ok $tap_cases - $1 # SKIP $2"
}

tap_done() {
    echo "1..$tap_cases"
    [ "$tap_failures" -eq 0 ]
}
