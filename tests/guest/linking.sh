#!/bin/bash
# What linking libwisp.so does to a program: to its symbols, its jemalloc and its leak check.
# shellcheck source=tests/tap.sh
. "$(dirname "$0")/../tap.sh"

library=$top_builddir/.libs/libwisp.so
if [[ $CFLAGS == *-fsanitize* || ! -e $library ]]; then
    echo "1..0 # SKIP it needs the plain shared library"
    exit
fi

# build NAME FLAG...
build() {
    $CC -D_GNU_SOURCE -g -I"$top_srcdir/include" -o "$scratch/$1" "$top_srcdir/tests/guest/host.c" \
        "${@:2}" "$library" -Wl,-rpath,"${library%/*}" -pthread -ldl
}

sees_no_jemalloc() {
    local seen
    seen=$(echo {m,r,x,s,d,sd,n}allocx mallctl{,nametomib,bymib} malloc_{conf,message,stats_print} \
        wisp__je_mallocx _Znwm wisp_version | "$scratch/host") && echo "$seen" && [ "$seen" = wisp_version ]
}

needs_only_the_system() {
    ! readelf -d "$library" | grep NEEDED | grep -Ev '\[(lib(c|m|dl|pthread|gcc_s|ck)\.so|ld-)'
}

# is_quiet [VARIABLE=VALUE...] PROGRAM
is_quiet() {
    local said
    said=$(env "$@" 2>&1 </dev/null) && [ -z "$said" ] && return
    echo "$said"
    false
}

reports_only_the_real_leak() {
    "$scratch/$1" leak 2>&1 </dev/null | tee /dev/stderr | grep -q ' 12345 byte(s) leaked in 1 allocation'
}

check "a program links" build host
check "it sees no name of jemalloc's" sees_no_jemalloc
check "the library brings in no other allocator" needs_only_the_system
check "its jemalloc ignores MALLOC_CONF" is_quiet MALLOC_CONF=stats_print:true,nonsense:1 "$scratch/host"
for sanitizer in address leak; do
    if ! build $sanitizer -fsanitize=$sanitizer 2>/dev/null; then
        skip "-fsanitize=$sanitizer" "the compiler lacks its runtime"
        continue
    fi
    check "-fsanitize=$sanitizer reports no false leak" is_quiet "$scratch/$sanitizer"
    check "-fsanitize=$sanitizer reports a real one" reports_only_the_real_leak $sanitizer
done
tap_done
