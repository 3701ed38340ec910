#!/bin/bash
# The macros catch mistakes at compile time, as errors and under default warnings.
# shellcheck source=tests/tap.sh
. "$(dirname "$0")/../tap.sh"

# compile CODE FLAG...
compile() {
    "${cc[@]}" -std=c11 -fsyntax-only -I"$top_srcdir/include" "${@:2}" -x c - <<PROGRAM
#include <wisp.h>
typedef struct B { int n; } B;
typedef struct A {
    int n, numbers[3];
    char *text, *texts[2];
    struct A *a;
    B *b;
    wisp_weak weak;
    wisp_soft soft;
    wisp_soft_class classes[2];
    int grid[2][2];
    B *cells[2][2];
    _Atomic(B *) shared;
} A;
typedef struct Softs { int n; wisp_soft items[]; } Softs;
typedef struct Refs { int n; B *items[]; } Refs;
typedef struct Values { int n; int items[]; } Values;
WISP_DECLARE(B);
WISP_DECLARE_WEAK_PTR(A);
WISP_DECLARE_WEAK_PTR(B);
typedef struct C { B first, second, pair[2]; WISP_WEAK_PTR(B) typed; wisp_array *list; } C;
typedef struct G { int n; WISP_GUARDED(B *) b; WISP_GUARDED(wisp_soft) soft; WISP_GUARDED(B *) row[2]; } G;
typedef struct H { G inner; WISP_GUARDED(A) whole; } H;
$1
PROGRAM
}

# only_the_first_compiles RIGHT WRONG: with clang too, whose built-ins differ from gcc's.
only_the_first_compiles() {
    local compiler
    for compiler in "$CC" $(command -v clang); do
        read -ra cc <<<"$compiler"
        compile "$1" -pedantic -Wall -Wextra -Werror && ! compile "$2" -w || return
    done
}

# field TYPE RIGHT WRONG
field() {
    check "$3" only_the_first_compiles "WISP_TYPE($1, WISP_FIELDS($2));" "WISP_TYPE($1, WISP_FIELDS($3));"
}

# statement RIGHT WRONG
statement() {
    local head='void f(wisp_thread *t, A *a, B *b) { (void)t, (void)a, (void)b;'
    check "$2" only_the_first_compiles "$head $1; }" "$head $2; }"
}

field A 'WISP_RAW(A, text)' 'WISP_VALUE(A, text)'
field A 'WISP_VALUE(A, numbers)' 'WISP_VALUE(A, texts)'
field A 'WISP_SOFT_ANY(A, soft)' 'WISP_VALUE(A, soft)'
field A 'WISP_SOFT_CLASS(A, classes, B)' 'WISP_VALUE(A, classes)'
field A 'WISP_VALUE(A, grid)' 'WISP_VALUE(A, cells)'
field A 'WISP_REF(A, shared, B)' 'WISP_VALUE(A, shared)'
field Softs 'WISP_FLEX_SOFTS(Softs, items, B)' 'WISP_FLEX_VALUES(Softs, items)'
field C 'WISP_ARRAY(C, list, WISP_OF_SOFTS_ANY)' 'WISP_ARRAY(C, list, WISP_OF_VALUES(wisp_soft))'
field C 'WISP_REF(C, list, wisp_array)' 'WISP_REF(C, pair, B)'
field A 'WISP_VALUE(A, n)' 'WISP_VALUE(A, missing)'
field A 'WISP_REF(A, a, A)' 'WISP_REF(A, a, B)'
field A 'WISP_REF(A, b, B)' 'WISP_REF(A, n, B)'
field A 'WISP_REF_ANY(A, b)' 'WISP_REF_ANY(A, n)'
field A 'WISP_REFS_ANY(A, texts)' 'WISP_REF_ANY(A, texts)'
field A 'WISP_WEAK(A, weak)' 'WISP_WEAK(A, a)'
field Refs 'WISP_FLEX_REFS(Refs, items, B)' 'WISP_FLEX_REFS(Refs, items, Refs)'
field Refs 'WISP_FLEX_REFS_ANY(Refs, items)' 'WISP_FLEX_VALUES(Refs, items)'
field Values 'WISP_FLEX_VALUES(Values, items)' 'WISP_FLEX_REFS_ANY(Values, items)'
field C 'WISP_STRUCT(C, second, B)' 'WISP_STRUCT(C, pair, B)'
field C 'WISP_STRUCTS(C, pair, B)' 'WISP_STRUCTS(C, pair, C)'
field C 'WISP_WEAK_TO(C, typed, B)' 'WISP_WEAK_TO(C, typed, C)'
field C 'WISP_ARRAY(C, list, WISP_OF_WEAKS)' 'WISP_ARRAY(C, typed, WISP_OF_WEAKS)'
field C 'WISP_ARRAY(C, list, WISP_OF_VALUES(int))' 'WISP_ARRAY(C, list, WISP_OF_VALUES(B *))'
check "a base that is not first" only_the_first_compiles 'WISP_TYPE(C, WISP_BASE(C, first, B));' \
    'WISP_TYPE(C, WISP_BASE(C, second, B));'

