#include "proto/h2/session.h"

#include <stdlib.h>

#include "proto/h2/stream.h"

#define SURELY_READ (32 * KIB) /* less than this asks for no new window, so its reader stays silent */
#define FRAME_SIZE (16 * KIB)
#define INPUT_COST 8 /* a byte of frames is more work than a byte of a file */
#define GOAWAY_PATIENCE (2 * SECOND)

/* nghttp2 bounds resets, CONTINUATION frames and unread acknowledgements, but not a flood whose
 * answers are read. Each request earns a little leeway. */
#define WASTE_PER_REQUEST 4

static const uint8_t goaway_ping[8] = {'d', 'r', 'a', 'i', 'n', 'i', 'n', 'g'};

static void count_waste(struct http2 *http2, int amount)
{
    waste_add(&http2->waste, amount);
    if (waste_is_excessive(&http2->waste))
        nghttp2_session_terminate_session(http2->nghttp2, NGHTTP2_ENHANCE_YOUR_CALM);
}

/* The first GOAWAY lets requests that are on their way arrive; the answer to a PING shows that they have. */
static void announce_goaway(struct http2 *http2)
{
    http2->goaway = GOAWAY_ANNOUNCED;
    http2->announced_at = loop.now;
    nghttp2_submit_shutdown_notice(http2->nghttp2);
}

static int on_frame_sent(nghttp2_session *session, const nghttp2_frame *frame, void *user_data)
{
    struct http2 *http2 = user_data;
    /* Submitted together, the PING would overtake the GOAWAY. */
    if (frame->hd.type == NGHTTP2_GOAWAY && http2->goaway == GOAWAY_ANNOUNCED) {
        http2->data_before_ping = http2->data_sent;
        nghttp2_submit_ping(session, NGHTTP2_FLAG_NONE, goaway_ping);
    }
    return 0;
}

static void confirm_goaway(struct http2 *http2)
{
    http2->goaway = GOAWAY_FINAL;
    nghttp2_submit_goaway(http2->nghttp2, NGHTTP2_FLAG_NONE,
                          nghttp2_session_get_last_proc_stream_id(http2->nghttp2), NGHTTP2_NO_ERROR, NULL, 0);
}

static int on_begin_headers(nghttp2_session *session UNUSED, const nghttp2_frame *frame, void *user_data)
{
    struct http2 *http2 = user_data;
    if (frame->headers.cat == NGHTTP2_HCAT_REQUEST)
        http2_stream_open(http2, frame->hd.stream_id);
    if (http2->goaway == GOAWAY_ANNOUNCED && loop.now - http2->announced_at > GOAWAY_PATIENCE)
        confirm_goaway(http2);
    return 0;
}

/* A client can have streams reset without sending a reset, by breaking a rule on each. */
static void count_broken_rule(struct http2 *http2)
{
    count_waste(http2, WASTE_PER_REQUEST + 1);
}

static bool is_answer_to_our_ping(const struct http2 *http2, const nghttp2_frame *frame)
{
    return http2->goaway == GOAWAY_ANNOUNCED &&
           memcmp(frame->ping.opaque_data, goaway_ping, sizeof goaway_ping) == 0;
}

static int on_frame(nghttp2_session *session UNUSED, const nghttp2_frame *frame, void *user_data)
{
    struct http2 *http2 = user_data;
    uint8_t type = frame->hd.type;
    bool is_empty = frame->hd.length == 0 && !(frame->hd.flags & NGHTTP2_FLAG_END_STREAM);
    if (type == NGHTTP2_HEADERS)
        waste_forgive(&http2->waste, WASTE_PER_REQUEST);
    if (type == NGHTTP2_SETTINGS || (type == NGHTTP2_WINDOW_UPDATE && frame->hd.stream_id != 0))
        http2_stream_on_window(http2, frame->hd.stream_id);

    if (type == NGHTTP2_HEADERS || (type == NGHTTP2_DATA && !is_empty)) {
        if (!http2_stream_on_frame(http2, frame))
            count_broken_rule(http2);
    } else if (type == NGHTTP2_PING && is_answer_to_our_ping(http2, frame)) {
        http2->data_confirmed = http2->data_before_ping;
        confirm_goaway(http2);
    } else if (type != NGHTTP2_WINDOW_UPDATE && type != NGHTTP2_RST_STREAM) {
        count_waste(http2, 1);
    }
    return 0;
}

