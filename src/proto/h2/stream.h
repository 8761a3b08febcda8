/* One HTTP/2 stream and its exchange. For session.c, which owns the connection. */
#pragma once

#include <nghttp2/nghttp2.h>

#include "core/quota.h"
#include "proto/conn.h"
#include "proto/h2/ended_streams.h"
#include "proto/stream_lists.h"
#include "proto/upload_windows.h"
#include "proto/waste.h"

struct http2 {
    struct conn *conn;
    nghttp2_session *nghttp2;
    struct stream_lists streams;
    struct quota quota;
    struct connection_window window;
    const struct http2_stream *reading_ahead; /* one whose next bytes are on their way from a disk */
    struct deadline yield_time;               /* until which less urgent ones wait for it */
    struct chunk chunk; /* the payload of the DATA frame that nghttp2 is about to send */
    bool paused;
    microseconds data_sent_at;
    uint64_t data_sent;
    struct waste waste; /* recent frames that did nothing useful */

    /* These are session.c's alone. */
    struct ended_streams ended;
    enum { GOAWAY_NONE, GOAWAY_ANNOUNCED, GOAWAY_FINAL } goaway;
    microseconds announced_at;
    uint64_t data_before_ping, data_confirmed;
};

/* Sets the callbacks that concern single streams. Their user data is the struct http2. */
void http2_stream_set_callbacks(nghttp2_session_callbacks *callbacks);

void http2_stream_open(struct http2 *http2, int32_t id);

/* For a whole HEADERS or DATA frame. Returns false if it has made the request malformed. */
bool http2_stream_on_frame(struct http2 *http2, const nghttp2_frame *frame);

/* The window of this stream has changed, or with 0, that of every stream. */
void http2_stream_on_window(struct http2 *http2, int32_t id);

/* Gives nghttp2 what the handlers have come up with. */
void http2_streams_catch_up(struct http2 *http2);

/* Sets the deadlines of the streams that have changed. */
void http2_streams_wait(struct http2 *http2);

/* Whether any stream waits for this. */
bool http2_streams_wait_for(const struct http2 *http2, enum exchange_wait cause);

void http2_streams_free(struct http2 *http2);
