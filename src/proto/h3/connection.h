/* One QUIC connection with HTTP/3 on it, from the first packet to the close. Loop only. */
#pragma once

#include <nghttp3/nghttp3.h>
#include <ngtcp2/ngtcp2.h>

#include "core/quota.h"
#include "proto/h3/handshake.h"
#include "proto/h3/service.h"
#include "proto/stream_lists.h"
#include "proto/upload_windows.h"
#include "proto/waste.h"

/* This worker's socket on one address. */
struct quic_endpoint {
    struct udp_socket socket;
    struct list link;
    struct list waiters; /* connections, while the socket is blocked */
    uint8_t secret[32];  /* for tokens, which hold on this address alone */
};

struct http3 {
    struct quic_endpoint *endpoint;
    const struct binding *binding;
    ngtcp2_conn *ngtcp2;
    nghttp3_conn *nghttp3; /* NULL until the handshake is over */
    struct handshake handshake;
    struct list ids;
    struct ip peer;     /* the last address that the client has shown to be its own */
    ngtcp2_ccerr error; /* to close with, once `has_failed` */
    bool has_failed;

    /* These are for the streams. */
    struct stream_lists streams;
    size_t stream_count;
    struct quota quota;
    struct connection_window window;
    size_t unacknowledged; /* bytes of content */
    microseconds acknowledged_at;
    uint64_t largest_response;
    struct waste waste; /* recent streams that came to nothing */
    bool served;
    bool has_passed_over; /* a stream whose turn it was had nothing to send */

    /* These are connection.c's alone. */
    struct list link, turn;
    struct deadline deadline;
    enum { HTTP3_SHAKING_HANDS, HTTP3_IDLE, HTTP3_BUSY, HTTP3_PHASES } phase;
    microseconds phase_began, announced_at;
    enum { GOAWAY_NONE, GOAWAY_ANNOUNCED, GOAWAY_FINAL } goaway;
    struct ip admitted_as;
    struct quic_client *listing; /* on the roster, or NULL */
};

extern struct http3_setup http3_setup;

/* The packet must be a client's first. `original_id` is from its token if it has one of ours, else NULL.
 * Returns NULL if there is no memory. */
struct http3 *http3_accept(struct quic_endpoint *endpoint, const struct binding *binding,
                           struct udp_path *path, const ngtcp2_pkt_hd *header, const ngtcp2_cid *original_id);

/* May free the connection. Returns false if the client must first be sent a Retry.
 * `token` is the reset token of the ID in the datagram, if that has one. */
bool http3_receive(struct http3 *http3, struct udp_path *path, struct str datagram, const uint8_t *token);

/* Gives it a turn soon, in which it sends what it has. */
void http3_wake(struct http3 *http3);
void http3_wake_waiters(struct quic_endpoint *endpoint);

/* Has it closed with an error of HTTP/3. Returns what a callback of ngtcp2's must then return. */
int http3_fail(struct http3 *http3, uint64_t error);

size_t http3_count_handshakes(void);

/* Drops the oldest handshake, unless an honest client might take so long. */
bool http3_drop_slow_handshake(void);

/* The connections' part of http3_drain() and http3_hurry(). */
void http3_dismiss_all(bool in_haste);

/* ngtcp2 aborts if its time goes backwards, so this is its only clock. */
static inline ngtcp2_tstamp quic_now(void)
{
    return (ngtcp2_tstamp)clock_now() * NGTCP2_MICROSECONDS;
}

/* It points into the original. */
static inline ngtcp2_path quic_path(struct udp_path *path)
{
    socklen_t size = udp_address_size(&path->local);
    return (ngtcp2_path){.local = {&path->local.any, size}, .remote = {&path->remote.any, size}};
}