static int on_invalid_frame(nghttp2_session *session UNUSED, const nghttp2_frame *frame UNUSED,
                            int error UNUSED, void *user_data)
{
    count_broken_rule(user_data);
    return 0;
}

static bool create_session(struct http2 *http2)
{
    static nghttp2_session_callbacks *callbacks;
    static nghttp2_option *options;
    if ((!callbacks && nghttp2_session_callbacks_new(&callbacks) != 0) ||
        (!options && nghttp2_option_new(&options) != 0))
        return false;
    nghttp2_session_callbacks_set_on_begin_headers_callback(callbacks, on_begin_headers);
    nghttp2_session_callbacks_set_on_frame_recv_callback(callbacks, on_frame);
    nghttp2_session_callbacks_set_on_invalid_frame_recv_callback(callbacks, on_invalid_frame);
    nghttp2_session_callbacks_set_on_frame_send_callback(callbacks, on_frame_sent);
    http2_stream_set_callbacks(callbacks);
    nghttp2_option_set_no_auto_window_update(options, 1);
    nghttp2_option_set_no_closed_streams(options, 1);
    nghttp2_option_set_no_http_messaging(options, 1);
    nghttp2_option_set_builtin_recv_extension_type(options, NGHTTP2_PRIORITY_UPDATE);
    nghttp2_option_set_max_continuations(options, 8 + active_config->limits.header_size / FRAME_SIZE);
    nghttp2_option_set_max_send_header_block_length(options, MIB);
    nghttp2_session *session;
    if (nghttp2_session_server_new2(&session, callbacks, http2, options) != 0)
        return false;
    http2->nghttp2 = session;
    return true;
}

static bool start(struct conn *conn)
{
    static const nghttp2_settings_entry settings[] = {
        {NGHTTP2_SETTINGS_MAX_CONCURRENT_STREAMS, STREAMS_MAX},
        {NGHTTP2_SETTINGS_INITIAL_WINDOW_SIZE, STREAM_WINDOW},
        {NGHTTP2_SETTINGS_NO_RFC7540_PRIORITIES, true}, /* those of RFC 9218, with any version of nghttp2 */
    };
    struct http2 *http2 = conn->session = calloc(1, sizeof *http2);
    if (!http2)
        return false;
    http2->conn = conn;
    stream_lists_init(&http2->streams);
    quota_init(&http2->quota);
    ended_streams_init(&http2->ended);
    socket_limit_unsent(&conn->stream.socket); /* ahead of a new stream's frames */
    return create_session(http2) &&
           nghttp2_submit_settings(http2->nghttp2, NGHTTP2_FLAG_NONE, settings, COUNT(settings)) == 0 &&
           nghttp2_session_set_local_window_size(http2->nghttp2, NGHTTP2_FLAG_NONE, 0, UPLOADS_MAX) == 0;
}

/* Gathers frames while there is room for them. */
static bool send_frames(struct http2 *http2)
{
    struct conn *conn = http2->conn;
    http2_streams_catch_up(http2);
    while (conns.budget > 0 && stream_has_room(&conn->stream)) {
        const uint8_t *frame;
        http2->paused = false;
        ssize_t size = nghttp2_session_mem_send(http2->nghttp2, &frame);
        if (size < 0)
            return false;
        if (size == 0 && !http2->paused)
            break;
        buffer_add(&stream_output, (struct str){(const char *)frame, (size_t)size});
    }
    return true;
}

