AC_PREREQ([2.69])
dnl The version stands once, in the public header.
AC_INIT([wisp],
        m4_esyscmd_s([awk '/^.define WISP_VERSION_(MAJOR|MINOR|PATCH) / { printf "%s%s", dot, $3; dot = "." }' include/wisp/base.h]))
AC_CONFIG_SRCDIR([include/wisp.h])
AC_CONFIG_AUX_DIR([build-aux])
AC_CONFIG_MACRO_DIR([m4])
AC_REQUIRE_AUX_FILE([tap-driver.sh])
AM_INIT_AUTOMAKE([1.14 foreign subdir-objects tar-ustar -Wall -Wno-portability])
AM_SILENT_RULES([yes])
m4_ifndef([PKG_PROG_PKG_CONFIG], [m4_fatal([pkg.m4 is missing: install the package pkg-config])])

dnl libtool's current:revision:age. A release that only adds to the ABI raises current and age.
AC_SUBST([WISP_VERSION_INFO], [1:0:1])

AC_CANONICAL_HOST
AS_CASE([$host], [x86_64-*linux*|aarch64-*linux*], [],
        [AC_MSG_ERROR([wisp runs on Linux, on x86-64 and arm64, not on $host])])

AC_PROG_CC
AC_PROG_CXX
AC_PROG_AWK
dnl The default, cru, draws a warning from ar.
AC_SUBST([ARFLAGS], ["${ARFLAGS:-cr}"])
AM_PROG_AR
LT_INIT
AC_CHECK_TOOL([OBJCOPY], [objcopy])
PKG_PROG_PKG_CONFIG
AS_IF([test -z "$PKG_CONFIG"], [AC_MSG_ERROR([pkg-config is missing: install the package pkg-config])])

WISP_WARNINGS
WISP_SCAN

dnl Required by the library.
PKG_CHECK_MODULES([CK], [ck], [],
                  [AC_MSG_ERROR([Concurrency Kit is missing: install the package libck-dev (ck-devel on Fedora)])])
WISP_JEMALLOC
dnl For plugins. Since glibc 2.34 it needs no library.
AC_SEARCH_LIBS([dlopen], [dl])
AC_CHECK_HEADER([sys/sdt.h], [WISP_DEFINES="$WISP_DEFINES -DHAVE_SYS_SDT_H"])
AC_SUBST([WISP_DEFINES])
dnl The sources take WISP_DEFINES alone; this keeps autoconf's own macros off the command lines.
AC_CONFIG_HEADERS([config.h])

dnl Optional, for programs and tests. Each gives HAVE_X for automake, X_CFLAGS and X_LIBS.
WISP_OPTIONAL_CXX
WISP_OPTIONAL_YAJL
WISP_OPTIONAL_MODULE([LIBEVENT], [libevent_core libevent_pthreads], [libevent-dev])
WISP_OPTIONAL_MODULE([JANSSON], [jansson], [libjansson-dev])
WISP_OPTIONAL_MODULE([BDWGC], [bdw-gc], [libgc-dev])
WISP_OPTIONAL_MODULE([GLIB], [gobject-2.0], [libglib2.0-dev])
WISP_OPTIONAL_MODULE([URCU], [liburcu-memb liburcu-cds], [liburcu-dev])
WISP_OPTIONAL_LIBRARY([MIMALLOC], [mimalloc], [mi_malloc], [mimalloc.h], [libmimalloc-dev])
WISP_OPTIONAL_CXX_HEADER([ASIO], [asio.hpp], [libasio-dev])
dnl jemalloc as a benchmark's peer, whether or not the library uses it.
WISP_OPTIONAL_MODULE([JEMALLOC], [jemalloc], [libjemalloc-dev])

AC_ARG_ENABLE([bench], [AS_HELP_STRING([--disable-bench], [do not build the benchmarks])])
AM_CONDITIONAL([BUILD_BENCH], [test "$enable_bench" != no])
WISP_BENCH_PEERS

AC_CONFIG_FILES([Makefile wisp.pc wisp-json.pc])
AC_OUTPUT

AS_IF([test -n "$wisp_missing"],
      [AC_MSG_NOTICE([some programs or tests are left out for want of:$wisp_missing])])
