#!/bin/bash
# The protection of wisp/compiler.h and wisp.pc changes nothing else: it draws no warning, keeps the
# flags that programs depend on, and leaves inline what was inline. Arguments name other compilers.
# shellcheck source=tests/tap.sh
. "$(dirname "$0")/../tap.sh"

if [[ $CFLAGS == *-fsanitize* ]]; then
    echo "1..0 # SKIP it makes its own builds, which the plain run covers"
    exit
fi
read -ra pkg_config < <(pkg-config --cflags-only-other "$top_builddir/wisp.pc")
cd "$scratch" || exit

cat >aliasing.c <<'C'
#include <wisp.h>
int probe(int *a, float *b) { *a = 12345; *b = 0; return *a; }
C
cat >wrapping.c <<'C'
#include <wisp.h>
int probe(int a) { return a + 1 > a; }
C
cat >frame.c <<'C'
#include <wisp.h>
void probe(void) { wisp_version(); wisp_version(); }
C
cat >math.c <<'C'
#include <wisp.h>
int probe(double x) { return x != x; }
C
# Functions from before and after the pragma, which must all be inlined.
cat >inline.c <<'C'
#include <string.h>
static inline int earlier(int x) { return x + 1; }
#include <wisp.h>
#ifdef __x86_64__
#include <emmintrin.h>
int intrinsic(int x) { return _mm_movemask_epi8(_mm_set1_epi32(x)); }
#endif
typedef struct Item { int id; } Item;
WISP_DECLARE(Item);
static inline int later(int x) { return x * 3; }
int probe(wisp_thread *t, wisp_weak weak, const char *text, size_t length)
{
    char copy[8];
    memcpy(copy, text, length);
    wisp_enter(t);
    wisp_poll(t);
    int sum = later(earlier(WISP_NEW(t, Item)->id)) + WISP_WEAK_GET(t, Item, weak)->id;
    wisp_leave(t);
    return sum + copy[0];
}
C
cat >sort.cpp <<'C'
#include <algorithm>
#include <wisp.h>
void probe(int *from, int *to) { std::sort(from, to, [](int a, int b) { return a > b; }); }
C

# assembly FILE FLAG...: fails if the compiler says anything.
assembly() {
    "${compiler[@]}" -Wall -Wextra -pedantic -I"$top_srcdir/include" -S -o - "$@" 2>warnings &&
        ! grep . warnings >&2
}

# keeps FLAG FILE: the flag changes the code, and the protection does not.
keeps() {
    local without with protected build=("$2" -O2 -fno-omit-frame-pointer) opposite=-fno-${1#-f}
    without=$(assembly "${build[@]}" "${opposite/no-no-/}" -DWISP_NO_PRAGMA -fno-tree-ter) &&
        with=$(assembly "${build[@]}" "$1" -DWISP_NO_PRAGMA -fno-tree-ter) &&
        protected=$(assembly "${build[@]}" "$1" "${way[@]}") &&
        [ "$without" != "$with" ] && diff <(echo "$with") <(echo "$protected")
}

# inlines LANGUAGE LEVEL
inlines() {
    assembly -x "$1" inline.c "$2" -U_FORTIFY_SOURCE -D_FORTIFY_SOURCE=2 "${way[@]}" >inline.s &&
        grep __memcpy_chk inline.s && grep wisp__enter_slow inline.s &&
        ! grep -E 'earlier|later|_mm_|wisp__(enter_at|new_fixed|fast_of|weak_get_as)|wisp_(leave|poll)' inline.s
}

is_quiet_unoptimized() {
    assembly inline.c -O0 "${way[@]}" >/dev/null
}

# sorts_inline FLAG...: std::sort has no more calls than without the pragma.
sorts_inline() {
    assembly sort.cpp -O2 "${pkg_config[@]}" -DWISP_NO_PRAGMA >plain.s &&
        assembly sort.cpp -O2 "$@" >protected.s &&
        [ "$(grep -cwE 'callq?|bl' protected.s)" -le "$(grep -cwE 'callq?|bl' plain.s)" ]
}

[ $# -gt 0 ] || set -- "$CC" gcc-11 clang
for name in "$@"; do
    read -ra compiler <<<"$name"
    command -v "${compiler[0]}" >/dev/null || { skip "$name" "not installed" && continue; }
    languages=(c)
    ! "${compiler[@]}" -E -x c++ /dev/null >/dev/null 2>&1 || languages+=(c++)
    for label in bare pkg-config; do
        way=()
        [ $label = bare ] || way=("${pkg_config[@]}")
        # clang has no pragma, and ignores the flags.
        if "${compiler[@]}" -dM -E -x c /dev/null | grep -c __clang__ | grep -qx 0; then
            check "$name, $label: keeps -fno-strict-aliasing" keeps -fno-strict-aliasing aliasing.c
            check "$name, $label: keeps -fno-strict-overflow" keeps -fno-strict-overflow wrapping.c
            check "$name, $label: keeps -fno-omit-frame-pointer" keeps -fno-omit-frame-pointer frame.c
            check "$name, $label: keeps -ffast-math" keeps -ffast-math math.c
        fi
        check "$name, $label: no warning at -O0" is_quiet_unoptimized
        for language in "${languages[@]}"; do
            check "$name, $label: $language keeps fast paths, intrinsics and fortify inline" inlines "$language" -O2
        done
    done
    [ ${#languages[@]} -gt 1 ] || continue
    check "$name: std::sort inlines a lambda with pkg-config's flags" sorts_inline "${pkg_config[@]}"
    check "$name: std::sort inlines a lambda if wisp.h comes first" sorts_inline -include wisp.h
done
tap_done
