#include "proto/h2/stream.h"

#include <errno.h>

#include "base/spares.h"
#include "core/patience.h"
#include "core/respond.h"
#include "proto/framed_fields.h"
#include "proto/framed_head.h"

#define YIELD_TIME_MAX (20 * MILLISECOND) /* so that a hung disk holds up no other stream */

FRAMED_FIELD_IS_LIKE(nghttp2_nv, NGHTTP2_NV_FLAG_NO_COPY_NAME, NGHTTP2_NV_FLAG_NO_COPY_VALUE);

struct http2_stream {
    struct stream_lists links;
    struct http2 *http2;
    struct exchange *exchange;
    int32_t id;
    struct framed_head head;
    struct stream_window window;
    bool has_whole_head;
    bool deferred; /* its body had nothing to give, and nghttp2 will not ask again until it is told to */
    bool sent_all, is_reset;
};

static struct spares spares;

static struct http2_stream *stream_of(nghttp2_session *session, int32_t id)
{
    return nghttp2_session_get_stream_user_data(session, id);
}

static void note_change(struct http2_stream *stream)
{
    stream_lists_note_change(&stream->http2->streams, &stream->links);
}

static void on_wake(struct exchange *exchange)
{
    struct http2_stream *stream = exchange->owner;
    list_append(&stream->http2->streams.woken, &stream->links.woken);
    conn_wake(stream->http2->conn);
}

/* The stream closes once the frame has been sent. */
static void reset(struct http2_stream *stream, uint32_t error)
{
    struct http2 *http2 = stream->http2;
    if (!stream->is_reset &&
        nghttp2_submit_rst_stream(http2->nghttp2, NGHTTP2_FLAG_NONE, stream->id, error) != 0)
        http2->conn->stream.socket.error = ENOMEM;
    stream->is_reset = stream->exchange->upload.refused = true;
    on_wake(stream->exchange);
}

static bool has_whole_answer(const struct http2_stream *stream)
{
    return nghttp2_session_get_stream_local_close(stream->http2->nghttp2, stream->id) == 1;
}

static void on_abort(struct exchange *exchange)
{
    struct http2_stream *stream = exchange->owner;
    /* A client that has its whole answer is only told to stop sending. */
    reset(stream, has_whole_answer(stream) ? NGHTTP2_NO_ERROR : NGHTTP2_CANCEL);
}

static void on_interim(struct exchange *exchange, int status, struct str lines)
{
    struct http2_stream *stream = exchange->owner;
    size_t count;
    const nghttp2_nv *fields = framed_fields_from(status, lines, &count);
    if (!fields || nghttp2_submit_headers(stream->http2->nghttp2, NGHTTP2_FLAG_NONE, stream->id, NULL, fields,
                                          count, NULL) < 0)
        reset(stream, NGHTTP2_INTERNAL_ERROR);
    on_wake(exchange);
}

static size_t window_of(const struct exchange *exchange)
{
    const struct http2_stream *stream = exchange->owner;
    int32_t window = nghttp2_session_get_stream_remote_window_size(stream->http2->nghttp2, stream->id);
    return (size_t)MAX(window, 0);
}

static bool waits_for_connection(const struct exchange *exchange)
{
    const struct http2 *http2 = ((const struct http2_stream *)exchange->owner)->http2;
    bool others_are_served = loop.now - http2->data_sent_at < active_config->timeouts.send;
    return http2->conn->state == CONN_AWAITS_ROOM || (window_of(exchange) > 0 && others_are_served);
}

static const struct carrier carrier = {on_wake, on_abort, on_interim, waits_for_connection, window_of};

void http2_stream_open(struct http2 *http2, int32_t id)
{
    struct http2_stream *stream = spares_take(&spares, sizeof *stream);
    struct exchange *exchange = stream ? conn_create_exchange(http2->conn, &carrier, stream) : NULL;
    if (!exchange) {
        free(stream);
        if (nghttp2_submit_rst_stream(http2->nghttp2, NGHTTP2_FLAG_NONE, id, NGHTTP2_REFUSED_STREAM) != 0)
            http2->conn->stream.socket.error = ENOMEM;
        return;
    }
    *stream = (struct http2_stream){.http2 = http2, .exchange = exchange, .id = id};
    framed_head_start(&stream->head);
    exchange->request.version = HTTP_2;
    exchange->quota = &http2->quota;
    list_append(&http2->streams.all, &stream->links.all);
    note_change(stream);
    nghttp2_session_set_stream_user_data(http2->nghttp2, id, stream);
}

