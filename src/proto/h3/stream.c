#include "proto/h3/stream.h"

#include "base/spares.h"
#include "core/patience.h"
#include "core/respond.h"
#include "proto/conn.h"
#include "proto/h3/response.h"

static struct spares spares;
static struct http3_stream *being_read; /* nghttp3 meets a stream only in its first bytes */

void http3_stream_note_change(struct http3_stream *stream)
{
    stream_lists_note_change(&stream->http3->streams, &stream->links);
}

void http3_stream_wake(struct http3_stream *stream)
{
    list_append(&stream->http3->streams.woken, &stream->links.woken);
    http3_wake(stream->http3);
}

void http3_stream_reset(struct http3_stream *stream, uint64_t error)
{
    stream->reset_with = stream->reset_with ? stream->reset_with : error;
    stream->exchange->upload.refused = true;
    http3_stream_wake(stream);
}

static void on_wake(struct exchange *exchange)
{
    http3_stream_wake(exchange->owner);
}

static void on_abort(struct exchange *exchange)
{
    struct http3_stream *stream = exchange->owner;
    /* A client that has its whole answer is only told to stop sending. */
    if (stream->flow == SENT_ALL && exchange->upload.pending && !stream->is_deaf) {
        exchange->upload.refused = true;
        http3_stream_wake(stream);
    } else {
        http3_stream_reset(stream, NGHTTP3_H3_REQUEST_CANCELLED);
    }
}

static void on_interim(struct exchange *exchange, int status, struct str lines)
{
    http3_response_send_interim(exchange->owner, status, lines);
}

static size_t window_of(const struct exchange *exchange)
{
    return http3_response_window(exchange->owner);
}

static bool waits_for_connection(const struct exchange *exchange)
{
    const struct http3 *http3 = ((const struct http3_stream *)exchange->owner)->http3;
    return window_of(exchange) > 0 && loop.now - http3->acknowledged_at < active_config->timeouts.send;
}

static const struct carrier carrier = {on_wake, on_abort, on_interim, waits_for_connection, window_of};

static void free_stream(struct http3_stream *stream)
{
    struct http3 *http3 = stream->http3;
    if (stream->flow == SENT_ALL && !stream->reset_with)
        waste_forgive(&http3->waste, 1);
    else
        waste_add(&http3->waste, 1);
    http3->served = true;
    http3->stream_count--;
    http3_response_free(stream);
    window_close(&http3->window, &stream->window);
    exchange_end(stream->exchange);
    stream_lists_leave(&stream->links);
    if (!spares_keep(&spares, stream))
        free(stream);
}

/* From here to http3_stream_set_http_callbacks() is what nghttp3 finds in a stream's bytes. */

static int on_head_begun(nghttp3_conn *nghttp3, int64_t id, void *http3 UNUSED, void *stream UNUSED)
{
    return nghttp3_conn_set_stream_user_data(nghttp3, id, being_read);
}

static struct str text_of(const nghttp3_rcbuf *buffer)
{
    nghttp3_vec bytes = nghttp3_rcbuf_get_buf(buffer);
    return (struct str){(const char *)bytes.base, bytes.len};
}

static int on_field(nghttp3_conn *nghttp3 UNUSED, int64_t id UNUSED, int32_t token UNUSED,
                    nghttp3_rcbuf *name, nghttp3_rcbuf *value, uint8_t flags UNUSED, void *http3 UNUSED,
                    void *user_data)
{
    struct http3_stream *stream = user_data;
    if (!stream->exchange->upload.refused)
        framed_head_add(&stream->head, &stream->exchange->request,
                        (struct field){text_of(name), text_of(value)});
    return 0;
}

static int on_head_ended(nghttp3_conn *nghttp3 UNUSED, int64_t id UNUSED, int ends, void *http3 UNUSED,
                         void *user_data)
{
    struct http3_stream *stream = user_data;
    struct exchange *exchange = stream->exchange;
    if (exchange->upload.refused)
        return 0;
    stream->has_whole_head = true;
    framed_head_finish(&stream->head, exchange, !ends);
    if (stream->head.malformed)
        http3_stream_reset(stream, NGHTTP3_H3_MESSAGE_ERROR);
    else if (stream->head.refusal)
        respond_refusal(exchange, stream->head.refusal);
    else
        conns.handle(exchange);
    http3_stream_wake(stream);
    return 0;
}

/* nghttp3 holds the content to its declared length. */
static int on_content(nghttp3_conn *nghttp3 UNUSED, int64_t id UNUSED, const uint8_t *data, size_t size,
                      void *http3 UNUSED, void *user_data)
{
    struct http3_stream *stream = user_data;
    window_receive(&stream->http3->window, &stream->window, size);
    upload_add(stream->exchange, (struct str){(const char *)data, size});
    http3_stream_wake(stream);
    return 0;
}

