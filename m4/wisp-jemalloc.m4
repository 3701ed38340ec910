dnl WISP_JEMALLOC finds jemalloc, and how to link it so that it does not replace the program's malloc
dnl and operator new, which it also defines. The first definition in load order wins, so it must come
dnl after libc and libstdc++. Between them it is fatal: its new would be paired with libc's free.
dnl - libwisp.so alone names it, after those two. It goes to the linker through -Wl, since libtool
dnl   would repeat a plain -l on every program's command line.
dnl - libwisp.a carries a private copy, made from JEMALLOC_ARCHIVE by scripts/link-library.
dnl - Where the system has no such archive, static users get the same order from wisp.pc.
AC_DEFUN([WISP_JEMALLOC], [
AC_ARG_WITH([jemalloc],
            [AS_HELP_STRING([--without-jemalloc],
                            [take off-heap memory from malloc: for sanitizers and dlopen])])
AS_IF([test "$with_jemalloc" != no], [
    with_jemalloc=yes
    PKG_CHECK_MODULES([OFFHEAP], [jemalloc >= 5], [],
        [AC_MSG_ERROR([jemalloc is missing: install the package libjemalloc-dev (jemalloc-devel on Fedora), or pass --without-jemalloc])])
    WISP_DEFINES="$WISP_DEFINES -DWISP_HAVE_JEMALLOC"
    wisp_first=-lc
    AS_IF([test -f "`$CC -print-file-name=libstdc++.so.6`"], [wisp_first=-lc,-l:libstdc++.so.6])
    dnl libtool puts -Wl options ahead of the objects, where --as-needed would drop the library.
    OFFHEAP_LIBS=`echo " $OFFHEAP_LIBS" | sed "s/ -ljemalloc/ -Wl,--push-state,--no-as-needed,$wisp_first,-ljemalloc,--pop-state/"`

    AC_MSG_CHECKING([for a jemalloc archive to embed in libwisp.a])
    JEMALLOC_ARCHIVE=`$PKG_CONFIG --variable=libdir jemalloc`/libjemalloc_pic.a
    AS_IF([test -f "$JEMALLOC_ARCHIVE" && test -n "$OBJCOPY"],
          [OFFHEAP_STATIC_LIBS="-lm -ldl"],
          [JEMALLOC_ARCHIVE= OFFHEAP_STATIC_LIBS=$OFFHEAP_LIBS])
    AC_MSG_RESULT([${JEMALLOC_ARCHIVE:-none}])
])
AC_SUBST([JEMALLOC_ARCHIVE])
AC_SUBST([OFFHEAP_STATIC_LIBS])
AC_SUBST([WITH_JEMALLOC], [$with_jemalloc])
])
