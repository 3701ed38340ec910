#!/bin/bash
# Misuse of wisp.hpp that a compiler can see is an error, and its first one says what to do.
# shellcheck source=tests/tap.sh
. "$(dirname "$0")/../tap.sh"

if [[ $CFLAGS == *-fsanitize* ]]; then
    echo "1..0 # SKIP it runs nothing, so the plain run covers it"
    exit
fi

# compile COMPILER CODE FLAG...
compile() {
    local cxx
    read -ra cxx <<<"$1"
    "${cxx[@]}" -std=c++17 -fsyntax-only -I"$top_srcdir/include" "${@:3}" -x c++ - <<PROGRAM
#include <wisp.hpp>
#include <string>
#include <vector>
struct A { void take(int); virtual ~A() = default; };
void loose(int);
$2
PROGRAM
}

# says WORDS CODE FLAG...: within the first error and its notes.
says() {
    local compiler
    for compiler in "$CXX" $(command -v clang++); do
        ! compile "$compiler" "${@:2}" 2>"$scratch/errors" || return
        awk '/error/ && ++errors > 1 && !/#error|static_assert/ { exit } 1' "$scratch/errors" | grep -F -- "$1" ||
            { cat "$scratch/errors" && return 1; }
    done
}

# refuses WORDS STATEMENTS
refuses() {
    check "$2" says "$1" "void f(wisp_thread *t, A *a) { $2; }"
}

check "the program around the cases compiles" compile "$CXX" '' -Wall -Wextra -Werror
refuses 'use wisp::vector, ' 'std::vector<wisp::member<A>> v'
refuses 'use wisp::vector, ' 'std::vector<wisp::local<A>> v'
refuses 'belongs in a local variable' 'new wisp::local<A>(a)'
refuses 'belongs in a local variable' 'new wisp::scope(t)'
refuses 'runs no destructors' 'wisp::vector<std::string> v; v.emplace_back()'
refuses 'makes one object' 'wisp::make<int[3]>()'
refuses 'does not throw' 'struct B { ~B() noexcept(false) {} }; wisp::make<B>()'
refuses 'at most 16 bytes' 'struct alignas(64) B {}; wisp::vector<B> v(1)'
refuses "the event's arguments" 'wisp::event<const char *> e; e.bind<&A::take>(a)'
refuses 'needs a member function' 'wisp::event<int> e; e.bind<&loose>(a)'
check "WISP_TYPE of a class" says 'wisp::make' 'WISP_TYPE(A);'
check "C++14" says 'needs C++17' '' -std=c++14
check "no exceptions" says 'needs exceptions' '' -fno-exceptions
tap_done