static int on_request_ended(nghttp3_conn *nghttp3 UNUSED, int64_t id UNUSED, void *http3 UNUSED,
                            void *user_data)
{
    struct http3_stream *stream = user_data;
    if (stream && stream->exchange->upload.pending && !stream->exchange->upload.refused) {
        upload_end(stream->exchange);
        http3_stream_wake(stream);
    }
    return 0;
}

static int on_unwanted(nghttp3_conn *nghttp3 UNUSED, int64_t id, uint64_t error, void *user_data,
                       void *stream UNUSED)
{
    const struct http3 *http3 = user_data;
    if (being_read)
        http3_stream_reset(being_read, error);
    return being_read ? 0 : ngtcp2_conn_shutdown_stream_read(http3->ngtcp2, 0, id, error);
}

void http3_stream_set_http_callbacks(nghttp3_callbacks *callbacks)
{
    callbacks->begin_headers = on_head_begun;
    callbacks->recv_header = on_field;
    callbacks->end_headers = on_head_ended;
    callbacks->recv_data = on_content;
    callbacks->end_stream = on_request_ended;
    callbacks->stop_sending = on_unwanted;
    http3_response_set_callbacks(callbacks);
}

/* From here to http3_stream_set_quic_callbacks() is what ngtcp2 says of all streams. One that has no
 * struct is a stream of the protocol's own, or a request that we have reset. */

static int conclude(struct http3 *http3, int error)
{
    return error ? http3_fail(http3, nghttp3_err_infer_quic_app_error_code(error)) : 0;
}

static int on_opened(ngtcp2_conn *ngtcp2, int64_t id, void *user_data)
{
    struct http3 *http3 = user_data;
    if (!ngtcp2_is_bidi_stream(id))
        return 0;
    struct http3_stream *stream = spares_take(&spares, sizeof *stream);
    struct exchange *exchange =
        stream ? exchange_create(http3->binding, http3->peer, &carrier, stream) : NULL;
    if (!exchange) {
        free(stream);
        return ngtcp2_conn_shutdown_stream(ngtcp2, 0, id, NGHTTP3_H3_REQUEST_REJECTED);
    }
    *stream = (struct http3_stream){.http3 = http3, .exchange = exchange, .id = id};
    framed_head_start(&stream->head);
    exchange->request.version = HTTP_3;
    exchange->connection = http3;
    exchange->quota = &http3->quota;
    list_append(&http3->streams.all, &stream->links.all);
    http3->stream_count++;
    http3_stream_note_change(stream);
    return ngtcp2_conn_set_stream_user_data(ngtcp2, id, stream);
}

static int on_bytes(ngtcp2_conn *ngtcp2, uint32_t flags, int64_t id, uint64_t offset UNUSED,
                    const uint8_t *data, size_t size, void *user_data, void *stream_data)
{
    struct http3 *http3 = user_data;
    struct http3_stream *stream = stream_data;
    ngtcp2_conn_extend_max_offset(ngtcp2, size);
    if (ngtcp2_is_bidi_stream(id) && (!stream || stream->reset_with))
        return 0;
    being_read = stream;
    nghttp3_ssize framing =
        nghttp3_conn_read_stream(http3->nghttp3, id, data, size, (flags & NGTCP2_STREAM_DATA_FLAG_FIN) != 0);
    being_read = NULL;
    if (framing >= 0)
        return ngtcp2_conn_extend_max_stream_offset(ngtcp2, id, (uint64_t)framing);
    if (!stream || framing != NGHTTP3_ERR_MALFORMED_HTTP_MESSAGING)
        return conclude(http3, (int)framing);
    http3_stream_reset(stream, NGHTTP3_H3_MESSAGE_ERROR);
    return 0;
}

static int on_acknowledged(ngtcp2_conn *ngtcp2 UNUSED, int64_t id, uint64_t offset UNUSED, uint64_t size,
                           void *user_data, void *stream UNUSED)
{
    struct http3 *http3 = user_data;
    return conclude(http3, nghttp3_conn_add_ack_offset(http3->nghttp3, id, size));
}

static int on_window(ngtcp2_conn *ngtcp2 UNUSED, int64_t id, uint64_t limit UNUSED, void *user_data,
                     void *stream_data)
{
    struct http3 *http3 = user_data;
    struct http3_stream *stream = stream_data;
    if (stream && stream->flow == AWAITS_BODY)
        http3_stream_wake(stream);
    return http3->nghttp3 ? conclude(http3, nghttp3_conn_unblock_stream(http3->nghttp3, id)) : 0;
}

static int on_cut_off(ngtcp2_conn *ngtcp2 UNUSED, int64_t id UNUSED, uint64_t size UNUSED,
                      uint64_t error UNUSED, void *http3 UNUSED, void *stream_data)
{
    struct http3_stream *stream = stream_data;
    if (stream && !stream->is_deaf && (!stream->has_whole_head || stream->exchange->upload.pending))
        http3_stream_reset(stream, NGHTTP3_H3_REQUEST_CANCELLED);
    return 0;
}

