#!/bin/bash
# Programs built against an earlier release must keep working: see docs/internals/testing.md.
# shellcheck source=tests/tap.sh
. "${top_srcdir:?run this through make check}/tests/tap.sh"

# notices_edit SED_SCRIPT: the library must differ from a copy of its record that is edited so.
notices_edit() {
    local copy status=0
    copy=$(mktemp)
    sed "$1" "$record" >"$copy"
    "$top_srcdir/scripts/abi" check "$library" "$copy" || status=$?
    rm "$copy"
    [ "$status" -ge 4 ]
}

for record in "$top_srcdir"/abi/*.abi; do
    name=$(basename "$record" .abi)
    library=$top_builddir/.libs/$name.so
    if command -v abidiff >/dev/null && [ -f "$library" ] &&
        [[ "$(uname -m) $CC $CFLAGS" == "x86_64 gcc -g -O2" ]]; then
        check "$name keeps its ABI" "$top_srcdir/scripts/abi" check "$library"
        [ "$name" = libwisp ] || continue
        check "swapped members are a break" \
            notices_edit "s/'markers'/'swapped'/; s/'growth_percent'/'markers'/; s/'swapped'/'growth_percent'/"
        check "a renumbered enumerator is a break" notices_edit "/'WISP_PHASE_DONE'/s/value='/&9/"
    else
        skip "$name keeps its ABI" "needs libabigail, and the default shared build on x86-64"
    fi
done
check "the inline paths keep their layout" \
    "${CC%% *}" -std=c11 -fsyntax-only -I"$top_srcdir/include" "$top_srcdir/abi/inline.c"
tap_done
