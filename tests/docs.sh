#!/bin/bash
# The programs in the README and under docs/ work. A ```c or ```cpp block that has an #include is
# compiled. One with `int main(void)` is also linked and run, unless its fence says ```c norun.
# Each link leads to a file, and its #anchor to a heading there.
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

# prose PAGE: prints the lines outside code blocks.
prose() {
    awk '/^```/ { in_code = !in_code; next } !in_code' "$1"
}

# anchors PAGE: prints the anchor of each heading, as GitHub makes them. Repeats get a number.
anchors() {
    prose "$1" | LC_ALL=C awk 'sub(/^#+ /, "") {
        anchor = tolower($0); gsub(/[^a-z0-9_ -]/, "", anchor); gsub(/ /, "-", anchor)
        repeats = seen[anchor]++
        print anchor (repeats ? "-" repeats : "") }'
}

# links_resolve PAGE
links_resolve() {
    local link path file status=0
    while read -r link; do
        path=${link%%#*} file=$1
        [ -z "$path" ] || file=$(dirname "$1")/$path
        if [ ! -e "$file" ]; then
            echo "no such file: $link" && status=1
        elif [[ $link == *'#'* ]] && ! grep -qxF -- "${link#*#}" <<<"$(anchors "$file")"; then
            echo "no such heading: $link" && status=1
        fi
    done < <(prose "$1" | grep -oP '\]\(\K(?![a-z]+:)[^)]+')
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
