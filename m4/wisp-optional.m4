dnl Dependencies that only some programs and tests have. Those not found are listed in
dnl $wisp_missing, by Debian package.

dnl WISP_OPTIONAL_MODULE(PREFIX, PKG-CONFIG-MODULES, PACKAGE)
AC_DEFUN([WISP_OPTIONAL_MODULE], [
PKG_CHECK_MODULES([$1], [$2], [wisp_found=yes], [wisp_found=no wisp_missing="$wisp_missing $3"])
dnl As system headers, they are spared our warnings.
$1_CFLAGS=`echo " $$1_CFLAGS" | sed 's/ -I/ -isystem /g'`
AM_CONDITIONAL([HAVE_$1], [test $wisp_found = yes])
])

dnl WISP_OPTIONAL_LIBRARY(PREFIX, LIBRARY, FUNCTION, HEADER, PACKAGE), where there is no .pc file.
AC_DEFUN([WISP_OPTIONAL_LIBRARY], [
wisp_found=no
AC_CHECK_HEADER([$4], [AC_CHECK_LIB([$2], [$3], [wisp_found=yes])])
AS_IF([test $wisp_found = yes], [$1_LIBS=-l$2], [wisp_missing="$wisp_missing $5"])
AC_SUBST([$1_CFLAGS])
AC_SUBST([$1_LIBS])
AM_CONDITIONAL([HAVE_$1], [test $wisp_found = yes])
])

dnl Also gives YAJL_STATIC_LIBS: yajl's archive is libyajl_s.a, which its .pc file does not say.
AC_DEFUN([WISP_OPTIONAL_YAJL], [
WISP_OPTIONAL_MODULE([YAJL], [yajl >= 2], [libyajl-dev])
YAJL_STATIC_LIBS=$YAJL_LIBS
AC_CHECK_LIB([yajl_s], [yajl_alloc], [YAJL_STATIC_LIBS=-lyajl_s])
AC_SUBST([YAJL_STATIC_LIBS])
])

AC_DEFUN([WISP_OPTIONAL_CXX], [
AC_CACHE_CHECK([for a C++17 compiler], [wisp_cv_cxx17], [
    AC_LANG_PUSH([C++])
    wisp_saved_flags=$CXXFLAGS
    CXXFLAGS="$CXXFLAGS -std=c++17"
    AC_LINK_IFELSE([AC_LANG_PROGRAM([[#include <optional>]], [[return std::optional<int>(0).value();]])],
                   [wisp_cv_cxx17=yes], [wisp_cv_cxx17=no])
    CXXFLAGS=$wisp_saved_flags
    AC_LANG_POP([C++])
])
AS_IF([test $wisp_cv_cxx17 = no], [wisp_missing="$wisp_missing g++"])
AM_CONDITIONAL([HAVE_CXX], [test $wisp_cv_cxx17 = yes])
])

dnl WISP_OPTIONAL_CXX_HEADER(PREFIX, HEADER, PACKAGE), for a library that is all headers.
AC_DEFUN([WISP_OPTIONAL_CXX_HEADER], [
wisp_found=no
AC_LANG_PUSH([C++])
AS_IF([test $wisp_cv_cxx17 = yes],
      [AC_PREPROC_IFELSE([AC_LANG_SOURCE([[#include <$2>]])],
                         [wisp_found=yes], [wisp_missing="$wisp_missing $3"])])
AC_LANG_POP([C++])
AC_SUBST([$1_CFLAGS])
AM_CONDITIONAL([HAVE_$1], [test $wisp_found = yes])
])
