#!/bin/bash
# Programs that were compiled against a release's headers run on this library, in both marking modes.
# The program is that release's own wisp-stress, taken from git.
# shellcheck source=tests/tap.sh
. "${top_srcdir:?run this through make check}/tests/tap.sh"

releases=(2bb2d32)
libraries=$top_builddir/.libs

# build_stress RELEASE
build_stress() {
    mkdir "$scratch/$1" && cd "$scratch/$1" &&
        git -C "$top_srcdir" archive "$1" include stress bench/support.h | tar -x &&
        $CC -std=gnu11 -D_GNU_SOURCE -O1 -pthread -Iinclude -I. stress/*.c stress/scenarios/*.c \
            -L"$libraries" -Wl,-rpath,"$libraries" -lwisp -o stress.out
}

# runs_every_scenario RELEASE OPTIONS
runs_every_scenario() {
    local program=$scratch/$1/stress.out scenario count=0
    for scenario in $("$program" --list | cut -d' ' -f1); do
        WISP_OPTIONS=$2 "$program" "$scenario" --threads 4 --seconds 0.2 || return
        count=$((count + 1))
    done
    [ "$count" -gt 0 ]
}

for release in "${releases[@]}"; do
    if [[ ! -f $libraries/libwisp.so || "$CC $CFLAGS" == *-fsanitize=* ]]; then
        skip "programs of $release" "needs the shared library, and no sanitizer"
    elif ! git -C "$top_srcdir" cat-file -e "$release:./stress" 2>/dev/null; then
        skip "programs of $release" "needs the git history"
    else
        check "a program builds against the headers of $release" build_stress "$release"
        for options in concurrent=0 concurrent=1 concurrent=1,verify=1; do
            check "it runs with $options" runs_every_scenario "$release" "$options"
        done
    fi
done
tap_done