/* nghttp3 must forget a stream before it is freed, since it points into the response. */
static int forget(struct http3 *http3, int64_t id, struct http3_stream *stream)
{
    bool was_cut_off = stream && (!stream->has_whole_head || stream->exchange->upload.pending);
    int error = was_cut_off ? nghttp3_conn_shutdown_stream_read(http3->nghttp3, id) : 0;
    int closing = nghttp3_conn_close_stream(http3->nghttp3, id, NGHTTP3_H3_NO_ERROR);
    if (stream)
        free_stream(stream);
    return conclude(http3, closing && closing != NGHTTP3_ERR_STREAM_NOT_FOUND ? closing : error);
}

static int on_closed(ngtcp2_conn *ngtcp2, uint32_t flags, int64_t id, uint64_t error, void *http3,
                     void *stream_data)
{
    struct http3_stream *stream = stream_data;
    if (ngtcp2_is_bidi_stream(id))
        ngtcp2_conn_extend_max_streams_bidi(ngtcp2, 1);
    if (stream && flags & NGTCP2_STREAM_CLOSE_FLAG_APP_ERROR_CODE_SET && error != NGHTTP3_H3_NO_ERROR)
        stream->reset_with = NGHTTP3_H3_REQUEST_CANCELLED;
    return forget(http3, id, stream);
}

void http3_stream_set_quic_callbacks(ngtcp2_callbacks *callbacks)
{
    callbacks->stream_open = on_opened;
    callbacks->recv_stream_data = on_bytes;
    callbacks->acked_stream_data_offset = on_acknowledged;
    callbacks->extend_max_stream_data = on_window;
    callbacks->stream_reset = on_cut_off;
    callbacks->stream_close = on_closed;
}

void http3_stream_on_stopped(struct http3 *http3, int64_t id)
{
    nghttp3_conn_shutdown_stream_write(http3->nghttp3, id);
    if (!ngtcp2_is_bidi_stream(id)) { /* nghttp3 would offer it again and again */
        nghttp3_conn_block_stream(http3->nghttp3, id);
        http3_fail(http3, NGHTTP3_H3_CLOSED_CRITICAL_STREAM);
        http3_wake(http3);
    }
    list_each (link, &http3->streams.all)
        if (CONTAINER_OF(link, struct http3_stream, links.all)->id == id)
            http3_stream_reset(CONTAINER_OF(link, struct http3_stream, links.all),
                               NGHTTP3_H3_REQUEST_CANCELLED);
}

/* The exchange ends now, since the client need never confirm a reset. */
static int carry_out_reset(struct http3_stream *stream)
{
    struct http3 *http3 = stream->http3;
    ngtcp2_conn_set_stream_user_data(http3->ngtcp2, stream->id, NULL);
    int error = ngtcp2_conn_shutdown_stream(http3->ngtcp2, 0, stream->id, stream->reset_with);
    return forget(http3, stream->id, stream) || error;
}

/* Fails if there is no memory. */
static bool catch_up(struct http3_stream *stream)
{
    struct http3 *http3 = stream->http3;
    const struct exchange *exchange = stream->exchange;
    if (exchange->response.status && !stream->has_whole_head && !stream->reset_with) /* it has timed out */
        stream->reset_with = NGHTTP3_H3_REQUEST_INCOMPLETE;
    if (stream->reset_with)
        return carry_out_reset(stream) == 0;
    http3_stream_note_change(stream);
    if (exchange->response.status)
        http3_response_go_on(stream);
    if (exchange->upload.refused && exchange->upload.pending) {
        stream->is_deaf = true;
        return ngtcp2_conn_shutdown_stream_read(http3->ngtcp2, 0, stream->id, NGHTTP3_H3_NO_ERROR) == 0;
    }
    struct window_growth growth = window_settle(&http3->window, &stream->window, &exchange->upload);
    size_t more = growth.taken + growth.lent;
    return more == 0 || ngtcp2_conn_extend_max_stream_offset(http3->ngtcp2, stream->id, more) == 0;
}

void http3_streams_catch_up(struct http3 *http3)
{
    for (struct list *link; (link = list_shift(&http3->streams.woken));)
        if (!catch_up(CONTAINER_OF(link, struct http3_stream, links.woken)))
            http3_fail(http3, NGHTTP3_H3_INTERNAL_ERROR);
}

static bool is_blocked(const struct http3_stream *stream)
{
    const struct exchange *exchange = stream->exchange;
    if (!exchange->response.begun)
        return false;
    if (stream->flow == SENT_ALL)
        return !exchange->upload.pending || stream->is_deaf; /* or it would have closed */
    return stream->flow != AWAITS_BODY || window_of(exchange) == 0;
}

void http3_streams_wait(struct http3 *http3)
{
    for (struct list *link; (link = list_shift(&http3->streams.changed));) {
        struct http3_stream *stream = CONTAINER_OF(link, struct http3_stream, links.changed);
        patience_wait(stream->exchange, is_blocked(stream));
    }
}

void http3_streams_free(struct http3 *http3)
{
    list_each (link, &http3->streams.all)
        free_stream(CONTAINER_OF(link, struct http3_stream, links.all));
}
