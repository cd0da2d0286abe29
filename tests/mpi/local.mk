# check_mpi.sh builds these with each MPI's own compilers.
EXTRA_DIST += tests/mpi/check_mpi.sh tests/mpi/communicators.c tests/mpi/conformance.F90 \
	tests/mpi/conformance.c tests/mpi/conformance.h tests/mpi/faults.c tests/mpi/moves.c \
	tests/mpi/memory.c tests/mpi/program.py tests/mpi/reductions.c

# MPI_PREFIXES names more installations of MPI to test.
.PHONY: check-mpi
check-mpi: tutti-mpi $(pkglib_LTLIBRARIES)
	$(srcdir)/tests/mpi/check_mpi.sh $(MPI_PREFIXES)