/* Returns 0, or the error code with which the connection must end. */
static uint32_t receive_frames(struct http2 *http2, struct str input)
{
    uint32_t error = ended_streams_check(&http2->ended, &input);
    if (input.size > 0 &&
        nghttp2_session_mem_recv(http2->nghttp2, (const uint8_t *)input.data, input.size) < 0)
        return NGHTTP2_ENHANCE_YOUR_CALM;
    return error;
}

/* A client that is still reading sends WINDOW_UPDATE, and would meet a reset if we closed. */
static bool reader_may_be_behind(const struct http2 *http2)
{
    return http2->goaway != GOAWAY_NONE && http2->data_sent - http2->data_confirmed > SURELY_READ &&
           loop.now - http2->data_sent_at < active_config->timeouts.send;
}

/* Reads and writes until one of them has to wait. */
static enum conn_state exchange_frames(struct http2 *http2)
{
    struct conn *conn = http2->conn;
    struct str input;
    do {
        /* A client that does not read is not read from, so what it can make us queue is bounded. */
        if (!stream_has_room(&conn->stream))
            return CONN_AWAITS_ROOM;
        if (conns.budget <= 0)
            return CONN_BUSY;
        input = stream_read(&conn->stream);
        uint32_t error = receive_frames(http2, input);
        if (error) {
            nghttp2_session_terminate_session(http2->nghttp2, error);
            conns.budget = CONN_REQUEST_COST;
            send_frames(http2);
            return CONN_FINISHED;
        }
        if (!send_frames(http2))
            return CONN_BROKEN;
        conn_spend(INPUT_COST * input.size);
        if (!nghttp2_session_want_read(http2->nghttp2) && !nghttp2_session_want_write(http2->nghttp2)) {
            conn->reader_is_behind = reader_may_be_behind(http2);
            return CONN_FINISHED;
        }
    } while (input.size > 0 || conns.budget <= 0 || !stream_has_room(&conn->stream) ||
             !list_is_empty(&http2->streams.woken));
    return CONN_AWAITS_EXCHANGES;
}

static bool needs_more_input(const struct http2 *http2)
{
    return list_is_empty(&http2->streams.all) || http2_streams_wait_for(http2, WAIT_FOR_HEAD) ||
           http2_streams_wait_for(http2, WAIT_FOR_UPLOAD) || http2_streams_wait_for(http2, WAIT_FOR_READER);
}

static enum conn_state run(struct conn *conn)
{
    if (!conn->session && !start(conn))
        return CONN_BROKEN;
    struct http2 *http2 = conn->session;
    if (conns.draining && http2->goaway == GOAWAY_NONE)
        announce_goaway(http2);
    enum conn_state state = exchange_frames(http2);
    http2_streams_wait(http2);
    if (state != CONN_AWAITS_EXCHANGES)
        return state;
    if (!list_is_empty(&http2->streams.woken))
        return CONN_BUSY;

    const struct socket *socket = &conn->stream.socket;
    if (socket->ended && needs_more_input(http2))
        return CONN_DISMISSED;
    if (list_is_empty(&http2->streams.all))
        return conn->served ? CONN_AWAITS_NEXT : CONN_AWAITS_FIRST;
    return socket->hung_up && !http2_streams_wait_for(http2, WAIT_FOR_HANDLER) ? CONN_AWAITS_ANY_TIME : state;
}

static void take_leave(struct conn *conn)
{
    nghttp2_session_terminate_session(((struct http2 *)conn->session)->nghttp2, NGHTTP2_NO_ERROR);
}

static void release(struct conn *conn)
{
    struct http2 *http2 = conn->session;
    if (!http2)
        return;
    http2_streams_free(http2);
    nghttp2_session_del(http2->nghttp2);
    quota_finish(&http2->quota);
    free(http2);
    conn->session = NULL;
}

const struct protocol http2_protocol = {run, take_leave, release};