static void wake_all(struct http2 *http2)
{
    list_each (link, &http2->streams.all)
        on_wake(CONTAINER_OF(link, struct http2_stream, links.all)->exchange);
}

static void on_yielded_enough(struct deadline *deadline)
{
    struct http2 *http2 = CONTAINER_OF(deadline, struct http2, yield_time);
    http2->reading_ahead = NULL;
    wake_all(http2);
}

/* A large file comes in pieces from the pool. A less urgent stream that filled each gap between them
 * would get half of a slow link. */
static bool must_yield(const struct http2_stream *stream)
{
    struct http2 *http2 = stream->http2;
    if (!http2->reading_ahead || http2->reading_ahead->head.urgency >= stream->head.urgency)
        return false;
    http2->yield_time.passed = on_yielded_enough;
    if (!deadline_is_set(&http2->yield_time))
        deadline_set(&http2->yield_time, loop.now + YIELD_TIME_MAX);
    return true;
}

static void note_reading(struct http2_stream *stream, enum body_state state)
{
    struct http2 *http2 = stream->http2;
    if (state == BODY_WAITING && stream->exchange->held > 0)
        http2->reading_ahead = stream;
    else if (http2->reading_ahead == stream)
        http2->reading_ahead = NULL;
}

static void free_stream(struct http2_stream *stream)
{
    note_reading(stream, BODY_END);
    if (deadline_is_set(&stream->http2->yield_time)) /* it may be what they have yielded to */
        deadline_set(&stream->http2->yield_time, loop.now);
    window_close(&stream->http2->window, &stream->window);
    exchange_end(stream->exchange);
    stream_lists_leave(&stream->links);
    if (!spares_keep(&spares, stream))
        free(stream);
}

static int on_close(nghttp2_session *session, int32_t id, uint32_t error UNUSED, void *user_data)
{
    struct http2_stream *stream = stream_of(session, id);
    if (!stream)
        return 0;
    struct conn *conn = ((struct http2 *)user_data)->conn;
    conn->served = conn->progressed = true;
    free_stream(stream);
    return 0;
}

static int on_field(nghttp2_session *session, const nghttp2_frame *frame, const uint8_t *name,
                    size_t name_size, const uint8_t *value, size_t value_size, uint8_t flags UNUSED,
                    void *user_data UNUSED)
{
    struct http2_stream *stream = stream_of(session, frame->hd.stream_id);
    struct field field = {{(const char *)name, name_size}, {(const char *)value, value_size}};
    if (!stream || stream->exchange->upload.refused)
        return 0;
    if (!stream->has_whole_head)
        framed_head_add(&stream->head, &stream->exchange->request, field);
    else if (str_starts_with(field.name, STR(":"))) /* other trailers are dropped */
        stream->head.malformed = true;
    return 0;
}

/* A client can send more than all the windows allow, by not acknowledging them. It may rightly send a
 * little before it has heard of them. */
static bool is_overrun(const struct http2 *http2)
{
    return http2->window.unsettled > UPLOADS_MAX + NGHTTP2_INITIAL_CONNECTION_WINDOW_SIZE;
}

static int on_data(nghttp2_session *session, uint8_t flags UNUSED, int32_t id, const uint8_t *data,
                   size_t size, void *user_data UNUSED)
{
    struct http2_stream *stream = stream_of(session, id);
    if (stream)
        window_receive(&stream->http2->window, &stream->window, size);
    if (nghttp2_session_consume_connection(session, size) != 0 || (stream && is_overrun(stream->http2)))
        return NGHTTP2_ERR_CALLBACK_FAILURE;
    if (!stream)
        return 0;
    struct exchange *exchange = stream->exchange;
    /* An upstream would take the excess for a request of its own. */
    if (stream->window.received > exchange->upload.declared)
        stream->head.malformed = true;
    if (!stream->head.malformed)
        upload_add(exchange, (struct str){(const char *)data, size});
    on_wake(exchange);
    return 0;
}

