/* A libFuzzer target. The first byte picks the target of the rest: either side of a handshake, or
 * messages that are decoded and then handled by a control plane with no sockets. */
#include <string.h>

#include "control/join.h"
#include "control/monitor_state.h"

#define RANKS 11

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t bytes);

static void feed_stream(tt_connection_state_t state, const uint8_t *data, size_t bytes)
{
    tt_connection_t connection = {.state = state, .fd = -1};
    tt_control_message_t message;

    tt_connection_queue(&connection, data, bytes);
    connection.in = connection.out;
    connection.out = (tt_byte_queue_t){0};
    tt_handshake_advance(&connection);
    while (tt_control_message_receive(&connection, RANKS, &message))
        continue;
    tt_connection_close(&connection);
}

static void handle(tt_control_t *control, const tt_control_message_t *message)
{
    static tt_config_t config;
    tt_neighbour_t sender = {.rank = 0};
    tt_text_t text = {0};

    if (!config.length)
        tt_config_describe(
            &(tt_bootstrap_t){.root.size = RANKS, .settings = &control->settings, .log.name = ""},
            &config);
    if (message->type == TT_JOIN_REQUEST)
        tt_configs_differ(&config, message, &text);
    tt_dispatch(control, &sender, message);
    control->now += 0.3;
    tt_poll_membership(control);
    tt_monitors_poll(control, true);
}

/* Each message is a type, a length in two bytes, and a body that is padded with zeros. */
static void feed_messages(const uint8_t *data, size_t bytes)
{
    static const tt_settings_t settings = {.silence = 30};
    static tt_watch_t watch;
    static uint8_t body[2048];
    tt_control_t *control;
    tt_control_message_t message;

    watch.failed_from = 0;
    while (watch.journal.started < 5)
        tt_journal_append(&watch.journal, &(tt_call_t){.count = 1}, &(uint64_t){0});
    if (tt_control_new(&settings, &(tt_monitor_options_t){.name = "", .watch = &watch}, 1, RANKS,
                       &control) != TUTTI_OK)
        return;
    control->tree.parent = 0;
    while (bytes >= 4) {
        tt_frame_t frame = {data[0], NULL, (size_t)(data[1] | data[2] << 8) % sizeof body};
        size_t given = tt_min(tt_min(data[3], frame.bytes), bytes - 4);
        uint8_t *start = body + sizeof body - frame.bytes; /* so that reading past it is caught */

        memset(start, 0, frame.bytes);
        memcpy(start, data + 4, given);
        frame.body = start;
        if (tt_control_message_decode(&frame, RANKS, &message))
            handle(control, &message);
        data += 4 + given;
        bytes -= 4 + given;
    }
    tt_begin_stall(control->monitors.world, &(tt_wait_t){.call = 3}, 0, 1, true);
    tt_control_destroy(control);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t bytes)
{
    if (bytes == 0)
        return 0;
    if (data[0] >= TT_CONNECTION_AWAITS_GREETING && data[0] <= TT_CONNECTION_OPEN)
        feed_stream((tt_connection_state_t)data[0], data + 1, bytes - 1);
    else
        feed_messages(data + 1, bytes - 1);
    return 0;
}
