#include "hccl/timeline.h"

#include "hccl/thread.h"

void tt_hccl_trace(ThreadHandle thread, const tt_hccl_task_t *task, double begin, double end)
{
    char text[TT_HCCL_TASK_TEXT_BYTES];

    tt_hccl_describe(task, text);
    tutti_trace_span(thread->comm->core, thread->name, text, begin, end);
}