static void finish_head(struct http2_stream *stream, bool has_body)
{
    struct exchange *exchange = stream->exchange;
    stream->has_whole_head = true;
    framed_head_finish(&stream->head, exchange, has_body);
    conn_spend(CONN_REQUEST_COST);
    if (stream->head.malformed)
        return;
    nghttp2_extpri priority = {stream->head.urgency, stream->head.is_incremental};
    nghttp2_session_change_extpri_stream_priority(stream->http2->nghttp2, stream->id, &priority, false);
    if (stream->head.refusal)
        respond_refusal(exchange, stream->head.refusal);
    else
        conns.handle(exchange);
    if (has_body)
        on_wake(exchange); /* to widen its window */
}

static void finish_upload(struct http2_stream *stream)
{
    const struct upload *upload = &stream->exchange->upload;
    if (upload->declared != LENGTH_UNKNOWN && stream->window.received != upload->declared)
        stream->head.malformed = true;
    if (!stream->head.malformed)
        upload_end(stream->exchange);
}

bool http2_stream_on_frame(struct http2 *http2, const nghttp2_frame *frame)
{
    struct http2_stream *stream = stream_of(http2->nghttp2, frame->hd.stream_id);
    bool ends = frame->hd.flags & NGHTTP2_FLAG_END_STREAM;
    if (!stream || stream->exchange->upload.refused)
        return true;
    note_change(stream);
    if (!stream->has_whole_head)
        finish_head(stream, !ends);
    else if (ends)
        finish_upload(stream);
    else if (frame->hd.type == NGHTTP2_HEADERS) /* trailers come last */
        stream->head.malformed = true;
    if (stream->head.malformed)
        reset(stream, NGHTTP2_PROTOCOL_ERROR);
    return !stream->head.malformed;
}

void http2_stream_on_window(struct http2 *http2, int32_t id)
{
    const struct http2_stream *only = id != 0 ? stream_of(http2->nghttp2, id) : NULL;
    if (only && only->deferred)
        on_wake(only->exchange);
    if (id == 0)
        wake_all(http2);
}

static ssize_t end_with_trailers(struct http2_stream *stream, uint32_t *flags)
{
    size_t count;
    const nghttp2_nv *fields = framed_fields_from(0, stream->exchange->response.trailers, &count);
    if (!fields || nghttp2_submit_trailer(stream->http2->nghttp2, stream->id, fields, count) != 0)
        return NGHTTP2_ERR_TEMPORAL_CALLBACK_FAILURE;
    *flags |= NGHTTP2_DATA_FLAG_NO_END_STREAM;
    return 0;
}

/* nghttp2 asks only while the windows are open, and lets the streams take turns. */
static ssize_t on_room_for_data(nghttp2_session *session UNUSED, int32_t id UNUSED, uint8_t *buffer UNUSED,
                                size_t most, uint32_t *flags, nghttp2_data_source *source, void *user_data)
{
    struct http2_stream *stream = source->ptr;
    struct chunk *chunk = &((struct http2 *)user_data)->chunk;
    const struct response *response = &stream->exchange->response;
    note_change(stream);
    enum body_state state = BODY_WAITING;
    if (!must_yield(stream))
        note_reading(stream, state = exchange_peek(stream->exchange, most, false, chunk));
    switch (state) {
    case BODY_READY:
        stream->sent_all = response->sent + chunk->size == response->length;
        *flags |= NGHTTP2_DATA_FLAG_NO_COPY | (stream->sent_all ? NGHTTP2_DATA_FLAG_EOF : 0);
        return (ssize_t)chunk->size;
    case BODY_WAITING:
        stream->deferred = true;
        return NGHTTP2_ERR_DEFERRED;
    case BODY_END:
        stream->sent_all = true;
        *flags |= NGHTTP2_DATA_FLAG_EOF;
        return response->trailers.size > 0 ? end_with_trailers(stream, flags) : 0;
    default:
        return NGHTTP2_ERR_TEMPORAL_CALLBACK_FAILURE;
    }
}

static int on_send_data(nghttp2_session *session UNUSED, nghttp2_frame *frame UNUSED, const uint8_t *header,
                        size_t size, nghttp2_data_source *source, void *user_data)
{
    struct http2 *http2 = user_data;
    struct conn *conn = http2->conn;
    buffer_add(&stream_output, (struct str){(const char *)header, HTTP2_FRAME_HEADER_SIZE});
    buffer_add(&stream_output, (struct str){http2->chunk.data, size});
    exchange_advance(((struct http2_stream *)source->ptr)->exchange, size);
    conn_spend(size + HTTP2_FRAME_HEADER_SIZE);
    conn->progressed = true;
    http2->data_sent += size;
    http2->data_sent_at = loop.now;
    http2->paused = conns.budget <= 0 || !stream_has_room(&conn->stream);
    return http2->paused ? NGHTTP2_ERR_PAUSE : 0;
}

