/* HTTP/3 on ngtcp2 and nghttp3, as a worker sees it. Loop only.
 *
 * endpoint.c sorts the datagrams that come, connection.c keeps a connection from its handshake to its
 * close, and stream.c carries one exchange. A build without the libraries has absent.c in their place. */
#pragma once

#include "conf/config.h"
#include "io/quic_roster.h"
#include "io/tls_context.h"

extern const bool http3_is_built;

struct http3_setup {
    int lane;
    struct quic_roster *roster; /* may be NULL */
    const struct ticket_keys *tickets;
    /* Asked once the handshake has shown that the address is the client's own. */
    bool (*admit)(struct ip peer);
    /* `peer` is what it was admitted as, or NULL if it never was. */
    void (*closed)(const void *connection, const struct ip *peer);
};

/* For the master, before it forks a worker that has a lane. Fails with errno set. */
bool http3_prepare(void);

bool http3_start(const struct http3_setup *setup);
bool http3_listen(int fd);

/* Whether there is a connection that has yet to be admitted. */
bool http3_is_shaking_hands(void);

/* Closes the connection that has been idle for longest. Returns false if none is. */
bool http3_make_room(void);

/* From now on there are no new connections, and each ends once its requests have. */
void http3_drain(void);

/* The server is stopping, so nobody is waited for who has no request under way. */
void http3_hurry(void);

void http3_close_all(void);
