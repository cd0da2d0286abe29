# The examples link the shared library, as a user's program does.
noinst_PROGRAMS += examples/hello examples/conjugate_gradient examples/window examples/survive \
	examples/heat
examples_hello_LDADD = libtutti.la
examples_conjugate_gradient_LDADD = libtutti.la -lm
examples_window_LDADD = libtutti.la
examples_survive_LDADD = libtutti.la
examples_heat_LDADD = libtutti.la

# tests/collectives/example_mpi.sh builds inside_mpi.c where Open MPI is installed.
EXTRA_DIST += examples/check.h examples/inside_mpi.c

noinst_PROGRAMS += examples/hccl_operator
examples_hccl_operator_LDADD = libtutti-hccl.la libtutti.la
exampledir = $(docdir)/examples
dist_example_DATA = examples/hccl_operator.c