static void begin_response(struct http2_stream *stream)
{
    const struct response *response = &stream->exchange->response;
    nghttp2_data_provider data = {.source.ptr = stream, .read_callback = on_room_for_data};
    conn_begin_response(stream->http2->conn, stream->exchange);
    stream->sent_all = !response->body || response->length == 0;
    size_t count;
    const nghttp2_nv *fields = framed_fields_for(stream->exchange, &count);
    if (!fields || nghttp2_submit_response(stream->http2->nghttp2, stream->id, fields, count,
                                           stream->sent_all ? NULL : &data) != 0)
        reset(stream, NGHTTP2_INTERNAL_ERROR);
}

static bool open_window(struct http2_stream *stream)
{
    nghttp2_session *session = stream->http2->nghttp2;
    struct window_growth growth =
        window_settle(&stream->http2->window, &stream->window, &stream->exchange->upload);
    if (growth.taken > 0 && nghttp2_session_consume_stream(session, stream->id, growth.taken) != 0)
        return false;
    if (growth.lent == 0)
        return true;
    int32_t size =
        nghttp2_session_get_stream_effective_local_window_size(session, stream->id) + (int32_t)growth.lent;
    return nghttp2_session_set_local_window_size(session, NGHTTP2_FLAG_NONE, stream->id, size) == 0;
}

static void catch_up(struct http2_stream *stream)
{
    nghttp2_session *session = stream->http2->nghttp2;
    const struct exchange *exchange = stream->exchange;
    if (!stream->is_reset && !open_window(stream))
        reset(stream, NGHTTP2_INTERNAL_ERROR);
    note_change(stream);

    if (stream->is_reset || !exchange->response.status)
        return;
    if (!stream->has_whole_head) { /* it has timed out, and no other frame may come before its end */
        nghttp2_session_terminate_session(session, NGHTTP2_NO_ERROR);
    } else if (!exchange->response.begun) {
        begin_response(stream);
    } else if (stream->deferred) {
        stream->deferred = false;
        nghttp2_session_resume_data(session, stream->id);
    }
}

void http2_streams_catch_up(struct http2 *http2)
{
    for (struct list *link; (link = list_shift(&http2->streams.woken));)
        catch_up(CONTAINER_OF(link, struct http2_stream, links.woken));
}

static bool is_blocked(const struct http2_stream *stream)
{
    const struct exchange *exchange = stream->exchange;
    if (!exchange->response.begun)
        return false;
    if (stream->sent_all)
        return !exchange->upload.pending; /* or it would have closed */
    return !stream->deferred || window_of(exchange) == 0;
}

void http2_streams_wait(struct http2 *http2)
{
    for (struct list *link; (link = list_shift(&http2->streams.changed));) {
        struct http2_stream *stream = CONTAINER_OF(link, struct http2_stream, links.changed);
        if (!stream->is_reset && stream->exchange->upload.refused && has_whole_answer(stream))
            on_abort(stream->exchange);
        if (stream->is_reset)
            patience_reset(stream->exchange);
        else
            patience_wait(stream->exchange, is_blocked(stream));
    }
}

bool http2_streams_wait_for(const struct http2 *http2, enum exchange_wait cause)
{
    list_each (link, &http2->streams.all)
        if (CONTAINER_OF(link, struct http2_stream, links.all)->exchange->wait == cause)
            return true;
    return false;
}

void http2_streams_free(struct http2 *http2)
{
    list_each (link, &http2->streams.all)
        free_stream(CONTAINER_OF(link, struct http2_stream, links.all));
    deadline_clear(&http2->yield_time);
}

void http2_stream_set_callbacks(nghttp2_session_callbacks *callbacks)
{
    nghttp2_session_callbacks_set_on_header_callback(callbacks, on_field);
    nghttp2_session_callbacks_set_on_data_chunk_recv_callback(callbacks, on_data);
    nghttp2_session_callbacks_set_on_stream_close_callback(callbacks, on_close);
    nghttp2_session_callbacks_set_send_data_callback(callbacks, on_send_data);
}
