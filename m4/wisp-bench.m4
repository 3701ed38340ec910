dnl WISP_BENCH_PEERS decides whether the benchmark's peers are built, and looks for Go and Java.
AC_DEFUN([WISP_BENCH_PEERS], [
AC_ARG_ENABLE([bench-peers],
              [AS_HELP_STRING([--disable-bench-peers], [build wisp-bench without its peers])])
dnl A sanitizer replaces the peers' malloc, and hides their roots.
AS_CASE(["$CC $CFLAGS"], [*-fsanitize=*], [enable_bench_peers=no])
AS_IF([test "$enable_bench" = no || test "$cross_compiling" = yes], [enable_bench_peers=no])
AM_CONDITIONAL([BUILD_BENCH_PEERS], [test "$enable_bench_peers" != no])

AC_SUBST([BENCH_COMPILER], [`$CC --version | sed 's/([[^)]]*) //; s/[["\\]]//g; q'`])
AC_SUBST([BENCH_URCU_VERSION], [`$PKG_CONFIG --modversion liburcu-memb 2>/dev/null`])

AC_ARG_VAR([GO], [the go command, 1.24 or later, for a benchmark peer])
AC_PATH_PROG([GO], [go])
AC_MSG_CHECKING([for Go's weak package])
AS_IF([test -n "$GO" && GOTOOLCHAIN=local "$GO" list weak >/dev/null 2>&1],
      [wisp_found=yes], [wisp_found=no])
AC_MSG_RESULT([$wisp_found])
AM_CONDITIONAL([HAVE_GO], [test $wisp_found = yes])

AC_ARG_VAR([JAVAC], [the Java compiler, 17 or later, for a benchmark peer])
AC_PATH_PROG([JAVAC], [javac])
AC_PATH_PROG([JAR], [jar])
AC_MSG_CHECKING([for Java 17])
AS_IF([test -n "$JAR" && test -n "$JAVAC" && "$JAVAC" --release 17 -version >/dev/null 2>&1],
      [wisp_found=yes], [wisp_found=no])
AC_MSG_RESULT([$wisp_found])
AM_CONDITIONAL([HAVE_JAVA], [test $wisp_found = yes])
])
