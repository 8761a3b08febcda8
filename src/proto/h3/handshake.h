/* The TLS handshake of a QUIC connection. Loop only.
 *
 * This is all of Stoker that knows GnuTLS, the one library that Debian's ngtcp2 works with. It shows the
 * certificates that TCP shows, and takes no early data, which could be replayed. */
#pragma once

#include <ngtcp2/ngtcp2_crypto.h>

#include "conf/config.h"
#include "io/tls_context.h"

struct handshake {
    struct gnutls_session_int *session; /* NULL once it has ended */
    ngtcp2_crypto_conn_ref reference;
    const struct binding *binding;
    X509 *shown;
};

/* The first is for the master, and the second for each worker. */
bool handshakes_prepare(void);
bool handshakes_init(const struct ticket_keys *tickets);

/* Fails if there is no memory. End it even then. */
bool handshake_begin(struct handshake *handshake, ngtcp2_conn *connection, const struct binding *binding);

/* Once it is over, ngtcp2 has the keys and needs no more of it. Harmless when repeated. */
void handshake_end(struct handshake *handshake);

/* Sets those that protect packets and pass on the handshake's messages. */
void handshake_set_callbacks(ngtcp2_callbacks *callbacks);
