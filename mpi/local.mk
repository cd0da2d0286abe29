dist_doc_DATA += docs/mpi.md
EXTRA_DIST += mpi/layer/layer.map

# The libraries that tutti-mpi loads. No program links them.
pkglib_LTLIBRARIES =
mpi_module_ldflags = -module -avoid-version -shared

if HAVE_MPI
bin_PROGRAMS += tutti-mpi
tutti_mpi_SOURCES = mpi/command.c mpi/options.h
tutti_mpi_LDADD =
dist_man_MANS += mpi/tutti-mpi.1

pkglib_LTLIBRARIES += libtutti-mpi.la libtutti-mpi-heap.la
libtutti_mpi_la_SOURCES = mpi/preload.c
libtutti_mpi_la_LDFLAGS = $(mpi_module_ldflags)
libtutti_mpi_heap_la_SOURCES = mpi/heap.c mpi/heap.h
libtutti_mpi_heap_la_LDFLAGS = $(mpi_module_ldflags)
endif

mpi_layer_sources = \
	mpi/layer/c_binding.c mpi/layer/c_calls.h \
	mpi/layer/call.c mpi/layer/call.h \
	mpi/layer/comm.c mpi/layer/comm.h \
	mpi/layer/datatype.c mpi/layer/datatype.h \
	mpi/layer/error.c \
	mpi/layer/fortran_binding.c \
	mpi/layer/layer.h \
	mpi/layer/memory.c \
	mpi/layer/reduction.c mpi/layer/reduction.h \
	mpi/layer/report.c \
	mpi/layer/serve.c mpi/layer/serve.h \
	mpi/layer/start.c \
	mpi/layer/verify.c \
	mpi/layer/view.c mpi/layer/view.h
# Without src/ on the path, the layer can use nothing but the public interface.
mpi_layer_cppflags = -D_GNU_SOURCE -I$(srcdir)/include -I$(srcdir)
mpi_layer_ldflags = $(mpi_module_ldflags) -Wl,--version-script=$(srcdir)/mpi/layer/layer.map

if HAVE_OPENMPI
pkglib_LTLIBRARIES += libtutti-mpi-openmpi.la
libtutti_mpi_openmpi_la_SOURCES = $(mpi_layer_sources)
libtutti_mpi_openmpi_la_CPPFLAGS = $(mpi_layer_cppflags) $(OPENMPI_CFLAGS)
libtutti_mpi_openmpi_la_LDFLAGS = $(mpi_layer_ldflags)
libtutti_mpi_openmpi_la_LIBADD = libtutti.la -lm
endif

if HAVE_MPICH
pkglib_LTLIBRARIES += libtutti-mpi-mpich.la
libtutti_mpi_mpich_la_SOURCES = $(mpi_layer_sources)
libtutti_mpi_mpich_la_CPPFLAGS = $(mpi_layer_cppflags) $(MPICH_CFLAGS)
libtutti_mpi_mpich_la_LDFLAGS = $(mpi_layer_ldflags)
libtutti_mpi_mpich_la_LIBADD = libtutti.la -lm
endif

# libtool relinks a layer against the installed libtutti. Naming the target by a variable adds to
# Automake's rule, where naming it directly would replace that.
install_mpi_layers = install-pkglibLTLIBRARIES
$(install_mpi_layers): install-libLTLIBRARIES

include tests/mpi/local.mk
