#!/bin/bash
# The programs in the README and under docs/ work. A ```c or ```cpp block that has an #include is
# compiled. One with `int main(void)` is also linked and run, unless its fence says ```c norun.
# shellcheck source=tests/tap.sh
. "$(dirname "$0")/tap.sh"

read -ra cc <<<"$CC $CFLAGS -std=c11 -D_GNU_SOURCE"
read -ra cxx <<<"$CXX $CXXFLAGS -std=c++17"
read -ra link_flags <<<"$LDFLAGS"
flags=(-pedantic -Wall -Wextra -Wno-unused-parameter -Wno-unused-function -Werror -pthread
    -I"$top_srcdir/include")

# extract PAGE: writes each block to $scratch, and prints its file, line and option.
extract() {
    awk -v folder="$scratch" '
        /^```/ && file { close(file); if (whole) print file, start, option; file = ""; next }
        /^```(c|cpp)( |$)/ {
            start = FNR; option = $2; whole = 0
            file = folder "/block" FNR "." substr($1, 4)
            printf "#line %d \"%s\"\n", FNR + 1, FILENAME > file
            next
        }
        file { print > file; if (/^#include/) whole = 1 }' "$1"
}

# works SOURCE OPTION COMPILER...
works() {
    local source=$1 option=$2
    shift 2
    "$@" "${flags[@]}" -c "$source" -o "$scratch/block.o" || return
    grep -q '^int main(void)' "$source" && [ "$option" != norun ] || return 0
    cd "$scratch" &&
        "$top_builddir/libtool" --quiet --tag=CC --mode=link "$@" "${link_flags[@]}" -pthread -no-install \
            block.o "$top_builddir/libwisp.la" -o block &&
        timeout 60 ./block </dev/null
}

# links_resolve PAGE
links_resolve() {
    local target status=0
    while read -r target; do
        [ -e "$(dirname "$1")/$target" ] || { echo "no such file: $target" && status=1; }
    done < <(awk '/^```/ { in_code = !in_code } !in_code' "$1" | grep -oP '\]\(\K(?![a-z]+:)[^)#]+')
    return $status
}

cd "$top_srcdir" || exit
while read -r page; do
    while read -r source line option; do
        if [[ $source == *.c ]]; then
            check "$page:$line" works "$source" "$option" "${cc[@]}"
        elif command -v "${cxx[0]}" >/dev/null; then
            check "$page:$line" works "$source" "$option" "${cxx[@]}"
        else
            skip "$page:$line" "no C++ compiler"
        fi
    done < <(extract "$page")
    check "$page: links" links_resolve "$page"
done < <(find README.md docs examples -name '*.md' | sort)
tap_done
