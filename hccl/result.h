/* This host thread's last failure in the layer, and helpers for its text. */
#ifndef TT_HCCL_RESULT_H
#define TT_HCCL_RESULT_H

#include <tutti/hccl.h>

#include "hccl/base.h"

/* Room for a line on every stream and thread. */
#define TT_HCCL_ERROR_BYTES 16384

void tt_hccl_set_error(const char *format, ...) TT_HCCL_PRINTF(1, 2) __attribute__((cold));

/* Like snprintf, where it is no harm that a long text is cut short. */
void tt_hccl_format(char *text, size_t capacity, const char *format, ...) TT_HCCL_PRINTF(3, 4);

/* Adds to a text that has room for TT_HCCL_ERROR_BYTES. */
void tt_hccl_append(char *text, const char *format, ...) TT_HCCL_PRINTF(2, 3);

/* Replaces control characters, so that the program's own words cannot upset a terminal. */
void tt_hccl_make_printable(char *text);

#define tt_hccl_fail(result, ...) (tt_hccl_set_error(__VA_ARGS__), (HcclResult)(result))
#define tt_hccl_refuse(...) tt_hccl_fail(HCCL_E_INVALID, __VA_ARGS__)
#define tt_hccl_no_memory(what) tt_hccl_fail(HCCL_E_NO_MEMORY, "out of memory for %s", what)

#define TT_HCCL_TRY(call)                                                                          \
    do {                                                                                           \
        HcclResult outcome_ = (call);                                                              \
        if (outcome_ != HCCL_SUCCESS)                                                              \
            return outcome_;                                                                       \
    } while (0)

#define TT_HCCL_NEED(argument)                                                                     \
    TT_HCCL_TRY((argument) ? HCCL_SUCCESS : tt_hccl_refuse("%s is NULL", #argument))

/* Takes over the outcome of a libtutti call, with its reason. */
static inline HcclResult tt_hccl_result(tutti_status_t status)
{
    return status == TUTTI_OK ? HCCL_SUCCESS : tt_hccl_fail(status, "%s", tutti_last_error());
}

#endif
