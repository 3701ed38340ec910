dnl WISP_JEMALLOC gives the library a private copy of jemalloc, made from the system's archive of
dnl position-independent code. The shared jemalloc will not do: whatever links it shows malloc,
dnl operator new and sdallocx to the whole process.
dnl
dnl scripts/private-jemalloc makes the copy, JEMALLOC_OBJECT. It goes to the linker through -Wl,
dnl since libtool would repeat it on every program's command line; scripts/link-library adds it to
dnl libwisp.a.
AC_DEFUN([WISP_JEMALLOC], [
AC_ARG_WITH([jemalloc],
            [AS_HELP_STRING([--without-jemalloc],
                            [take off-heap memory from malloc: for dlopen and ThreadSanitizer])])
AS_IF([test "$with_jemalloc" != no], [
    PKG_CHECK_MODULES([OFFHEAP], [jemalloc >= 5.1], [],
        [AC_MSG_ERROR([jemalloc 5.1 or later is missing: install the package libjemalloc-dev (jemalloc-devel on Fedora), or pass --without-jemalloc])])
    AC_MSG_CHECKING([for a jemalloc archive to embed])
    wisp_archive=`$PKG_CONFIG --variable=libdir jemalloc`/libjemalloc_pic.a
    AS_IF([test -f "$wisp_archive" && test -n "$OBJCOPY"], [
        AC_MSG_RESULT([$wisp_archive])
        with_jemalloc=yes
        JEMALLOC_OBJECT=private-jemalloc.obj
        LD="$LD" NM="$NM" OBJCOPY="$OBJCOPY" $SHELL "$srcdir/scripts/private-jemalloc" \
            "$wisp_archive" $JEMALLOC_OBJECT ||
            AC_MSG_ERROR([cannot make a private copy of $wisp_archive: pass --without-jemalloc])
        WISP_DEFINES="$WISP_DEFINES -DWISP_HAVE_JEMALLOC"
        OFFHEAP_STATIC_LIBS="-lm -ldl"
        dnl libtool would put a plain -lm before the object, where --as-needed drops it.
        OFFHEAP_LIBS="-Wl,$JEMALLOC_OBJECT,-lm,-ldl $OFFHEAP_STATIC_LIBS"
    ], [
        AC_MSG_RESULT([none])
        AS_IF([test "$with_jemalloc" = yes],
              [AC_MSG_ERROR([--with-jemalloc needs objcopy and $wisp_archive])])
        AC_MSG_WARN([off-heap memory will come from malloc, for want of objcopy or $wisp_archive])
        with_jemalloc=no OFFHEAP_CFLAGS= OFFHEAP_LIBS=
    ])
])
AC_SUBST([JEMALLOC_OBJECT])
AC_SUBST([OFFHEAP_STATIC_LIBS])
AC_SUBST([WITH_JEMALLOC], [$with_jemalloc])
])
