dnl WISP_SCAN sets the flags that keep pointers where the stack scan can see them.
dnl
dnl SCAN_CFLAGS go into wisp.pc, so every gcc and clang must take them in silence; clang ignores
dnl them. include/wisp/compiler.h says the same to gcc with a pragma.
dnl SCAN_CLANG_FLAGS are for wisp's own build with clang. From clang 17 on, only a sanitizer's checks
dnl keep every pointer, and a library must not trap; clang 21 has a flag that keeps most.
AC_DEFUN([WISP_SCAN], [
AC_SUBST([SCAN_CFLAGS], ["-fno-ivopts -fno-tree-ter -Wno-ignored-optimization-argument -DWISP__HAS_FLAGS"])
AC_MSG_CHECKING([for flags that keep clang's pointers visible])
AS_CASE([$(echo __clang_major__ | $CC -E -P -x c - 2>/dev/null | tr -cd 0-9)],
        [""], [SCAN_CLANG_FLAGS=],
        [?|1[[0-6]]], [SCAN_CLANG_FLAGS="-mllvm -disable-lsr"],
        [1?|20], [SCAN_CLANG_FLAGS=],
        [SCAN_CLANG_FLAGS=-fextend-variable-liveness])
AC_MSG_RESULT([${SCAN_CLANG_FLAGS:-none}])
AC_SUBST([SCAN_CLANG_FLAGS])
])
