/* libtutti-mpi.so, which tutti-mpi preloads. It knows no MPI's header, and needs no library but
 * C's. Once the program's MPI has started, it loads the layer that was built for that family, and
 * from then on passes the collectives to it.
 *
 * The choice waits for MPI_Init because Python and scripts do not show their MPI earlier. By then
 * the MPI has also loaded its UCX, which Tutti then shares. */
#include <dlfcn.h>
#include <limits.h>
#include <link.h>
#include <stdarg.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static void *layer;

__attribute__((format(printf, 1, 2))) static _Noreturn void stop(const char *format, ...)
{
    char text[2 * PATH_MAX];
    va_list values;

    va_start(values, format);
    vsnprintf(text, sizeof text, format, values);
    va_end(values);
    fprintf(stderr, "tutti-mpi: %s\n", text);
    exit(EXIT_FAILURE);
}

static const char *file_of(const void *address)
{
    Dl_info info;

    return dladdr(address, &info) ? info.dli_fname : "";
}

/* What the program would get for a name without this library. Python loads its modules, and so its
 * MPI, outside the global scope; the first module that sees the name is then the one to ask. */
static void *find_next(const char *name)
{
    void *found = dlsym(RTLD_NEXT, name);
    struct link_map *object;
    Dl_info self;

    if (found || !dladdr1(&layer, &self, (void **)&object, RTLD_DL_LINKMAP))
        return found;
    while (!found && (object = object->l_next)) {
        void *handle = dlopen(object->l_name, RTLD_LAZY | RTLD_NOLOAD);

        if (handle) {
            found = handle == layer ? NULL : dlsym(handle, name);
            dlclose(handle);
        }
    }
    return found;
}

static void load_layer(void)
{
    void *mpi = find_next("PMPI_Init");
    const char *self = file_of(&layer);
    char path[PATH_MAX];

    if (layer || !mpi) /* a serial program's stubs have no profiling interface */
        return;
    const char *family = find_next("ompi_mpi_comm_world") ? "openmpi"
                         : find_next("MPIR_Dup_fn")       ? "mpich"
                                                          : NULL;
    if (!family)
        stop("%s has the interface of neither Open MPI nor MPICH", file_of(mpi));
    snprintf(path, sizeof path, "%.*s-%s.so", (int)(strlen(self) - strlen(".so")), self, family);

    /* The layer is linked to no MPI, since one family's library has many names. It takes its
     * symbols from the global scope, but Fortran's constants from where the program has them. */
    void *in_place = dlsym(RTLD_DEFAULT, "mpi_fortran_in_place_");
    void *bottom = dlsym(RTLD_DEFAULT, "mpi_fortran_bottom_");
    if (!in_place) {
        in_place = find_next("mpi_fortran_in_place_");
        bottom = find_next("mpi_fortran_bottom_");
    }
    void *loaded =
        dlopen(file_of(mpi), RTLD_LAZY | RTLD_NOLOAD | RTLD_GLOBAL) ? dlopen(path, RTLD_NOW) : NULL;
    void (*start)(void *, void *) = loaded ? dlsym(loaded, "layer_start") : NULL;
    if (!start)
        stop("%s; the program uses %s, so build Tutti where pkg-config finds that MPI", dlerror(),
             file_of(mpi));
    start(in_place, bottom);
    layer = loaded;
}

/* A silent tutti-mpi would be taken for one that had served the program. */
__attribute__((destructor)) static void warn_if_bypassed(void)
{
    int (*is_initialized)(int *) = layer ? NULL : dlsym(RTLD_NEXT, "PMPI_Initialized");
    int initialized = 0;

    if (is_initialized && is_initialized(&initialized) == 0 && initialized)
        fputs("tutti-mpi: served nothing, because MPI was started by neither MPI_Init nor "
              "MPI_Init_thread, or through a profiler that is linked into the program\n",
              stderr);
}

/* ---- Passing calls on ----
 *
 * Every argument is an integer or a pointer, and so takes one register or one stack slot whichever
 * family's it is. A Fortran subroutine's caller ignores the result. */

