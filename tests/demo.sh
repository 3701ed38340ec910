#!/bin/bash
# The demo runs, reports, and refuses bad options.
# shellcheck source=tests/tap.sh
. "$(dirname "$0")/tap.sh"

demo=$top_builddir/examples/demo/wisp-demo

reports_no_wrong_pointer() {
    "$demo" --threads 3 --seconds 1 >"$scratch/report" || return
    cat "$scratch/report"
    grep -qx 'Wrong pointers  0' "$scratch/report" && grep -q '^Dereference .* ns' "$scratch/report"
}

shows_both_modes() {
    WISP_OPTIONS='' "$demo" --both-modes --seconds 1 >"$scratch/report" || return
    cat "$scratch/report"
    grep -Eqx 'Wrong pointers +0 +0' "$scratch/report" &&
        grep -Eqx 'Marked concurrently +0 +[1-9][0-9]*' "$scratch/report"
}

# refuses WORDS ARGUMENT...
refuses() {
    ! "$demo" "${@:2}" 2>"$scratch/error" && grep -qF -- "$1" "$scratch/error"
}

check "it reports no wrong pointer" reports_no_wrong_pointer
check "it shows both modes side by side" shows_both_modes
check "it refuses zero threads" refuses --threads --threads 0
check "it refuses a missing number" refuses --seconds --seconds
check "it refuses an unknown option" refuses Usage --fast
tap_done
