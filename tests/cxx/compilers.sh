#!/bin/bash
# The tests of wisp.hpp again, with each compiler and standard that the build did not use.
# shellcheck source=tests/tap.sh
. "$(dirname "$0")/../tap.sh"

read -ra flags <<<"$CXXFLAGS -pthread -D_GNU_SOURCE -DWISP_TESTING -Wall -Wextra -Werror"
read -ra libraries <<<"$LDFLAGS $TEST_LIBS"

# passes STANDARD COMPILER...
passes() {
    local cxx=("${@:2}" -std="$1" "${flags[@]}")
    rm -f "$scratch"/*.o && cd "$scratch" &&
        printf '%s\0' "$top_srcdir"/tests/cxx/*.cpp |
        xargs -0 -n 1 -P "$(nproc)" "${cxx[@]}" -I"$top_srcdir/include" -I"$top_srcdir/lib" -c &&
        cd "$top_builddir" &&
        "${cxx[@]}" -w "$scratch"/*.o tests/cxx/{harness,described}.o libwisp-testing.a "${libraries[@]}" \
            -o "$scratch/layer" &&
        "$scratch/layer"
}

clang=(clang++ -mllvm -disable-lsr -Wno-unused-command-line-argument)
read -ra own <<<"$CXX"
check "$CXX, C++20" passes c++20 "${own[@]}"
if [[ $CXX == *clang* ]]; then
    skip "g++" "the other modes use it"
elif [[ $CXXFLAGS =~ -fsanitize|-flto ]]; then
    skip "clang++" "sanitized and LTO objects belong to one compiler; see the clang modes"
elif command -v clang++ >/dev/null; then
    check "clang++, C++17" passes c++17 "${clang[@]}"
    check "clang++, C++20" passes c++20 "${clang[@]}"
else
    skip "clang++" "it is not installed"
fi
tap_done
