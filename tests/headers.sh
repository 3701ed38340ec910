#!/bin/bash
# Each public header stands alone, as ISO C11 and as C++17, and pulls in none of our dependencies.
# shellcheck source=tests/tap.sh
. "$(dirname "$0")/tap.sh"

read -ra cc <<<"$CC"
read -ra cxx <<<"$CXX"
flags=(-pedantic -Wall -Wextra -Wconversion -Wshadow -Werror -fsyntax-only -I"$top_srcdir/include")
headers=("$top_srcdir"/include/wisp.h "$top_srcdir"/include/wisp/*.h)

# compiles HEADER COMPILER...
compiles() {
    printf '#include <%s>\nint main(void) { return 0; }\n' "$1" | "${@:2}" "${flags[@]}" -
}

has_no_dependency() {
    ! grep -E '#\s*include\s*[<"](ck_|jemalloc)' "${headers[@]}"
}

for path in "${headers[@]}"; do
    header=${path#"$top_srcdir"/include/}
    check "$header as C11" compiles "$header" "${cc[@]}" -std=c11 -x c
    if command -v "${cxx[0]}" >/dev/null; then
        check "$header as C++17" compiles "$header" "${cxx[@]}" -std=c++17 -x c++
    else
        skip "$header as C++17" "no C++ compiler"
    fi
done
check "no header includes ck or jemalloc" has_no_dependency
tap_done
