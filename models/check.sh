#!/bin/bash
# Checks each model with spin, exhaustively, and that each of its BROKEN_ variants fails.
set -u
# shellcheck source=tests/tap.sh
. "${top_srcdir:?}/tests/tap.sh"

if [[ $CFLAGS == *-fsanitize* ]] || ! command -v spin >/dev/null; then
    skip models "they need spin, and are checked in the plain build"
    tap_done
    exit
fi

# Prints the verifier's report.
verify() {
    (cd "$scratch" && spin "${@:2}" -a "$1" && cc -O0 -w -DSAFETY -o pan pan.c && ./pan -m200000)
}

holds() {
    verify "$1" | tee "$scratch/report"
    grep -q 'errors: 0$' "$scratch/report" && ! grep -Eq 'too small|not completed' "$scratch/report"
}

fails() {
    verify "$1" "-D$2" | grep -Eq 'assertion violated|invalid end state \('
}

for model in "$top_srcdir"/models/*.pml; do
    check "${model##*/} holds" holds "$model"
    mapfile -t variants < <(grep -Eo 'BROKEN_[A-Z_]+' "$model" | sort -u)
    for variant in "${variants[@]}"; do
        check "${model##*/} fails with $variant" fails "$model" "$variant"
    done
done
tap_done