statement 'WISP_STORE(t, a->b, b)' 'WISP_STORE(t, a->b, a)'
statement 'WISP_STORE(t, a->b, NULL)' 'WISP_STORE(t, a->b, a->weak)'
statement 'WISP_STORE(t, a->weak, wisp_weak_of(t, b))' 'WISP_STORE(t, a->weak, b)'
statement '(void)WISP_LOAD(a->b)' '(void)WISP_LOAD(a->n)'
statement '(void)WISP_EXCHANGE(t, a->b, b)' '(void)WISP_EXCHANGE(t, a->b, a)'
statement '(void)WISP_CAS(t, a->b, &b, NULL)' '(void)WISP_CAS(t, a->b, &a, NULL)'
statement '(void)WISP_CAS(t, a->b, &b, b)' '(void)WISP_CAS(t, a->b, &b, a)'
statement '(void)WISP_WEAK_PTR_OF(t, B, b)' '(void)WISP_WEAK_PTR_OF(t, B, a)'
statement '(void)WISP_WEAK_PTR_GET(t, B, WISP_WEAK_PTR_OF(t, B, b))' \
    '(void)WISP_WEAK_PTR_GET(t, B, WISP_WEAK_PTR_OF(t, A, a))'
statement 'WISP_STORE(t, ((C *)a)->typed, WISP_WEAK_PTR_OF(t, B, b))' \
    'WISP_STORE(t, ((C *)a)->typed, WISP_WEAK_PTR_OF(t, A, a))'
statement '((C *)a)->typed.weak = a->weak' '((C *)a)->typed = a->weak'

statement 'WISP_STORE(t, ((G *)a)->b, b)' '((G *)a)->b = b'
statement 'WISP_STORE(t, ((G *)a)->row[1], b)' '((G *)a)->row[1] = b'
statement 'WISP_STORE(t, ((G *)a)->soft, a->soft)' '((G *)a)->soft = a->soft'
statement 'WISP_STORE(t, ((H *)a)->whole.b, b)' '((H *)a)->whole.b = b'
statement 'b = WISP_EXCHANGE(t, ((G *)a)->b, b)' 'b = WISP_EXCHANGE(t, ((G *)a)->b, a)'
statement '(void)WISP_CAS(t, ((G *)a)->b, &b, b)' '(void)WISP_CAS(t, ((G *)a)->b, &a, b)'
statement '((G *)a)->b->n = ((G *)a)->n = 1' '((G *)a)->b++'
statement 'WISP_COPY(t, (G *)a, (G *)b, 1)' '*(G *)a = *(G *)b'
statement 'WISP_COPY(t, (H *)a, (H *)b, 1)' '*(H *)a = *(H *)b'
statement 'WISP_COPY(t, &((H *)b)->whole, a, 1)' '((H *)b)->whole = *a'
statement 'WISP_COPY(t, ((G *)a)->row, &b, 1)' 'WISP_COPY(t, ((G *)a)->row, &a, 1)'
statement 'WISP_COPY(t, ((G *)a)->row, NULL, 2)' 'WISP_COPY(t, ((G *)a)->row, b, 1)'
statement 'WISP_COPY(t, &((H *)a)->inner, (const G *)b, 1)' 'WISP_COPY(t, &((H *)a)->inner, (H *)b, 1)'
field G 'WISP_REF(G, b, B)' 'WISP_VALUE(G, b)'
field G 'WISP_SOFT_ANY(G, soft)' 'WISP_VALUE(G, soft)'
field G 'WISP_REFS(G, row, B)' 'WISP_REFS(G, row, G)'

# cxx_compiles COMPILER CODE FLAG...
cxx_compiles() {
    "$1" -std=c++17 -fsyntax-only -I"$top_srcdir/include" "${@:3}" -x c++ - <<PROGRAM
#include <wisp.h>
struct G { WISP_GUARDED(G *) next; };
void f(wisp_thread *t, G *a, G *b, int *n) { (void)t, (void)a, (void)b, (void)n; $2; }
PROGRAM
}

only_the_first_compiles_as_cxx() {
    local compiler
    for compiler in $(command -v g++ clang++); do
        cxx_compiles "$compiler" "$1" -pedantic -Wall -Wextra -Werror &&
            ! cxx_compiles "$compiler" "$2" -w || return
    done
}

# cxx_statement RIGHT WRONG
cxx_statement() {
    if command -v g++ clang++ >/dev/null; then
        check "C++: $2" only_the_first_compiles_as_cxx "$1" "$2"
    else
        skip "C++: $2" "needs a C++ compiler"
    fi
}

cxx_statement 'WISP_STORE(t, a->next, b)' 'a->next = b'
cxx_statement 'WISP_STORE(t, a->next, nullptr)' 'WISP_STORE(t, a->next, n)'
cxx_statement 'WISP_COPY(t, a, b, 1)' '*a = *b'
cxx_statement 'WISP_COPY(t, &a->next, &b, 1)' 'WISP_COPY(t, &a->next, &n, 1)'
tap_done
