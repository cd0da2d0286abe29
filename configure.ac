AC_PREREQ([2.69])
AC_INIT([Tutti], [1.1.0], [], [tutti])
AC_CONFIG_AUX_DIR([build-aux])
AC_CONFIG_MACRO_DIRS([m4])
AC_CONFIG_SRCDIR([include/tutti.h])
AM_INIT_AUTOMAKE([foreign subdir-objects -Wall -Wno-portability])
AM_SILENT_RULES([yes])

AC_PROG_CC
TUTTI_CHECK_CXX
AC_PROG_SED
AC_PROG_LN_S
AM_PROG_AR
: "${AR_FLAGS=cr}"
AC_SUBST([ARFLAGS], [$AR_FLAGS])
LT_INIT

m4_ifndef([PKG_PROG_PKG_CONFIG], [m4_fatal([pkg-config's macros are missing: install pkg-config])])
PKG_PROG_PKG_CONFIG
AS_IF([test -z "$PKG_CONFIG"], [AC_MSG_ERROR([pkg-config is missing: install pkg-config])])

TUTTI_CHECK_UCX
TUTTI_REQUIRE([VERBS], [libibverbs], [libibverbs-dev], [rdma-core-devel])
TUTTI_REQUIRE([HWLOC], [hwloc >= 2.0], [libhwloc-dev], [hwloc-devel])
TUTTI_CHECK_CONTROL
TUTTI_CHECK_MPI

AC_ARG_WITH([cunit],
  [AS_HELP_STRING([--without-cunit], [build without CUnit, and so without "make check"])])
AS_IF([test "x$with_cunit" != xno],
  [TUTTI_REQUIRE([CUNIT], [cunit], [libcunit1-dev], [CUnit-devel])])

TUTTI_CHECK_FLAGS

AC_CONFIG_HEADERS([config.h])
AC_CONFIG_FILES([Makefile])
AC_OUTPUT
