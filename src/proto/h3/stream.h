/* One HTTP/3 request stream and its exchange. Loop only. */
#pragma once

#include "proto/framed_head.h"
#include "proto/h3/connection.h"

struct http3_stream {
    struct stream_lists links;
    struct http3 *http3;
    struct exchange *exchange;
    int64_t id;
    struct framed_head head;
    struct stream_window window;
    uint64_t reset_with; /* the error that it is about to be reset with, or 0 */
    bool has_whole_head;
    bool is_deaf; /* the client has been told to stop sending */

    /* These are response.c's. */
    enum { FLOWING, AWAITS_BODY, AWAITS_ACKNOWLEDGEMENT, SENT_ALL } flow;
    size_t unacknowledged;
    struct queue copies; /* of those bytes, unless the body keeps them itself */
};

/* The user data of these is the struct http3. */
void http3_stream_set_quic_callbacks(ngtcp2_callbacks *callbacks);
void http3_stream_set_http_callbacks(nghttp3_callbacks *callbacks);

/* These only take note, so they are safe in the midst of writing a packet. */
void http3_stream_wake(struct http3_stream *stream);
void http3_stream_note_change(struct http3_stream *stream);
void http3_stream_reset(struct http3_stream *stream, uint64_t error);

/* The client wants no more of this stream. */
void http3_stream_on_stopped(struct http3 *http3, int64_t id);

/* Gives the libraries what the handlers have come up with. */
void http3_streams_catch_up(struct http3 *http3);

/* Sets the deadlines of the streams that have changed. */
void http3_streams_wait(struct http3 *http3);

void http3_streams_free(struct http3 *http3);
