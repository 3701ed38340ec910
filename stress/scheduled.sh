#!/usr/bin/env bash
# Runs every scenario of wisp-stress briefly, with seeded yields and holds at each protocol step.
# WISP_STRESS_SECONDS sets the length of each run; WISP_TEST_SCHEDULE and WISP_TEST_SEED its seeds.
# shellcheck source=tests/tap.sh
. "${top_srcdir:?run this through make check}/tests/tap.sh"

stress=$top_builddir/stress/wisp-stress-testing

# says SCHEDULE PATTERN: under that schedule, the program's standard error matches.
says() {
    grep -E "$2" <<<"$(WISP_TEST_SCHEDULE=$1 "$stress" --list 2>&1 >/dev/null)"
}

check "prints a fresh schedule's seed" says random '^# WISP_TEST_SCHEDULE=[0-9]+$'
check "takes a given seed" says 77 '^# WISP_TEST_SCHEDULE=77$'
check "refuses a seed that is no number" says -1 "not '-1'"

mapfile -t scenarios < <("$stress" --list | cut -d' ' -f1)
check "lists its scenarios" test "${#scenarios[@]}" -gt 0
for scenario in "${scenarios[@]}"; do
    check "$scenario under a schedule" env WISP_TEST_SCHEDULE="${WISP_TEST_SCHEDULE:-random}" \
        "$stress" "$scenario" --threads 4 --seconds "${WISP_STRESS_SECONDS:-0.25}" \
        ${WISP_TEST_SEED:+--seed "$WISP_TEST_SEED"}
done
tap_done