typedef struct {
    const char *name;
    void *_Atomic targets[2]; /* before the layer is loaded, and after */
} entry_t;

__attribute__((cold, noinline)) static void *resolve(entry_t *entry)
{
    void *target = layer ? dlsym(layer, entry->name) : NULL;

    if (!target && !(target = find_next(entry->name)))
        stop("the program calls %s, which its MPI lacks", entry->name);
    entry->targets[layer != NULL] = target;
    return target;
}

static inline void *target_of(entry_t *entry)
{
    void *target = atomic_load_explicit(&entry->targets[layer != NULL], memory_order_relaxed);

    return target ? target : resolve(entry);
}

#define WORDS_1(type) type a
#define WORDS_2(type) WORDS_1(type), type b
#define WORDS_3(type) WORDS_2(type), type c
#define WORDS_4(type) WORDS_3(type), type d
#define WORDS_5(type) WORDS_4(type), type e
#define WORDS_6(type) WORDS_5(type), type f
#define WORDS_7(type) WORDS_6(type), type g
#define WORDS_8(type) WORDS_7(type), type h
#define WORDS_9(type) WORDS_8(type), type i
#define WORDS_10(type) WORDS_9(type), type j

#define ENTRY(function, words, afterwards)                                                         \
    int function(WORDS_##words(uintptr_t))                                                         \
    {                                                                                              \
        static entry_t entry = {.name = #function};                                                \
        int (*target)(WORDS_##words(uintptr_t)) = target_of(&entry);                               \
        int result = target(WORDS_##words());                                                      \
                                                                                                   \
        afterwards;                                                                                \
        return result;                                                                             \
    }

#define START(name, words) ENTRY(name, words, load_layer())

START(MPI_Init, 2)
START(MPI_Init_thread, 4)
START(mpi_init_, 1)
START(mpi_init_thread_, 3)
START(mpi_init_f08_, 1)
START(mpi_init_thread_f08_, 3)

/* C, C with large counts, Fortran's mpif.h and mpi module, and its mpi_f08 module. */
#define COLLECTIVE(c, c_words, fortran, fortran_words)                                             \
    ENTRY(MPI_##c, c_words, )                                                                      \
    ENTRY(MPI_##c##_c, c_words, )                                                                  \
    ENTRY(mpi_##fortran##_, fortran_words, )                                                       \
    ENTRY(mpi_##fortran##_f08_, fortran_words, )

ENTRY(MPI_Alloc_mem, 3, )
ENTRY(mpi_alloc_mem_, 4, )
ENTRY(mpi_alloc_mem_cptr_, 4, )
ENTRY(mpi_alloc_mem_f08_, 4, )
ENTRY(MPI_Free_mem, 1, )
ENTRY(mpi_free_mem_, 2, )
ENTRY(mpi_free_mem_f08_, 2, )

ENTRY(MPI_Barrier, 1, )
ENTRY(mpi_barrier_, 2, )
ENTRY(mpi_barrier_f08_, 2, )
COLLECTIVE(Bcast, 5, bcast, 6)
COLLECTIVE(Gather, 8, gather, 9)
COLLECTIVE(Gatherv, 9, gatherv, 10)
COLLECTIVE(Scatter, 8, scatter, 9)
COLLECTIVE(Scatterv, 9, scatterv, 10)
COLLECTIVE(Allgather, 7, allgather, 8)
COLLECTIVE(Allgatherv, 8, allgatherv, 9)
COLLECTIVE(Alltoall, 7, alltoall, 8)
COLLECTIVE(Alltoallv, 9, alltoallv, 10)
COLLECTIVE(Alltoallw, 9, alltoallw, 10)
COLLECTIVE(Reduce, 7, reduce, 8)
COLLECTIVE(Allreduce, 6, allreduce, 7)
COLLECTIVE(Reduce_scatter_block, 6, reduce_scatter_block, 7)
COLLECTIVE(Reduce_scatter, 6, reduce_scatter, 7)
COLLECTIVE(Scan, 6, scan, 7)
COLLECTIVE(Exscan, 6, exscan, 7)
