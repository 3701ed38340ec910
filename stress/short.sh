#!/usr/bin/env bash
# Runs every scenario of wisp-stress briefly, on 2, 8 and 64 threads.
# WISP_STRESS_SECONDS sets the length of each run, and WISP_TEST_SEED its seed.
# shellcheck source=tests/tap.sh
. "${top_srcdir:?run this through make check}/tests/tap.sh"

stress=$top_builddir/stress/wisp-stress
read -ra runner <<<"${WISP_TEST_RUNNER:-}"

# refuses WORD ARGUMENT...: the arguments are bad usage, and the message quotes the word.
refuses() {
    local word=$1 message
    shift
    message=$("${runner[@]}" "$stress" "$@" 2>&1)
    [ $? -eq 2 ] && grep -F "'$word'" <<<"$message"
}

# Replaces wisp_kill with one that claims every kill and does nothing.
catches_a_broken_kill() {
    local message
    echo '_Bool wisp_kill(void *t, void *obj) { return t && obj; }' |
        $CC -shared -fPIC -x c - -o "$scratch/fault.so" || return
    message=$(LD_PRELOAD=$scratch/fault.so "$stress" kill --seconds 1 --seed 77 2>&1 >/dev/null)
    [ $? -eq 1 ] && grep 'FAILED: .*kill' <<<"$message" && grep -e '--seed 77' <<<"$message"
}

mapfile -t scenarios < <("${runner[@]}" "$stress" --list | cut -d' ' -f1)
check "lists its scenarios" test "${#scenarios[@]}" -gt 0
for scenario in "${scenarios[@]}"; do
    for threads in 2 8 64; do
        check "$scenario on $threads threads" "${runner[@]}" "$stress" "$scenario" --threads "$threads" \
            --seconds "${WISP_STRESS_SECONDS:-0.25}" ${WISP_TEST_SEED:+--seed "$WISP_TEST_SEED"}
    done
done

if [[ -f $top_builddir/.libs/libwisp.so && "$CC $CFLAGS" != *-fsanitize=* ]]; then
    check "catches a planted fault, and prints the seed" catches_a_broken_kill
else
    skip "catches a planted fault" "needs the shared library, and no sanitizer"
fi
check "refuses an unknown scenario" refuses nothing nothing
check "refuses zero threads" refuses 0 weak --threads 0
check "refuses a time that is no number" refuses nan weak --seconds nan
check "refuses a negative seed" refuses -1 weak --seed -1
tap_done
