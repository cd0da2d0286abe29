/* libtutti-mpi-heap.so, which tutti-mpi --share-heap preloads. Once MPI has started, it takes large
 * allocations from tutti_alloc. It passes all others on, and also any that tutti_alloc refuses. */
#include "mpi/heap.h"

#include <dlfcn.h>
#include <malloc.h>
#include <stdatomic.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#define LEAST_SHARED ((size_t)32 << 10)
/* From here on, calloc leaves pages untouched, as the C library's does. */
#define LEAST_SPARSE ((size_t)32 << 20)

static const heap_calls_t *_Atomic heap;

void tutti_mpi_share_heap(const heap_calls_t *calls)
{
    heap = calls;
}

/* Before glibc 2.34, dlsym itself calls calloc, and copes if that fails. */
__attribute__((cold, noinline)) static void *find_next(const char *name)
{
    static _Thread_local volatile bool is_finding __attribute__((tls_model("initial-exec")));
    void *found = NULL;

    if (!is_finding) {
        is_finding = true;
        found = dlsym(RTLD_NEXT, name);
        is_finding = false;
    }
    return found;
}

/* The function of that name that the program would have had without this library. */
#define NEXT(name)                                                                                 \
    ({                                                                                             \
        static __typeof__(name) *_Atomic next;                                                     \
        __typeof__(name) *found = next;                                                            \
        if (!found)                                                                                \
            next = found = find_next(#name);                                                       \
        found;                                                                                     \
    })

/* ---- Fork handlers ----
 *
 * With malloc's memory in the heap, any library's handlers may touch it, so Tutti's must be the
 * first that were added. But Tutti is loaded late. These keep its place, from the moment when
 * anyone first adds a handler, which may be before any constructor of this library would run. */

typedef void (*handler_t)(void);
typedef struct {
    handler_t prepare, parent, child;
} handlers_t;

static const handlers_t *_Atomic handlers;
static _Thread_local const handlers_t *running __attribute__((tls_model("initial-exec")));

static void before_fork(void)
{
    running = handlers;
    if (running)
        running->prepare();
}

static void in_parent(void)
{
    if (running)
        running->parent();
}

static void in_child(void)
{
    if (running)
        running->child();
}

/* What glibc's pthread_atfork calls. */
// NOLINTBEGIN(bugprone-reserved-identifier)
int __register_atfork(handler_t prepare, handler_t parent, handler_t child, void *library)
{
    static atomic_flag has_place = ATOMIC_FLAG_INIT;

    if (!atomic_flag_test_and_set(&has_place))
        NEXT(__register_atfork)(before_fork, in_parent, in_child, NULL);
    return NEXT(__register_atfork)(prepare, parent, child, library);
}
// NOLINTEND(bugprone-reserved-identifier)

/* Called by libtutti as it is loaded. Another copy of it gets an ordinary place. */
int tutti_mpi_first_atfork(handler_t prepare, handler_t parent, handler_t child)
{
    static handlers_t first;

    if (handlers)
        return __register_atfork(prepare, parent, child, NULL);
    first = (handlers_t){prepare, parent, child};
    handlers = &first;
    return __register_atfork(NULL, NULL, NULL, NULL);
}

/* ---- Allocating ---- */

/* NULL if the allocation is not for Tutti. An alignment that is invalid is the C library's to
 * refuse. */
static inline void *take(size_t bytes, size_t alignment)
{
    const heap_calls_t *calls = heap;
    void *memory = NULL;

    if (bytes >= LEAST_SHARED && calls && alignment >= sizeof(void *) &&
        HEAP_ALIGNMENT % alignment == 0)
        calls->alloc(bytes, &memory);
    return memory;
}

/* 0 unless it is Tutti's. */
static inline size_t size_of(const void *memory)
{
    const heap_calls_t *calls = heap;

    return calls && (uintptr_t)memory % HEAP_ALIGNMENT == 0 ? calls->size(memory) : 0;
}

void *malloc(size_t size)
{
    void *memory = take(size, sizeof(void *));

    return memory ? memory : NEXT(malloc)(size);
}

void free(void *ptr)
{
    if (size_of(ptr))
        heap->free(ptr);
    else if (ptr)
        NEXT(free)(ptr);
}

/* Shared pages that are removed read as zeros. */
static void *clear(char *memory, size_t bytes)
{
    size_t page = (size_t)getpagesize();
    size_t head = -(uintptr_t)memory % page;
    size_t tail = (uintptr_t)(memory + bytes) % page;

    if (bytes < LEAST_SPARSE || madvise(memory + head, bytes - head - tail, MADV_REMOVE) != 0)
        return memset(memory, 0, bytes);
    memset(memory + bytes - tail, 0, tail);
    return memset(memory, 0, head);
}

void *calloc(size_t nmemb, size_t size)
{
    __typeof__(calloc) *next_calloc = NEXT(calloc);
    size_t bytes;
    void *memory = __builtin_mul_overflow(nmemb, size, &bytes) ? NULL : take(bytes, sizeof(void *));

    if (memory)
        return clear(memory, bytes);
    return next_calloc ? next_calloc(nmemb, size) : NULL;
}

size_t malloc_usable_size(void *ptr)
{
    size_t bytes = size_of(ptr);

    return bytes ? bytes : NEXT(malloc_usable_size)(ptr);
}

void *realloc(void *ptr, size_t size)
{
    size_t held = size_of(ptr);

    if (size <= held && size > held / 2)
        return ptr;

    void *moved = take(size, sizeof(void *));
    if (!moved && !held)
        return NEXT(realloc)(ptr, size);
    if (!moved && size && !(moved = NEXT(malloc)(size)))
        return NULL;
    held = malloc_usable_size(ptr);
    if (moved && ptr)
        memcpy(moved, ptr, size < held ? size : held);
    free(ptr);
    return moved;
}

int posix_memalign(void **memptr, size_t alignment, size_t size)
{
    void *memory = take(size, alignment);

    if (!memory)
        return NEXT(posix_memalign)(memptr, alignment, size);
    *memptr = memory;
    return 0;
}

void *aligned_alloc(size_t alignment, size_t size)
{
    void *memory = take(size, alignment);

    return memory ? memory : NEXT(aligned_alloc)(alignment, size);
}

void *memalign(size_t alignment, size_t size)
{
    void *memory = take(size, alignment);

    return memory ? memory : NEXT(memalign)(alignment, size);
}
