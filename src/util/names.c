#include "util/names.h"

#include "util/base.h"

#define NAME_OF(names, value) ((size_t)(value) < TT_COUNT(names) ? (names)[value] : NULL)

const char *tutti_version(void)
{
    return PACKAGE_VERSION;
}

tutti_type_t tutti_type_record(size_t bytes)
{
    return (tutti_type_t)(TUTTI_FIRST_RECORD + (bytes <= TUTTI_MAX_RECORD_BYTES ? bytes : 0));
}

size_t tutti_type_size(tutti_type_t type)
{
    return tt_type_size(type);
}

const char *tutti_type_name(tutti_type_t type)
{
    static const char *const names[TT_TYPE_COUNT] = {
        "int8",      "uint8",      "int16",     "uint16",    "int32",       "uint32",
        "int64",     "uint64",     "float16",   "bfloat16",  "float32",     "float64",
        "complex64", "complex128", "int32_loc", "int64_loc", "float32_loc", "float64_loc"};

    return type >= TUTTI_FIRST_RECORD && tt_type_size(type) ? "record" : NAME_OF(names, type);
}

const char *tutti_op_name(tutti_op_t op)
{
    static const char *const names[TT_OP_COUNT] = {"sum",  "prod",   "min",   "max",  "avg",
                                                   "band", "bor",    "bxor",  "land", "lor",
                                                   "lxor", "minloc", "maxloc"};

    return (unsigned)op - TUTTI_FIRST_USER_OP < TUTTI_MAX_USER_OPS ? "user" : NAME_OF(names, op);
}

const char *tutti_collective_name(tutti_collective_t collective)
{
    static const char *const names[TT_COLLECTIVE_COUNT] = {
        "allreduce", "allgather", "allgatherv", "reduce_scatter", "reduce_scatterv", "broadcast",
        "reduce",    "gather",    "scatter",    "alltoall",       "alltoallv",       "scan",
        "exscan",    "permute",   "barrier",    "gatherv",        "scatterv"};

    return NAME_OF(names, collective);
}

const char *tutti_link_name(tutti_link_t link)
{
    static const char *const names[] = {"tag", "read", "mapped"};

    return NAME_OF(names, link);
}
