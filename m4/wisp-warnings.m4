dnl WISP_WARNINGS sets WARN_CFLAGS and WARN_CXXFLAGS, which gcc and clang both understand.
AC_DEFUN([WISP_WARNINGS], [
AC_ARG_ENABLE([werror], [AS_HELP_STRING([--enable-werror], [treat compiler warnings as errors])])
wisp_warnings="-Wall -Wextra -Wpedantic -Wshadow -Wconversion -Wundef -Wformat=2 -Wvla"
wisp_warnings="$wisp_warnings -Wpointer-arith -Wwrite-strings -Wimplicit-fallthrough"
AS_IF([test "$enable_werror" = yes], [wisp_warnings="$wisp_warnings -Werror"])
AC_SUBST([WARN_CFLAGS], ["$wisp_warnings -Wstrict-prototypes -Wmissing-prototypes -Wold-style-definition"])
AC_SUBST([WARN_CXXFLAGS], ["$wisp_warnings"])
])
