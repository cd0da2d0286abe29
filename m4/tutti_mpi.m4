# TUTTI_MPI_FAMILY(PREFIX, MODULE)
# Sets PREFIX_CFLAGS and the conditional HAVE_PREFIX. The layer needs only the family's header.
AC_DEFUN([TUTTI_MPI_FAMILY], [
  have_family=no
  AS_IF([test "x$with_mpi" != xno && test "x$enable_shared" = xyes],
    [PKG_CHECK_MODULES([$1], [$2], [have_family=yes have_mpi=yes], [:])])
  $1_CFLAGS=`echo " $$1_CFLAGS" | sed 's/ -I/ -isystem /g'`
  AM_CONDITIONAL([HAVE_$1], [test $have_family = yes])
])

# tutti-mpi is built if either family of MPI is installed, with one layer for each.
AC_DEFUN([TUTTI_CHECK_MPI], [
  AC_ARG_WITH([mpi],
    [AS_HELP_STRING([--without-mpi], [do not build tutti-mpi, even if an MPI is installed])],
    [], [with_mpi=check])
  AS_CASE([$with_mpi], [yes | no | check], [],
    [AC_MSG_ERROR([--with-mpi takes no value; add the MPI's lib/pkgconfig to PKG_CONFIG_PATH])])
  have_mpi=no
  TUTTI_MPI_FAMILY([OPENMPI], [ompi-c >= 4.1])
  TUTTI_MPI_FAMILY([MPICH], [mpich >= 4])
  AS_IF([test $with_mpi = yes && test $have_mpi = no],
    [TUTTI_MISSING([Open MPI 4.1 or MPICH 4], [libopenmpi-dev or libmpich-dev],
      [openmpi-devel or mpich-devel], [, and keep shared libraries enabled])])
  AM_CONDITIONAL([HAVE_MPI], [test $have_mpi = yes])

  mpi_layer_directory=`
    test "x$prefix" != xNONE || prefix=$ac_default_prefix
    test "x$exec_prefix" != xNONE || exec_prefix=$prefix
    eval "from=\"$bindir\" to=\"$libdir/$PACKAGE\""
    realpath --canonicalize-missing --relative-to="$from" "$to"`
  AC_DEFINE_UNQUOTED([MPI_LAYER_DIRECTORY], ["$mpi_layer_directory"],
    [Where the libraries of tutti-mpi are installed, from the directory of the programs.])
])
